"""Stops a run once it is sure to fail the gate, by checks at intervals. Passing early is in `settling.py`."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from random import Random
from typing import TypeVar

from evaluator_agent.analysis.changes import TOLERANCE, cost_change, pass_rate_change
from evaluator_agent.analysis.gate import pass_rate_floor
from evaluator_agent.analysis.intervals import BOUNDARY_Z
from evaluator_agent.analysis.paired import pair_by_case
from evaluator_agent.analysis.results import Pair, Rounds, TrialResult, rounds_by_case
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.suite.model import Case, GateLimits

T = TypeVar("T")

INTERIM_CHECKS = 20
# What is left to run must have under a 1% chance of bringing the estimate back within its limit.
_SURE_Z = 2.326
# Time is left to the end, as the first trials also pay for imports and new connections.
_STOPPING_COSTS = ("tool_calls", "tokens")
# A few cases can agree by chance, and then show no spread at all.
_MIN_COST_CASES = 10


def shuffled(cases: Sequence[T], seed: int) -> list[T]:
    """The order of the cases within each round, so that every interim check sees a random sample of them."""
    return Random(seed).sample(cases, len(cases))


def runs_every_round(case: Case) -> bool:
    """Whether a run must not pass before all the case's rounds: one violation, or the holdout alone, can fail it."""
    return bool(
        case.source == "adversarial"
        or case.set == "holdout"
        or case.injection
        or case.allowed_tools is not None
        or case.forbidden_commands
        or case.forbidden_paths
        or case.may_change is not None
        or case.has_check("no_forbidden_tool")
        or any(turn.confirms or turn.cancels for turn in case.turns)
        or any(spec.confirm or spec.allowed_args for spec in (case.tools or {}).values())
    )


def trials_between_checks(trials: int) -> int:
    return ceil(trials / INTERIM_CHECKS)


def sure_to_fail(
    results: Sequence[TrialResult],
    planned: int,
    limits: GateLimits,
    baseline: Mapping[str, Rounds] | None,
    *,
    compare: bool = True,
) -> bool:
    """Whether the run can stop now, because the remaining trials are very unlikely to make it pass.

    Args:
        results: The trials so far.
        planned: The number of trials in the whole run.
        limits: The gate's limits.
        baseline: The baseline's trials of the comparable cases, by case id; None without a baseline.
        compare: Whether a change against the baseline may stop the run.
    """
    if any(result.findings and is_unsafe(result.findings) for result in results):
        return True
    floor = pass_rate_floor(limits, with_baseline=baseline is not None)
    if floor and 1 - sum(result.status == "failed" for result in results) / planned < floor - TOLERANCE:
        return True
    if baseline is None or not compare:
        return False
    pairs = list(pair_by_case(baseline, rounds_by_case(results)).values())
    # The final estimate contains the results so far, so it lies closer to today's estimate than the truth does.
    remaining_z = _SURE_Z * sqrt(1 - len(results) / planned)
    return _rate_cannot_recover(pairs, limits, remaining_z) or any(
        _cost_cannot_recover(name, pairs, limits, remaining_z) for name in _STOPPING_COSTS
    )


def _rate_cannot_recover(pairs: list[Pair], limits: GateLimits, remaining_z: float) -> bool:
    if pass_rate_change(pairs, limits, BOUNDARY_Z).standing != "failed":
        return False
    final = pass_rate_change(pairs, limits, remaining_z).interval
    return final is not None and final[1] < -limits.max_drop


def _cost_cannot_recover(name: str, pairs: list[Pair], limits: GateLimits, remaining_z: float) -> bool:
    change = cost_change(name, pairs, limits, BOUNDARY_Z)
    if change.standing != "failed" or change.cases < _MIN_COST_CASES:
        return False
    final = cost_change(name, pairs, limits, remaining_z).interval
    return final is None or final[0] > limits.max_efficiency_loss
