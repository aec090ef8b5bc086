"""What a skill adds: the same cases with it and without it, compared case by case."""

from evaluator_agent.analysis.intervals import paired_rate_difference
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import Rounds, known_mean, pass_rate, rounds_by_case
from evaluator_agent.analysis.skill_report import WITH_SKILL, Arm, Lift


def measure_lift(candidate: Report, base: Report, base_arm: str) -> Lift:
    """Only the cases that both sides scored count."""
    new, old = rounds_by_case(candidate.trials), rounds_by_case(base.trials)
    rates = {case_id: (pass_rate(old[case_id]), pass_rate(rounds)) for case_id, rounds in new.items() if case_id in old}
    with_it = _arm(WITH_SKILL, candidate, [new[case_id] for case_id in rates])
    without = _arm(base_arm, base, [old[case_id] for case_id in rates])
    estimate = paired_rate_difference(rates.values())
    return Lift(
        cases=len(rates),
        difference=estimate.value if estimate else None,
        interval=estimate.interval if estimate else None,
        extra_tokens=_excess(with_it.mean_tokens, without.mean_tokens),
        extra_seconds=_excess(with_it.mean_seconds, without.mean_seconds),
        candidate=with_it,
        base=without,
        better=[case_id for case_id, (before, after) in rates.items() if after > before],
        worse=[case_id for case_id, (before, after) in rates.items() if after < before],
    )


def _arm(name: str, report: Report, cases: list[Rounds]) -> Arm:
    results = [result for rounds in cases for result in rounds]
    tokens, seconds = known_mean(r.tokens for r in results), known_mean(r.seconds for r in results)
    return Arm(name, report.run_id, known_mean(map(pass_rate, cases)), tokens, seconds)


def _excess(value: float | None, base: float | None) -> float | None:
    return None if value is None or base is None else value - base
