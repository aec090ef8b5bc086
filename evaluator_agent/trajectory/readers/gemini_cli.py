"""Reads Gemini CLI's saved sessions, as JSON or JSON Lines, and the output of `gemini --output-format stream-json`."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.events import Trajectory, Transcript
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use, usage_sum
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.readers.sessions import Record, Session, SessionLog
from evaluator_agent.trajectory.text import UNRECORDED, as_text

_INJECTED = ("<session_context>", "<hook_context>", "<state_snapshot>")
_ENDED = ("success", "error", "cancelled")


def recognises(record: Record) -> bool:
    messages = record.get("messages")
    spoke = isinstance(messages, list) and any(isinstance(m, dict) and m.get("type") == "gemini" for m in messages)
    return spoke or (bool(messages) and "projectHash" in record)


def read(record: Record) -> Iterator[Transcript]:
    log = GeminiLog(record.get("sessionId"))
    log.add(record)
    yield log.transcript()


def _is_message(record: Any) -> bool:
    named = isinstance(record, dict) and "role" not in record and {"id", "content"} <= record.keys()
    return named and record.get("type") in ("user", "gemini", "info")


class GeminiLog(SessionLog):
    """A message is written again whenever it changes. What was later rewound or compressed still happened."""

    def __init__(self, session_id: Any = None) -> None:
        super().__init__(session_id)
        self._latest: dict[Any, Record] = {}

    @staticmethod
    def recognises(event: Record) -> bool:
        return "projectHash" in event or _is_message(event)

    def session_of(self, event: Record) -> Any:
        return event.get("sessionId")

    def add(self, event: Record) -> None:
        for message in [event] if "type" in event else event.get("$set", event).get("messages") or ():
            key = message.get("id", object())
            # A checkpoint repeats the history with long results masked, so it adds only what is new.
            if "$set" not in event or key not in self._latest:
                self._latest[key] = message

    def trajectory(self) -> Trajectory:
        session = Session(self.id)
        for message in self._latest.values():
            _add_message(session, message)
        self.unread = session.unread
        return session.trajectory()


def _add_message(session: Session, message: Record) -> None:
    kind, content, time = message["type"], message.get("content"), epoch_seconds(message.get("timestamp"))
    parts = [{"text": part} if isinstance(part, str) else part for part in _listed(content)]
    # Calls and results are in `toolCalls`. Newer versions repeat them as parts.
    parts = [part for part in parts if part.keys().isdisjoint(("functionCall", "functionResponse"))]
    if kind == "user":
        injected = [part for part in parts if part.get("text", "").lstrip().startswith(_INJECTED)]
        session.add_text("system", injected)
        if len(parts) == len(_listed(content)):
            said = message.get("displayContent") or [part for part in parts if part not in injected]
            session.add_text("system", parts if message.get("displayContent") else None)  # with the files it names
            session.add_text("user", said, timestamp=time)
    elif kind == "gemini":
        use = usage_sum(message.get("model"), message.get("tokens"), ("input", "tool"), ("output", "thoughts"))
        session.uses[len(session.uses)] = use
        calls = message.get("toolCalls") or []
        session.add_item({"role": "assistant", "content": parts, "tool_calls": calls}, timestamp=time, model=use.name)
        for call in calls:
            if call.get("result") or call.get("status") in _ENDED:
                session.add_result(call.get("id"), *_outcome(call), timestamp=epoch_seconds(call.get("timestamp")))
    elif kind == "error":
        # After a reply, an error is that of one of the program's own commands.
        if session.messages and session.messages[-1]["role"] != "assistant":
            session.stop = "crashed", as_text(content)
    elif kind not in ("info", "warning"):
        session.unread[kind] += 1


def _listed(parts: Any) -> list[Any]:
    return parts if isinstance(parts, list) else [parts] if parts else []


def _outcome(call: Record) -> tuple[list[Any], bool]:
    failed, outputs = call.get("status") in ("error", "cancelled"), []
    for part in _listed(call.get("result")):
        if isinstance(part, str) or "text" in part:
            outputs.append(part if isinstance(part, str) else part["text"])
        elif not (response := part.get("functionResponse")):
            outputs.append("[file]")
        # Some versions give each call the results of its whole batch.
        elif response.get("id") in (None, call.get("id")):
            body = response.get("response") or {}
            failed |= bool(body.get("error"))
            outputs.append(as_text(body if (text := first(body, "error", "output")) is None else text))
    return outputs or [as_text(call.get("resultDisplay")) or UNRECORDED], failed


class GeminiStream(SessionLog):
    @staticmethod
    def recognises(event: Record) -> bool:
        return event.get("type") == "init" and "session_id" in event

    def session_of(self, event: Record) -> Any:
        return event["session_id"]

    def add(self, event: Record) -> None:
        kind, time = event.get("type"), epoch_seconds(event.get("timestamp"))
        error = (event.get("error") or {}).get("message")
        if kind == "message":
            last = self.messages[-1] if self.messages else {}
            if event.get("delta") and last.get("role") == "assistant" and not last["tool_calls"]:
                last["content"] += event["content"]
            else:
                self.add_text(event["role"], event["content"], timestamp=time)
        elif kind == "tool_use":
            self.add_call(event["tool_id"], event["tool_name"], event.get("parameters"), timestamp=time)
        elif kind == "tool_result":
            # The output is what the screen showed, which for many tools is nothing.
            self.add_result(event["tool_id"], error or event.get("output") or UNRECORDED, bool(error), timestamp=time)
        elif kind == "result":
            stats = event.get("stats") or {}
            for name, usage in (stats.get("models") or {None: stats}).items():
                self.uses[len(self.uses)] = model_use(name, usage)
            self.stop = ("crashed", as_text(error)) if event.get("status") == "error" else None
        elif kind not in ("init", "error"):
            self.unread[as_text(kind)] += 1
