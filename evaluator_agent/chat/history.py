"""Reads a chat thread's messages, and trims them to fit the model's context."""

from collections.abc import Iterator, Sequence

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from evaluator_agent.chat.tool_support import MAX_BRIEF_CHARS, ChatToolResult

MODELS_WORDS = "models_words"  # in a closing reply's metadata: its text without what code added
DEFAULT_CONTEXT_TOKENS = 8000
# With the tools and the instructions, this leaves the default context room to answer. A larger one gets as much more.
_DEFAULT_HISTORY_BYTES = 13_000
_NOT_DONE = "Not done: the user did not agree, or stopped it."
_RESULT_OMITTED = "This result is left out, to save room."

Messages = Sequence[BaseMessage]


def this_turn(messages: Messages) -> Messages:
    """The messages from the person's last one on."""
    return messages[max((index for index, each in enumerate(messages) if each.type == "human"), default=0) :]


def result_of(message: BaseMessage) -> ChatToolResult | None:
    artifact = getattr(message, "artifact", None)
    return msgspec.convert(artifact, ChatToolResult) if artifact else None


def results_in(messages: Messages) -> list[ChatToolResult]:
    return list(filter(None, map(result_of, messages)))


def calls_in(messages: Messages) -> list[ToolCall]:
    return [call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls]


def split_calls(messages: Messages) -> tuple[list[ToolCall], list[ToolCall]]:
    """Split this turn's tool calls into the answered and the pending. They are answered in order."""
    turn = this_turn(messages)
    calls, answered = calls_in(turn), sum(message.type == "tool" for message in turn)
    return calls[:answered], calls[answered:]


def trim_history(messages: Messages, context_tokens: int = DEFAULT_CONTEXT_TOKENS) -> list[BaseMessage]:
    """This turn, and as many whole earlier turns as fit. If this turn alone is too long, its results are omitted.

    Anthropic binds a thinking block to all that came before it, so one is sent back only while that is unchanged.
    """
    scale = context_tokens / DEFAULT_CONTEXT_TOKENS
    max_bytes = int(_DEFAULT_HISTORY_BYTES * scale)
    messages = list(map(_in_its_own_words, messages))
    if scale > 1:
        messages = [_with_longer_result(message, int(MAX_BRIEF_CHARS * scale)) for message in messages]
    kept, turn = _fit(messages, max_bytes), list(_with_all_results(this_turn(messages)))
    earlier, now = kept[: len(kept) - len(turn)], kept[len(kept) - len(turn) :]
    at_its_start = _fit(messages[: len(messages) - len(this_turn(messages)) + 1], max_bytes)
    is_unchanged = now == turn and earlier == at_its_start[:-1]
    return [*map(_without_thinking, earlier), *(now if is_unchanged else map(_without_thinking, now))]


def _in_its_own_words(message: BaseMessage) -> BaseMessage:
    """A model that saw code's lines as its own replies would copy their form, with counts that it made up."""
    words = message.response_metadata.get(MODELS_WORDS)
    return message.model_copy(update={"content": words}) if words else message


def _with_longer_result(message: BaseMessage, max_chars: int) -> BaseMessage:
    result = result_of(message)
    return message.model_copy(update={"content": result.for_model(max_chars)}) if result else message


def _without_thinking(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str):
        return message
    is_anthropic = message.response_metadata.get("model_provider") == "anthropic"
    signed = ("thinking", "redacted_thinking", *["reasoning"] * is_anthropic)
    content = [block for block in message.content if isinstance(block, str) or block.get("type") not in signed]
    return message.model_copy(update={"content": content})


def _fit(messages: Messages, max_bytes: int) -> list[BaseMessage]:
    kept: list[BaseMessage] = []
    while messages:
        turn = this_turn(messages)
        messages, complete = messages[: -len(turn)], list(_with_all_results(turn))
        if kept and _size(complete + kept) > max_bytes:
            break
        kept = complete + kept
    for index, message in enumerate(kept[:-1]):
        if message.type == "tool" and _size(kept) > max_bytes:
            kept[index] = message.model_copy(update={"content": _RESULT_OMITTED})
    return kept


def _with_all_results(turn: Messages) -> Iterator[BaseMessage]:
    """Add a result for each pending tool call, as providers refuse a call that has none."""
    yield from turn
    yield from (ToolMessage(_NOT_DONE, tool_call_id=call["id"]) for call in split_calls(turn)[1])


def _size(messages: Messages) -> int:
    return sum(len(f"{message.text}{calls_in([message])}".encode()) for message in messages)
