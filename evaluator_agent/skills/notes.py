"""Words the notes of a skill's report: what was left out or not measured."""

from collections import Counter
from collections.abc import Iterator

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.analysis.skill_report import (
    NO_SKILL,
    Need,
    Preference,
    SkillReport,
)
from evaluator_agent.skills.environment.report import describe_need
from evaluator_agent.skills.plan import SkillPlan
from evaluator_agent.skills.suites import answer_is_a_draft


def report_notes(plan: SkillPlan, report: SkillReport, lacked: list[Need]) -> Iterator[str]:
    """Say what was left out or not measured."""
    yield from plan.notes
    if plan.environment and report.verdict != "cannot run here":
        yield from plan.environment.notes
        yield from map(describe_need, lacked)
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
