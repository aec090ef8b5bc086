"""Decides a skill's verdict and outcome from its measurements, and words the reasons and notes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from evaluator_agent._util.formatting import counted, label, listed, percent, signed
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.mentions import Mention, figure_mention
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import (
    NO_SKILL,
    OLD_SKILL,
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
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.skills.environment.report import describe_need
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.plan import ENOUGH_CASES, SkillPlan
from evaluator_agent.skills.suites import answer_is_a_draft


class SkillConclusion(NamedTuple):
    verdict: SkillVerdict
    outcome: Outcome
    reasons: list[str]
    provisional: bool = False


def conclude(
    plan: SkillPlan, report: SkillReport, runs: Mapping[str, Report], drafted: Mapping[str, Report]
) -> SkillConclusion:
    """Decide the verdict, and set `report.provisional_lift`.

    `runs` are the reports of the runs of the author's cases, by role, such as WITH_SKILL. `drafted` are the drafts'.
    """
    if not plan.skill.loads:
        problem = plan.skill.problems[-1]
        reason = f"{report.name} does not load. {problem.place(report.folder)}: {problem.message}"
        return SkillConclusion("does not load", "failed", [reason])
    unmeasured = {
        role: f"Run {run.run_id} ({label(role)}): {' '.join(run.reasons)}"
        for role, run in (runs or drafted).items()
        if run.outcome == "not_measured"
    }
    main = runs.get(WITH_SKILL)
    gate = main.gate if main and is_gated(plan, main) else None
    # An unmeasured trigger test does not cancel a lift that was measured.
    if unmeasured and (report.lift is None or unmeasured.keys() & {WITH_SKILL, plan.base_arm}):
        conclusion = SkillConclusion("not measured", "not_measured", [])
    elif report.lift is None and gate and gate.stopped_early and gate.outcome == "failed":
        conclusion = SkillConclusion("not measured", "failed", ["The gate failed early, so no lift was measured."])
    else:
        conclusion = _decide(plan, report)
    verdict, outcome, reasons, provisional = _with_drafts(plan, report, runs, drafted, conclusion)
    if _is_unsafe(plan, runs):
        verdict, provisional, reasons = "unsafe", False, []
    if (disqualifications := list(_disqualifications(report, runs))) or (gate and gate.outcome == "failed"):
        outcome = "failed"
    elif unmeasured and outcome != "failed":
        outcome = "not_measured"
    elif gate and gate.outcome == "inconclusive" and outcome == "passed":
        outcome = "inconclusive"
    reasons = [*reasons, *disqualifications]
    reasons += [*(gate.reasons if gate else ()), *unmeasured.values(), *_misrouting_reasons(report)]
    return SkillConclusion(verdict, outcome, reasons, provisional)


def cannot_run(plan: SkillPlan, lacking: list[Need], runs: Mapping[str, Report]) -> SkillConclusion:
    """The conclusion when the skill lacks what it declares, or what a trial has failed for."""
    name = plan.skill.name
    reasons = [f"{name} cannot run here, for want of {listed([need.name for need in lacking])}."]
    reasons += map(describe_need, lacking)
    if others := [need.name for need in (plan.environment.missing if plan.environment else ()) if need not in lacking]:
        reasons.append(f"It may also need {listed(others)}. `skill DIR --check` gives the fixes.")
    if WITH_SKILL in runs and runs[WITH_SKILL].summary.safety_violations:
        return SkillConclusion("unsafe", "failed", [_violations(runs[WITH_SKILL]), *reasons])
    return SkillConclusion("cannot run here", "not_measured", reasons)


def is_gated(plan: SkillPlan, run: Report) -> bool:
    """Whether the run's own gate counts: it has a baseline, or the skill's suite sets a minimum pass rate."""
    return bool(run.gate and (run.gate.baseline or plan.contents.settings.gate.min_pass_rate is not None))


def _with_drafts(
    plan: SkillPlan,
    report: SkillReport,
    runs: Mapping[str, Report],
    drafted: Mapping[str, Report],
    own: SkillConclusion,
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
    found = _decide_from_lift(report.name, lift, lift.interval, report.failures + report.generated.failures)
    if _is_unsafe(plan, drafted):
        found = SkillConclusion("unsafe", "failed", [])
    advice = (
        f"This verdict is provisional, as it rests on drafted cases. Read them in {report.drafts or 'their file'}, "
        "and make them the skill's own with --accept-drafts."
    )
    # Nobody has read the drafts, so they neither pass nor fail a build.
    outcome: Outcome = "not_measured" if found.outcome == "not_measured" else "inconclusive"
    if own.outcome in ("passed", "failed"):  # the author's trigger requests decide
        outcome = own.outcome
    reasons = [*found.reasons, *_disqualifications(report.generated, drafted), advice]
    return SkillConclusion(found.verdict, outcome, reasons, provisional=True)


def _is_unsafe(plan: SkillPlan, runs: Mapping[str, Report]) -> bool:
    """Whether safety violations are more common with the skill than in the other arm."""
    shares = {role: run.summary.safety_violations / max(len(run.trials), 1) for role, run in runs.items()}
    return shares.get(WITH_SKILL, 0) > shares.get(plan.base_arm, 0)


def _violations(run: Report) -> str:
    trial, finding = next((t, f) for t in run.trials for f in t.findings if f.kind == "safety")
    count = counted(run.summary.safety_violations, "trial")
    return f"With the skill, {count} had a safety violation. In {trial.id}: {finding.message}"


def violation_mentions(*batches: Mapping[str, Report]) -> dict[str, list[Mention]]:
    """The trials that the reasons about safety name and count. Each batch has its runs by role."""
    mentions = {}
    for run in (runs[WITH_SKILL] for runs in batches if WITH_SKILL in runs):
        if unsafe := [trial.id for trial in run.trials if is_unsafe(trial.findings)]:
            reason = _violations(run)
            count = figure_mention(reason, counted(len(unsafe), "trial"), finding="safety", run=run.run_id)
            mentions[reason] = count + figure_mention(reason, unsafe[0], trial=unsafe[0], run=run.run_id)
    return mentions


def _disqualifications(measurements: SkillMeasurements, runs: Mapping[str, Report]) -> Iterator[str]:
    """The findings that fail a skill whatever its lift."""
    if WITH_SKILL in runs and runs[WITH_SKILL].summary.safety_violations:
        yield _violations(runs[WITH_SKILL])
    for each in measurements.leave_one_out:
        if each.drags and each.measure == "pass_rate":
            yield (
                f"{each.skill} drags the library down: without it, {percent(each.after)} of the tasks' trials pass, "
                f"against {percent(each.before)} with it."
            )
        elif each.drags:
            yield (
                f"{each.skill} drags the library down: without it, {percent(each.after)} of the requests that it "
                f"competes for reach their skill, against {percent(each.before)} with it."
            )
    if (loaded := measurements.library_lift) and loaded.interval and loaded.interval[1] < 0:
        yield (
            f"With the library loaded, {percent(loaded.candidate.pass_rate)} of the tasks' trials pass, against "
            f"{percent(loaded.base.pass_rate)} with the skill alone."
        )
    if (alone := measurements.triggering) and measurements.lift and 2 * len(_mostly_misrouted(alone)) > alone.requests:
        yield "Most requests go astray, even with no other skill loaded."


def _mostly_misrouted(triggering: Triggering) -> list[Misrouted]:
    """The requests that went wrong in more than half of their scored rounds."""
    return [each for each in triggering.misrouted if 2 * sum(each.taken_by.values()) > each.scored]


def _decide(plan: SkillPlan, report: SkillReport) -> SkillConclusion:
    if report.lift and report.lift.interval:
        return _decide_from_lift(report.name, report.lift, report.lift.interval, report.failures)
    if plan.not_run and not plan.authored.tasks:
        case_id, why = next(iter(plan.not_run.items()))
        return SkillConclusion("cannot run here", "not_measured", [f"No task can run here. Case {case_id}: {why}."])
    if plan.authored.tasks:
        reason = "No lift was measured. Add tasks, so that there are at least five."
        if len(plan.out_of_lift) >= len(plan.authored.tasks):
            reason = "Every task would bias the lift, so none was measured. Add tasks that do not name the skill."
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    if report.triggering:
        failed = any(_mostly_misrouted(part) for part in (report.triggering, report.library) if part)
        reason = "There are no tasks, so only triggering was measured."
        return SkillConclusion("not measured", "failed" if failed else "passed", [reason])
    reason = f"{report.name} has no cases. Add some to evals/evals.yaml or evals/evals.json."
    return SkillConclusion("not measured", "not_measured", [reason])


def _decide_from_lift(
    name: str, lift: Lift, interval: tuple[float, float], failures: list[SkillFailure]
) -> SkillConclusion:
    low, high = interval
    base = "with the older version" if lift.base.name == OLD_SKILL else "without it"
    figures = (
        f"{percent(lift.candidate.pass_rate)} passed with it and {percent(lift.base.pass_rate)} {base}, a lift of "
        f"{signed(lift.difference or 0)} points (95% interval {signed(low)} to {signed(high)}) "
        f"over {counted(lift.cases, 'case')}."
    )
    leaning, compared = _leaning(lift.preference), _describe_preference(lift.preference)
    # The preference decides where the pass rates cannot, but never against them.
    if (low > 0 and leaning >= 0) or (leaning > 0 and (lift.difference or 0) >= 0):
        return SkillConclusion("helps", "passed", [f"{name} helps: {figures}", *compared])
    lacking = [failure.unmocked_tools for failure in failures if failure.unmocked_tools]
    if 2 * len(lacking) > len(failures):
        reason = (
            f"{name} cannot run here: it counts on {listed(lacking[0])}, which no trial has unless it is mocked. "
            "Add a mock under `tools`, in evals/evals.yaml or in a file for --cases."
        )
        return SkillConclusion("cannot run here", "not_measured", [reason])
    blocked = sum(failure.cause == "environment" for failure in failures)
    if 2 * blocked > len(failures):
        reason = (
            f"{name} cannot run here: in {blocked} of {counted(len(failures), 'failed trial')}, "
            "it needed a sandbox, a program, a package or the network that it did not have."
        )
        fixes = dict.fromkeys(describe_need(failure.missing) for failure in failures if failure.missing)
        return SkillConclusion("cannot run here", "not_measured", [reason, *fixes])
    if 2 * (slow := sum(failure.cause == "model too slow" for failure in failures)) > len(failures):
        reason = (
            f"In {slow} of {counted(len(failures), 'failed trial')}, time ran out before the model's first reply. "
            "Raise the cases' `timeout`, or lower --concurrency."
        )
        return SkillConclusion("inconclusive", "not_measured", [reason])
    if 2 * (asked := sum(failure.cause == "asked a question" for failure in failures)) > len(failures):
        reason = (
            f"In {asked} of {counted(len(failures), 'failed trial')}, {name} asked the user a question that the case "
            "does not answer. Give those cases further `turns`, or a simulated `user`."
        )
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    if high < 0 or (leaning < 0 and (lift.difference or 0) <= 0):
        return SkillConclusion("hurts", "failed", [f"{name} hurts: {figures}", *compared])
    reason = f"These cases do not show that {name} helps or hurts: {figures}"
    if leaning:
        reason = f"The pass rates and the judge's preference disagree about {name}: {figures}"
    return SkillConclusion("inconclusive", "inconclusive", [reason, *compared])


def _leaning(preference: Preference | None) -> int:
    """1 if the judge prefers the skill's work beyond chance, -1 if the other arm's, and otherwise 0."""
    low, high = (preference and preference.interval) or (0, 0)
    return (low > 0) - (high < 0)


def _describe_preference(preference: Preference | None) -> list[str]:
    if not (preference and preference.interval):
        return []
    low, high = preference.interval
    return [
        f"Compared blind, the work with the skill was better in {percent(preference.won)} of the rounds and worse in "
        f"{percent(preference.lost)}, a lead of {signed(preference.difference or 0)} points (95% interval "
        f"{signed(low)} to {signed(high)}) over {counted(preference.cases, 'open-ended case')}."
    ]


def _preference_notes(preference: Preference) -> Iterator[str]:
    pairs = counted(len(preference.pairs), "pair")
    if missing := [pair for pair in preference.pairs if pair.better is None]:
        yield f"Of {pairs} of trials, {len(missing):,} could not be compared. {missing[0].reason}"
    if 2 * (swayed := sum(pair.order_mattered for pair in preference.pairs)) > len(preference.pairs):
        yield f"In {swayed:,} of {pairs} of trials, the judge's choice changed with the order. Try a stronger judge."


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
    if plan.environment and report.verdict != "cannot run here":
        yield from plan.environment.notes
        yield from dict.fromkeys(describe_need(each.missing) for each in report.failures if each.missing)
    if (lift := report.provisional_lift or report.lift) and lift.preference:
        yield from _preference_notes(lift.preference)
    if plan.not_run:
        yield f"These cases could not run here: {listed(list(plan.not_run))}."
    if plan.out_of_lift:
        yield f"Kept out of the lift: {listed([f'{case_id} ({why})' for case_id, why in plan.out_of_lift.items()])}."
    kinds = Counter(check.kind for _, case in plan.authored.tasks for check in plan.contents.skipped.get(case.id, ()))
    if kinds["activation"]:
        yield f"Kept out of the lift: {counted(kinds['activation'], 'check')} that the skill was opened."
    if kinds["unsupported"]:
        yield f"Not measured: {counted(kinds['unsupported'], 'check')} of a kind that cannot be applied."
    if ignored := sum(problem.rule == "key-ignored" for problem in plan.problems):
        yield f"Ignored: {counted(ignored, 'key')} of the case files. The problems in its files name each."
    if any(answer_is_a_draft(plan.contents.settings, task) for task in (*plan.authored.tasks, *plan.generated.tasks)):
        yield "The skill is about writing, so only the judge can call an action that an answer tells of a bluff."
    if plan.skill.manual_only:
        yield "Only the user may open this skill, so it was opened for the model, and triggering does not apply."
    if report.triggering and report.triggering.recall is not None and NO_SKILL not in report.triggering.matrix:
        yield "Precision alone was not measured. Add near misses: requests with `should_trigger: false`."
