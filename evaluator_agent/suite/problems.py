"""Builds the error for a mistake in a suite: file, line, case, cause and fix."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite.documents import DataFile, Location

# By Pydantic's type of error. The values are `given`, and those of the error's context.
_MESSAGES = {
    **dict.fromkeys(("tuple_type", "list_type"), N_("This takes a list, not {given}.")),
    **dict.fromkeys(("dict_type", "model_type"), N_("This takes a mapping of keys to values, not {given}.")),
    **dict.fromkeys(("bool_type", "bool_parsing"), N_("This takes true or false, not {given}.")),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), N_("This takes a whole number, not {given}.")),
    **dict.fromkeys(("float_type", "float_parsing"), N_("This takes a number, not {given}.")),
    "string_type": N_("This takes text, not {given}. If text was meant, put quotes around it."),
    "greater_than": N_("This should be greater than {gt}."),
    "greater_than_equal": N_("This should be greater than or equal to {ge}."),
    "less_than": N_("This should be less than {lt}."),
    "less_than_equal": N_("This should be less than or equal to {le}."),
    "finite_number": N_("This should be a finite number."),
    "too_short": N_("This list is too short. Give it {min_length} or more items."),
}
# Pydantic's labels for the branches of a union and for a mapping's key.
_LABEL = re.compile(r"(literal|function-\w+)?\[.*\]")


def refusal(document: DataFile, location: Location, subject: str, message: str) -> EvaluatorError:
    """An error about `subject`, prefixed with the file and line of the value at `location`."""
    for place in filter(None, (subject, document.place(location))):
        message = t("{place}: {problem}", place=place, problem=message)
    return EvaluatorError(message)


def explain_validation_error(
    document: DataFile, location: Location, error: ValidationError, case: str = ""
) -> EvaluatorError:
    """Rewords Pydantic's first complaint about the value at `location`."""
    # A union's literal branch says least about what was meant.
    details = min(error.errors(), key=lambda each: any(str(part).startswith("literal[") for part in each["loc"]))
    inside = [part for part in details["loc"] if not _LABEL.fullmatch(str(part))]
    at = [*location, *inside, *([details["ctx"]["key"]] if details["type"] == "unknown_key" else [])]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in inside).lstrip(".")
    subject = t("{place}, {part}", place=case, part=field) if case and field else case or field
    return refusal(document, at, subject, explain_problem(details))


def explain_problem(details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    if kind == "missing":
        return t("This key is missing. Add it.")
    if kind == "value_error":
        return str(details["ctx"]["error"])
    if given is None:
        return t("This has no value. Give it one, or remove it.")
    if kind == "literal_error":
        known = re.findall(r"'(\w+)'", details["ctx"]["expected"])
        hint = did_you_mean(given if isinstance(given, str) else "", known)
        return t("{given} is not allowed here.", given=_shown(given)) + hint
    if kind == "text":
        if not isinstance(given, bool | Mapping | list):
            return t(details["msg"])
        kind = "string_type"
    if kind in _MESSAGES:
        limits = {name: str(value).removesuffix(".0") for name, value in details.get("ctx", {}).items()}
        return t(_MESSAGES[kind], given=_shown(given), **limits)
    if kind == "unknown_key":
        return details["msg"]
    return t("This value is not valid: {problem}.", problem=details["msg"])


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return t("a mapping")
    if isinstance(value, list | tuple):
        return t("a list")
    return repr(value[:60]) if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else str(value)
