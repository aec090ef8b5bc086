"""Replaces personal details in text, data and trajectories."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.masking import Masker
from evaluator_agent.production.privacy import labels
from evaluator_agent.production.privacy.labels import KnownDetails, is_filled
from evaluator_agent.production.privacy.patterns import REFERENCE, find_by_pattern
from evaluator_agent.production.privacy.stand_ins import StandIns
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.messages import call_text
from evaluator_agent.trajectory.text import as_json

_REFERENCE_KEY = re.compile(rf"(?:{REFERENCE})[ _]?(?:id|no|number|号)?s?$|time(?:stamp)?$|_at$", re.I)
_ESCAPED_CHINESE = re.compile(r"\\u([4-9][0-9a-fA-F]{3})")

_TRAJECTORY_DATA = ("system_prompt", "states", "end_state", "outage", "given", "final_state", "final_store")


class Redactor:
    """Replaces personal details. Use one for each conversation: a detail that recurs gets the same stand-in."""

    def __init__(self) -> None:
        self._known = KnownDetails()
        self._stand_ins = StandIns()
        self._masker = Masker()

    def text(self, text: str) -> str:
        self._learn(text)
        return self._replace_text(text)

    def data(self, value: Any) -> Any:
        """A redacted copy of a JSON value."""
        value = as_json(value)
        self._learn(value)
        return self._replace(value)

    def trajectory(self, trajectory: Trajectory) -> Trajectory:
        """A redacted copy. A name that only the last result labels is replaced in the first message too."""
        rest = [getattr(trajectory, name) for name in _TRAJECTORY_DATA]
        self._learn(rest)
        for event in trajectory.events:
            self._learn(event.content if event.args is None else event.args, event.tool or "")
            self._learn(event.context)
        events = [self._replace_event(event) for event in trajectory.events]
        return replace(trajectory, events=events, **dict(zip(_TRAJECTORY_DATA, self._replace(rest), strict=True)))

    def _learn(self, value: Any, owner: str = "") -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                for each in item if isinstance(item, list) else [item]:
                    if type(each) in (str, int) and (kind := labels.kind_of_field(key, str(each), value, owner)):
                        self._known.add(kind, str(each))
                    self._learn(each, key)
        elif isinstance(value, list):
            for item in value:
                self._learn(item, owner)
        elif isinstance(value, str):
            if (data := _parsed(value)) is not None:
                self._learn(data, owner)
            else:
                for kind, detail in labels.labelled_details(_unescaped(value)):
                    self._known.add(kind, detail, guessed=True)

    def _replace_event(self, event: Event) -> Event:
        if event.args is None:
            context = event.context and self._replace_text(event.context)
            return replace(event, content=self._replace_text(event.content, event.tool or ""), context=context)
        args = self._replace(event.args, event.tool or "")
        return replace(event, args=args, content=call_text(event.tool or "", args))

    def _replace(self, value: Any, owner: str = "") -> Any:
        if isinstance(value, dict):
            return {self._replace_key(key): self._replace_field(key, item, value, owner) for key, item in value.items()}
        if isinstance(value, list):
            return [self._replace(item, owner) for item in value]
        if type(value) not in (str, int) or (str(value).isdigit() and _REFERENCE_KEY.search(owner)):
            return value
        return _typed_like(value, self._replace_text(str(value), owner))

    def _replace_key(self, key: str) -> str:
        """A key may be somebody's address or name, but `max_price` is not about Max."""
        return key if key.isascii() and key.isidentifier() and key.islower() else self._replace_text(key)

    def _replace_field(self, key: str, value: Any, record: dict[str, Any], owner: str) -> Any:
        replaced = self._replace(value, key)
        # A value too short to look for in text is still replaced where it is labelled.
        if type(value) in (str, int) and replaced == value and is_filled(text := str(value)):
            kind = labels.kind_of_field(key, text, record, owner)
            return _typed_like(value, self._stand_ins.of(kind, text)) if kind else value
        return replaced

    def _replace_text(self, text: str, owner: str = "") -> str:
        if (data := _parsed(text)) is not None:
            replaced = self._replace(data, owner)
            return text if replaced == data else json.dumps(replaced, ensure_ascii=False)
        text = self._masker.text(_unescaped(text))
        pieces: list[str] = []
        done = 0
        details = [*find_by_pattern(text), *self._known.find(text)]
        for start, end, kind in sorted(details, key=lambda found: (found.start, -found.end)):
            if start >= done:
                pieces += text[done:start], self._stand_ins.of(kind, text[start:end])
            done = max(done, end)
        return "".join(pieces) + text[done:]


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
