"""Builds the error for a mistake in a suite: file, line, case, cause and fix."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent.suite.documents import Document, Location

_EXPECTED_TYPES = {
    "tuple_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
}
# Pydantic's labels for the branches of a union and for a mapping's key.
_LABEL = re.compile(r"(literal|function-\w+)?\[.*\]")


def refusal(document: Document, location: Location, subject: str, message: str) -> EvaluatorError:
    """An error about `subject`, prefixed with the file and line of the value at `location`."""
    return EvaluatorError(": ".join(filter(None, (document.place(location), subject, message))))


def explain_validation_error(
    document: Document, location: Location, error: ValidationError, case: str = ""
) -> EvaluatorError:
    """Rewords Pydantic's first complaint about the value at `location`."""
    # A union's literal branch says least about what was meant.
    details = min(error.errors(), key=lambda each: any(str(part).startswith("literal[") for part in each["loc"]))
    inside = [part for part in details["loc"] if not _LABEL.fullmatch(str(part))]
    at = [*location, *inside, *([details["ctx"]["key"]] if details["type"] == "unknown_key" else [])]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in inside).lstrip(".")
    return refusal(document, at, ", ".join(filter(None, (case, field))), _explain(details))


def _explain(details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    if kind == "missing":
        return "This key is missing. Add it."
    if kind == "value_error":
        return str(details["ctx"]["error"])
    if given is None:
        return "This has no value. Give it one, or remove it."
    if kind == "literal_error":
        known = re.findall(r"'(\w+)'", details["ctx"]["expected"])
        return f"{_shown(given)} is not allowed here.{did_you_mean(given if isinstance(given, str) else '', known)}"
    if kind == "string_type" or (kind == "text" and isinstance(given, bool | Mapping | list)):
        return f"This takes text, not {_shown(given)}. If text was meant, put quotes around it."
    if kind in _EXPECTED_TYPES:
        return f"This takes {_EXPECTED_TYPES[kind]}, not {_shown(given)}."
    if kind in ("unknown_key", "text"):
        return details["msg"]
    return f"{details['msg'].replace('Input should', 'This should')}."


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    return repr(value[:60]) if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else str(value)
