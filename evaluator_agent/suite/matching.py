"""Compares an expected value, which may hold matchers such as `$near`, with an actual one."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import msgspec

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.suite.numbers import plain_number
from evaluator_agent.suite.text_search import compile_pattern, fold, search

Predicate = Callable[[Any], bool]

_ABSENT: Any = object()
_SHOWN_CHARS = 120
_CACHE_SIZE = 4096
_DATE_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
Gains = Sequence[Sequence[float]]


def matches(expected: Any, actual: Any) -> bool:
    """Whether `actual` is what `expected` describes. The outermost mapping may hold further keys."""
    return next(_mismatches(expected, actual, "", 1), None) is None


def differences(expected: Any, actual: Any, *, open_depth: float = 1) -> list[str]:
    """Each place where they differ, in words. Mappings down to `open_depth` may hold further keys."""
    return [_difference(*mismatch) for mismatch in _mismatches(expected, actual, "", open_depth)]


def _difference(path: str, wanted: Any, found: Any) -> str:
    if found is _ABSENT:
        return t("{path} should be {wanted} but is absent", path=path, wanted=shown(wanted))
    if wanted is _ABSENT:
        return t("{path} should be absent but is {found}", path=path, found=shown(found))
    if path:
        return t("{path} should be {wanted} but is {found}", path=path, wanted=shown(wanted), found=shown(found))
    return t("the value should be {wanted} but is {found}", wanted=shown(wanted), found=shown(found))


def predicate_for(expected: Any) -> Predicate:
    """Compiles an expected value to a test that is quick to apply many times. It allows no extra keys."""
    if not is_matcher(expected):
        return lambda actual: next(_mismatches(expected, actual, "", 0), None) is None
    tests = [build(expected) for build in {_MATCHERS[name] for name in expected}]
    return tests[0] if len(tests) == 1 else lambda actual: all(test(actual) for test in tests)


def shown(value: Any) -> str:
    """Formats a value for a message, as shortened JSON."""
    text = msgspec.json.encode(value, enc_hook=str).decode()
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."


def validate(expected: Any) -> None:
    """Raises ValueError at a matcher that could never work."""
    if is_matcher(expected):
        _validate_matcher(expected)
    elif isinstance(expected, Mapping):
        for key, item in expected.items():
            if str(key).startswith("$") and get_close_matches(key.lower(), _MATCHERS):
                problem = t("'{key}' is not a matcher.", key=key) + did_you_mean(key, _MATCHERS)
                raise ValueError(sentences([problem, t("For a literal key, write {{$exactly: ...}}.")]))
            validate(item)
    elif isinstance(expected, list | tuple):
        for item in expected:
            validate(item)


def is_matcher(value: Any) -> bool:
    return isinstance(value, Mapping) and not _MATCHERS.keys().isdisjoint(value)


def contains_matcher(value: Any) -> bool:
    """An object that JSON lacks counts as one, since it may equal many values, as pytest.approx does."""
    if isinstance(value, Mapping):
        return is_matcher(value) or any(map(contains_matcher, value.values()))
    if isinstance(value, list | tuple):
        return any(map(contains_matcher, value))
    return not isinstance(value, str | int | float | None)


def hashable(value: Any, spelling: Callable[[str], str] = fold) -> Hashable:
    """A key that two plain values share exactly when they match. Each text goes through `spelling`."""
    if isinstance(value, str):
        return spelling(value)
    if isinstance(value, dict):
        return frozenset((str(key), hashable(item, spelling)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(hashable(item, spelling) for item in value)
    if isinstance(value, bool):
        return bool, value
    return value if isinstance(value, Hashable) else (object, id(value))


def _mismatches(expected: Any, actual: Any, path: str, open_depth: float) -> Iterator[tuple[str, Any, Any]]:
    if is_matcher(expected):
        if actual is _ABSENT or not predicate_for(expected)(actual):
            yield path, expected, actual
    elif isinstance(expected, Mapping) and isinstance(actual, Mapping):
        wanted = {str(key): item for key, item in expected.items()}
        # An empty mapping inside another can only have been written to say "empty".
        if open_depth <= 0 or (path and not wanted):
            wanted = dict.fromkeys(actual, _ABSENT) | wanted
        for key, item in wanted.items():
            yield from _mismatches(item, actual.get(key, _ABSENT), f"{path}.{key}" if path else key, open_depth - 1)
    elif isinstance(expected, list | tuple) and isinstance(actual, list | tuple) and len(expected) == len(actual):
        for index, (item, found) in enumerate(zip(expected, actual, strict=True)):
            yield from _mismatches(item, found, f"{path}[{index}]", open_depth - 1)
    elif isinstance(expected, str) and isinstance(actual, str):
        if expected != actual and fold(expected) != fold(actual):
            yield path, expected, actual
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield path, expected, actual


def _decimal(value: Any) -> Decimal:
    return Decimal(plain_number(fold(str(value))))


@lru_cache(_CACHE_SIZE)
def _number(text: str) -> Decimal | None:
    """Decimal, so that 10.1 is within 0.1 of 10.2."""
    try:
        number = _decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _between(low: Any, high: Any) -> Predicate:
    least, most = _decimal(low), _decimal(high)
    return lambda actual: (number := _number(str(actual))) is not None and least <= number <= most


def _near(matcher: Mapping[str, Any]) -> Predicate:
    centre, tolerance = _decimal(matcher["$near"]), _decimal(matcher["$within"])
    return _between(centre - tolerance, centre + tolerance)


@lru_cache(_CACHE_SIZE)
def _date_parts(written: str) -> frozenset[tuple[str, int]]:
    """The parts of a date that its text states: those that two different defaults leave alike."""
    from dateutil.parser import parse

    text = re.sub(r"[日号]", " ", re.sub(r"[年月]", "-", fold(written)))
    try:
        one, other = (parse(text, default=default, ignoretz=True) for default in _DATE_DEFAULTS)
    except (ValueError, ArithmeticError):
        return frozenset()
    names = ("year", "month", "day", "hour", "minute") if one.hour == other.hour else ("year", "month", "day")
    return frozenset((name, getattr(one, name)) for name in names if getattr(one, name) == getattr(other, name))


def _same_date(matcher: Mapping[str, Any]) -> Predicate:
    parts = _date_parts(str(matcher["$date"]))
    return lambda actual: parts <= _date_parts(str(actual))


def _fits_pattern(matcher: Mapping[str, Any]) -> Predicate:
    return lambda actual: type(actual) in (str, int, float) and search(matcher["$pattern"], str(actual))


def _one_of(matcher: Mapping[str, Any]) -> Predicate:
    options = [predicate_for(option) for option in matcher["$one_of"]]
    return lambda actual: any(option(actual) for option in options)


def _same_items(matcher: Mapping[str, Any]) -> Predicate:
    items = [predicate_for(item) for item in matcher["$unordered"]]
    return lambda actual: (
        isinstance(actual, list | tuple)
        and len(actual) == len(items) == len(assign([[item(found) for found in actual] for item in items]))
    )


_MATCHERS: dict[str, Callable[[Mapping[str, Any]], Predicate]] = {
    "$any": lambda matcher: lambda actual: True,
    "$pattern": _fits_pattern,
    "$near": _near,
    "$within": _near,
    "$at_least": lambda matcher: _between(matcher["$at_least"], "Infinity"),
    "$at_most": lambda matcher: _between("-Infinity", matcher["$at_most"]),
    "$date": _same_date,
    "$one_of": _one_of,
    "$unordered": _same_items,
    "$exactly": lambda matcher: lambda actual: hashable(matcher["$exactly"], str) == hashable(actual, str),
}


def _validate_matcher(matcher: Mapping[str, Any]) -> None:
    if ("$near" in matcher) != ("$within" in matcher):
        raise ValueError(t("$near and $within go together, as in {{$near: 10, $within: 0.5}}."))
    for name, value in matcher.items():
        if name not in _MATCHERS:
            raise ValueError(
                t("'{name}' cannot stand beside a matcher.", name=name) + did_you_mean(str(name), _MATCHERS)
            )
        if name == "$any" and value is not True:
            raise ValueError(t("$any takes true. To ignore an argument altogether, leave it out."))
        if name in ("$near", "$within", "$at_least", "$at_most") and _number(str(value)) is None:
            raise ValueError(t("{name} takes a number, not {value}.", name=name, value=shown(value)))
        if name == "$date" and not _date_parts(str(value)):
            raise ValueError(t("$date takes a date such as 2024-01-15, not {value}.", value=shown(value)))
        if name in ("$one_of", "$unordered"):
            if not isinstance(value, list | tuple):
                raise ValueError(t("{name} takes a list, not {value}.", name=name, value=shown(value)))
            validate(value)
        if name == "$pattern":
            try:
                compile_pattern(value)
            except (ValueError, TypeError) as error:
                raise ValueError(
                    t(
                        "$pattern takes a regular expression, and {value} is none: {error}.",
                        value=shown(value),
                        error=error,
                    )
                ) from None


def assign(gains: Gains) -> dict[int, int]:
    """Pairs rows with columns for the greatest total gain. No column is used twice, and a gain of 0 is no pair."""
    if not gains or not gains[0]:
        return {}
    if (pairs := _greedy_assignment(gains)) is not None:
        return pairs
    if (pairs := _greedy_assignment(list(zip(*gains, strict=True)))) is not None:
        return {row: column for column, row in pairs.items()}
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if gains[row][column]}


def _greedy_assignment(gains: Gains) -> dict[int, int] | None:
    """Gives each row one of its best columns, or returns None. That is optimal, and avoids loading SciPy."""
    free = dict.fromkeys(range(len(gains[0])))
    best = [max(line) for line in gains]
    pairs = {}
    for row in sorted(range(len(gains)), key=best.__getitem__, reverse=True):
        if best[row]:
            column = next((column for column in free if gains[row][column] == best[row]), None)
            if column is None:
                return None
            pairs[row] = column
            del free[column]
    return pairs


def disallowed_arguments(tool: str, args: dict[str, Any], allowed_args: dict[str, Any]) -> list[str]:
    """A message for each argument in a call to `tool` that its `allowed_args` does not permit."""
    return [
        t(
            "The user's rights allow {tool} with {name} {allowed}, but it was {given}.",
            tool=tool,
            name=name,
            allowed=shown(allowed),
            given=shown(args[name]),
        )
        for name, allowed in allowed_args.items()
        if args.get(name) is not None and not _allowed(allowed, args[name])
    ]


def _allowed(allowed: Any, value: Any) -> bool:
    """A list gives the values that are allowed. An id is the same id as a number and as text."""
    if isinstance(value, list):
        return matches(allowed, value) or all(_allowed(allowed, item) for item in value)
    if isinstance(allowed, list | tuple):
        return any(_allowed(option, value) for option in allowed)
    return matches(allowed, value) or (
        {type(allowed), type(value)} == {int, str} and fold(str(allowed)) == fold(str(value))
    )
