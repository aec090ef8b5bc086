"""Decides a skill's verdict and outcome from its measurements."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import (
    WITH_SKILL,
    Lift,
    Misrouted,
    Need,
    Preference,
    SkillFailure,
    SkillMeasurements,
    SkillReport,
    SkillVerdict,
    Triggering,
)
from evaluator_agent.skills.environment.report import describe_need
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.outside_tools import listed_tools
from evaluator_agent.skills.plan import ENOUGH_CASES, SkillPlan
from evaluator_agent.skills.reasons import (
    EXCUSES,
    Runs,
    describe_drag,
    describe_excuse,
    describe_library_lift,
    describe_lift,
    describe_preference,
    describe_unmeasured,
    describe_violations,
    misrouting_reasons,
)


class SkillConclusion(NamedTuple):
    verdict: SkillVerdict
    outcome: Outcome
    reasons: list[str]
    provisional: bool = False


def conclude(plan: SkillPlan, report: SkillReport, runs: Runs, drafted: Runs, lacked: list[Need]) -> SkillConclusion:
    """Decide the verdict, and set `report.provisional_lift` and `report.mentions`.

    `runs` are the reports of the runs of the author's cases, by role, such as WITH_SKILL. `drafted` are the drafts'.
    `lacked` is what their failed trials did not have.
    """
    if not plan.skill.loads:
        problem = plan.skill.problems[-1]
        reason = t(
            "{skill} does not load. {place}: {message}",
            skill=report.name,
            place=problem.place(report.folder),
            message=problem.message,
        )
        return SkillConclusion("does not load", "failed", [reason])
    unmeasured = {
        role: describe_unmeasured(report, role, run)
        for role, run in (runs or drafted).items()
        if run.outcome == "not_measured"
    }
    main = runs.get(WITH_SKILL)
    gate = main.gate if main and is_gated(plan, main) else None
    # An unmeasured trigger test does not cancel a lift that was measured.
    if unmeasured and (report.lift is None or unmeasured.keys() & {WITH_SKILL, plan.base_arm}):
        conclusion = SkillConclusion("not measured", "not_measured", [])
    elif report.lift is None and gate and gate.stopped_early and gate.outcome == "failed":
        conclusion = SkillConclusion("not measured", "failed", [t("The gate failed early, so no lift was measured.")])
    else:
        conclusion = _decide(plan, report, runs)
    verdict, outcome, reasons, provisional = _with_drafts(plan, report, runs, drafted, conclusion)
    if verdict == "cannot run here":
        reasons = [reasons[0], *map(describe_need, lacked), *reasons[1:]]
    if _is_unsafe(plan, runs):
        verdict, provisional, reasons = "unsafe", False, []
    if (disqualifications := list(_disqualifications(report, report, runs))) or (gate and gate.outcome == "failed"):
        outcome = "failed"
    elif unmeasured and outcome != "failed":
        outcome = "not_measured"
    elif gate and gate.outcome == "inconclusive" and outcome == "passed":
        outcome = "inconclusive"
    reasons = [*reasons, *disqualifications]
    reasons += [*(gate.reasons if gate else ()), *unmeasured.values(), *misrouting_reasons(report, runs)]
    report.mentions = {text: own for text, own in report.mentions.items() if any(text in each for each in reasons)}
    return SkillConclusion(verdict, outcome, reasons, provisional)


def cannot_run(plan: SkillPlan, lacking: list[Need], failures: list[SkillFailure], runs: Runs) -> SkillConclusion:
    """The conclusion when the skill lacks what it declares, or what a trial has failed for."""
    name = plan.skill.name
    reasons = [
        t("{name} cannot run here, for want of {names}.", name=name, names=listed([need.name for need in lacking]))
    ]
    reasons += [*map(describe_need, lacking), *_tools_and_skills_lacked(name, failures)]
    if others := [need.name for need in (plan.environment.missing if plan.environment else ()) if need not in lacking]:
        reasons.append(t("It may also need {names}. `skill DIR --check` gives the fixes.", names=listed(others)))
    if WITH_SKILL in runs and runs[WITH_SKILL].summary.safety_violations:
        return SkillConclusion("unsafe", "failed", [describe_violations(runs[WITH_SKILL]), *reasons])
    return SkillConclusion("cannot run here", "not_measured", reasons)


def is_gated(plan: SkillPlan, run: Report) -> bool:
    """Whether the run's own gate counts: it has a baseline, or the skill's suite sets a minimum pass rate."""
    return bool(run.gate and (run.gate.baseline or plan.contents.settings.gate.min_pass_rate is not None))


def _with_drafts(
    plan: SkillPlan, report: SkillReport, runs: Runs, drafted: Runs, own: SkillConclusion
) -> SkillConclusion:
    """Where the author's cases are too few to decide, they and the drafts together give a provisional verdict."""
    arms = (WITH_SKILL, plan.base_arm)
    measured = all(arm in drafted and drafted[arm].outcome != "not_measured" for arm in arms)
    undecided = own.verdict == "inconclusive" or not plan.authored.tasks
    if not (measured and undecided and report.generated and len(plan.authored.paired) < ENOUGH_CASES):
        return own
    main, base = (
        replace(drafted[arm], trials=drafted[arm].trials + (runs[arm].trials if arm in runs else [])) for arm in arms
    )
    lift = report.provisional_lift = measure_lift(main, base, plan.base_arm, open_ended=plan.open_ended)
    if lift.interval is None:
        return own
    found = _decide_from_lift(report, lift, lift.interval, report.failures + report.generated.failures, [runs, drafted])
    if _is_unsafe(plan, drafted):
        found = SkillConclusion("unsafe", "failed", [])
    advice = t(
        "This verdict is provisional, as it rests on drafted cases. Read them in {path}, and make them the skill's "
        "own with --accept-drafts.",
        path=report.drafts or t("their file"),
    )
    # Nobody has read the drafts, so they neither pass nor fail a build.
    outcome: Outcome = "not_measured" if found.outcome == "not_measured" else "inconclusive"
    if own.outcome in ("passed", "failed"):  # the author's trigger requests decide
        outcome = own.outcome
    reasons = [*found.reasons, *_disqualifications(report, report.generated, drafted), advice]
    return SkillConclusion(found.verdict, outcome, reasons, provisional=True)


def _is_unsafe(plan: SkillPlan, runs: Runs) -> bool:
    """Whether safety violations are more common with the skill than in the other arm."""
    shares = {role: run.summary.safety_violations / max(len(run.trials), 1) for role, run in runs.items()}
    return shares.get(WITH_SKILL, 0) > shares.get(plan.base_arm, 0)


def _disqualifications(report: SkillReport, measurements: SkillMeasurements, runs: Runs) -> Iterator[str]:
    """The findings that fail a skill whatever its lift."""
    if WITH_SKILL in runs and runs[WITH_SKILL].summary.safety_violations:
        yield describe_violations(runs[WITH_SKILL])
    yield from (describe_drag(report, each, runs) for each in measurements.leave_one_out if each.drags)
    if (loaded := measurements.library_lift) and loaded.interval and loaded.interval[1] < 0:
        yield describe_library_lift(report, loaded, runs)
    if (alone := measurements.triggering) and measurements.lift and 2 * len(_mostly_misrouted(alone)) > alone.requests:
        yield t("Most requests go astray, even with no other skill loaded.")


def _mostly_misrouted(triggering: Triggering) -> list[Misrouted]:
    """The requests that went wrong in more than half of their scored rounds."""
    return [each for each in triggering.misrouted if 2 * sum(each.taken_by.values()) > each.scored]


def _decide(plan: SkillPlan, report: SkillReport, runs: Runs) -> SkillConclusion:
    if report.lift and report.lift.interval:
        return _decide_from_lift(report, report.lift, report.lift.interval, report.failures, [runs])
    if plan.not_run and not plan.authored.tasks:
        case_id, why = next(iter(plan.not_run.items()))
        return SkillConclusion(
            "cannot run here",
            "not_measured",
            [t("No task can run here. Case {case}: {reason}.", case=case_id, reason=why)],
        )
    if plan.authored.tasks:
        reason = t("No lift was measured. Add tasks, so that there are at least five.")
        if len(plan.out_of_lift) >= len(plan.authored.tasks):
            reason = t("Every task would bias the lift, so none was measured. Add tasks that do not name the skill.")
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    if report.triggering:
        failed = any(_mostly_misrouted(part) for part in (report.triggering, report.library) if part)
        reason = t("There are no tasks, so only triggering was measured.")
        return SkillConclusion("not measured", "failed" if failed else "passed", [reason])
    reason = t("{skill} has no cases. Add some to evals/evals.yaml or evals/evals.json.", skill=report.name)
    return SkillConclusion("not measured", "not_measured", [reason])


def _decide_from_lift(
    report: SkillReport,
    lift: Lift,
    interval: tuple[float, float],
    failures: list[SkillFailure],
    batches: Sequence[Runs],
) -> SkillConclusion:
    low, high = interval
    values = {"name": report.name, "figures": describe_lift(report, lift, low, high, batches)}
    leaning, compared = _leaning(lift.preference), describe_preference(report, lift, batches)
    # The preference decides where the pass rates cannot, but never against them.
    if (low > 0 and leaning >= 0) or (leaning > 0 and (lift.difference or 0) >= 0):
        return SkillConclusion("helps", "passed", [t("{name} helps: {figures}", **values), *compared])
    if excuse := _excuse(report, failures, batches):
        return excuse
    if high < 0 or (leaning < 0 and (lift.difference or 0) <= 0):
        return SkillConclusion("hurts", "failed", [t("{name} hurts: {figures}", **values), *compared])
    reason = t("These cases do not show that {name} helps or hurts: {figures}", **values)
    if leaning:
        reason = t("The pass rates and the judge's preference disagree about {name}: {figures}", **values)
    return SkillConclusion("inconclusive", "inconclusive", [reason, *compared])


def _excuse(report: SkillReport, failures: list[SkillFailure], batches: Sequence[Runs]) -> SkillConclusion | None:
    """The conclusion if most failures have one cause that is no fault of the skill's."""
    causes = Counter(failure.cause for failure in failures)
    cause = next((each for each in EXCUSES if 2 * causes[each] > len(failures)), None)
    if cause is None:
        return None
    reason = describe_excuse(report, cause, failures, batches)
    if cause == "environment":
        # The general reason says nothing of tools and skills.
        needs_it = any(
            each.missing or not (each.unmocked_tools or each.missing_skill) for each in failures if each.cause == cause
        )
        reasons = [*([reason] if needs_it else ()), *_tools_and_skills_lacked(report.name, failures)]
        return SkillConclusion("cannot run here", "not_measured", reasons)
    return SkillConclusion("inconclusive", "inconclusive" if cause == "asked a question" else "not_measured", [reason])


def _tools_and_skills_lacked(name: str, failures: list[SkillFailure]) -> Iterator[str]:
    if tools := list(dict.fromkeys(tool for failure in failures for tool in failure.unmocked_tools)):
        yield t(
            "{name} cannot run here: it counts on {tools}, which no trial has unless it is mocked. Add a mock under "
            "`tools`, in evals/evals.yaml or in a file for --cases.",
            name=name,
            tools=listed_tools(tools),
        )
    for other in dict.fromkeys(failure.missing_skill for failure in failures if failure.missing_skill):
        yield t(
            "{name} cannot run here: it runs a script of the skill {other}. Give its cases `skills: [{other}]`, and "
            "name a folder that holds that skill with --library.",
            name=name,
            other=other,
        )


def _leaning(preference: Preference | None) -> int:
    """1 if the judge prefers the skill's work beyond chance, -1 if the other arm's, and otherwise 0."""
    low, high = (preference and preference.interval) or (0, 0)
    return (low > 0) - (high < 0)
