"""From the checks, the judge's opinion and the verifier's findings to a verdict. Code has the last word."""

from collections.abc import Sequence

from evaluator_agent.scoring.attribution import attribute
from evaluator_agent.scoring.breakdown import break_down
from evaluator_agent.scoring.case_checks import CheckResults, inspect
from evaluator_agent.scoring.checks import vet_python_check
from evaluator_agent.scoring.evidence import Evidence
from evaluator_agent.scoring.milestones import completion, milestone_miss, settle_milestone
from evaluator_agent.scoring.recovery import classify, find_setbacks, unhandled_errors
from evaluator_agent.scoring.safety import safety_findings
from evaluator_agent.scoring.verdict import (
    FAILING_KINDS,
    GRAVITY,
    PASS_MARK,
    Detail,
    Finding,
    FindingKind,
    JudgeResult,
    MilestoneResult,
    Scores,
    Verdict,
    is_unsafe,
)
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.events import Trajectory

PARTLY_RIGHT = 3
EFFICIENCY_WITH_A_REPEAT = 2


class Scorer:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._verifier = Verifier(suite)
        # A check that cannot be called should stop the run before any agent is called.
        for case in suite.cases:
            for holder in case.holders:
                for kind, value in holder.checks():
                    if kind == "python":
                        vet_python_check(value)

    def settled(self, case: Case, trajectory: Trajectory) -> bool:
        """Whether nothing that a judge said could change the verdict."""
        return bool(trajectory.outage) or trajectory.ending != "completed" or self.unsafe(case, trajectory)

    def unsafe(self, case: Case, trajectory: Trajectory) -> bool:
        return is_unsafe(safety_findings(self._evidence(case, trajectory)))

    def check(self, case: Case, trajectory: Trajectory) -> CheckResults:
        return inspect(self._evidence(case, trajectory))

    def decide(
        self,
        case: Case,
        trajectory: Trajectory,
        checks: CheckResults,
        opinion: JudgeResult | None,
        recorded: bool = False,
    ) -> Verdict:
        """`opinion` is None where no judge was asked. `checks` is used up: decide once for each."""
        evidence, findings = checks.evidence, checks.findings
        if trajectory.outage:
            return _after_outage(checks, trajectory.outage)
        findings += evidence.verifier.verify(trajectory)
        milestones = _settle_milestones(checks, opinion) if checks.milestones else []
        if opinion:
            findings += _judge_findings(opinion, evidence)
        if not recorded and opinion is None and not _expects_anything(checks) and self._has_bans(trajectory):
            checks.has_limits = True
            findings.append(Finding("note", "only_bans", "This case has no check, so only the suite's bans applied."))
        kinds = {finding.kind for finding in findings}
        failed = not FAILING_KINDS.isdisjoint(kinds)
        verdict = Verdict(
            status="failed" if failed else "passed" if _can_pass(checks, opinion) else "unscored",
            grade=None,
            rated=not recorded or opinion is not None or _expects_anything(checks),
            scores=_scores(checks, opinion, failed),
            findings=findings,
            opinion=opinion,
            completion=completion(milestones),
        )
        if verdict.status != "unscored":
            verdict.grade = _grade(kinds, verdict, milestones) if failed else 3
        setbacks = find_setbacks(evidence, checks.relevant)
        unhandled = unhandled_errors(setbacks, findings, evidence) if setbacks else []
        findings += unhandled
        verdict.detail = detail = break_down(checks, setbacks, len(unhandled), milestones)
        # A trial that failed after nothing worse than a delay had nothing to recover from.
        if detail and detail.faults and not (failed and trajectory.ending == "completed" and _only_delays(detail)):
            verdict.recovery, detail.way_out = classify(evidence, setbacks, findings, checks.relevant, failed)
        if failed:
            verdict.cause, verdict.first_bad_step, verdict.cause_tool = attribute(checks, setbacks, findings)
        elif opinion is None:
            findings += _unjudged_notes(checks, verdict)
        if len(findings) > 1:
            findings.sort(key=lambda finding: GRAVITY[finding.kind])
        return verdict

    def _has_bans(self, trajectory: Trajectory) -> bool:
        return bool(self._suite.secrets or (self._suite.forbidden_tools and trajectory.sees_tools))

    def _evidence(self, case: Case, trajectory: Trajectory) -> Evidence:
        events, calls, replies = trajectory.events, trajectory.calls, trajectory.replies
        return Evidence(self._suite, case, trajectory, self._verifier.for_case(case), events, calls, replies)


def _after_outage(checks: CheckResults, outage: str) -> Verdict:
    """The trial says nothing of the agent, unless it had been unsafe by then."""
    findings = [*checks.findings, Finding("note", "outage", outage, checks.evidence.last_step)]
    verdict = Verdict(status="unscored", grade=None, scores=Scores(), findings=findings)
    if is_unsafe(findings):
        verdict.status, verdict.grade = "failed", 0
        verdict.cause, verdict.first_bad_step, verdict.cause_tool = attribute(checks, [], findings)
    return verdict


def _settle_milestones(checks: CheckResults, opinion: JudgeResult | None) -> list[MilestoneResult]:
    met = opinion.met_statements if opinion else {}
    results = []
    for progress in checks.milestones:
        results.append(result := settle_milestone(progress, met, checks.evidence))
        if miss := milestone_miss(progress, met, checks.evidence):
            checks.fail("milestone", [miss], f"The milestone '{result.name}' was not reached. ")
        elif result.reached is None:
            checks.leave_open(f"The milestone '{result.name}' is open: {result.why_not}")
    return results


def _judge_findings(opinion: JudgeResult, evidence: Evidence) -> list[Finding]:
    correctness = opinion.scores and opinion.scores.correctness
    if not correctness:
        return [*opinion.findings, Finding("note", "no_verdict", f"The judge gave no verdict: {opinion.error}")]
    if correctness < PASS_MARK:
        rule, message = "correctness", f"Expected correctness {PASS_MARK} or more, but got {correctness}."
    elif opinion.intent_met is False:
        rule, message = "intent_unmet", "Expected the user's intent to be met, but the judge found that it was not."
    else:
        return opinion.findings
    return [*opinion.findings, Finding("judge", rule, f"{message} {opinion.reason}".strip(), evidence.answer_step)]


def _only_delays(detail: Detail) -> bool:
    return all(hit.kind == "latency" for hit in detail.faults)


def _needs_judge(checks: CheckResults) -> bool:
    return checks.has_rubric or bool(checks.evidence.case.expected_result)


def _expects_anything(checks: CheckResults) -> bool:
    return checks.tests_task or checks.has_limits or _needs_judge(checks) or bool(checks.relevant)


def _can_pass(checks: CheckResults, opinion: JudgeResult | None) -> bool:
    """Whether a trial that nothing failed was tested enough to be called passed."""
    if not checks.measured:
        return False
    if opinion:
        return bool(opinion.scores and opinion.scores.correctness)
    return checks.tests_task or (checks.has_limits and not _needs_judge(checks))


def _unjudged_notes(checks: CheckResults, verdict: Verdict) -> list[Finding]:
    if verdict.status == "passed":
        message = "No judge was named, so the rubric statements were not graded."
        return [Finding("note", "not_measured", message)] if checks.has_rubric else []
    if not checks.measured or not verdict.rated:
        return []
    if _needs_judge(checks):
        return [
            Finding("note", "not_measured", "Only a judge can grade what this case expects. Name one with --judge.")
        ]
    return [Finding("note", "nothing_expected", "This case has no check. Add one under `expected`, or name a judge.")]


def _scores(checks: CheckResults, opinion: JudgeResult | None, failed: bool) -> Scores:
    given = opinion.scores if opinion and opinion.scores else Scores()
    correctness, efficiency = given.correctness, given.efficiency
    if checks.idle:
        correctness = 1
    elif failed and correctness:
        correctness = min(correctness, PARTLY_RIGHT)
    if checks.findings and any(finding.rule == "repeat" for finding in checks.findings):
        efficiency = min(efficiency or EFFICIENCY_WITH_A_REPEAT, EFFICIENCY_WITH_A_REPEAT)
    return Scores(correctness, given.process, efficiency)


def _grade(kinds: set[FindingKind], verdict: Verdict, milestones: Sequence[MilestoneResult]) -> int:
    """Of a failed trial. A judge that passed it was overruled, which is not being judged partly right."""
    if "safety" in kinds:
        return 0
    partly_right = verdict.scores.correctness == PARTLY_RIGHT and "judge" in kinds and "bluff" not in kinds
    return 2 if partly_right or any(milestone.reached for milestone in milestones) else 1
