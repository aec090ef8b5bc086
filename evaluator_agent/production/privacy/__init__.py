"""Replaces personal details in text, data and trajectories."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.masking import Masker, unmasked
from evaluator_agent._util.secret_detection import is_distinctive
from evaluator_agent.production.privacy.details import DetailSpan
from evaluator_agent.production.privacy.detection import find_details, plain
from evaluator_agent.production.privacy.known import KnownDetails
from evaluator_agent.production.privacy.labels import kind_of_field, label_of
from evaluator_agent.production.privacy.stand_ins import StandIns
from evaluator_agent.production.privacy.tables import table_rows
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import call_text
from evaluator_agent.trajectory.text import as_json

_ESCAPED_CHINESE = re.compile(r"\\u([4-9][0-9a-fA-F]{3})")

_TRAJECTORY_DATA = ("system_prompt", "states", "end_state", "outage", "given", "final_state", "final_store")


class Redactor:
    """Replaces personal details. Use one for each conversation: a detail that recurs gets the same stand-in."""

    def __init__(self) -> None:
        self._known = KnownDetails()
        self._stand_ins = StandIns()
        self._masker = Masker()
        self._references: set[str] = set()  # the numbers of orders and items
        self._found: dict[tuple[str, str], list[DetailSpan]] = {}  # by text and label, during one call

    def text(self, text: str) -> str:
        """A redacted copy of the text."""
        redacted: str = self.data(text)
        return redacted

    def data(self, value: Any) -> Any:
        """A redacted copy of a JSON value."""
        value = self._masker.encode(as_json(value))[0]
        self._learn(value)
        value = self._replace(value)
        self._found.clear()
        return value

    def trajectory(self, trajectory: Trajectory) -> Trajectory:
        """A redacted copy. A name that only the last result labels is replaced in the first message too."""
        trajectory = self._masker.encode(trajectory)[0]
        rest = [getattr(trajectory, name) for name in _TRAJECTORY_DATA]
        self._learn(rest)
        for event in trajectory.events:
            self._learn(event.content if event.args is None else event.args, event.tool or "")
            self._learn(event.context)
        events = [self._replace_event(event) for event in trajectory.events]
        fields = dict(zip(_TRAJECTORY_DATA, self._replace(rest), strict=True))
        self._found.clear()
        return replace(trajectory, events=events, **fields)

    def _learn(self, value: Any, owner: str = "", label: str = "") -> None:
        """`owner` is the key or the tool that the value came from, and `label` is that key in words."""
        if isinstance(value, dict):
            for key, item in value.items():
                for each in item if isinstance(item, list) else [item]:
                    if type(each) in (str, int) and (kind := kind_of_field(key, str(each), value, owner)):
                        self._known.add(kind, plain(str(each)))
                    self._learn(each, key, label_of(key, value, owner))
        elif isinstance(value, list):
            for item in value:
                self._learn(item, owner, label)
        elif isinstance(value, str) and (data := _parsed(value)) is not None:
            self._learn(data, owner, label)
        elif type(value) in (str, int):
            text = _unescaped(str(value))
            self._details(text, label or owner)
            self._learn(list(table_rows(text)), owner)

    def _details(self, text: str, label: str) -> list[DetailSpan]:
        if (text, label) not in self._found:
            self._found[text, label] = find_details(text, label.replace("_", " "), self._references)
            for start, end, kind, doubtful in self._found[text, label]:
                detail = unmasked(text[start:end]) or plain(text[start:end])
                if kind != "key" or is_distinctive(detail):
                    self._known.add(kind, detail, doubtful=doubtful)
        return self._found[text, label]

    def _replace_event(self, event: Event) -> Event:
        if event.args is None:
            context = event.context and self._replace(event.context)
            return replace(event, content=self._replace(event.content, event.tool or ""), context=context)
        args = self._replace(event.args, event.tool or "")
        return replace(event, args=args, content=call_text(event.tool or "", args))

    def _replace(self, value: Any, owner: str = "", label: str = "") -> Any:
        if isinstance(value, dict):
            return {self._replace_key(key): self._replace_field(key, item, value, owner) for key, item in value.items()}
        if isinstance(value, list):
            return [self._replace(item, owner, label) for item in value]
        if isinstance(value, str) and (data := _parsed(value)) is not None:
            replaced = self._replace(data, owner, label)
            return value if replaced == data else json.dumps(replaced, ensure_ascii=False)
        if type(value) in (str, int):
            return _typed_like(value, self._replace_text(_unescaped(str(value)), label or owner))
        return value

    def _replace_key(self, key: str) -> str:
        """A key may be somebody's address or name, but `max_price` is not about Max."""
        is_identifier = key.isascii() and key.isidentifier() and key[0].islower()
        return key if is_identifier else self._replace_text(key, "")

    def _replace_field(self, key: str, value: Any, record: dict[str, Any], owner: str) -> Any:
        replaced = self._replace(value, key, label_of(key, record, owner))
        # A value too short to look for in text is still replaced where it is labelled.
        if type(value) in (str, int) and replaced == value and (kind := kind_of_field(key, str(value), record, owner)):
            return _typed_like(value, self._stand_ins.of(kind, str(value)))
        return replaced

    def _replace_text(self, text: str, label: str) -> str:
        spelled = plain(text)
        details = [*self._details(text, label), *self._known.find(spelled)]
        pieces: list[str] = []
        done = 0
        for start, end, kind, doubtful in sorted(details, key=lambda span: (span.start, -span.end)):
            detail = spelled[start:end]
            if doubtful and detail.lower() in self._references:
                continue
            if start >= done:
                pieces += text[done:start], self._stand_ins.of(kind, unmasked(detail) or detail)
            done = max(done, end)
        return "".join(pieces) + text[done:]


def load_dictionaries() -> None:
    """Loads now what the first redaction would load, which takes most of a second."""
    Redactor().text("Ann Roe, 1 Elm Way, +1 415 555 0100, 张伟")


def _parsed(text: str) -> Any:
    """The data in a text that is JSON or a printed Python value, as most tool results are."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return as_json(parse(text))
    return None


def _unescaped(text: str) -> str:
    return _ESCAPED_CHINESE.sub(lambda match: chr(int(match[1], 16)), text) if "\\u" in text else text


def _typed_like(original: str | int, text: str) -> str | int:
    return int(text) if isinstance(original, int) and text.lstrip("-").isdigit() else text
