"""Measures a skill's lift: the paired difference between runs of the same cases with it and without it."""

from collections.abc import Collection

from evaluator_agent.analysis.paired import compare_rates, pair_by_case
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import Rounds, known_mean, pass_rate, rounds_by_case
from evaluator_agent.analysis.skill_report import WITH_SKILL, Arm, Lift
from evaluator_agent.skills.preference import measure_preference


def measure_lift(
    candidate: Report, base: Report, base_arm: str, candidate_arm: str = WITH_SKILL, *, open_ended: Collection[str] = ()
) -> Lift:
    """Compares the run with the skill (`candidate`) to `base`, named `base_arm`, over the cases that both scored."""
    pairs = pair_by_case(rounds_by_case(base.trials), rounds_by_case(candidate.trials))
    with_skill = _arm(candidate_arm, candidate, [after for _, after in pairs.values()])
    without = _arm(base_arm, base, [before for before, _ in pairs.values()])
    rates = compare_rates(pairs.values(), pass_rate)
    return Lift(
        cases=len(pairs),
        difference=rates.difference if rates else None,
        interval=rates.interval if rates else None,
        extra_tokens=_difference(with_skill.mean_tokens, without.mean_tokens),
        extra_seconds=_difference(with_skill.mean_seconds, without.mean_seconds),
        candidate=with_skill,
        base=without,
        better=[case_id for case_id, (before, after) in pairs.items() if pass_rate(after) > pass_rate(before)],
        worse=[case_id for case_id, (before, after) in pairs.items() if pass_rate(after) < pass_rate(before)],
        preference=measure_preference(candidate, base, open_ended),
    )


def _arm(name: str, report: Report, cases: list[Rounds]) -> Arm:
    results = [result for rounds in cases for result in rounds]
    tokens, seconds = known_mean(r.tokens for r in results), known_mean(r.seconds for r in results)
    return Arm(name, report.run_id, known_mean(map(pass_rate, cases)), tokens, seconds)


def _difference(value: float | None, base: float | None) -> float | None:
    return None if value is None or base is None else value - base
