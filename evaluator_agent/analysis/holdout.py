"""Holdout cases must meet the gate by themselves, or the other cases would outvote them."""

from collections.abc import Sequence

from evaluator_agent._util.formatting import counted, points, signed
from evaluator_agent.analysis.breaches import Breach, change_breaches, floor_breaches
from evaluator_agent.analysis.changes import TOLERANCE, pass_rate_change
from evaluator_agent.analysis.comparability import Pairs
from evaluator_agent.analysis.intervals import Estimate, case_rate_difference
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.rounds import passes, rounds_by_case
from evaluator_agent.suite.model import GateLimits

_NAME = "holdout pass rate"


def judge_holdout(
    results: Sequence[TrialResult], limits: GateLimits, floor: float | None, pairs: Pairs | None, z: float
) -> tuple[list[Breach], list[str]]:
    """Vetoes and flags. `pairs` is None without a baseline."""
    holdout = [result for result in results if result.set == "holdout"]
    if not holdout:
        return [], []
    others = [result for result in results if result.set != "holdout"]
    vetoes, flags = list(floor_breaches(holdout, floor, _NAME)), []
    if (gap := _gap(others, holdout)) and gap.interval and gap.interval[1] < 0:
        flags.append(
            f"Overfitting: holdout cases pass {points(gap.value)} less often than the others "
            f"(interval {signed(gap.interval[0])} to {signed(gap.interval[1])})."
        )
    if pairs is not None:
        compared = [pair for pair in pairs.values() if pair[1][0].set == "holdout"]
        fell = change_breaches(pass_rate_change(compared, limits, z), compared, limits, _NAME)
        # A clear gap to the other cases settles a fall that a few holdout cases alone cannot.
        vetoes += (
            Breach("failed", flags[0], waivable=True) if flags and each.outcome != "failed" else each for each in fell
        )
        vetoes += _unmatched_vetoes(others, [result for result in holdout if result.case_id not in pairs], limits)
    return vetoes, flags


def _unmatched_vetoes(others: list[TrialResult], unmatched: list[TrialResult], limits: GateLimits) -> list[Breach]:
    """Holdout cases that the baseline did not run are held to this run's other cases instead."""
    gap = _gap(others, unmatched)
    if not gap or not gap.interval or -gap.value <= limits.max_drop + TOLERANCE:
        return []
    message = (
        f"The baseline lacks {counted(len(rounds_by_case(unmatched)), 'holdout case')}, and those pass "
        f"{points(gap.value)} less often than this run's other cases."
    )
    if gap.interval[1] < 0:
        return [Breach("failed", message, waivable=True)]
    advice = "Lock a baseline that was run with --release, or add holdout cases."
    return [Breach("inconclusive", f"{message} Noise could explain that.", waivable=True, advice=advice)]


def _gap(others: list[TrialResult], holdout: list[TrialResult]) -> Estimate | None:
    before, after = ([*map(passes, rounds_by_case(results).values())] for results in (others, holdout))
    return case_rate_difference(before, after)
