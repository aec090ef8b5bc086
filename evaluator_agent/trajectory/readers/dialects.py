"""Turns the messages of any framework or provider into OpenAI-style chat messages.

The dialects are OpenAI (chat and Responses), LangChain (plain and serialised), Anthropic, Gemini, Bedrock, the Vercel
AI SDK, Pydantic AI, OpenInference and OpenTelemetry's parts. They differ mostly in the names of the same few things.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.hosted import is_hosted, split_hosted
from evaluator_agent.trajectory.messages import result_status
from evaluator_agent.trajectory.text import as_text, message_text, reply_text, whole_text

Message = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response"), "tool"),
}
_CALL_TYPES = ("tool_call", "tool_use", "tool-call", "function_call", "custom_tool_call")
_RESULT_TYPES = (
    *("tool_call_response", "tool_result", "tool-result", "tool-return"),
    *("function_call_output", "custom_tool_call_output", "tool_search_output"),
    *("local_shell_call_output", "shell_call_output", "computer_call_output", "apply_patch_call_output"),
)
# OpenAI's built-in tools that the caller runs. Their calls have a type in place of a name.
_BUILT_IN_CALLS = ("local_shell_call", "shell_call", "computer_call", "apply_patch_call", "tool_search_call")
_TEXT_TYPES = (None, "text", "input_text", "output_text", "text-plain", "refusal")
_TEXT_KEYS = ("text", "content", "refusal")
THOUGHT_TYPES = (
    "thinking",
    "think",
    "thought",
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "redacted_thinking",
)
_MEDIA = re.compile(r"(?:input_|output_)?(image|audio|video|file|document)(?:_url|_file)?")
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_PART_KEYS = ("type", "text", "content", "reasoningContent", *_CALL_KEYS, *_RESULT_KEYS)
_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAME_KEYS = ("name", "tool_name", "toolName", "function_name", "tool.name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool.args")
# Where requests, replies and states keep their messages, in the order in which they are tried.
_MESSAGE_KEYS = (
    *("messages", "contents", "choices", "generations", "candidates"),
    *("message", "new_message", "output", "input", "prompt", "content", "update"),
)


def first(record: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def decoded(value: Any) -> Any:
    """Parses JSON that is stored in a string, even twice over. Any other value is returned as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = json.loads(value)
        except ValueError:
            break
    return value


def find_messages(value: Any) -> list[Message]:
    """The messages in a model's request or reply, or in an agent's state. Anything else gives none."""
    value = decoded(value)
    if isinstance(value, list):
        return join_calls(_messages_of_items(value))
    if not isinstance(value, dict):
        return []
    return translate(value) or next(filter(None, (find_messages(value.get(key)) for key in _MESSAGE_KEYS)), [])


def _messages_of_items(items: list[Any]) -> list[Message]:
    """An item of an unknown type is named on the message before it, which a later prompt repeats with it."""
    messages: list[Message] = []
    unread: list[str] = []
    for item in items:
        messages += (found := find_messages(item))
        if not found and isinstance(item, dict) and isinstance(item.get("type"), str):
            unread += [item["type"]] if item["type"] not in THOUGHT_TYPES else []
        if messages and unread:
            messages[-1]["unread"], unread = [*messages[-1].get("unread", ()), *unread], []
    return messages


def unread_kinds(messages: Iterable[Message]) -> Counter[str]:
    """How many parts of each unknown kind these translated messages left out."""
    return Counter(kind for message in messages for kind in message.get("unread", ()))


def join_calls(messages: list[Message]) -> list[Message]:
    """Merges calls that a dialect lists as separate items into the assistant message before them."""
    joined: list[Message] = []
    for message in messages:
        if message.pop("bare", False) and joined and joined[-1]["role"] == "assistant":
            joined[-1]["tool_calls"] += message["tool_calls"]
            if unread := message.get("unread"):
                joined[-1]["unread"] = [*joined[-1].get("unread", ()), *unread]
        else:
            joined.append(message)
    return joined


def translate(item: dict[str, Any]) -> list[Message]:
    """Converts one item to OpenAI-style messages: several if it holds tool results, none if it is no message."""
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        item = {"type": item["id"][-1], **item["kwargs"]}
    elif isinstance(item.get("data"), dict) and "content" in item["data"]:
        item = {"type": item.get("type"), **item["data"]}
    if item.get("kind") in ("request", "response") and isinstance(item.get("parts"), list):
        return _pydantic_ai_messages(item)
    kind = str(item.get("role") or item.get("type")).strip().lower()
    role = _ROLES.get(kind.removesuffix("chunk").removesuffix("message").removeprefix("messagerole."))
    if is_hosted(item):
        return [{"role": "assistant", "content": "", "tool_calls": [], "hosted_calls": split_hosted([item])[1]}]
    if kind in _BUILT_IN_CALLS:
        args = first(item, "action", "actions", "operation", "arguments")
        item = item | {"type": "function_call", "name": kind.removesuffix("_call"), "arguments": args}
    if role is None or (role == "tool" and "role" not in item and "content" not in item):
        if _is_call(item):
            return [{"role": "assistant", "content": "", "tool_calls": [_call(item)], "bare": True}]
        return [_result(item)] if kind in _RESULT_TYPES else []
    content = first(item, "content", "parts", "contents", "blocks", "text", "refusal")
    if isinstance(content, dict) and role != "tool":
        content = content.get("parts", [content] if is_part(content) else content)
    content, hosted = split_hosted(content) if role == "assistant" else (content, [])
    texts, calls, results = _split_parts(content) if isinstance(content, list) else ([whole_text(content)], [], [])
    if role == "tool" and calls and not first(item, *_ID_KEYS):
        # Koog files the calls that a model asks for under this role, one to a message.
        return [{"role": "assistant", "content": "", "tool_calls": calls, "bare": True}]
    if role == "tool":
        return results or [_result({**(item.get("additional_kwargs") or {}), **item, "content": content})]
    text, unread = _speech(texts, role)
    reply: Message = {"role": role, "content": text}
    extras = {"name": item.get("name"), "hosted_calls": hosted, "unread": unread}
    reply |= {key: value for key, value in extras.items() if value}
    if role == "assistant" and results and text:
        # The provider ran these tools itself, and the text is the reply that follows them.
        asked = {"role": role, "content": "", "tool_calls": calls}
        return [asked, *results, reply | {"tool_calls": _listed_calls(item)}]
    if role == "assistant":
        return [reply | {"tool_calls": _listed_calls(item) or calls}, *results]
    reply.pop("name", None)
    if text or not results:
        return [*results, reply]
    return [*results[:-1], results[-1] | {"unread": unread}]


def _pydantic_ai_messages(item: dict[str, Any]) -> list[Message]:
    """Each part of a request is a message of its own. A response is one message."""
    if item["kind"] == "response":
        parts = [part | {"type": part["part_kind"].removeprefix("builtin-")} for part in item["parts"]]
        return translate({"role": "assistant", "parts": parts})
    messages = []
    for part in item["parts"]:
        if part.get("tool_name"):  # a result, or a request to retry a call
            failed = part["part_kind"] != "tool-return" or part.get("outcome", "success") != "success"
            messages.append(_result(part | {"content": as_text(part.get("content")), "isError": failed}))
        else:
            role = "user" if part["part_kind"] == "user-prompt" else "system"
            messages.append({"role": role, "content": message_text(part.get("content"))})
    return messages


def tool_descriptions(definitions: Any) -> dict[str, str]:
    """Name to description, from a list of tool definitions in any dialect."""
    definitions = decoded(definitions)
    if isinstance(definitions, list):
        return {name: text for item in definitions for name, text in tool_descriptions(item).items()}
    if not isinstance(definitions, dict):
        return {}
    if inner := first(definitions, "function", "function_declarations", "functionDeclarations", "tool", "json_schema"):
        return tool_descriptions(inner)
    return {as_text(definitions["name"]): as_text(definitions.get("description"))} if "name" in definitions else {}


def is_part(value: Any) -> bool:
    """Whether this is a part of a message, as opposed to data that the message gives as its answer."""
    return isinstance(value, dict) and not value.keys().isdisjoint(_PART_KEYS)


def _split_parts(parts: list[Any]) -> tuple[list[Any], list[Message], list[Message]]:
    texts: list[Any] = []
    calls, results = [], []
    for part in parts:
        if not isinstance(part, dict):
            texts.append(part)
            continue
        part = part.get("message_content", part)
        kind = first(part, "type", "part_kind")
        if call := (part if _is_call(part) else first(part, *_CALL_KEYS)):
            calls.append(_call(call))
        elif result := (part if kind in _RESULT_TYPES else first(part, *_RESULT_KEYS)):
            results.append(_result(result))
        elif kind in _TEXT_TYPES and (text := first(part, *_TEXT_KEYS)) is not None:
            texts.append("" if part.get("thought") else whole_text(text))
        else:
            texts.append(part)
    return texts, calls, results


def _speech(parts: list[Any], role: str) -> tuple[str, list[str]]:
    """What a message says, and the kinds of its parts that are not understood. Those are never taken for words."""
    said: list[Any] = []
    unread = []
    for part in parts:
        if not isinstance(part, dict):
            said.append(part)
            continue
        kind = as_text(first(part, "type", "part_kind") or next(iter(part), None))
        if media := _MEDIA.fullmatch(kind):
            mark = "file" if media[1] == "document" else media[1]
            said.append({"type": mark, "base64": ""})
        elif kind in ("inlineData", "inline_data", "fileData", "file_data"):
            said.append({"type": "file", "base64": ""})
        elif kind in _TEXT_TYPES:  # it has no words, or has them under a key that is not known
            unread += [kind] if len(part) > 1 and part.keys().isdisjoint(_TEXT_KEYS) else []
        elif kind not in (*THOUGHT_TYPES, "reasoningContent", "thoughtSignature"):
            unread.append(kind)
    return (reply_text if role == "assistant" else message_text)(said), unread


def _is_call(item: dict[str, Any]) -> bool:
    kind = first(item, "type", "part_kind")
    return kind in _CALL_TYPES or "tool.name" in item or (kind == "function" and "function" in item)


def _listed_calls(message: dict[str, Any]) -> list[Message]:
    calls = [*(decoded(first(message, "tool_calls", "toolCalls")) or ()), *(message.get("invalid_tool_calls") or ())]
    if not calls and message.get("function_call"):
        calls = [message["function_call"]]
    if not calls and message.get("additional_kwargs"):
        return _listed_calls(message["additional_kwargs"])
    return [_call(call) for call in calls]


def _call(call: dict[str, Any]) -> Message:
    call = call.get("tool_call", call)
    function = call.get("function") or call
    name = first(function, *_NAME_KEYS)
    if name in (None, ""):
        raise ValueError(t("a tool call has no name"))
    return {"id": as_text(first(call, *_ID_KEYS)), "name": as_text(name), "args": first(function, *_ARGUMENT_KEYS)}


def _result(result: dict[str, Any]) -> Message:
    content = first(result, "content", "response", "result", "output", "tools")
    if isinstance(content, list) and all(isinstance(part, dict) and part.keys() == {"text"} for part in content):
        content = [part["text"] for part in content] or "[]"
    elif isinstance(content, list) and not any(isinstance(part, dict) and "type" in part for part in content):
        content = as_text(content)
    return {
        "role": "tool",
        "content": message_text(content) or as_text(result.get("error") or None),
        # A LangChain message's own id is not its call's.
        "tool_call_id": as_text(first(result, *(_ID_KEYS[:-1] if "additional_kwargs" in result else _ID_KEYS))),
        "name": first(result, *_NAME_KEYS),
        "status": "error" if result.get("isError") else result_status(result),
    }
