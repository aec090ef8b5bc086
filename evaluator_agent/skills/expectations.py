"""Imports the assertions that authors write in `evals.json` as a suite's assertions."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from evaluator_agent.skills.case_set import SkippedCheck
from evaluator_agent.skills.trust import allowed_keys
from evaluator_agent.suite.assertions import Assertion, Expected

_LEADING_FLAGS = re.compile(r"(?:\(\?[a-z]+\))*")
_TEXT_KEYS = ("text", "description", "assertion", "check", "criteria")
ASSERTION_KEYS = {
    *_TEXT_KEYS,
    "type",
    "name",
    "id",
    "value",
    "pattern",
    "path",
    "file",
    "target",
    "command",
    "expected",
}
_LITERAL_TYPES = ("contains", "contains_text", "includes", "output_contains", "response_contains", "file_contains")
_PATTERN_TYPES = ("regex", "matches", "matches_regex", "regex_match", "contains_pattern", "file_matches")
_COMMAND_TYPES = ("command", "command_succeeds", "shell")
_ACTIVATION_TYPES = ("skill_used", "skill_invoked", "skill_activated", "skill_triggered")
_NEGATION = re.compile(r"(?<![a-z])(does_)?not_")
_OPEN_VERBS = r"open|read|load|activat|invok|trigger|consult|us(?:e|ing)"
_CLAUSE_END = r"\s*(?:[.,;]|$|(?:first|before|for|to|and|when|in|at)\b)"
# Free text that says the skill was opened, such as "Uses the pdf skill".
_ACTIVATION = re.compile(
    r"activate_skill"
    rf"|\b(?:{_OPEN_VERBS})(?:e?[sd])?\s+(?:(?:the|this|its)\s+)?(?:\S+\s+){{0,2}}?(?:\S*SKILL\.md|skill{_CLAUSE_END})"
    rf"|(?:\bskill|SKILL\.md)\s+(?:(?:is|was|gets|should|be|not)\s+)*(?:{_OPEN_VERBS})(?:e?[sd])?{_CLAUSE_END}"
    r"|(?:打开|读取|阅读|加载|激活|调用|触发|使用)了?"
    r"(?:[^，。；]{0,30}?SKILL\.md|(?:该|此|本|这个|对应的?|[\sa-z\d`「」“”_-]*|\S{2,4})(?:技能|skill)(?![的中]))",
    re.IGNORECASE,
)
# Marks a check on what the agent wrote about skills, as in "explains when to trigger the skill".
_ABOUT_SKILLS = re.compile(r"\b(?:when|how|whether) to\b", re.IGNORECASE)


def first_text(fields: Mapping[str, Any], *keys: str) -> str | None:
    """The value of the first of these keys that holds text or a number."""
    values = (fields.get(key) for key in keys)
    return next((str(value) for value in values if type(value) in (str, int, float) and str(value).strip()), None)


def read_expectation(item: Any) -> Assertion | SkippedCheck:
    """Read one item of a case's assertions: a sentence, or an object with lowercase keys."""
    fields = item if isinstance(item, dict) else {"text": item}
    written_type = (first_text(fields, "type") or "").strip().lower().replace("-", "_")
    description = first_text(fields, *_TEXT_KEYS)
    if typed := _read_typed(written_type, fields):
        kind, value, label = typed
        try:
            return Assertion(type=kind, value=value, description=description if description != value else label)
        except ValidationError:
            return SkippedCheck("unsupported", label)
    if written_type in _ACTIVATION_TYPES or (
        description and _ACTIVATION.search(description) and not _ABOUT_SKILLS.search(description)
    ):
        return SkippedCheck("activation", description or written_type)
    if description:
        return Assertion(type="rubric", value=description)
    return SkippedCheck("unsupported", written_type or repr(item))


def _read_typed(written_type: str, fields: dict[str, Any]) -> tuple[str, Any, str] | None:
    """The suite's assertion type and value for a check that code can apply, and a label for it."""
    kind, negations = _NEGATION.subn("", written_type)
    negated = bool(negations) != (fields.get("expected") is False)
    no = "not_" * negated
    path = first_text(fields, "path", "file")
    command = fields.get("command")
    command = shlex.join(map(str, command)) if isinstance(command, list) else first_text(fields, "command")
    if kind == "file_exists" and (path := path or first_text(fields, "value", "target")):
        return f"file_{no}exists", path, f"{written_type} {path}"
    if kind in _COMMAND_TYPES and command and fields.get("expected") in (None, True, 0):
        return "command_succeeds", f"! (\n{command}\n)" if negated else command, f"{written_type} {command}"
    if kind in _LITERAL_TYPES + _PATTERN_TYPES and (value := first_text(fields, "pattern", "value", "text")):
        label = " ".join(filter(None, (written_type, path, value)))
        is_regex = kind in _PATTERN_TYPES or "pattern" in fields
        if is_regex and kind == "contains":  # with a `pattern`, authors mean either form
            value = f"{value}|{re.escape(value)}"
        if path or kind.startswith("file"):
            return f"file_{no}{'matches' if is_regex else 'contains'}", {path: value}, label
        if is_regex:
            return "final_matches", _negate_pattern(value) if negated else value, label
        return f"final_{no}contains", value, label
    if written_type in allowed_keys(Expected) and "value" in fields:
        return written_type, fields["value"], written_type
    return None


def _negate_pattern(pattern: str) -> str:
    flags = "".join(_LEADING_FLAGS.findall(pattern)[:1])
    return rf"{flags}\A(?![\s\S]*?(?:{pattern.removeprefix(flags)}))"
