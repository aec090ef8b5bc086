"""Reads the output of `opencode export` and of `opencode run --format json`, and its server's lists of messages."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, token_count, usage_sum
from evaluator_agent.trajectory.readers.sessions import Record, SessionLog
from evaluator_agent.trajectory.text import as_text

_BOOKKEEPING = (
    *("reasoning", "step-start", "step-finish", "snapshot", "patch"),
    *("agent", "subtask", "retry", "compaction"),
)


def recognises(record: Record) -> bool:
    messages = record.get("messages")
    return isinstance(messages, list) and bool(messages) and _is_message(messages[0])


def read(record: Record) -> Iterator[Transcript]:
    log = OpenCodeLog((record.get("info") or {}).get("id"))
    for message in record["messages"]:
        log.add(message)
    yield log.transcript()


def _is_message(record: Any) -> bool:
    return isinstance(record, dict) and "info" in record and "parts" in record


class OpenCodeLog(SessionLog):
    @staticmethod
    def recognises(event: Record) -> bool:
        return _is_message(event) or ("sessionID" in event and ("part" in event or "error" in event))

    def session_of(self, event: Record) -> Any:
        return event.get("info", event).get("sessionID")

    def add(self, event: Record) -> None:
        if _is_message(event):
            info, parts = event["info"], event["parts"]
        elif "part" in event:
            parts = [event["part"]]
            info = {"role": "assistant", "tokens": parts[0].get("tokens"), "time": {"created": event.get("timestamp")}}
        else:
            info, parts = event, []
        time = epoch_seconds((info.get("time") or {}).get("created"))
        for part in parts:
            self._add_part(part, info, time)
        if tokens := info.get("tokens"):
            cache = tokens.get("cache") or {}
            counts = tokens | {"cache_read": cache.get("read"), "cache_write": cache.get("write")}
            use = usage_sum(
                info.get("modelID"), counts, ("input", "cache_read", "cache_write"), ("output", "reasoning")
            )
            # Versions differ in whether `output` includes the reasoning. `total` settles it.
            if (total := token_count(tokens.get("total"))) and use.input_tokens is not None:
                use.output_tokens = total - use.input_tokens
            self.uses[len(self.uses)] = use
        if error := info.get("error"):
            cause = as_text((error.get("data") or {}).get("message") or error.get("name"))
            self.stop = "interrupted" if error.get("name") == "MessageAbortedError" else "crashed", cause

    def _add_part(self, part: Record, info: Record, time: float | None) -> None:
        kind, metadata = part["type"], {"timestamp": time, "model": info.get("modelID")}
        if kind == "tool":
            state = part["state"]
            self.add_call(part.get("callID"), part["tool"], state.get("input"), **metadata)
            if state["status"] in ("completed", "error"):
                failed = state["status"] == "error" or str((state.get("metadata") or {}).get("exit") or 0) != "0"
                ended = epoch_seconds((state.get("time") or {}).get("end")) or time
                self.add_result(part.get("callID"), state.get("error") or state.get("output"), failed, timestamp=ended)
        elif kind == "text" and (part.get("synthetic") or info.get("summary") is True):
            self.add_text("system", part["text"])
        elif kind not in _BOOKKEEPING and not part.get("ignored"):
            self.add_text(info["role"], [part], **metadata)
