"""Reads this project's own transcript format: JSON Lines, with one conversation of chat messages on each line."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from evaluator_agent.trajectory.events import ModelUse, Trajectory, Transcript
from evaluator_agent.trajectory.messages import from_messages
from evaluator_agent.trajectory.readers.dialects import Message, join_calls, tool_descriptions, translate
from evaluator_agent.trajectory.text import as_json, as_text

_PLAIN_ROLES = ("system", "user", "assistant", "tool")


class _Line(msgspec.Struct):
    messages: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    id: str | int | None = None
    case_id: str | int | None = None
    round: int | None = None
    model: Any = None
    expected: dict[str, Any] | None = None
    success: bool | float | None = None
    tools: Any = None


def recognises(record: dict[str, Any]) -> bool:
    return "messages" in record and "termination_reason" not in record


def read(record: dict[str, Any]) -> Iterator[Transcript]:
    line = msgspec.convert(record, _Line, strict=False)
    trajectory = conversation(line.messages)
    trajectory.tools = tool_descriptions(line.tools)
    if line.model:
        trajectory.models = [ModelUse(as_text(line.model))]
    expected = as_json(line.expected) or None
    number = line.round if line.round and line.round > 0 else None
    success = None if line.success is None else line.success == 1  # partial reward is no success
    yield Transcript(as_text(line.id), trajectory, as_text(line.case_id) or None, number, expected, success)


def conversation(messages: list[Message]) -> Trajectory:
    """The trajectory of a list of messages in any dialect. Each event keeps the index of its message in this list."""
    if all(map(is_plain, messages)):
        trajectory = from_messages(messages)
        if not all(call.tool for call in trajectory.calls):
            raise ValueError("a tool call has no name")
        return trajectory
    translated = []
    for index, message in enumerate(messages):
        if not (found := translate(message)) and message.get("type") != "reasoning":
            raise ValueError(f"message {index} has the role '{message.get('role')}'; use {', '.join(_PLAIN_ROLES)}")
        translated += [each | {"index": index} for each in found]
    translated = join_calls(translated)
    trajectory = from_messages(translated)
    for event in trajectory.events:
        event.message_index = translated[event.message_index or 0]["index"]
    return trajectory


def is_plain(message: Message) -> bool:
    """Whether the message is OpenAI-style already, and needs no translation."""
    return (
        message.get("role") in _PLAIN_ROLES
        and isinstance(message.get("content"), str | None)
        and not (message.get("function_call") or message.get("parts") or message.get("refusal"))
    )
