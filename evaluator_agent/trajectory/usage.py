"""TODO"""

from collections.abc import Iterable

from evaluator_agent.trajectory.events import ModelUse


def _plus(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second


def add_usage(first: Iterable[ModelUse], second: Iterable[ModelUse]) -> list[ModelUse]:
    """One entry for each model and set of parameters. A total with an unknown part is unknown."""
    totals = list(first)
    for use in second:
        place = next(
            (i for i, total in enumerate(totals) if (total.name, total.params) == (use.name, use.params)), None
        )
        if place is None:
            totals.append(use)
        else:
            total = totals[place]
            tokens = (_plus(total.input_tokens, use.input_tokens), _plus(total.output_tokens, use.output_tokens))
            totals[place] = ModelUse(use.name, use.params, *tokens)
    return totals


def total_tokens(usage: Iterable[ModelUse]) -> int | None:
    counts = [_plus(use.input_tokens, use.output_tokens) for use in usage]
    return None if not counts or None in counts else sum(filter(None, counts))
