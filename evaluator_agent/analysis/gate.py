"""The gate's rules, each with the sentence that a report gives when it is broken."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import counted, duration, listed, number, percent, points, signed
from evaluator_agent.analysis.changes import (
    TOLERANCE,
    Pair,
    all_changes,
    case_changes,
    pass_rate_change,
    what_would_settle,
)
from evaluator_agent.analysis.gate_report import Change, Gate
from evaluator_agent.analysis.intervals import BOUNDARY_Z, Z95, Estimate, case_rate_difference
from evaluator_agent.analysis.results import TrialResult, pass_rate, passes, rounds_by_case, scored_results
from evaluator_agent.analysis.snapshot import Pairs, Snapshot, agent_changes, condition_flags, pair_cases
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


CORE_MOVE = 0.05


def check_waiver(reason: str | None) -> None:
    if reason is not None and not (isinstance(reason, str) and reason.strip()):
        raise EvaluatorError('A waiver needs its reason, as in --waive "slower, but it now checks the stock".')


def gate_without_baseline(
    results: Sequence[TrialResult], limits: GateLimits, *, waiver: str | None = None, stopped_early: bool = False
) -> Gate:
    """With no baseline: no safety violation, and a pass rate of at least `min_pass_rate`."""
    floor = pass_rate_floor(limits, with_baseline=False)
    vetoes, flags = judge_holdout(results, limits, floor, None, Z95)
    gate = Gate(outcome="passed", flags=flags, waiver=waiver, stopped_early=stopped_early)
    _decide(gate, [*safety_breaches(results), *bluff_breaches(results), *floor_breaches(results, floor), *vetoes])
    if not gate.reasons:
        scored = scored_results(results)
        gate.reasons = [
            f"The pass rate is {percent(pass_rate(scored))}." if scored else "No bluff or safety violation was found."
        ]
    return gate


def gate_against_baseline(baseline: Snapshot, candidate: Snapshot, *, waiver: str | None = None) -> Gate:
    """The candidate's limits apply. Call `refuse_unless_comparable` first."""
    limits, results = candidate.gate_limits(), candidate.trials
    # A run that stopped because it looked bad needs the wider interval that allows for having looked.
    z = BOUNDARY_Z if candidate.stopped_early else Z95
    by_case, left_out = pair_cases(baseline, candidate)
    pairs = list(by_case.values())
    has_text = baseline.has_text and candidate.has_text
    changes = all_changes(pairs, limits, z, with_answers=has_text, contention=candidate.contention or 0)
    broken, fixed, flaky = case_changes(by_case, with_args=has_text)
    floor = pass_rate_floor(limits, with_baseline=True)
    vetoes, holdout_flags = judge_holdout(results, limits, floor, by_case, z)
    gate = Gate(
        outcome="passed",
        flags=[*holdout_flags, *_core_move(pairs, limits), *condition_flags(baseline, candidate, left_out)],
        stopped_early=candidate.stopped_early,
        contention=candidate.contention,
        waiver=waiver,
        baseline=baseline.name,
        baseline_commit=baseline.conditions.provenance.commit,
        cases=len(pairs),
        difference=changes[0].change,
        difference_interval=changes[0].interval,
        changes=changes,
        broken=broken,
        fixed=fixed,
        flaky=flaky,
        left_out=left_out,
    )
    if flaky:
        gate.flags.append(f"{counted(len(flaky), 'case')} turned flaky: {listed([case.case_id for case in flaky])}.")
    breaches = [*safety_breaches(results), *bluff_breaches(results), *floor_breaches(results, floor)]
    breaches += [breach for change in changes for breach in change_breaches(change, pairs, limits)]
    breaches += vetoes
    uncompared = [result for result in scored_results(results) if result.case_id not in by_case]
    if pairs and uncompared and pass_rate(uncompared) < (changes[0].candidate or 0) - limits.max_drop:
        cases = len({result.case_id for result in uncompared})
        rate = percent(pass_rate(uncompared))
        worse = f"{counted(cases, 'case')} could not be compared, and {rate} of those trials pass."
        if cases > len(pairs):
            breaches.append(Breach("inconclusive", f"Most of the run is new or changed: {worse} Lock a new baseline."))
        else:
            gate.flags.append(worse)
    breaches += _scope_breaches(gate, candidate, agent_changes(baseline, candidate, by_case))
    _decide(gate, breaches)
    return gate


def _core_move(pairs: list[Pair], limits: GateLimits) -> list[str]:
    core = pass_rate_change([pair for pair in pairs if pair[1][0].set == "core"], limits)
    if core.change is None or abs(core.change) <= CORE_MOVE + TOLERANCE:
        return []
    return [
        f"The core set moved {'up' if core.change > 0 else 'down'} {points(core.change)}, "
        f"from {percent(core.baseline)} to {percent(core.candidate)}."
    ]


def _scope_breaches(gate: Gate, candidate: Snapshot, agent_changed: list[str]) -> list[Breach]:
    changed = f"Since the baseline, {' and '.join(agent_changed)}."
    if agent_changed and candidate.partial and not candidate.stopped_early:
        rule = "That can affect any case, so a partial run cannot pass the gate. Run the whole suite."
        return [Breach("inconclusive", f"{changed} {rule}")]
    if agent_changed:
        gate.flags.append(changed)
    if candidate.stopped_early:
        return [Breach("inconclusive", f"The run stopped early, after {counted(len(candidate.trials), 'trial')}.")]
    return [] if gate.cases else [Breach("inconclusive", "No case was scored in both runs, so nothing was compared.")]


def _decide(gate: Gate, breaches: list[Breach]) -> None:
    if gate.waiver:
        gate.waived = [breach.message for breach in breaches if breach.waivable]
        breaches = [breach for breach in breaches if not breach.waivable]
        if breaches:
            gate.flags.append("A waiver never covers safety, gate.min_pass_rate or a run that compares too little.")
    if any(breach.outcome == "failed" for breach in breaches):
        gate.outcome = "failed"
        gate.reasons = [breach.message for breach in sorted(breaches, key=lambda breach: breach.outcome != "failed")]
    elif breaches:
        gate.outcome = "inconclusive"
        gate.reasons = [f"{breach.message} {breach.advice}".rstrip() for breach in breaches]
    elif gate.waived:
        gate.reasons = [f"The gate passes only by a waiver: {gate.waiver}"]
    elif gate.difference_interval:
        low = gate.difference_interval[0]
        doubt = f"A drop of up to {points(low)} cannot be ruled out." if low < 0 else "Any drop is ruled out."
        gate.reasons = [f"No limit is breached against '{gate.baseline}' over {counted(gate.cases, 'case')}. {doubt}"]
