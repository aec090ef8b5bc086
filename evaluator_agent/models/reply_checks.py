"""Finds the failures that come with status 200: a reply that was withheld, and a prompt that was silently cut."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.models.errors import NoAnswer, ProviderFailure
from evaluator_agent.trajectory.text import reply_text, shorten, strip_thinking

_TOKEN_LIMITS = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_FILTERS = {
    *("content_filter", "refusal", "sensitive"),  # OpenAI, Anthropic, GLM
    *("safety", "recitation", "blocklist", "prohibited_content", "spii"),  # Gemini
    *("content_filtered", "guardrail_intervened"),  # Bedrock
}
_BREAKDOWNS = {"insufficient_system_resource", "network_error", "error"}  # DeepSeek, GLM, OpenRouter
# Ollama's smallest default context is 2,048 tokens, and it cuts a prompt to no less than half of the context.
_SMALLEST_CONTEXT = 2048
# Tokenizers split text into such pieces before they encode it, so they make at least one token of each.
_PIECE = re.compile(r"[\u2e80-\ud7ff]{1,3}|[^\w\s]?[^\W\d_\u2e80-\ud7ff]+|\d{1,3}|[^\w\s]+")
_BYTES_IN_A_TOKEN = 4
_MARGIN = 0.85


def finish_reason(reply: Any) -> str:
    """Why the model stopped, in its provider's word for it, in lower case."""
    metadata = getattr(reply, "response_metadata", None) or {}
    reasons = (
        (metadata.get("incomplete_details") or {}).get("reason"),
        *map(metadata.get, ("finish_reason", "stop_reason", "stopReason", "done_reason")),
    )
    return str(next(filter(None, reasons), "")).lower()


def hit_token_limit(finish: str) -> bool:
    return finish in _TOKEN_LIMITS


def withheld(finish: str, has_answer: bool, refusal: str | None = None) -> ProviderFailure | None:
    """The failure that a reply's finish reason or its `refusal` shows, if any."""
    if refusal:
        return ProviderFailure(
            t("The model refused this request. It said: {reply}", reply=shorten(refusal, 300)), refused=True
        )
    if finish.partition(":")[0] in _FILTERS:
        message = t("The provider withheld the reply ({finish}). Another model may take this content.", finish=finish)
        return ProviderFailure(message, refused=True)
    if finish in _BREAKDOWNS:
        return ProviderFailure(t("The provider broke off the reply ({finish}). Try again later.", finish=finish))
    if hit_token_limit(finish) and not has_answer:
        message = t(
            "The model reached its limit of output tokens before it answered. Raise max_tokens in its `params`, or "
            "lower its reasoning effort."
        )
        return ProviderFailure(message, refused=True)
    return None


def reply_failure(prompt: Sequence[Any], reply: Any) -> ProviderFailure | None:
    """The provider's failure, if any, that shows in a LangChain reply to the messages in `prompt`."""
    content, finish = getattr(reply, "content", reply), finish_reason(reply)
    blocks = content if isinstance(content, list) else ()
    refusals = (block.get("refusal") for block in blocks if isinstance(block, dict))
    refusal = getattr(reply, "additional_kwargs", {}).get("refusal") or next(filter(None, refusals), None)
    is_empty = hit_token_limit(finish) and not (
        getattr(reply, "tool_calls", None) or strip_thinking(reply_text(content)).strip()
    )
    return _cut_prompt(prompt, reply) or withheld(finish, not is_empty, refusal)


def failure_in_replies(
    replies: Sequence[tuple[Sequence[Any], Any, Mapping[str, Any]]], is_endpoint: bool
) -> ProviderFailure | None:
    """The provider's failure in an agent's model calls, each given as its prompt, reply and sampling parameters.

    An agent may get past a withheld reply, so only the last one counts. It cannot know of a cut prompt.
    """
    if not replies:
        return None
    # What an agent behind an endpoint keeps of the conversation is its own affair.
    cuts = () if is_endpoint else (_cut_prompt(prompt, reply) for prompt, reply, _ in replies)
    _, last, params = replies[-1]
    set_its_limit = params.keys() & {"max_tokens", "max_completion_tokens"} and hit_token_limit(finish_reason(last))
    return next(filter(None, cuts), None) or (None if set_its_limit else reply_failure((), last))


def require_answer(prompt: Sequence[Any], reply: Any) -> None:
    """Raises NoAnswer for what `reply_failure` finds."""
    if failure := reply_failure(prompt, reply):
        raise NoAnswer(failure)


def _cut_prompt(prompt: Sequence[Any], reply: Any) -> ProviderFailure | None:
    """Compares the input tokens that the server counted with the fewest that the prompt can have."""
    counted = _input_tokens(reply)
    # A server that drops whole messages may keep less, and then counts fewer tokens than it did a turn before.
    # Any other small count is a stand-in. Context management is a cut that the caller asked for.
    is_real = counted >= _SMALLEST_CONTEXT // 2 or (counted and any(_input_tokens(each) > counted for each in prompt))
    if not is_real or reply.response_metadata.get("context_management"):
        return None
    # The model's own messages are left out, since chat templates drop its earlier thinking.
    text = "\n".join(each.text for each in prompt if each.type != "ai")
    # The quick bound comes first, and spares nearly every call the slow one.
    if (by_size := len(text.encode(errors="replace")) // _BYTES_IN_A_TOKEN) * _MARGIN <= counted:
        return None
    fewest = min(by_size, len(_PIECE.findall(text)))
    if fewest * _MARGIN <= counted or fewest < _SMALLEST_CONTEXT * _MARGIN:
        return None
    message = t(
        "The server cut the prompt: the model read {counted} of {fewest} or more tokens. Give it a larger context; "
        "for Ollama, start the server with OLLAMA_CONTEXT_LENGTH=32768.",
        counted=f"{counted:,}",
        fewest=f"{fewest:,}",
    )
    return ProviderFailure(message, refused=True, prompt_cut=True)


def _input_tokens(message: Any) -> int:
    usage = getattr(message, "usage_metadata", None) or {}
    counted, cached = usage.get("input_tokens") or 0, usage.get("input_token_details", {}).get("cache_read") or 0
    return counted + cached if cached > counted else counted  # some gateways leave cached tokens out of the count
