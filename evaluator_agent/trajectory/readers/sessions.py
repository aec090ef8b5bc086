"""A conversation that a reader builds up step by step, and the base of the logs that have one event to a line."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import Any

from evaluator_agent.trajectory.events import Ending, ModelUse, Trajectory, Transcript
from evaluator_agent.trajectory.readers.assembly import assemble, end_with
from evaluator_agent.trajectory.readers.dialects import THOUGHT_TYPES, Message, translate, unread_kinds
from evaluator_agent.trajectory.text import UNRECORDED, as_text, message_text

Record = dict[str, Any]


class Session:
    """One conversation. The `metadata` of a step is what `assemble` takes: `timestamp`, `model`, `inside` and so on."""

    def __init__(self, session_id: Any = None) -> None:
        self.id = as_text(session_id)
        self.messages: list[Message] = []
        self.uses: dict[Any, ModelUse] = {}  # by model call, as a log may give one call's counts several times
        self.tools: dict[str, str] = {}
        self.stop: tuple[Ending, str] | None = None  # how it ended, unless the agent speaks or acts again
        self.unread: Counter[str] = Counter()  # the kinds of part that were not understood

    def add_item(self, item: Record, **metadata: Any) -> None:
        """Adds a message, a call or a result in any dialect."""
        messages = translate(item)
        if not messages and (kind := as_text(item.get("role") or item.get("type"))) not in THOUGHT_TYPES:
            self.unread[kind] += 1
        self.unread.update(unread_kinds(messages))
        for message in messages:
            self._append(message | metadata)

    def add_text(self, role: str, text: Any, **metadata: Any) -> None:
        if text:
            self.add_item({"role": role, "content": text}, **metadata)

    def add_call(self, call_id: Any, name: Any, args: Any, **metadata: Any) -> None:
        """Adds a call. Calls with no result between them were asked for together."""
        self.add_item({"type": "tool_call", "id": call_id, "name": name, "args": args}, **metadata)

    def add_result(self, call_id: Any, content: Any, failed: bool = False, **metadata: Any) -> None:
        result = {"role": "tool", "tool_call_id": as_text(call_id), "content": message_text(content)}
        self._append(result | {"status": "error" if failed else "ok"} | metadata)

    def trajectory(self) -> Trajectory:
        trajectory = assemble(self.messages, list(self.uses.values()))
        trajectory.tools = self.tools
        for event in trajectory.events:
            event.message_index = None
        if self.stop:
            end_with(trajectory, *self.stop)
        return trajectory

    def transcript(self) -> Transcript:
        roles = {message["role"] for message in self.messages}
        if "assistant" in roles and "user" not in roles:  # a program's output leaves out what it was asked
            self.messages.insert(0, {"role": "user", "content": UNRECORDED})
        return Transcript(self.id, self.trajectory(), unread=self.unread)

    def _append(self, message: Message) -> None:
        if message["role"] == "assistant" and not message.get("inside"):
            self.stop = None
        if message.pop("bare", False) and self.messages and self.messages[-1]["role"] == "assistant":
            self.messages[-1]["tool_calls"] += message["tool_calls"]
        else:
            self.messages.append(message)


class SessionLog(Session, ABC):
    """A session that is written as many records. Once one is recognised, those of no known format go to it too."""

    @staticmethod
    @abstractmethod
    def recognises(event: Record) -> bool:
        """Whether the record can only be of this log."""

    @abstractmethod
    def session_of(self, event: Record) -> Any:
        """The id of the session that the event names, if it names one."""

    @abstractmethod
    def add(self, event: Record) -> None: ...

    @classmethod
    def read(cls, events: Iterable[Record], request: str = "") -> Trajectory:
        """The trajectory of one session's events. `request` is what was asked, which a program's output leaves out."""
        log = cls()
        log.add_text("user", request)
        for event in events:
            log.add(event)
        return log.trajectory()
