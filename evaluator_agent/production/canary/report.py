"""A canary's report: each measure for both versions, with their difference."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from evaluator_agent._util.formatting import label, not_measured, percent, signed, span, with_interval
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.analysis.intervals import Estimate, mean_difference, mean_estimate, rate_difference, rate_interval
from evaluator_agent.production.canary.measures import (
    BUILT_IN_MEASURES,
    CANDIDATE,
    STABLE,
    ConversationMeasures,
    Version,
    values_of,
)
from evaluator_agent.reporting.outline import Section, bullets, row, table
from evaluator_agent.store.traffic import TrafficStream, read_breaker


class MeasureComparison(Struct):
    """A share of conversations if `is_rate`, else a mean over them. None: not measured."""

    is_rate: bool
    stable: Estimate | None
    candidate: Estimate | None
    difference: Estimate | None  # candidate minus stable


class CanaryReport(Struct):
    tripped: bool
    reason: str | None
    conversations: dict[Version, int]
    measures: dict[str, MeasureComparison]
    notes: list[str] = []


def canary_report(stream: TrafficStream) -> CanaryReport:
    """Build the report from all that is stored since the last reset."""
    breaker = read_breaker(stream)
    measured = ConversationMeasures(breaker.since)
    measured.update(stream)
    stable, candidate = measured.conversations(STABLE), measured.conversations(CANDIDATE)
    names = (*BUILT_IN_MEASURES, *sorted(measured.feedback_names))
    measures = {name: _compare(values_of(name, stable), values_of(name, candidate)) for name in names}
    counts = {STABLE: len(stable), CANDIDATE: len(candidate)}
    return CanaryReport(breaker.reason is not None, breaker.reason, counts, measures)


def _compare(stable: Sequence[bool | float], candidate: Sequence[bool | float]) -> MeasureComparison:
    if not (stable or candidate) or not all(isinstance(value, bool) for value in (*stable, *candidate)):
        return MeasureComparison(
            False, mean_estimate(stable), mean_estimate(candidate), mean_difference(stable, candidate)
        )
    difference = rate_difference((int(sum(stable)), len(stable)), (int(sum(candidate)), len(candidate)))
    return MeasureComparison(True, _rate(stable), _rate(candidate), difference)


def _rate(values: Sequence[bool | float]) -> Estimate | None:
    return Estimate(sum(values) / len(values), rate_interval((int(value), 1) for value in values)) if values else None


def canary_sections(report: CanaryReport) -> list[Section]:
    rows = [
        row(
            label(name),
            *(
                _format_estimate(side, percent if each.is_rate else "{:,.4g}".format)
                for side in (each.stable, each.candidate)
            ),
            _format_estimate(
                each.difference,
                (lambda share: t("{size} pt", size=signed(share))) if each.is_rate else "{:+,.4g}".format,
            ),
        )
        for name, each in report.measures.items()
    ]
    versions = [
        plural(report.conversations[STABLE], "Stable, {count} conversation", "Stable, {count} conversations"),
        plural(report.conversations[CANDIDATE], "Candidate, {count} conversation", "Candidate, {count} conversations"),
    ]
    state = t("Closed.")
    if report.tripped:
        state = sentences([t("Tripped, so all traffic goes to the stable version."), report.reason or ""])
    return [
        Section(t("Per conversation, with 95% intervals"), table([t("Measure"), *versions, t("Difference")], rows)),
        Section(t("Breaker"), bullets([state, *report.notes])),
    ]


def _format_estimate(estimate: Estimate | None, format_number: Callable[[float], str]) -> str:
    if estimate is None:
        return not_measured()
    value = format_number(estimate.value)
    return with_interval(value, span(*map(format_number, estimate.interval))) if estimate.interval else value
