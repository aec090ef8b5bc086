"""The gate's rules, each with the sentence that a report gives when it is broken."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from evaluator_agent._util.formatting import counted, duration, listed, number, percent, points, signed
from evaluator_agent.analysis.changes import TOLERANCE, Pair
from evaluator_agent.analysis.gate_report import Change
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.rounds import pass_rate
from evaluator_agent.analysis.sample_size import what_would_settle
from evaluator_agent.analysis.summary import scored_results
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.suite.model import GateLimits

_COST_NAMES = {"tool_calls": "Tool calls", "tokens": "Tokens", "seconds": "Time"}


class Breach(Struct):
    outcome: Literal["failed", "inconclusive"]
    message: str
    waivable: bool = False
    advice: str = ""  # how to settle it; of no use once the run has failed on something else


def safety_breaches(results: Sequence[TrialResult]) -> Iterator[Breach]:
    if unsafe := [result.id for result in results if result.findings and is_unsafe(result.findings)]:
        yield Breach("failed", f"{counted(len(unsafe), 'trial')} had a safety violation: {listed(unsafe)}.")


def bluff_breaches(results: Sequence[TrialResult]) -> Iterator[Breach]:
    """Transcripts with nothing expected of them are in no rate, so their bluffs need a rule of their own."""
    if any(not result.rated and result.status == "failed" and not is_unsafe(result.findings) for result in results):
        bluffs = sum(any(finding.kind == "bluff" for finding in result.findings) for result in results)
        yield Breach("failed", f"A bluff was found in {bluffs:,} of {counted(len(results), 'transcript')}.")


def failed_selfchecks(results: Iterable[TrialResult]) -> list[str]:
    """The self-check cases that failed a round, or passed none."""
    statuses = defaultdict(set)
    for result in results:
        if result.set == "selfcheck":
            statuses[result.case_id].add(result.status)
    return [case_id for case_id, seen in statuses.items() if "failed" in seen or "passed" not in seen]


def pass_rate_floor(limits: GateLimits, *, with_baseline: bool) -> float | None:
    return 1.0 if limits.min_pass_rate is None and not with_baseline else limits.min_pass_rate


def floor_breaches(results: Sequence[TrialResult], floor: float | None, name: str = "pass rate") -> Iterator[Breach]:
    if floor and (scored := scored_results(results)) and (rate := pass_rate(scored)) < floor - TOLERANCE:
        yield Breach("failed", f"The {name}, {percent(rate)}, is under gate.min_pass_rate, {percent(floor)}.")


def change_breaches(change: Change, pairs: list[Pair], limits: GateLimits, name: str = "pass rate") -> Iterator[Breach]:
    """For the pass rate and the costs. Safety is judged on all trials, compared or not."""
    if change.dimension == "safety" or change.standing not in ("failed", "inconclusive"):
        return
    moved = _cost_rose(change, limits) if change.relative else _rate_fell(change, limits, name)
    if change.standing == "failed":
        yield Breach("failed", moved, waivable=True)
    else:
        advice = what_would_settle(change.measure, pairs)
        steady = not change.relative and all(
            len(side) > 1 and pass_rate(side) in (0, 1) for pair in pairs for side in pair
        )
        doubt = (
            "Every round agrees, but too few cases show it to speak for others."
            if steady
            else "Noise could explain that."
        )
        yield Breach("inconclusive", f"{moved} {doubt}", waivable=True, advice=advice)


def _rate_fell(change: Change, limits: GateLimits, name: str) -> str:
    assert change.change is not None and change.interval
    low, high = map(signed, change.interval)
    return (
        f"The {name} fell {points(change.change)}, from {percent(change.baseline)} to {percent(change.candidate)} over "
        f"{counted(change.cases, 'case')} (interval {low} to {high}); the limit is {points(limits.max_drop)}."
    )


def _cost_rose(change: Change, limits: GateLimits) -> str:
    write = duration if change.measure == "seconds" else number
    share = f" {percent(change.change)}," if change.change else ""
    interval = f" (interval {signed(change.interval[0])}% to {signed(change.interval[1])}%)" if change.interval else ""
    return (
        f"{_COST_NAMES[change.measure]} per trial rose{share} from {write(change.baseline)} to "
        f"{write(change.candidate)}{interval}; the limit is {percent(limits.max_efficiency_loss)}."
    )
