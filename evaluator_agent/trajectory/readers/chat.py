"""Reads chat messages: a record that lists a conversation's, which is this project's own format, or bare ones."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import ModelUse, Trajectory, Transcript
from evaluator_agent.trajectory.hosted import is_hosted
from evaluator_agent.trajectory.messages import from_messages, unknown_role
from evaluator_agent.trajectory.readers.dialects import (
    THOUGHT_TYPES,
    Message,
    first,
    join_calls,
    tool_descriptions,
    translate,
    unread_kinds,
)
from evaluator_agent.trajectory.readers.sessions import SessionLog
from evaluator_agent.trajectory.text import as_json, as_text

CONVERSATION_KEYS = ("conversation_id", "conv_id", "session_id", "thread_id", "chat_id", "dialogue_id", "dialog_id")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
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
    unread: Counter[str] = Counter()
    trajectory = conversation(line.messages, unread)
    if system := first(record, *_SYSTEM_KEYS):
        given = translate({"role": "system", "content": system})
        unread.update(unread_kinds(given))
        trajectory.system_prompt = "\n\n".join(filter(None, (given[0]["content"], trajectory.system_prompt)))
    trajectory.tools = tool_descriptions(line.tools)
    if line.model:
        trajectory.models = [ModelUse(as_text(line.model))]
    expected = as_json(line.expected) or None
    number = line.round if line.round and line.round > 0 else None
    success = None if line.success is None else line.success == 1  # partial reward is no success
    case_id = as_text(line.case_id) or None
    yield Transcript(as_text(line.id), trajectory, case_id, number, expected, success, unread=unread)


class MessageLog(SessionLog):
    """Messages with nothing around them, in a list or one to a line."""

    @staticmethod
    def recognises(event: dict[str, Any]) -> bool:
        return any(
            message["content"] or message.get("tool_calls") or message.get("hosted_calls")
            for message in translate(event)
        )

    def session_of(self, event: dict[str, Any]) -> Any:
        return first(event, *CONVERSATION_KEYS)

    def add(self, event: dict[str, Any]) -> None:
        self.messages.append(event)

    def transcript(self) -> Transcript:
        return next(read({"id": self.id, "messages": self.messages}))


def conversation(messages: list[Message], unread: Counter[str]) -> Trajectory:
    """The trajectory of a list of messages in any dialect. Each event keeps the index of its message in this list.

    The kinds of part that are not understood are counted in `unread`.
    """
    if all(map(is_plain, messages)):
        trajectory = from_messages(messages)
        if not all(call.tool for call in trajectory.calls):
            raise ValueError(t("a tool call has no name"))
        return trajectory
    translated: list[Message] = []
    for index, message in _with_pauses_joined(messages):
        found, kind = translate(message), message.get("type")
        if not found and ("role" in message or "content" in message or not kind) and kind not in THOUGHT_TYPES:
            raise unknown_role(message.get("role") or kind, index)
        if not found and kind not in THOUGHT_TYPES:
            unread[as_text(kind)] += 1
        unread.update(unread_kinds(found))
        translated += [each | {"index": index} for each in found]
    translated = join_calls(translated)
    trajectory = from_messages(translated)
    for event in trajectory.events:
        event.message_index = translated[event.message_index or 0]["index"]
    return trajectory


def _with_pauses_joined(messages: list[Message]) -> list[tuple[int, Message]]:
    """Numbers the messages. Anthropic may pause a reply at a hosted call, whose result then opens the next one."""
    joined: list[tuple[int, Message]] = []
    for index, message in enumerate(messages):
        parts, earlier = message.get("content"), joined[-1][1].get("content") if joined else None
        both_blocks = isinstance(parts, list) and isinstance(earlier, list)
        if both_blocks and parts and earlier and is_hosted(earlier[-1]) and is_hosted(parts[0]):
            joined[-1] = joined[-1][0], message | {"content": [*earlier, *parts]}
        else:
            joined.append((index, message))
    return joined


def is_plain(message: Message) -> bool:
    """Whether the message is OpenAI-style already, and needs no translation."""
    return (
        message.get("role") in _PLAIN_ROLES
        and isinstance(message.get("content"), str | None)
        and not (message.get("function_call") or message.get("parts") or message.get("refusal"))
    )
