"""Reads a thread's messages: the turn in hand, its open tool calls, and what fits into a small model's context."""

from collections.abc import Iterator, Sequence

import msgspec
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from evaluator_agent.chat.tool_support import ChatToolResult

# With the tools and the instructions, this leaves a context of 8,000 tokens room to answer.
MAX_HISTORY_BYTES = 13_000
NOT_DONE = "Not done: the user did not agree, or stopped it."
LEFT_OUT = "This result is left out, to save room."

Messages = Sequence[BaseMessage]


def this_turn(messages: Messages) -> Messages:
    """From the person's last message on."""
    return messages[max((place for place, each in enumerate(messages) if each.type == "human"), default=0) :]


def result_of(message: BaseMessage) -> ChatToolResult | None:
    artifact = getattr(message, "artifact", None)
    return msgspec.convert(artifact, ChatToolResult) if artifact else None


def results_in(messages: Messages) -> list[ChatToolResult]:
    return list(filter(None, map(result_of, messages)))


def calls_in(messages: Messages) -> list[ToolCall]:
    return [call for message in messages if isinstance(message, AIMessage) for call in message.tool_calls]


def split_calls(messages: Messages) -> tuple[list[ToolCall], list[ToolCall]]:
    """This turn's tool calls: those that have their result, and the rest. They are answered in order."""
    turn = this_turn(messages)
    calls, answered = calls_in(turn), sum(message.type == "tool" for message in turn)
    return calls[:answered], calls[answered:]


def for_model(messages: Messages) -> list[BaseMessage]:
    """This turn, and as many whole earlier ones as fit."""
    kept: list[BaseMessage] = []
    while messages:
        turn = this_turn(messages)
        messages, closed = messages[: -len(turn)], list(_closed(turn))
        if kept and _size(closed + kept) > MAX_HISTORY_BYTES:
            break
        kept = closed + kept
    for place, message in enumerate(kept[:-1]):
        if message.type == "tool" and _size(kept) > MAX_HISTORY_BYTES:
            kept[place] = message.model_copy(update={"content": LEFT_OUT})
    return kept


def _closed(turn: Messages) -> Iterator[BaseMessage]:
    """Providers refuse a tool call that has no result."""
    yield from turn
    yield from (ToolMessage(NOT_DONE, tool_call_id=call["id"]) for call in split_calls(turn)[1])


def _size(messages: Messages) -> int:
    return sum(len(f"{message.text}{calls_in([message])}".encode()) for message in messages)
