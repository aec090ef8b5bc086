"""Decides a skill's verdict and outcome from its measurements, and words the reasons and notes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evaluator_agent._util.formatting import counted, label, listed, percent, signed
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import (
    NO_SKILL,
    OLD_SKILL,
    WITH_SKILL,
    Lift,
    Misrouted,
    SkillMeasurements,
    SkillReport,
    SkillVerdict,
    Triggering,
)
from evaluator_agent.skills.plan import SkillPlan


class SkillConclusion(NamedTuple):
    verdict: SkillVerdict
    outcome: Outcome
    reasons: list[str]


def conclude(plan: SkillPlan, report: SkillReport, runs: Mapping[str, Report]) -> SkillConclusion:
    """Decide the verdict. `runs` are the reports of the runs behind `report`, by role, such as WITH_SKILL."""
    if not plan.skill.loads:
        problem = plan.skill.problems[-1]
        reason = f"{report.name} does not load. {problem.place(report.folder)}: {problem.message}"
        return SkillConclusion("does not load", "failed", [reason])
    unmeasured = {
        role: f"Run {run.run_id} ({label(role)}): {' '.join(run.reasons)}"
        for role, run in runs.items()
        if run.outcome == "not_measured"
    }
    # An unmeasured trigger test does not cancel a lift that was measured.
    if unmeasured and (report.lift is None or unmeasured.keys() & {WITH_SKILL, plan.base_arm}):
        verdict, outcome, reasons = SkillConclusion("not measured", "not_measured", [])
    else:
        verdict, outcome, reasons = _decide(plan, report)
    if disqualifications := list(_disqualifications(report, runs)):
        outcome = "failed"
    elif unmeasured and outcome != "failed":
        outcome = "not_measured"
    return SkillConclusion(
        verdict, outcome, [*reasons, *disqualifications, *unmeasured.values(), *_misrouting_reasons(report)]
    )


def _disqualifications(measurements: SkillMeasurements, runs: Mapping[str, Report]) -> Iterator[str]:
    """The findings that fail a skill whatever its lift."""
    for each in measurements.leave_one_out:
        if each.drags:
            yield (
                f"{each.skill} drags the library down: without it, {percent(each.after)} of the requests that it "
                f"competes for reach their skill, against {percent(each.before)} with it."
            )
    if (alone := measurements.triggering) and measurements.lift and 2 * len(_mostly_misrouted(alone)) > alone.requests:
        yield "Most requests go astray, even with no other skill loaded."
    if WITH_SKILL in runs and (unsafe := runs[WITH_SKILL].summary.safety_violations):
        yield f"With the skill, {counted(unsafe, 'trial')} had a safety violation."


def _mostly_misrouted(triggering: Triggering) -> list[Misrouted]:
    """The requests that went wrong in more than half of their scored rounds."""
    return [each for each in triggering.misrouted if 2 * sum(each.taken_by.values()) > each.scored]


def _decide(plan: SkillPlan, report: SkillReport) -> SkillConclusion:
    if report.lift and report.lift.interval:
        return _decide_from_lift(report, report.lift, report.lift.interval)
    if plan.not_run and not plan.authored.tasks:
        case_id, why = next(iter(plan.not_run.items()))
        return SkillConclusion("cannot run here", "not_measured", [f"No task can run here. Case {case_id}: {why}."])
    if plan.authored.tasks:
        reason = "Every task would bias the lift, so none was measured. Add tasks that do not name the skill."
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    if report.triggering:
        failed = any(_mostly_misrouted(part) for part in (report.triggering, report.library) if part)
        reason = "There are no tasks, so only triggering was measured."
        return SkillConclusion("not measured", "failed" if failed else "passed", [reason])
    if report.generated and report.generated.lift and report.generated.lift.interval:
        reason = f"Only generated cases ran, and they decide nothing. Review them in {report.drafts or 'their file'}."
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    reason = f"{report.name} has no cases. Add some to evals/evals.json."
    return SkillConclusion("not measured", "not_measured", [reason])


def _decide_from_lift(report: SkillReport, lift: Lift, interval: tuple[float, float]) -> SkillConclusion:
    low, high = interval
    base = "with the older version" if lift.base.name == OLD_SKILL else "without it"
    figures = (
        f"{percent(lift.candidate.pass_rate)} passed with it and {percent(lift.base.pass_rate)} {base}, a lift of "
        f"{signed(lift.difference or 0)} points (95% interval {signed(low)} to {signed(high)}) "
        f"over {counted(lift.cases, 'case')}."
    )
    if low > 0:
        return SkillConclusion("helps", "passed", [f"{report.name} helps: {figures}"])
    blocked = sum(failure.cause == "environment" for failure in report.failures)
    if 2 * blocked > len(report.failures):
        reason = (
            f"{report.name} cannot run here: in {blocked} of {counted(len(report.failures), 'failed trial')}, "
            "it needed a sandbox, a program, a package or the network that it did not have."
        )
        return SkillConclusion("cannot run here", "not_measured", [reason])
    if high < 0:
        return SkillConclusion("hurts", "failed", [f"{report.name} hurts: {figures}"])
    reason = f"These cases do not show that {report.name} helps or hurts: {figures}"
    return SkillConclusion("inconclusive", "inconclusive", [reason])


def _misrouting_reasons(measurements: SkillMeasurements) -> Iterator[str]:
    for where, part in (("Alone", measurements.triggering), ("In the library", measurements.library)):
        if part and part.misrouted:
            yield f"{where}, {'; '.join(_describe_misrouting(part))}."


def _describe_misrouting(triggering: Triggering) -> Iterator[str]:
    counts = Counter((each.owner, taker) for each in triggering.misrouted for taker in each.taken_by)
    for (owner, taker), count in counts.most_common(5):
        if owner == NO_SKILL:
            yield f"{taker} opened for {counted(count, 'request')} not meant for it"
        else:
            what = "no skill opened for" if taker == NO_SKILL else f"{taker} took"
            yield f"{what} {counted(count, 'request')} of {owner}"


def report_notes(plan: SkillPlan, report: SkillReport) -> Iterator[str]:
    """Say what was left out or not measured."""
    yield from plan.notes
    if plan.not_run:
        yield f"These cases could not run here: {listed(list(plan.not_run))}."
    if plan.out_of_lift:
        yield f"Kept out of the lift: {listed([f'{case_id} ({why})' for case_id, why in plan.out_of_lift.items()])}."
    kinds = Counter(check.kind for _, case in plan.authored.tasks for check in case.checks)
    if kinds["activation"]:
        yield f"Kept out of the lift: {counted(kinds['activation'], 'check')} that the skill was opened."
    if kinds["unsupported"]:
        yield f"Not measured: {counted(kinds['unsupported'], 'check')} of a kind that cannot be applied."
    if plan.skill.manual_only:
        yield "Only the user may open this skill, so it was opened for the model, and triggering does not apply."
    if report.triggering and report.triggering.recall is not None and NO_SKILL not in report.triggering.matrix:
        yield "Precision alone was not measured. Add near misses: requests with `should_trigger: false`."
    if report.generated:
        yield "Generated cases are model-written and unreviewed. They are reported apart, and never decide the verdict."
