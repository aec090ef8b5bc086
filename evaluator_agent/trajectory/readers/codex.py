"""Reads Codex's session logs, which it calls rollouts, and the output of `codex exec --json`."""

import re
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use
from evaluator_agent.trajectory.readers.dialects import decoded, first
from evaluator_agent.trajectory.readers.sessions import Record, SessionLog
from evaluator_agent.trajectory.text import UNRECORDED, as_text, message_text

# The program writes these in the user's name, each as a whole part of a message.
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions.*</INSTRUCTIONS>|<(skills?|subagents|\w+[_ ]\w+)(?: [^>]*)?>.*</\1>)\s*",
    re.DOTALL,
)
_IMAGE_FRAME = re.compile(r"</?image(?: [^>]*)?>")
_EXIT_CODE = re.compile(r"(?:[A-Z][\w ]+: .*\n){0,3}(?:Exit code:|Process exited with code) (-?\d+)")
_BOOKKEEPING = ("ghost_snapshot", "compaction", "compaction_summary", "agent_message", "additional_tools")
# For each kind of call in a stream, the fields that are its arguments.
_ARGUMENTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "web_search": ("query",),
    "todo_list": ("items",),
    "collab_tool_call": ("prompt", "receiver_thread_ids"),
    "mcp_tool_call": (),
}


class CodexRollout(SessionLog):
    """Its `event_msg` lines repeat the conversation for the screen, so only their counts and errors are read,
    and the calls that a script of its `exec` tool makes, which no other line shows.
    """

    model: str | None = None
    _script: Any = None  # the id of the last call to `exec`
    _own_from = 0  # the first line of a sub-agent's log that is not a copy of its parent's

    @staticmethod
    def recognises(event: Record) -> bool:
        wrapped = event.get("type") in ("session_meta", "response_item", "turn_context") and "payload" in event
        return wrapped or _is_early_header(event) or event.get("record_type") == "state"

    def session_of(self, event: Record) -> Any:
        if event.get("type") == "session_meta":
            # A fork's header is followed by that of the session that it was copied from.
            return None if self.id and not self.messages else event["payload"].get("id")
        return event["id"] if _is_early_header(event) else None

    def add(self, event: Record) -> None:
        kind, payload = event.get("type"), event.get("payload")
        if kind == "session_meta":
            self._own_from = self._own_from or event["payload"].get("subagent_history_start_ordinal") or 0
        elif event.get("ordinal", self._own_from) < self._own_from:
            return
        elif kind == "response_item":
            self._add_item(event["payload"], epoch_seconds(event.get("timestamp")))
        elif payload is None and kind:  # early versions wrote bare items
            self._add_item(event, None)
        elif kind == "turn_context":
            self.model = event["payload"].get("model")
        elif kind == "event_msg":
            self._add_notice(event["payload"], epoch_seconds(event.get("timestamp")))
        elif kind and kind not in ("compacted", "world_state"):
            self.unread[as_text(kind)] += 1

    def _add_item(self, item: Record, timestamp: float | None) -> None:
        kind = item.get("type")
        if item.get("role") == "user":
            parts = item["content"] if isinstance(item["content"], list) else [{"text": item["content"]}]
            parts = [part for part in parts if not _IMAGE_FRAME.fullmatch(part.get("text", ""))]
            injected = [part for part in parts if _INJECTED.fullmatch(part.get("text", ""))]
            self.add_text("system", injected)
            self.add_text("user", [part for part in parts if part not in injected], timestamp=timestamp)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self.add_result(item.get("call_id"), *_outcome(item.get("output")), timestamp=timestamp)
        elif kind == "custom_tool_call":
            self._script = item.get("call_id") if item.get("name") == "exec" else self._script
            self.add_call(item.get("call_id"), item.get("name"), {"input": item.get("input")}, timestamp=timestamp)
        elif kind not in _BOOKKEEPING:
            if as_text(item.get("namespace")).startswith("mcp__"):
                item = item | {"name": f"{item['namespace'].removesuffix('__')}__{item.get('name')}"}
            self.add_item(item, timestamp=timestamp, model=self.model)

    def _add_notice(self, notice: Record, timestamp: float | None) -> None:
        kind, item = notice.get("type"), notice.get("item") or {}
        if kind == "item_completed" and as_text(item.get("id")).startswith("exec-"):
            if call := _scripted_call(item):
                tool, args, output = call
                failed = item.get("status") in ("failed", "declined")
                asked = {"role": "assistant", "tool_calls": [{"id": item["id"], "name": tool, "args": args}]}
                self.add_item(asked, timestamp=timestamp, inside=self._script)
                self.add_result(item["id"], output, failed, timestamp=timestamp, inside=self._script)
        elif kind == "token_count" and (info := notice.get("info")):
            # The notice is repeated whenever rate limits change. The running total tells one model call from the next.
            total = info.get("total_token_usage")
            self.uses.setdefault(as_text(total), model_use(self.model, info.get("last_token_usage")))
        elif kind == "turn_aborted":
            self.stop = "interrupted", as_text(notice.get("reason"))
        elif kind == "error":
            self.stop = "crashed", as_text(notice.get("message"))


def _scripted_call(item: Record) -> tuple[str, Any, Any] | None:
    """The tool, arguments and output of a call that a script made."""
    match item.get("type"):
        case "CommandExecution":  # its command is the shell, an option, and what the script gave
            return "exec_command", {"cmd": item["command"][-1]}, item.get("aggregated_output")
        case "FileChange":
            return "apply_patch", {"changes": item.get("changes")}, item.get("stdout") or item.get("stderr")
        case "ImageView":
            return "view_image", {"path": as_text(item.get("path")).removeprefix("file://")}, "[image]"
        case "McpToolCall":
            output = (item.get("result") or {}).get("content") or (item.get("error") or {}).get("message")
            return f"mcp__{item['server']}__{item['tool']}", item.get("arguments"), output
    return None


def _is_early_header(event: Record) -> bool:
    return {"id", "timestamp", "instructions"} <= event.keys() <= {"id", "timestamp", "instructions", "git"}


def _outcome(output: Any) -> tuple[Any, bool]:
    """A call's result and whether it failed. A command's exit code is in JSON around it, or in a heading above it."""
    if isinstance(wrapped := decoded(output), dict) and wrapped.keys() == {"output", "metadata"}:
        return wrapped["output"], bool(int(wrapped["metadata"].get("exit_code") or 0))
    if isinstance(output, dict) and "content" in output:
        return output["content"], output.get("success") is False
    code = _EXIT_CODE.match(message_text(output))
    return output, bool(code and int(code[1]))


class CodexExec(SessionLog):
    """An item is given when it starts, changes and ends. Its id is unique only within one run of the program."""

    def __init__(self, session_id: Any = None) -> None:
        super().__init__(session_id)
        self._calls: dict[Any, Record] = {}  # those that have started and not ended

    @staticmethod
    def recognises(event: Record) -> bool:
        kind = str(event.get("type"))
        return kind in ("thread.started", "turn.started") or (kind.startswith("item.") and "item" in event)

    def session_of(self, event: Record) -> Any:
        return event.get("thread_id")

    def add(self, event: Record) -> None:
        kind = event.get("type")
        if kind in ("item.started", "item.updated", "item.completed"):
            self._add_item(event["item"], done=kind == "item.completed")
        elif kind == "turn.started":
            self._calls = {}
        elif kind == "turn.completed":
            self.uses[self.id], self.stop = model_use(None, event.get("usage")), None  # the thread's running total
        elif kind in ("turn.failed", "error"):
            self.stop = "crashed", as_text((event.get("error") or event).get("message"))
        elif kind != "thread.started":
            self.unread[as_text(kind) or t("no type")] += 1

    def _add_item(self, item: Record, done: bool) -> None:
        kind = first(item, "type", "item_type")
        if kind in _ARGUMENTS:
            self._add_call(item, kind, done)
        elif done and kind in ("agent_message", "assistant_message", "plan"):
            self.add_text("assistant", item["text"])
        elif done and kind not in ("reasoning", "error"):  # such an error is only a warning
            self.unread[as_text(kind)] += 1

    def _add_call(self, item: Record, kind: str, done: bool) -> None:
        args = {key: item.get(key) for key in _ARGUMENTS[kind]} or item.get("arguments")
        if kind == "web_search":
            if done:
                self.add_item({"type": "web_search_call", "action": args})
            return
        if item["id"] not in self._calls:
            self.add_call(item["id"], item.get("tool") or kind, args)
            self._calls[item["id"]] = self.messages[-1]["tool_calls"][-1]
        self._calls[item["id"]]["args"] = args
        if done:
            del self._calls[item["id"]]
            result, error = item.get("result") or {}, (item.get("error") or {}).get("message")
            output = error or result.get("content") or result.get("structured_content")
            output = output or first(item, "aggregated_output", "agents_states", "status")
            failed = item.get("status") in ("failed", "declined") or bool(int(item.get("exit_code") or 0))
            # A command that was still running when the turn ended is reported as complete, with no exit code.
            self.add_result(item["id"], UNRECORDED if item.get("status") == "in_progress" else output, failed)
