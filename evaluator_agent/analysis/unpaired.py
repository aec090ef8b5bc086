"""The gate's rules for cases that have no pair in the baseline, because they are new or were edited."""

from collections.abc import Container, Iterator, Sequence

from evaluator_agent._util.formatting import listed, percent
from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.changes import TOLERANCE
from evaluator_agent.analysis.gate_report import ACCEPT_ADVICE, Breach
from evaluator_agent.analysis.intervals import Count, case_rate_difference, pooled_rate
from evaluator_agent.analysis.mentions import id_mentions
from evaluator_agent.analysis.results import TrialResult, passes, rounds_by_case
from evaluator_agent.suite.model import GateLimits

_UNLIKELY = 0.025  # one side of a 95% interval


def unpaired_breaches(
    baseline: Sequence[TrialResult], results: Sequence[TrialResult], paired: Container[str], limits: GateLimits
) -> Iterator[Breach]:
    """Holds edited cases to what they reached before, and new ones to the baseline's pass rate.

    The two groups are kept apart, and each case is also tested alone, so that passing cases cannot hide a failing one.
    """
    now = {case_id: passes(rounds) for case_id, rounds in rounds_by_case(results).items() if case_id not in paired}
    before = {case_id: passes(rounds) for case_id, rounds in rounds_by_case(baseline).items()} if now else {}
    if not before:
        return
    edited = [case_id for case_id in now if case_id in before]
    new = [count for case_id, count in now.items() if case_id not in before]
    yield from _group_breaches([before[each] for each in edited], [now[each] for each in edited], limits)
    yield from _group_breaches([*before.values()], new, limits)
    rate = pooled_rate([*before.values()])
    if failing := [case_id for case_id, count in now.items() if _fails_alone(count, before.get(case_id), rate)]:
        message = t(
            "These new or edited cases fail more often than the baseline can explain: {ids}.", ids=listed(failing)
        )
        mentions = id_mentions(message, "case", failing)
        yield Breach("inconclusive", message, waivable=True, advice=t(ACCEPT_ADVICE), mentions=mentions)


def _group_breaches(before: list[Count], after: list[Count], limits: GateLimits) -> Iterator[Breach]:
    gap = case_rate_difference(before, after)
    if gap and gap.interval and -gap.value > limits.max_drop + TOLERANCE:
        message = plural(
            len(after),
            "{count} case could not be compared, and {new} of those trials pass, against {old} in the baseline.",
            "{count} cases could not be compared, and {new} of those trials pass, against {old} in the baseline.",
            new=percent(pooled_rate(after)),
            old=percent(pooled_rate(before)),
        )
        yield Breach(
            "failed" if gap.interval[1] < 0 else "inconclusive", message, waivable=True, advice=t(ACCEPT_ADVICE)
        )


def _fails_alone(now: Count, before: Count | None, baseline_rate: float) -> bool:
    """Whether a case that is not known to fail has broken, or passes too seldom for the baseline's rate."""
    passed, rounds = now
    if passed == rounds or (before and before[0] < before[1]):
        return False
    from scipy.special import bdtr

    return bool((before and not passed) or bdtr(passed, rounds, baseline_rate) < _UNLIKELY)
