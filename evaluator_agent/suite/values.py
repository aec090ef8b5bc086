"""Normalises and serialises a suite's free-form values, such as a mock's reply."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from math import isfinite
from pathlib import PurePath
from typing import Any
from uuid import UUID

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.text import MAX_DEPTH, as_json, as_text


class WrittenNumber(float):
    """A number that remembers its spelling, so that where a field takes text, 1.10 stays "1.10"."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def too_deep() -> str:
    return t("Values are nested more than {limit} levels deep, which is the limit.", limit=MAX_DEPTH)


def plain_copy(value: Any, depth: int = 0) -> Any:
    """A copy with each WrittenNumber replaced by a float. The user's own objects stay as they are."""
    if depth > MAX_DEPTH:
        raise ValueError(too_deep())
    if type(value) is dict:
        return {key: plain_copy(item, depth + 1) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(plain_copy(item, depth + 1) for item in value)
    if isinstance(value, WrittenNumber):
        return float(value) if isfinite(value) else str(value)
    return value


def as_recorded(value: Any) -> Any:
    """A copy whose dates and the like are in the form that a trajectory gives them, which they could never equal."""
    if type(value) is dict:
        return {key: as_recorded(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_recorded, value))
    return as_json(value) if isinstance(value, date | time | timedelta | UUID | Enum | PurePath) else value


def storable(value: Any, depth: int = 0) -> Any:
    """JSON that is the same in every process, so that an unchanged suite is recognised."""
    if depth <= MAX_DEPTH:
        if isinstance(value, Mapping):
            return {as_text(storable(key)): storable(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [storable(item, depth + 1) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((storable(item, depth + 1) for item in value), key=str)
    try:
        data = as_json(value)
    except Exception:  # the user's object may refuse in any way
        return name_of(value)
    return data if isinstance(value, str) or " at 0x" not in str(data) else name_of(value)


def name_of(live: object) -> str:
    """`module:qualname` for a function or class. An instance has no name that could be imported."""
    if isinstance(live, partial):
        return f"{name_of(live.func)}(...)"
    if isinstance(name := getattr(live, "__qualname__", None), str):
        return f"{getattr(live, '__module__', type(live).__module__)}:{name}"
    return f"{type(live).__module__}:<{type(live).__qualname__} object>"
