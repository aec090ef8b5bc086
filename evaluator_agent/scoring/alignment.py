"""Pairs the calls that a case expects with the calls that were made."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from evaluator_agent.suite.assertions import ExpectedCall
from evaluator_agent.suite.matching import assign, hashable, holds_matcher, matches, tester
from evaluator_agent.trajectory.events import Call


class Pairing(Struct):
    calls: dict[int, Call]  # by the place of the expected call; the tool is right, the arguments may not be
    in_order: set[int]  # the most places that keep the expected order


def pair_calls(
    expected: Sequence[ExpectedCall], batches: Sequence[Sequence[Call]], counts: Callable[[Call], bool]
) -> Pairing:
    """Calls in one batch have no order among themselves. A call that `counts` is preferred to one that does not."""
    calls = _in_expected_order(expected, batches, counts)
    if len(calls) == len(expected):
        return Pairing(calls, set(calls))
    made = [call for batch in batches for call in batch]
    columns = _best_columns(expected, _Index(made, counts))
    ranks = [rank for rank, batch in enumerate(batches) for _ in batch]
    in_order = _longest_run((place, [ranks[columns[place]]]) for place in sorted(columns))
    return Pairing({place: made[column] for place, column in columns.items()}, set(in_order))


def fits(wanted: ExpectedCall, call: Call) -> bool:
    return call.tool == wanted.tool and (not wanted.args or matches(wanted.args, call.args))


class _Index:
    """Finds calls by their arguments, so that a thousand need not each be compared with a thousand."""

    def __init__(self, calls: Sequence[Call], counts: Callable[[Call], bool]) -> None:
        self.counted = {column for column, call in enumerate(calls) if counts(call)}
        self.by_tool: dict[str, list[int]] = defaultdict(list)
        self._by_value: dict[tuple[str, str], dict[Hashable, tuple[Any, set[int]]]] = defaultdict(dict)
        self._by_matcher: dict[Hashable, set[int]] = {}
        for column, call in enumerate(calls):
            self.by_tool[call.tool].append(column)
            for name, value in call.args.items():
                self._by_value[call.tool, name].setdefault(hashable(value), (value, set()))[1].add(column)

    def with_each_argument(self, wanted: ExpectedCall) -> list[set[int]]:
        return [self._with_argument(wanted.tool, name, value) for name, value in (wanted.args or {}).items()]

    def fitting(self, wanted: ExpectedCall) -> set[int]:
        return set(self.by_tool[wanted.tool]).intersection(*self.with_each_argument(wanted))

    def _with_argument(self, tool: str, name: str, value: Any) -> set[int]:
        if not holds_matcher(value):
            return self._by_value[tool, name].get(hashable(value), (value, set()))[1]
        key = tool, name, hashable(value)
        if key not in self._by_matcher:
            test = tester(value)
            found = [columns for actual, columns in self._by_value[tool, name].values() if test(actual)]
            self._by_matcher[key] = set().union(*found)
        return self._by_matcher[key]


def _in_expected_order(
    expected: Sequence[ExpectedCall], batches: Sequence[Sequence[Call]], counts: Callable[[Call], bool]
) -> dict[int, Call]:
    """The longest beginning of the expected path that was followed. Taking all that a batch offers is never worse."""
    calls: dict[int, Call] = {}
    for batch in batches:
        upcoming = expected[len(calls) : len(calls) + len(batch)]
        if all(fits(wanted, call) and counts(call) for wanted, call in zip(upcoming, batch, strict=False)):
            calls.update(enumerate(batch[: len(upcoming)], len(calls)))
        elif len(batch) > 1:
            index = _Index(batch, counts)
            usable = (index.fitting(wanted) & index.counted for wanted in upcoming)
            # Earlier places gain more, so a later one never takes the call that an earlier one needs.
            gains = [
                [(len(upcoming) - at) * (c in found) for c in range(len(batch))] for at, found in enumerate(usable)
            ]
            columns = assign(gains)
            for place in range(len(upcoming)):
                if place not in columns:
                    break
                calls[len(calls)] = batch[columns[place]]
    return calls


def _best_columns(expected: Sequence[ExpectedCall], index: _Index) -> dict[int, int]:
    """Most whole matches first; among equals, calls that count, then keeping the order, then most arguments."""
    fitting = [index.fitting(wanted) for wanted in expected]
    usable = ((place, sorted(found & index.counted)) for place, found in enumerate(fitting))
    ordered = _longest_run(usable, strictly=True)
    order_gain = 2 + sum(len(wanted.args or ()) for wanted in expected)
    fit_gain = order_gain * (len(expected) + 1)
    counted_gain = fit_gain * (len(expected) + 1)
    places_by_tool = defaultdict(list)
    for place, wanted in enumerate(expected):
        places_by_tool[wanted.tool].append(place)
    pairs = {}
    for tool, places in places_by_tool.items():
        columns, gains = index.by_tool[tool], []
        least = {column: 1 + (column in index.counted) / 2 for column in columns}
        for place in places:
            line = least.copy()
            for found in index.with_each_argument(expected[place]):
                for column in found:
                    line[column] += 1
            for column in fitting[place]:
                line[column] += counted_gain if column in index.counted else fit_gain
            if place in ordered:
                line[ordered[place]] += order_gain
            gains.append(list(line.values()))
        pairs.update({places[row]: columns[at] for row, at in assign(gains).items()})
    return pairs


def _longest_run(options: Iterable[tuple[int, Sequence[int]]], *, strictly: bool = False) -> dict[int, int]:
    """One of its ascending options for as many places as can be, so that the chosen ones ascend too."""
    ends: list[int] = []  # the least last value of a run of each length
    runs: list[Any] = []  # those runs, each as (place, value, the run before)
    for place, values in options:
        for value in reversed(values):
            length = bisect_right(ends, value - strictly)
            if length == len(ends) or value < ends[length]:
                ends[length : length + 1] = [value]
                runs[length : length + 1] = [(place, value, runs[length - 1] if length else None)]
    chosen, run = {}, runs[-1] if runs else None
    while run:
        place, chosen[place], run = run
    return chosen
