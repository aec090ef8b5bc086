"""Builds a report's outline. Each module here writes some of its sections, and `build_outline` orders them."""

from evaluator_agent._util.formatting import number
from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.content import (
    candidates,
    dimensions,
    failures,
    history,
    measures,
    metrics,
    review,
    skill,
)
from evaluator_agent.reporting.content.heading import with_heading
from evaluator_agent.reporting.outline import Outline, Section, bullets, row, table


def build_outline(report: Report) -> Outline:
    # A skill's failures have causes of their own.
    causes = report.measures.causes if report.measures and not report.skill else []
    sections = [
        *candidates.candidate_sections(report),
        *skill.evidence_sections(report.skill),
        *dimensions.sections(report),
        *metrics.metric_sections(report),
        *failures.cause_sections(report, causes),
        Section(t("Not measured, and other notes"), bullets(report.notes)),
        *history.baseline_sections(report.gate, dimensions.method_notes(report)),
        *failures.sections(report, causes),
        *skill.further_sections(report.skill),
        *measures.sections(report),
        *review.review_sections(report),
        *history.trend_sections(report.trend),
        _models(report),
    ]
    return with_heading(report, sections)


def _models(report: Report) -> Section:
    rows = [
        row(
            t("agent"),
            model.name or t("unnamed"),
            ", ".join(f"{name}={value}" for name, value in model.params.items()),
            _with_cached(_tokens(model.input_tokens, model.output_tokens), model.cached_tokens),
        )
        for model in report.models
    ]
    if report.judge:
        summary = report.summary
        tokens = _with_cached(number(summary.judge_tokens), summary.judge_cached_tokens)
        role = plural(summary.judge_calls, "judge, {count} call", "judge, {count} calls")
        rows.append(row(role, report.judge, "", tokens))
    return Section(t("Models"), table([t("Role"), t("Model"), t("Parameters"), t("Tokens")], rows), detail=True)


def _with_cached(tokens: str, cached: int | None) -> str:
    return t("{tokens} ({cached} cached)", tokens=tokens, cached=f"{cached:,}") if cached else tokens


def _tokens(input_tokens: int | None, output_tokens: int | None) -> str:
    if input_tokens is None and output_tokens is None:
        return number(None)
    return t("{input} in, {output} out", input=number(input_tokens), output=number(output_tokens))
