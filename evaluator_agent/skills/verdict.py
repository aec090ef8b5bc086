"""Decides a skill's verdict and outcome from its measurements, and words the reasons and notes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from evaluator_agent._util.formatting import label, listed, percent, signed
from evaluator_agent._util.translation import N_, plural, sentences, t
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
from evaluator_agent.skills.outside_tools import listed_tools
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
        reason = t(
            "{skill} does not load. {place}: {message}",
            skill=report.name,
            place=problem.place(report.folder),
            message=problem.message,
        )
        return SkillConclusion("does not load", "failed", [reason])
    unmeasured = {
        role: t("Run {run} ({role}): {reasons}", run=run.run_id, role=label(role), reasons=sentences(run.reasons))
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
    reasons = [
        t("{name} cannot run here, for want of {names}.", name=name, names=listed([need.name for need in lacking]))
    ]
    reasons += map(describe_need, lacking)
    if others := [need.name for need in (plan.environment.missing if plan.environment else ()) if need not in lacking]:
        reasons.append(t("It may also need {names}. `skill DIR --check` gives the fixes.", names=listed(others)))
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
    advice = t(
        "This verdict is provisional, as it rests on drafted cases. Read them in {path}, and make them the skill's "
        "own with --accept-drafts.",
        path=report.drafts or t("their file"),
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
    trial, finding = next((each, f) for each in run.trials for f in each.findings if f.kind == "safety")
    trials = _trials(run.summary.safety_violations)
    return t(
        "With the skill, {trials} had a safety violation. In {trial}: {finding}",
        trials=trials,
        trial=trial.id,
        finding=finding.message,
    )


def _trials(count: int) -> str:
    return plural(count, "{count} trial", "{count} trials")


def violation_mentions(*batches: Mapping[str, Report]) -> dict[str, list[Mention]]:
    """The trials that the reasons about safety name and count. Each batch has its runs by role."""
    mentions = {}
    for run in (runs[WITH_SKILL] for runs in batches if WITH_SKILL in runs):
        if unsafe := [trial.id for trial in run.trials if is_unsafe(trial.findings)]:
            reason = _violations(run)
            count = figure_mention(reason, _trials(len(unsafe)), finding="safety", run=run.run_id)
            mentions[reason] = count + figure_mention(reason, unsafe[0], trial=unsafe[0], run=run.run_id)
    return mentions


def _disqualifications(measurements: SkillMeasurements, runs: Mapping[str, Report]) -> Iterator[str]:
    """The findings that fail a skill whatever its lift."""
    if WITH_SKILL in runs and runs[WITH_SKILL].summary.safety_violations:
        yield _violations(runs[WITH_SKILL])
    for each in measurements.leave_one_out:
        if each.drags and each.measure == "pass_rate":
            yield (
                t(
                    "{skill} drags the library down: without it, {after} of the tasks' trials pass, against {before} "
                    "with it.",
                    skill=each.skill,
                    after=percent(each.after),
                    before=percent(each.before),
                )
            )
        elif each.drags:
            yield (
                t(
                    "{skill} drags the library down: without it, {after} of the requests that it competes for reach "
                    "their skill, against {before} with it.",
                    skill=each.skill,
                    after=percent(each.after),
                    before=percent(each.before),
                )
            )
    if (loaded := measurements.library_lift) and loaded.interval and loaded.interval[1] < 0:
        yield (
            t(
                "With the library loaded, {loaded} of the tasks' trials pass, against {alone} with the skill alone.",
                loaded=percent(loaded.candidate.pass_rate),
                alone=percent(loaded.base.pass_rate),
            )
        )
    if (alone := measurements.triggering) and measurements.lift and 2 * len(_mostly_misrouted(alone)) > alone.requests:
        yield t("Most requests go astray, even with no other skill loaded.")


def _mostly_misrouted(triggering: Triggering) -> list[Misrouted]:
    """The requests that went wrong in more than half of their scored rounds."""
    return [each for each in triggering.misrouted if 2 * sum(each.taken_by.values()) > each.scored]


def _decide(plan: SkillPlan, report: SkillReport) -> SkillConclusion:
    if report.lift and report.lift.interval:
        return _decide_from_lift(report.name, report.lift, report.lift.interval, report.failures)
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
    name: str, lift: Lift, interval: tuple[float, float], failures: list[SkillFailure]
) -> SkillConclusion:
    low, high = interval
    values = {"name": name, "figures": _describe_lift(lift, low, high)}
    leaning, compared = _leaning(lift.preference), _describe_preference(lift.preference)
    # The preference decides where the pass rates cannot, but never against them.
    if (low > 0 and leaning >= 0) or (leaning > 0 and (lift.difference or 0) >= 0):
        return SkillConclusion("helps", "passed", [t("{name} helps: {figures}", **values), *compared])
    if excuse := _excuse(name, failures):
        return excuse
    if high < 0 or (leaning < 0 and (lift.difference or 0) <= 0):
        return SkillConclusion("hurts", "failed", [t("{name} hurts: {figures}", **values), *compared])
    reason = t("These cases do not show that {name} helps or hurts: {figures}", **values)
    if leaning:
        reason = t("The pass rates and the judge's preference disagree about {name}: {figures}", **values)
    return SkillConclusion("inconclusive", "inconclusive", [reason, *compared])


def _excuse(name: str, failures: list[SkillFailure]) -> SkillConclusion | None:
    """The conclusion if most failures have one cause that is no fault of the skill's."""
    lacking = [failure.unmocked_tools for failure in failures if failure.unmocked_tools]
    if 2 * len(lacking) > len(failures):
        reason = t(
            "{name} cannot run here: it counts on {tools}, which no trial has unless it is mocked. Add a mock under "
            "`tools`, in evals/evals.yaml or in a file for --cases.",
            name=name,
            tools=listed_tools(lacking[0]),
        )
        return SkillConclusion("cannot run here", "not_measured", [reason])
    others = [failure.missing_skill for failure in failures if failure.missing_skill]
    if 2 * len(others) > len(failures):
        reason = t(
            "{name} cannot run here: it runs a script of the skill {other}. Give its cases `skills: [{other}]`, and "
            "name a folder that holds that skill with --library.",
            name=name,
            other=others[0],
        )
        return SkillConclusion("cannot run here", "not_measured", [reason])
    blocked = sum(failure.cause == "environment" for failure in failures)
    if 2 * blocked > len(failures):
        reason = plural(
            len(failures),
            "{name} cannot run here: in {blocked} of {count} failed trial, it needed a sandbox, a program, a package "
            "or the network that it did not have.",
            "{name} cannot run here: in {blocked} of {count} failed trials, it needed a sandbox, a program, a package "
            "or the network that it did not have.",
            name=name,
            blocked=blocked,
        )
        fixes = dict.fromkeys(describe_need(failure.missing) for failure in failures if failure.missing)
        return SkillConclusion("cannot run here", "not_measured", [reason, *fixes])
    if 2 * (slow := sum(failure.cause == "model too slow" for failure in failures)) > len(failures):
        reason = plural(
            len(failures),
            "In {slow} of {count} failed trial, time ran out before the model's first reply. Raise the cases' "
            "`timeout`, or lower --concurrency.",
            "In {slow} of {count} failed trials, time ran out before the model's first reply. Raise the cases' "
            "`timeout`, or lower --concurrency.",
            slow=slow,
        )
        return SkillConclusion("inconclusive", "not_measured", [reason])
    if 2 * (stopped := sum(failure.cause == "script too slow" for failure in failures)) > len(failures):
        reason = plural(
            len(failures),
            "In {stopped} of {count} failed trial, a script of {name} was stopped at a time limit. If it needs longer, "
            "raise --timeout.",
            "In {stopped} of {count} failed trials, a script of {name} was stopped at a time limit. If it needs "
            "longer, raise --timeout.",
            stopped=stopped,
            name=name,
        )
        return SkillConclusion("inconclusive", "not_measured", [reason])
    if 2 * (asked := sum(failure.cause == "asked a question" for failure in failures)) > len(failures):
        reason = plural(
            len(failures),
            "In {asked} of {count} failed trial, {name} asked the user a question that the case does not answer. Give "
            "those cases further `turns`, or a simulated `user`.",
            "In {asked} of {count} failed trials, {name} asked the user a question that the case does not answer. "
            "Give those cases further `turns`, or a simulated `user`.",
            asked=asked,
            name=name,
        )
        return SkillConclusion("inconclusive", "inconclusive", [reason])
    return None


def _describe_lift(lift: Lift, low: float, high: float) -> str:
    message = (
        N_(
            "{rate} passed with it and {base} with the older version, a lift of {lift} points (95% interval {low} to "
            "{high}) over {cases}."
        )
        if lift.base.name == OLD_SKILL
        else N_(
            "{rate} passed with it and {base} without it, a lift of {lift} points (95% interval {low} to {high}) over "
            "{cases}."
        )
    )
    return t(
        message,
        rate=percent(lift.candidate.pass_rate),
        base=percent(lift.base.pass_rate),
        lift=signed(lift.difference or 0),
        low=signed(low),
        high=signed(high),
        cases=plural(lift.cases, "{count} case", "{count} cases"),
    )


def _leaning(preference: Preference | None) -> int:
    """1 if the judge prefers the skill's work beyond chance, -1 if the other arm's, and otherwise 0."""
    low, high = (preference and preference.interval) or (0, 0)
    return (low > 0) - (high < 0)


def _describe_preference(preference: Preference | None) -> list[str]:
    if not (preference and preference.interval):
        return []
    low, high = preference.interval
    return [
        plural(
            preference.cases,
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended case.",
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended cases.",
            won=percent(preference.won),
            lost=percent(preference.lost),
            lead=signed(preference.difference or 0),
            low=signed(low),
            high=signed(high),
        )
    ]


def _preference_notes(preference: Preference) -> Iterator[str]:
    pairs = len(preference.pairs)
    if missing := [pair for pair in preference.pairs if pair.better is None]:
        problem = plural(
            pairs,
            "Of {count} pair of trials, {missing} could not be compared.",
            "Of {count} pairs of trials, {missing} could not be compared.",
            missing=f"{len(missing):,}",
        )
        yield sentences([problem, missing[0].reason])
    if 2 * (swayed := sum(pair.order_mattered for pair in preference.pairs)) > len(preference.pairs):
        yield plural(
            pairs,
            "In {swayed} of {count} pair of trials, the judge's choice changed with the order. Try a stronger judge.",
            "In {swayed} of {count} pairs of trials, the judge's choice changed with the order. Try a stronger judge.",
            swayed=f"{swayed:,}",
        )


def _misrouting_reasons(measurements: SkillMeasurements) -> Iterator[str]:
    for message, part in (
        (N_("Alone, {mistakes}."), measurements.triggering),
        (N_("In the library, {mistakes}."), measurements.library),
    ):
        if part and part.misrouted:
            yield t(message, mistakes=t("; ").join(_describe_misrouting(part)))


def _describe_misrouting(triggering: Triggering) -> Iterator[str]:
    counts = Counter((each.owner, taker) for each in triggering.misrouted for taker in each.taken_by)
    for (owner, taker), count in counts.most_common(5):
        if owner == NO_SKILL:
            yield plural(
                count,
                "{taker} opened for {count} request not meant for it",
                "{taker} opened for {count} requests not meant for it",
                taker=taker,
            )
        elif taker == NO_SKILL:
            yield plural(
                count,
                "no skill opened for {count} request of {owner}",
                "no skill opened for {count} requests of {owner}",
                owner=owner,
            )
        else:
            yield plural(
                count,
                "{taker} took {count} request of {owner}",
                "{taker} took {count} requests of {owner}",
                taker=taker,
                owner=owner,
            )


def report_notes(plan: SkillPlan, report: SkillReport) -> Iterator[str]:
    """Say what was left out or not measured."""
    yield from plan.notes
    if plan.environment and report.verdict != "cannot run here":
        yield from plan.environment.notes
        yield from dict.fromkeys(describe_need(each.missing) for each in report.failures if each.missing)
    if (lift := report.provisional_lift or report.lift) and lift.preference:
        yield from _preference_notes(lift.preference)
    if plan.not_run:
        yield t("These cases could not run here: {names}.", names=listed(list(plan.not_run)))
    if plan.out_of_lift:
        cases = [t("{name} ({remark})", name=case_id, remark=why) for case_id, why in plan.out_of_lift.items()]
        yield t("Kept out of the lift: {names}.", names=listed(cases))
    kinds = Counter(check.kind for _, case in plan.authored.tasks for check in plan.contents.skipped.get(case.id, ()))
    if kinds["activation"]:
        yield plural(
            kinds["activation"],
            "Kept out of the lift: {count} check that the skill was opened.",
            "Kept out of the lift: {count} checks that the skill was opened.",
        )
    if kinds["unsupported"]:
        yield plural(
            kinds["unsupported"],
            "Not measured: {count} check of a kind that cannot be applied.",
            "Not measured: {count} checks of a kind that cannot be applied.",
        )
    if ignored := sum(problem.rule == "key-ignored" for problem in plan.problems):
        yield plural(
            ignored,
            "Ignored: {count} key of the case files. The problems in its files name each.",
            "Ignored: {count} keys of the case files. The problems in its files name each.",
        )
    if any(answer_is_a_draft(plan.contents.settings, task) for task in (*plan.authored.tasks, *plan.generated.tasks)):
        yield t("The skill is about writing, so only the judge can call an action that an answer tells of a bluff.")
    if plan.skill.manual_only:
        yield t("Only the user may open this skill, so it was opened for the model, and triggering does not apply.")
    if report.triggering and report.triggering.recall is not None and NO_SKILL not in report.triggering.matrix:
        yield t("Precision alone was not measured. Add near misses: requests with `should_trigger: false`.")
