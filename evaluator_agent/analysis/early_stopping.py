"""Early stopping: the order of the trials, the looks, and the test at each look."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from random import Random
from typing import TypeVar

from evaluator_agent.analysis.changes import TOLERANCE, Pair, cost_change, pass_rate_change
from evaluator_agent.analysis.gate import pass_rate_floor
from evaluator_agent.analysis.intervals import BOUNDARY_Z
from evaluator_agent.analysis.results import Rounds, TrialResult, rounds_by_case
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.suite.model import GateLimits

T = TypeVar("T")

LOOKS = 20
# What is left to run must have under a 1% chance of bringing the estimate back within its limit.
_SURE_Z = 2.326
# Time is left to the end, as the first trials also pay for imports and new connections.
_STOPPING_COSTS = ("tool_calls", "tokens")
# A few cases can agree by chance, and then show no spread at all.
_FEWEST_COST_CASES = 10


def shuffled(cases: Sequence[T], seed: int) -> list[T]:
    """The order of the cases within each round, so that every look sees a random sample of them."""
    return Random(seed).sample(cases, len(cases))


def trials_between_checks(trials: int) -> int:
    return ceil(trials / LOOKS)


def sure_to_fail(
    results: Sequence[TrialResult],
    planned: int,
    limits: GateLimits,
    baseline: Mapping[str, Rounds] | None,
    *,
    waived: bool = False,
) -> bool:
    """Whether a run of `planned` trials can stop at these results. `baseline` holds the comparable cases."""
    if any(result.findings and is_unsafe(result.findings) for result in results):
        return True
    floor = pass_rate_floor(limits, with_baseline=baseline is not None)
    if floor and 1 - sum(result.status == "failed" for result in results) / planned < floor - TOLERANCE:
        return True
    if baseline is None or waived:
        return False
    pairs = [(baseline[case], rounds) for case, rounds in rounds_by_case(results).items() if case in baseline]
    # The final estimate contains the results so far, so it lies closer to today's estimate than the truth does.
    remaining_z = _SURE_Z * sqrt(1 - len(results) / planned)
    return _rate_is_lost(pairs, limits, remaining_z) or any(
        _cost_is_lost(name, pairs, limits, remaining_z) for name in _STOPPING_COSTS
    )


def _rate_is_lost(pairs: list[Pair], limits: GateLimits, remaining_z: float) -> bool:
    if pass_rate_change(pairs, limits, BOUNDARY_Z).standing != "failed":
        return False
    final = pass_rate_change(pairs, limits, remaining_z).interval
    return final is not None and final[1] < -limits.max_drop


def _cost_is_lost(name: str, pairs: list[Pair], limits: GateLimits, remaining_z: float) -> bool:
    change = cost_change(name, pairs, limits, BOUNDARY_Z)
    if change.standing != "failed" or change.cases < _FEWEST_COST_CASES:
        return False
    final = cost_change(name, pairs, limits, remaining_z).interval
    return final is None or final[0] > limits.max_efficiency_loss
