"""Reads the value of a cell, which is text in a sheet and any data in JSON, as words, a list or messages."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.suite.importers.columns import PLACEHOLDER
from evaluator_agent.suite.values import storable


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def as_words(value: Any) -> str:
    """Text as it is, a number as it was written, and other data as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value)
    return "" if value is None else json.dumps(storable(value), ensure_ascii=False)


def as_data(value: Any) -> Any:
    """The list or mapping that a text spells in JSON, or else the value itself."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def as_items(value: Any, separator: str) -> list[Any]:
    """A list, or a text split at the pattern `separator`."""
    if isinstance(data := as_data(value), list):
        return [item["name"] if isinstance(item, Mapping) and "name" in item else item for item in data]
    return [item for part in re.split(separator, as_words(value)) if (item := part.strip())]


def fill(template: str, value_of: Callable[[str], Any]) -> str:
    """Replaces each `{{name}}`. Nothing in a template is evaluated."""
    return PLACEHOLDER.sub(lambda found: "" if is_empty(value := value_of(found[1])) else as_words(value), template)


def as_messages(written: Sequence[Any]) -> list[dict[str, Any]]:
    """OpenAI-style messages, from any form that LangChain takes or stores. Raises ValueError at any other."""
    from langchain_core.messages import convert_to_openai_messages

    if not written or not all(isinstance(each, Mapping | list | tuple) for each in written):
        raise ValueError(t("This is not a list of messages. Write each as {{role: user, content: Hi}}."))
    try:
        messages: list[dict[str, Any]] = convert_to_openai_messages([*map(_unwrapped, written)])
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError):
        raise ValueError(
            t("One of these messages cannot be read. Write each as {{role: user, content: Hi}}.")
        ) from None
    if any(not isinstance(message["content"], str) for message in messages):
        raise ValueError(t("A message holds more than text. Put its files in an 'attachments' column."))
    return messages


def _unwrapped(message: Any) -> Any:
    if not isinstance(message, Mapping):
        return tuple(message)
    if isinstance(fields := message.get("data") or message.get("kwargs"), Mapping):
        return {"type": message.get("type"), **fields}
    return dict(message)
