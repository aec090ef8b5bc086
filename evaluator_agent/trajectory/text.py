"""Converts whatever an agent, tool or model produced into text and JSON that can be stored."""

import re
from collections.abc import Mapping
from math import isfinite
from typing import Any

import msgspec

MAX_CHARS = 1_000_000
MAX_DEPTH = 64
UNRECORDED = "[not recorded]"  # stands for a tool result that a trace left out
# A block of a reasoning model's thinking, which may be cut off, or a closing tag with no opening one.
THINKING = re.compile(
    r"<(?P<tag>think|thinking|thought|reasoning|scratchpad)>.*?(?:</(?P=tag)>|\Z)|(?P<unopened></think(?:ing)?>)",
    re.DOTALL | re.IGNORECASE,
)


def as_text(value: Any) -> str:
    """Returns text as it is, content blocks joined, and anything else as JSON, shortened to MAX_CHARS."""
    if isinstance(value, str):
        text = value if type(value) is str and value.isascii() else value.encode(errors="replace").decode()
    elif value is None:
        return ""
    elif isinstance(value, bytes | bytearray):
        text = value.decode(errors="replace")
    elif isinstance(value, list) and value and all(map(_is_block, value)):
        text = "\n".join(filter(None, map(_block_text, value)))
    else:
        plain = as_json(value)
        text = plain if isinstance(plain, str) else msgspec.json.format(msgspec.json.encode(plain), indent=0).decode()
    return shorten(text, MAX_CHARS)


def shorten(text: str, limit: int) -> str:
    """Keeps `limit` characters from the two ends of the text, and marks the cut."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[... {len(text) - limit:,} characters cut ...]\n{text[-(limit // 2) :]}"


def as_json(value: Any, depth: int = 0) -> Any:
    """Returns a copy made only of JSON's types."""
    if isinstance(value, str | bytes | bytearray):
        return as_text(value)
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
_SKIPPED_BLOCKS = ("thinking", "reasoning", "redacted_thinking", "tool_use", "tool_call", "function_call")
_MEDIA_BLOCKS = ("image", "image_url", "audio", "input_audio", "video")
MEDIA_MARKS = tuple(f"[{kind}]" for kind in _MEDIA_BLOCKS)  # what stands for such a block in text
_MEDIA_KEYS = ("source", "data", "base64", "image_url", "input_audio", "file_id")


def _is_block(item: Any) -> bool:
    """Whether this is a message's content block, and not just a record with a `type` field."""
    if not isinstance(item, dict):
        return False
    kind = item.get("type")
    if kind in _MEDIA_BLOCKS:
        return not item.keys().isdisjoint(_MEDIA_KEYS) or item.keys() <= {"type", "url", "mime_type"}
    return (kind in _TEXT_BLOCKS and "text" in item) or kind in _SKIPPED_BLOCKS


def _block_text(block: dict[str, Any]) -> str:
    kind = block["type"]
    return as_text(block["text"]) if kind in _TEXT_BLOCKS else f"[{kind}]" if kind in _MEDIA_BLOCKS else ""


def message_text(content: Any) -> str:
    """The text of a message, whose content may mix bare strings with blocks of any type."""
    if not isinstance(content, list):
        return as_text(content)
    parts = (_block_text(part) if _is_block(part) else as_text(part) for part in content)
    return shorten("\n".join(filter(None, parts)), MAX_CHARS)


def strip_thinking(reply: str) -> str:
    """Removes a reasoning model's thinking from its reply."""
    # Some chat templates write the opening tag themselves, so all that precedes an unopened closing tag is thinking.
    start = max((match.end() for match in THINKING.finditer(reply) if match["unopened"]), default=0)
    return THINKING.sub("\n", reply[start:])
