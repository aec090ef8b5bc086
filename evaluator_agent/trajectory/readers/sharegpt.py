"""Reads ShareGPT conversations, with the calls that Hermes writes in them, and LLaMA-Factory's other forms."""

import re
from collections.abc import Iterator
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers import chat
from evaluator_agent.trajectory.readers.dialects import Message, decoded, first
from evaluator_agent.trajectory.text import as_text, strip_thinking

_ROLES = {
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "tool_response"), "tool"),
}
_CALL_ROLES = ("function_call", "tool_call")
_CALL = re.compile(r"<tool_call>\s*(.*?)\s*</tool_call>", re.DOTALL)
_RESULT = re.compile(r"<tool_response>\s*(.*?)\s*</tool_response>", re.DOTALL)


def recognises(record: dict[str, Any]) -> bool:
    if not isinstance(turns := _turns(record), list) or not turns or not isinstance(turns[0], dict):
        return False
    if "messages" not in record:
        return "from" in turns[0] or "role" in turns[0]
    return ("from" in turns[0] and "value" in turns[0]) or any(map(_is_own_form, turns))


def _turns(record: dict[str, Any]) -> Any:
    return first(record, "messages", "conversations", "conversation", "chosen_messages") or _alpaca_turns(record)


def _alpaca_turns(record: dict[str, Any]) -> list[Message]:
    if not all(isinstance(text, str) for text in (record.get("instruction"), first(record, "output", "chosen"))):
        return []
    asked = "\n".join(filter(None, (record["instruction"], as_text(record.get("input")))))
    pairs = [*(record.get("history") or ()), (asked, first(record, "output", "chosen"))]
    return [{"from": role, "value": text} for pair in pairs for role, text in zip(("human", "gpt"), pair, strict=True)]


def _is_own_form(turn: Any) -> bool:
    if not isinstance(turn, dict):
        return False
    return turn.get("role") in ("observation", *_CALL_ROLES) or _has_values(turn.get("content"))


def _has_values(content: Any) -> bool:
    """Whether these are the parts of LLaMA-Factory's version 1, each with a `type` and a `value`."""
    parts = content if isinstance(content, list) else []
    return bool(parts) and all(isinstance(part, dict) and part.keys() == {"type", "value"} for part in parts)


def read(record: dict[str, Any]) -> Iterator[Transcript]:
    chosen = [record["chosen"]] if isinstance(record.get("chosen"), dict) else []  # of a pair of preferences
    messages: list[Message] = []
    for turn in [*_turns(record), *chosen]:
        role, text = as_text(first(turn, "from", "role")).lower(), first(turn, "value", "content")
        role = _ROLES.get(role, role)
        if _has_values(text):
            turn = turn | {"tool_calls": _calls([part["value"] for part in text if part["type"] == "tool_call"])}
            text = [{"type": part["type"], "text": part["value"]} for part in text if part["type"] != "tool_call"]
        if role in _CALL_ROLES or (role == "assistant" and isinstance(text, str) and _CALL.search(text)):
            asking = _asking(as_text(text), tagged=role == "assistant")
            if role in _CALL_ROLES and messages and messages[-1].get("tool_calls"):
                messages[-1]["tool_calls"] += asking["tool_calls"]
            else:
                messages.append(asking)
        elif role == "tool" and not turn.get("tool_call_id"):
            calls = len(messages[-1].get("tool_calls") or ()) if messages else 0
            messages += [{"role": "tool", "content": result} for result in _results(as_text(text), calls)]
        else:
            messages.append(turn | {"role": role, "content": text})
    yield from chat.read(record | {"messages": messages})


def _asking(text: str, tagged: bool) -> Message:
    calls = _calls(_CALL.findall(text) or [strip_thinking(text)])
    return {"role": "assistant", "content": _CALL.sub("", text).strip() if tagged else "", "tool_calls": calls}


def _calls(written: list[Any]) -> list[dict[str, Any]]:
    calls = [call for each in map(decoded, written) for call in (each if isinstance(each, list) else [each])]
    if not all(isinstance(call, dict) for call in calls):
        raise ValueError(t("a tool call is not a JSON object with `name` and `arguments`"))
    return calls


def _results(text: str, calls: int) -> list[str]:
    """Parallel calls share one turn. It has a tag or a list item for each, or else it answers them all."""
    if tagged := _RESULT.findall(text):
        return tagged
    if calls > 1 and isinstance(items := decoded(text), list) and len(items) == calls:
        return [as_text(item) for item in items]
    return [text] * max(calls, 1)
