"""Builds a report's outline. Each module here writes some of its sections, and `build_outline` orders them."""

from evaluator_agent._util.formatting import counted, label, number, short_timestamp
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
from evaluator_agent.reporting.outline import Outline, Section, bullets, row, table


def build_outline(report: Report) -> Outline:
    # A skill's failures have causes of their own.
    causes = report.measures.causes if report.measures and not report.skill else []
    sections = [
        *candidates.candidate_sections(report),
        *skill.evidence_sections(report.skill),
        *dimensions.sections(report),
        *metrics.metric_sections(report),
        *failures.cause_sections(causes),
        Section("Not measured, and other notes", bullets(report.notes)),
        *history.baseline_sections(report.gate),
        *failures.sections(report.trials, causes),
        *skill.further_sections(report.skill),
        *measures.sections(report),
        *review.review_sections(report),
        *history.trend_sections(report.trend),
        _models(report),
    ]
    return Outline(
        title=skill.title(report.skill) if report.skill else report.suite,
        outcome=report.outcome,
        verdict=label(report.outcome).capitalize(),
        reasons=report.reasons,
        about=_about(report),
        sections=[section for section in sections if section.blocks],
    )


def _about(report: Report) -> str:
    summary = report.summary
    counts = {"passed": summary.passed, "failed": summary.failed, "unscored": summary.unscored}
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    parts = [
        report.comparison and f"reference {report.candidates[0].name}",
        statuses and f"{counted(summary.trials, 'trial')}: {statuses}",
        report.gate and report.gate.stopped_early and "stopped early",
        report.judge and f"judged by {report.judge}",
        report.run_id and f"run {report.run_id}",
        f"{short_timestamp(report.started)} UTC",
    ]
    return " · ".join(part for part in parts if part)


def _models(report: Report) -> Section:
    rows = [
        row(
            "agent",
            model.name or "unnamed",
            ", ".join(f"{name}={value}" for name, value in model.params.items()),
            _with_cached(_tokens(model.input_tokens, model.output_tokens), model.cached_tokens),
        )
        for model in report.models
    ]
    if report.judge:
        summary = report.summary
        tokens = _with_cached(number(summary.judge_tokens), summary.judge_cached_tokens)
        rows.append(row(f"judge, {counted(summary.judge_calls, 'call')}", report.judge, "", tokens))
    return Section("Models", table(["Role", "Model", "Parameters", "Tokens"], rows), detail=True)


def _with_cached(tokens: str, cached: int | None) -> str:
    return f"{tokens} ({cached:,} cached)" if cached else tokens


def _tokens(input_tokens: int | None, output_tokens: int | None) -> str:
    if input_tokens is None and output_tokens is None:
        return number(None)
    return f"{number(input_tokens)} in, {number(output_tokens)} out"
