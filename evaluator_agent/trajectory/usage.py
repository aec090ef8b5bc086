"""Adds up token usage. A total with an unknown part is unknown, because a partial sum would look like a saving."""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluator_agent.trajectory.events import ModelUse


def usage_of_reply(name: str | None, params: dict[str, Any], usage_metadata: Mapping[str, Any] | None) -> ModelUse:
    """The usage of one call to the model `name`, from the `usage_metadata` of its LangChain reply."""
    if not usage_metadata or not usage_metadata["total_tokens"]:
        return ModelUse(name, params)
    input_tokens = usage_metadata["input_tokens"]
    # With a service tier, OpenAI's key is "flex_cache_read" or "priority_cache_read".
    details = usage_metadata.get("input_token_details") or {}
    cached = _sum_known(count for key, count in details.items() if key.endswith("cache_read")) if details else None
    # Some providers count reasoning tokens only in the total.
    return ModelUse(name, params, input_tokens, usage_metadata["total_tokens"] - input_tokens, cached)


def add_usage(first: Iterable[ModelUse], second: Iterable[ModelUse]) -> list[ModelUse]:
    """Adds `second` to the totals in `first`, keeping one entry for each model and set of parameters."""
    totals = list(first)
    for use in second:
        for index, total in enumerate(totals):
            if (total.name, total.params) == (use.name, use.params):
                tokens = _add(total.input_tokens, use.input_tokens), _add(total.output_tokens, use.output_tokens)
                totals[index] = ModelUse(use.name, use.params, *tokens, cached_tokens((total, use)))
                break
        else:
            totals.append(use)
    return totals


def subtract_usage(totals: Iterable[ModelUse], part: Iterable[ModelUse]) -> list[ModelUse]:
    """Takes calls that were added to `totals` out again."""
    counts = ((use, (use.input_tokens, use.output_tokens, use.cached_tokens)) for use in part)
    return add_usage(totals, (ModelUse(use.name, use.params, *(n and -n for n in each)) for use, each in counts))


def total_tokens(usage: Iterable[ModelUse]) -> int | None:
    """Input plus output tokens over all entries. None if there is no entry, or any count is unknown."""
    counts = [_add(use.input_tokens, use.output_tokens) for use in usage]
    return None if not counts or None in counts else sum(filter(None, counts))


def model_names(usage: Iterable[ModelUse]) -> list[str]:
    return sorted({use.name for use in usage if use.name})


def cached_tokens(usage: Iterable[ModelUse]) -> int | None:
    """The input tokens known to have come from a provider's cache. Many providers give no count for a miss."""
    return _sum_known(use.cached_tokens for use in usage)


def _sum_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _add(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second
