"""Reads Claude Code's session logs, and the output of `claude --output-format stream-json`."""

import re
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.readers.assembly import ANTHROPIC_INPUT_KEYS, NO_CALL, epoch_seconds, usage_sum
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.readers.sessions import Record, SessionLog
from evaluator_agent.trajectory.text import as_text, message_text
from evaluator_agent.trajectory.usage import total_tokens

_TOTAL_INPUT_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
# The program writes these in the user's name. Each starts a line, which tells it from a tag that the user mentions.
_INJECTED = re.compile(
    r"^\s*(?:<(system-reminder|task-notification|ide_\w+|local-command-\w+|bash-\w+|[\w-]+-hook)>.*?(?:</\1>|\Z))+",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)
# A log of a session in which nothing was asked has only such lines.
_BOOKKEEPING = (
    "file-history-snapshot",
    "queue-operation",
    "permission-mode",
    "last-prompt",
    "custom-title",
    "ai-title",
)
# Other lines that hold nothing said or done, or only repeat it.
_NOT_CONVERSATION = (
    *("system", "summary", "attachment", "progress", "stream_event", "rate_limit_event"),
    *("mode", "worktree-state", "pr-link", "agent-name"),
)
_INTERRUPTED = "[Request interrupted by user"


class ClaudeCodeLog(SessionLog):
    def __init__(self, session_id: Any = None) -> None:
        super().__init__(session_id)
        self._inside: dict[str, str | None] = {}  # for each line seen, the call whose sub-agent wrote it
        self._delegated: dict[str, str] = {}  # a sub-agent's prompt, to the call that gave it
        self._has_main_agent = False
        self._command = ""
        self._reply: tuple[Any, int, list[Any]] = (None, 0, [])  # the open reply's id, place and blocks

    @staticmethod
    def recognises(event: Record) -> bool:
        kind = event.get("type")
        if kind in ("user", "assistant"):
            return isinstance(event.get("message"), dict) and "role" not in event
        return kind in _BOOKKEEPING or "leafUuid" in event or (kind in ("system", "result") and "subtype" in event)

    def session_of(self, event: Record) -> Any:
        if event.get("parentUuid") in self._inside:  # a resumed session goes on under a new id
            return None
        session_id = first(event, "sessionId", "session_id")
        alone = event.get("agentId") and event.get("isSidechain") and not self._has_main_agent
        return f"{session_id}/{event['agentId']}" if alone else session_id

    def add(self, event: Record) -> None:
        if event.get("uuid") in self._inside:
            return
        kind, inside = event.get("type"), self._call_around(event)
        if event.get("uuid"):
            self._inside[event["uuid"]] = inside
        metadata = {"timestamp": epoch_seconds(event.get("timestamp")), "inside": inside}
        if kind == "assistant":
            self._add_reply(event, metadata)
        elif kind == "user":
            self._add_user(event, metadata)
        elif kind == "result":
            self._add_outcome(event)
        elif kind == "system" and event.get("subtype") == "init":
            self.tools |= dict.fromkeys(map(as_text, event.get("tools") or ()), "")
        elif kind == "attachment" and (queued := event["attachment"]).get("type") == "queued_command":
            self._add_user({"message": {"content": queued.get("prompt")}, "origin": queued.get("origin")}, metadata)
        elif kind not in (*_BOOKKEEPING, *_NOT_CONVERSATION):
            self.unread[as_text(kind) or t("no type")] += 1

    def _call_around(self, event: Record) -> str | None:
        """A sub-agent's lines name no call in a log, but the first repeats the call's prompt."""
        if not event.get("isSidechain"):
            self._has_main_agent |= "message" in event
            return event.get("parent_tool_use_id")
        if not self._has_main_agent:
            return None
        prompt = message_text((event.get("message") or {}).get("content"))
        return self._inside.get(event.get("parentUuid", "")) or self._delegated.get(prompt, NO_CALL)

    def _add_reply(self, event: Record, metadata: Record) -> None:
        message, blocks = event["message"], _blocks(event)
        if event.get("isApiErrorMessage") or event.get("error"):
            self.stop = self.stop if metadata["inside"] else ("crashed", message_text(blocks))
            return
        if message.get("model") == "<synthetic>":
            return
        self.add_text("user", self._command, **metadata)
        self._command = ""
        for block in blocks:
            if block.get("type") == "tool_use" and isinstance(block.get("input"), dict) and "prompt" in block["input"]:
                self._delegated[as_text(block["input"]["prompt"])] = block["id"]
        # Each block of a reply has a line of its own, which repeats the reply's id and usage.
        reply_id = message.get("id") or object()
        use = usage_sum(message.get("model"), message.get("usage"), ANTHROPIC_INPUT_KEYS, ("output_tokens",))
        counted, self.uses[reply_id] = reply_id in self.uses, use
        open_id, place, earlier = self._reply
        if reply_id == open_id and all(each["role"] == "assistant" for each in self.messages[place:]):
            del self.messages[place:]
            blocks, counted = earlier + blocks, False
        self._reply = reply_id, len(self.messages), blocks
        self.add_text("assistant", blocks, model=use.name, tokens=None if counted else total_tokens([use]), **metadata)

    def _add_user(self, event: Record, metadata: Record) -> None:
        blocks = _blocks(event)
        for block in blocks:
            if block.get("type") == "tool_result":
                self.add_item(block, **metadata)
        said = [block for block in blocks if block.get("type") != "tool_result"]
        if not said or metadata["inside"]:
            return
        by_program = any(map(event.get, ("isMeta", "isSynthetic", "isCompactSummary")))
        if by_program or (event.get("origin") or {}).get("kind", "human") != "human":
            self.add_text("system", said)
            return
        text = "\n".join(as_text(block.get("text")) for block in said)
        # A slash command is a request only if the model answers it, as it does not answer /clear or /model.
        self._command = " ".join(_COMMAND.findall(text)).strip() if text.lstrip().startswith("<command-") else ""
        if text.startswith(_INTERRUPTED):
            self.stop = "interrupted", text.strip()
        elif not self._command:
            self.add_text("system", "\n".join(found[0] for found in _INJECTED.finditer(text)))
            own = [b | {"text": _INJECTED.sub("", b["text"]).strip()} if "text" in b else b for b in said]
            self.add_text("user", [block for block in own if block.get("text") != ""], **metadata)

    def _add_outcome(self, event: Record) -> None:
        if totals := event.get("modelUsage"):  # the replies of a stream have only the counts known at their start
            self.uses = {
                name: usage_sum(name, usage, _TOTAL_INPUT_KEYS, ("outputTokens",)) for name, usage in totals.items()
            }
        subtype = as_text(event.get("subtype"))
        if event.get("is_error") or subtype.startswith("error"):
            cause = message_text(event.get("errors")) or as_text(event.get("result")) or subtype
            self.stop = "step_limit" if subtype in ("error_max_turns", "error_max_budget_usd") else "crashed", cause
        elif event.get("structured_output") is not None:
            self.add_text("assistant", as_text(event["structured_output"]))


def _blocks(event: Record) -> list[Record]:
    content = event["message"].get("content") or []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": as_text(part)} for part in parts]
