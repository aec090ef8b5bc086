"""Finds the skill of a library whose removal raises the pass rate of another skill's tasks."""

from collections import Counter
from typing import Literal

from evaluator_agent.analysis.paired import RateComparison, compare_rates, pair_by_case
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import pass_rate, rounds_by_case
from evaluator_agent.analysis.skill_report import LeaveOneOut
from evaluator_agent.skills.plan import MIN_CASES_FOR_VERDICT, SkillPlan
from evaluator_agent.skills.results import FinishedRun, opened_skills


def suspects(plan: SkillPlan, loaded: FinishedRun, alone: FinishedRun) -> list[str]:
    """The siblings to try without, the likeliest first. There are none unless the library lowers the pass rate.

    Nor are there with too few tasks to convict one.
    Those that were opened in failed trials come first. A description alone can mislead, so the most similar follow.
    """
    pairs = pair_by_case(rounds_by_case(alone.report.trials), rounds_by_case(loaded.report.trials))
    if (
        not (rates := compare_rates(pairs.values(), pass_rate))
        or rates.difference >= 0
        or rates.cases < MIN_CASES_FOR_VERDICT
    ):
        return []
    needed = {case.id: case.skills for case in loaded.run.suite.cases}
    failed = (trial for trial in loaded.report.trials if trial.status == "failed")
    opened = Counter(
        name
        for trial in failed
        for name in opened_skills(loaded.trajectories[trial.id])
        if name not in needed[trial.case_id]
    )
    return [each.name for each in sorted(plan.siblings, key=lambda each: -opened[each.name])]


def measure_removal(skill: str, loaded: Report, without: Report) -> LeaveOneOut:
    """Compare the tasks' pass rate in the whole library (`loaded`) and `without` the one skill."""
    pairs = pair_by_case(rounds_by_case(loaded.trials), rounds_by_case(without.trials))
    return leave_one_out(skill, without.run_id, compare_rates(pairs.values(), pass_rate), "pass_rate")


def leave_one_out(
    skill: str, run_id: str, rates: RateComparison | None, measure: Literal["routing", "pass_rate"]
) -> LeaveOneOut:
    return LeaveOneOut(
        skill=skill,
        run_id=run_id,
        requests=rates.cases if rates else 0,
        before=rates.before if rates else None,
        after=rates.after if rates else None,
        difference=rates.difference if rates else None,
        interval=rates.interval if rates else None,
        drags=bool(rates and rates.interval and rates.interval[0] > 0),
        measure=measure,
    )
