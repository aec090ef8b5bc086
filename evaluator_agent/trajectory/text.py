"""Converts whatever an agent, tool or model produced into text and JSON that can be stored."""

import re
from collections.abc import Mapping
from itertools import groupby
from math import isfinite
from typing import Any

import msgspec

MAX_CHARS = 1_000_000
MAX_DEPTH = 64
UNRECORDED = "[not recorded]"  # stands for a tool result that a trace left out
# A block of a reasoning model's thinking, which may be cut off, or a closing tag with no opening one.
THINKING = re.compile(
    r"(?:<(?P<tag>(?:seed:)?think|thinking|thought|reasoning|scratchpad)>|(?-i:\[THINK\])|◁think▷)"
    r".*?(?:(?P<closed></(?P=tag)>|\[/THINK\]|◁/think▷)|\Z)|(?P<unopened></think(?:ing)?>)",
    re.DOTALL | re.IGNORECASE,
)
# One scan finds both, so that a tag which is shown as code is not taken for thinking.
_CODE_OR_THINKING = re.compile(rf"(?P<code>```.*?```|`[^`\n]*`)|{THINKING.pattern}", THINKING.flags)


def as_text(value: Any) -> str:
    """Returns `whole_text`, shortened to MAX_CHARS."""
    if type(value) is str and value.isascii() and len(value) <= MAX_CHARS:
        return value
    return shorten(whole_text(value), MAX_CHARS)


def whole_text(value: Any) -> str:
    """Returns text as it is, content blocks joined, and anything else as JSON."""
    if isinstance(value, str):
        return value if type(value) is str and value.isascii() else value.encode(errors="replace").decode()
    if value is None:
        return ""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, list) and value and all(map(_is_block, value)):
        return "\n".join(filter(None, map(_block_text, value)))
    plain = as_json(value)
    return plain if isinstance(plain, str) else msgspec.json.format(msgspec.json.encode(plain), indent=0).decode()


def shorten(text: str, limit: int) -> str:
    """Keeps `limit` characters from the two ends of the text, and marks the cut."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[... {len(text) - limit:,} characters cut ...]\n{text[-(limit // 2) :]}"


def as_json(value: Any, depth: int = 0) -> Any:
    """Returns a copy made only of JSON's types."""
    if isinstance(value, str | bytes | bytearray):
        return whole_text(value)
    if value is None or type(value) in (bool, int) or (type(value) is float and isfinite(value)):
        return value
    if depth > MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, Mapping):
        return {as_text(key): as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [as_json(item, depth + 1) for item in value]
    if isinstance(value, float):
        return float(value) if isfinite(value) else str(value)
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return as_json(value.model_dump(), depth + 1)
    return as_json(msgspec.to_builtins(value, enc_hook=str), depth + 1)


_TEXT_BLOCKS = ("text", "input_text", "output_text", "text-plain")
_SKIPPED_BLOCKS = (
    *("thinking", "think", "thought", "reasoning", "reasoning_content", "reasoning_text", "redacted_thinking"),
    *("tool_use", "tool_call", "function_call"),
)
_MEDIA_BLOCKS = ("image", "image_url", "audio", "input_audio", "video")
MEDIA_MARKS = tuple(f"[{kind}]" for kind in (*_MEDIA_BLOCKS, "file"))  # what stands for such a block in text
_MEDIA_KEYS = ("source", "data", "base64", "image_url", "input_audio", "file_id")


def _is_block(item: Any) -> bool:
    """Whether this is a message's content block, and not just a record with a `type` field."""
    if not isinstance(item, dict):
        return False
    kind = item.get("type")
    if kind == "file":  # a folder's listing has such records too
        return "base64" in item or (isinstance(item.get("file"), dict) and "file_data" in item["file"])
    if kind in _MEDIA_BLOCKS:
        return not item.keys().isdisjoint(_MEDIA_KEYS) or item.keys() <= {"type", "url", "mime_type"}
    return (kind in _TEXT_BLOCKS and "text" in item) or kind in _SKIPPED_BLOCKS


def _block_text(block: dict[str, Any]) -> str:
    kind = block["type"]
    return whole_text(block["text"]) if kind in _TEXT_BLOCKS else "" if kind in _SKIPPED_BLOCKS else f"[{kind}]"


def message_text(content: Any) -> str:
    """The text of a message, whose content may mix bare strings with blocks of any type."""
    if not isinstance(content, list):
        return as_text(content)
    return shorten("\n".join(filter(None, map(_part_text, content))), MAX_CHARS)


def reply_text(content: Any) -> str:
    """The text of a model's message, without its reasoning blocks. It is never shortened, as safety rules read it all.

    Text blocks join with nothing between them, as in LangChain, because a citation splits a sentence into several.
    """
    if not isinstance(content, list):
        return whole_text(content)
    runs = groupby((part for part in content if not _is_unspoken(part)), key=_is_text)
    texts = (("" if is_text else "\n").join(map(_part_text, parts)) for is_text, parts in runs)
    return "\n".join(filter(None, texts))


def _is_unspoken(part: Any) -> bool:
    """Gemini marks a thought on its text part, and Bedrock's blocks have a key in place of a type."""
    return isinstance(part, dict) and (
        part.get("type") in _SKIPPED_BLOCKS or part.get("thought") is True or "reasoningContent" in part
    )


def _is_text(part: Any) -> bool:
    return isinstance(part, str) or (_is_block(part) and part["type"] in _TEXT_BLOCKS)


def _part_text(part: Any) -> str:
    return _block_text(part) if _is_block(part) else whole_text(part)


def strip_thinking(reply: str) -> str:
    """Removes a reasoning model's thinking from its reply. A tag that is shown as code or named in a sentence stays."""
    if "<" not in reply and "[" not in reply and "◁" not in reply:
        return reply
    kept: list[str] = []
    position = 0
    for match in _CODE_OR_THINKING.finditer(reply):
        in_sentence = reply[match.start() - 1 : match.start()] in (" ", '"', "'", "“")
        if match["unopened"] and not (in_sentence and reply[match.end() : match.end() + 1].strip("\n")):
            # Some chat templates write the opening tag themselves, so all that precedes this one is thinking.
            kept, position = [], match.end()
        elif match["closed"] or not (match["code"] or in_sentence):
            kept.append(reply[position : match.start()])
            position = match.end()
    return " ".join([*kept, reply[position:]]).strip() if position else reply


def unfenced(text: str) -> str:
    """What is inside the code fence, if the whole text is one."""
    fenced = re.fullmatch(r"```\w*\n(.*)```", text.strip(), re.DOTALL)
    return fenced[1] if fenced else text
