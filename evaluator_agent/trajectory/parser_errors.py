"""Translates the usual complaints of the parsers that we use. They speak only English, and have no codes."""

import json
import re
from collections.abc import Iterable
from string import Formatter

from evaluator_agent._util.translation import N_, t

_JSON = (
    N_("Expecting value"),
    N_("Expecting ',' delimiter"),
    N_("Expecting ':' delimiter"),
    N_("Expecting property name enclosed in double quotes"),
    N_("Extra data"),
    N_("Unterminated string starting"),
    N_("Invalid control character"),
    N_("Invalid \\escape"),
    N_("Invalid \\uXXXX escape"),
    N_("Illegal trailing comma before end of object"),
    N_("Illegal trailing comma before end of array"),
)
_MSGSPEC = (
    N_("Expected `{expected}`, got `{found}`"),
    N_("Expected `{expected}` of length {limit}"),
    N_("Expected `{expected}` >= {limit}"),
    N_("Expected `{expected}` <= {limit}"),
    N_("Object missing required field `{field}`"),
    N_("Object contains unknown field `{field}`"),
    N_("Invalid enum value {value}"),
)


def reworded(message: str, known: Iterable[str]) -> str:
    """A library's message, translated by the first of the `known` messages that it fits, or else as it is."""
    for template in known:
        parts = Formatter().parse(template)
        pattern = "".join(re.escape(text) + (f"(?P<{name}>.+?)" if name else "") for text, name, _, _ in parts)
        if found := re.fullmatch(pattern, message, re.DOTALL):
            return t(template, **found.groupdict())
    return message


def json_problem(error: json.JSONDecodeError) -> str:
    """What is wrong, without its position."""
    return reworded(error.msg.removesuffix(" at"), _JSON)


def msgspec_problem(error: Exception) -> str:
    message, _, path = str(error).partition(" - at ")
    problem = reworded(message, _MSGSPEC)
    return t("{problem} - at {path}", problem=problem, path=path) if path else problem
