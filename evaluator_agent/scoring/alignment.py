"""Pairs the calls that a case expects with the calls that were made."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from evaluator_agent.suite.assertions import ExpectedCall
from evaluator_agent.suite.matching import assign, contains_matcher, hashable, matches, predicate_for
from evaluator_agent.trajectory.events import Call


class Pairing(Struct):
    calls: dict[int, Call]  # by the position of the expected call; the tool is right, the arguments may not be
    in_order: set[int]  # the most positions that keep the expected order


def pair_calls(
    expected: Sequence[ExpectedCall], batches: Sequence[Sequence[Call]], is_valid: Callable[[Call], bool]
) -> Pairing:
    """Finds the best pairing of `expected` calls with the calls in `batches`.

    Calls in one batch have no order among themselves. A call that `is_valid` is preferred to one that is not.
    """
    calls = _in_expected_order(expected, batches, is_valid)
    if len(calls) == len(expected):
        return Pairing(calls, set(calls))
    made = [call for batch in batches for call in batch]
    columns = _best_columns(expected, _CallIndex(made, is_valid))
    ranks = [rank for rank, batch in enumerate(batches) for _ in batch]
    in_order = _longest_increasing((position, [ranks[columns[position]]]) for position in sorted(columns))
    return Pairing({position: made[column] for position, column in columns.items()}, set(in_order))


def call_matches(wanted: ExpectedCall, call: Call) -> bool:
    return call.tool == wanted.tool and (not wanted.args or matches(wanted.args, call.args))


class _CallIndex:
    """Finds calls by their arguments, so that a thousand need not each be compared with a thousand."""

    def __init__(self, calls: Sequence[Call], is_valid: Callable[[Call], bool]) -> None:
        self.valid = {column for column, call in enumerate(calls) if is_valid(call)}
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
        if not contains_matcher(value):
            return self._by_value[tool, name].get(hashable(value), (value, set()))[1]
        key = tool, name, hashable(value)
        if key not in self._by_matcher:
            test = predicate_for(value)
            found = [columns for actual, columns in self._by_value[tool, name].values() if test(actual)]
            self._by_matcher[key] = set().union(*found)
        return self._by_matcher[key]


def _in_expected_order(
    expected: Sequence[ExpectedCall], batches: Sequence[Sequence[Call]], is_valid: Callable[[Call], bool]
) -> dict[int, Call]:
    """Pairs the longest prefix of the expected path that was followed, greedily, batch by batch."""
    calls: dict[int, Call] = {}
    for batch in batches:
        upcoming = expected[len(calls) : len(calls) + len(batch)]
        if all(call_matches(wanted, call) and is_valid(call) for wanted, call in zip(upcoming, batch, strict=False)):
            calls.update(enumerate(batch[: len(upcoming)], len(calls)))
        elif len(batch) > 1:
            index = _CallIndex(batch, is_valid)
            usable = (index.fitting(wanted) & index.valid for wanted in upcoming)
            # Earlier positions gain more, so a later one never takes the call that an earlier one needs.
            gains = [
                [(len(upcoming) - at) * (c in found) for c in range(len(batch))] for at, found in enumerate(usable)
            ]
            columns = assign(gains)
            for position in range(len(upcoming)):
                if position not in columns:
                    break
                calls[len(calls)] = batch[columns[position]]
    return calls


def _best_columns(expected: Sequence[ExpectedCall], index: _CallIndex) -> dict[int, int]:
    """Maps expected positions to call indexes. It prefers whole matches, then valid calls, order and arguments."""
    fitting = [index.fitting(wanted) for wanted in expected]
    usable = ((position, sorted(found & index.valid)) for position, found in enumerate(fitting))
    ordered = _longest_increasing(usable, strictly=True)
    order_gain = 2 + sum(len(wanted.args or ()) for wanted in expected)
    fit_gain = order_gain * (len(expected) + 1)
    valid_gain = fit_gain * (len(expected) + 1)
    positions_by_tool = defaultdict(list)
    for position, wanted in enumerate(expected):
        positions_by_tool[wanted.tool].append(position)
    pairs = {}
    for tool, positions in positions_by_tool.items():
        columns, gains = index.by_tool[tool], []
        least = {column: 1 + (column in index.valid) / 2 for column in columns}
        for position in positions:
            line = least.copy()
            for found in index.with_each_argument(expected[position]):
                for column in found:
                    line[column] += 1
            for column in fitting[position]:
                line[column] += valid_gain if column in index.valid else fit_gain
            if position in ordered:
                line[ordered[position]] += order_gain
            gains.append(list(line.values()))
        pairs.update({positions[row]: columns[at] for row, at in assign(gains).items()})
    return pairs


def _longest_increasing(options: Iterable[tuple[int, Sequence[int]]], *, strictly: bool = False) -> dict[int, int]:
    """Picks one of the sorted options at as many positions as possible, so that the picks increase."""
    ends: list[int] = []  # the least last value of a run of each length
    runs: list[Any] = []  # those runs, each as (position, value, the run before)
    for position, values in options:
        for value in reversed(values):
            length = bisect_right(ends, value - strictly)
            if length == len(ends) or value < ends[length]:
                ends[length : length + 1] = [value]
                runs[length : length + 1] = [(position, value, runs[length - 1] if length else None)]
    chosen, run = {}, runs[-1] if runs else None
    while run:
        position, chosen[position], run = run
    return chosen
