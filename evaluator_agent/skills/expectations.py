"""Reads the assertions that authors write in a skill's cases, and converts them to a suite's assertions."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

ExpectationKind = Literal["judge", "contains", "regex", "file_exists", "command", "activation", "unsupported"]

PASSED = "passed"  # a passed check's value in the end state

_LEADING_FLAGS = re.compile(r"(?:\(\?[a-z]+\))*")
_TEXT_KEYS = ("text", "description", "assertion", "check", "criteria")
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


class Expectation(Struct, omit_defaults=True):
    kind: ExpectationKind
    text: str  # in the author's words where there are any
    pattern: str = ""  # plain text for `contains`
    path: str | None = None  # in the work folder; a pattern without one is about the answer
    command: str | None = None
    negated: bool = False

    @property
    def needs_work_folder(self) -> bool:
        return self.path is not None or self.command is not None

    @property
    def scored(self) -> bool:
        """Whether it can fail a trial. An activation check cannot, as no run without the skill could pass it."""
        return self.kind not in ("activation", "unsupported")


def first_text(fields: Mapping[str, Any], *keys: str) -> str | None:
    """The value of the first of these keys that holds text or a number."""
    values = (fields.get(key) for key in keys)
    return next((str(value) for value in values if type(value) in (str, int, float) and str(value).strip()), None)


def read_expectation(item: Any) -> Expectation:
    """Read one item of a case's assertions: a sentence, or an object with lowercase keys."""
    fields = item if isinstance(item, dict) else {"text": item}
    written_type = (first_text(fields, "type") or "").strip().lower().replace("-", "_")
    description = first_text(fields, *_TEXT_KEYS)
    if typed := _read_typed(written_type, fields):
        return typed
    if written_type in _ACTIVATION_TYPES or (
        description and _ACTIVATION.search(description) and not _ABOUT_SKILLS.search(description)
    ):
        return Expectation("activation", description or written_type)
    return Expectation("judge", description) if description else Expectation("unsupported", written_type or repr(item))


def _read_typed(written_type: str, fields: dict[str, Any]) -> Expectation | None:
    kind, negations = _NEGATION.subn("", written_type)
    negated = bool(negations) != (fields.get("expected") is False)
    path = first_text(fields, "path", "file")
    command = fields.get("command")
    command = shlex.join(map(str, command)) if isinstance(command, list) else first_text(fields, "command")
    if kind == "file_exists" and (path := path or first_text(fields, "value", "target")):
        expectation, value = Expectation("file_exists", "", path=path, negated=negated), None
    elif kind in _COMMAND_TYPES and command and fields.get("expected") in (None, True, 0):
        expectation, value = Expectation("command", "", command=command, negated=negated), command
    elif kind in _LITERAL_TYPES + _PATTERN_TYPES and (value := first_text(fields, "pattern", "value", "text")):
        is_regex = kind in _PATTERN_TYPES or "pattern" in fields
        expectation = Expectation("regex" if is_regex else "contains", "", value, path, negated=negated)
        if (is_regex and not _compiles(value)) or (kind.startswith("file") and not path):
            return Expectation("unsupported", f"{written_type} {value}")
        if is_regex and kind in _LITERAL_TYPES[:1]:  # `contains` with a `pattern`: authors mean either form
            expectation.pattern = f"{value}|{re.escape(value)}"
    else:
        return None
    description = first_text(fields, *_TEXT_KEYS)
    expectation.text = (
        description if description and description != value else " ".join(filter(None, (written_type, path, value)))
    )
    return expectation


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    return True


def check_key(number: int, check: Expectation) -> str:
    """The key under which the end state holds the result of a case's check with this number."""
    return f"check {number} ({check.text})"


def to_assertion(number: int, check: Expectation) -> dict[str, Any]:
    """Convert a case's check with this number to a suite's assertion."""
    if check.kind == "judge":
        return {"type": "rubric", "value": check.text}
    if check.needs_work_folder:
        return {"type": "end_state", "value": {check_key(number, check): PASSED}}
    if check.kind == "contains":
        return {"type": "final_not_contains" if check.negated else "final_contains", "value": check.pattern}
    return {"type": "final_matches", "value": _negate_pattern(check.pattern) if check.negated else check.pattern}


def _negate_pattern(pattern: str) -> str:
    flags = "".join(_LEADING_FLAGS.findall(pattern)[:1])
    return rf"{flags}\A(?![\s\S]*?(?:{pattern.removeprefix(flags)}))"
