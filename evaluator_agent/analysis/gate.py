"""The gate: from a run's results, and a baseline if there is one, to an outcome with its reasons."""

from collections.abc import Sequence

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import counted, listed, percent, points
from evaluator_agent.analysis.breaches import (
    Breach,
    bluff_breaches,
    change_breaches,
    floor_breaches,
    pass_rate_floor,
    safety_breaches,
)
from evaluator_agent.analysis.case_changes import case_changes
from evaluator_agent.analysis.changes import TOLERANCE, Pair, all_changes, pass_rate_change
from evaluator_agent.analysis.comparability import agent_changes, condition_flags, pair_cases
from evaluator_agent.analysis.gate_report import Gate
from evaluator_agent.analysis.holdout import judge_holdout
from evaluator_agent.analysis.intervals import Z95
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.rounds import pass_rate
from evaluator_agent.analysis.sequential import BOUNDARY_Z
from evaluator_agent.analysis.snapshot import Snapshot
from evaluator_agent.analysis.summary import scored_results
from evaluator_agent.suite.model import GateLimits

CORE_MOVE = 0.05


def check_waiver(reason: str | None) -> None:
    if reason is not None and not (isinstance(reason, str) and reason.strip()):
        raise EvaluatorError('A waiver needs its reason, as in --waive "slower, but it now checks the stock".')


def gate_alone(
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


def gate_against(baseline: Snapshot, candidate: Snapshot, *, waiver: str | None = None) -> Gate:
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
