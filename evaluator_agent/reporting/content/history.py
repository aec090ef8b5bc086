"""What is known beyond this run: people's check of the judge, and the suite's earlier runs."""

from evaluator_agent._util.formatting import (
    counted,
    duration,
    label,
    listed,
    number,
    percent,
    percent_range,
    short_timestamp,
)
from evaluator_agent.analysis.gate_report import SuiteVersion, Trend, TrendPoint
from evaluator_agent.analysis.report import Report
from evaluator_agent.reporting.content.review import calibration_blocks
from evaluator_agent.reporting.outline import Block, Cell, Chart, Paragraph, Section, row, share, table

RECENT_RUNS = 8
RUN_COLUMNS = ["Run", "UTC", "Version", "Outcome", "Pass rate", "95% interval", "Unsafe", "Calls", "Tokens", "Time"]


def review_sections(report: Report) -> list[Section]:
    queue = report.review
    if queue and queue.calibration:
        return [Section("People's check of the judge", calibration_blocks(queue.calibration), wide=True)]
    if not (queue and queue.trials and (report.judge or queue.suspicions)):
        return []
    waiting = (
        f"Nobody has checked this run. `review {report.run_id}` shows {counted(len(queue.sample), 'trial')} "
        f"drawn at random, and {len(queue.suspicions):,} more with a suspicion."
    )
    return [Section("Review", [Paragraph(waiting)], detail=not queue.suspicions)]


def trend_sections(trend: Trend | None) -> list[Section]:
    if trend is None or len(trend.points) < 2:
        return []
    rated = [point for point in trend.points if point.pass_rate is not None]
    line = [(point.run_id + "*" * point.partial, share(point.pass_rate, point.pass_rate_interval)) for point in rated]
    title = "Pass rate by run, oldest first" + " (* ran only some cases)" * any(point.partial for point in rated)
    return [Section("Trend", [Chart("line", title, line)] if len(line) > 1 else [], wide=True), *_trend_tables(trend)]


def _trend_tables(trend: Trend) -> list[Section]:
    versions = [row(str(each.version), each.run_id, _edits(each)) for each in reversed(trend.versions) if _edits(each)]
    tables = {
        "Runs, newest first": table(RUN_COLUMNS, [_run(point) for point in reversed(trend.points)]),
        "Pass rate by tag and run": _tags(trend.points[-RECENT_RUNS:]),
        "Suite versions": table(["Version", "First run", "Changes"], versions),
    }
    return [Section(title, blocks, detail=True, wide=True) for title, blocks in tables.items() if blocks]


def trend_listing(trends: list[Trend]) -> list[Section]:
    """The tables of several suites, each under its suite's name."""
    return [Section(f"{trend.suite}: {each.title}", each.blocks) for trend in trends for each in _trend_tables(trend)]


def _run(point: TrendPoint) -> list[Cell]:
    return row(
        point.run_id,
        short_timestamp(point.started),
        f"{point.suite_version or ''}{', part' * point.partial}",
        label(point.outcome),
        percent(point.pass_rate),
        percent_range(point.pass_rate_interval),
        Cell(f"{point.safety_violations:,}", tone="bad") if point.safety_violations else "",
        number(point.mean_tool_calls),
        number(point.mean_tokens),
        duration(point.mean_seconds),
    )


def _tags(points: list[TrendPoint]) -> list[Block]:
    """The weakest tags first, each by the latest run that had it."""
    latest = {tag: rate for point in points for tag, rate in point.tags.items()}
    tags = sorted(latest, key=latest.__getitem__)
    rows = [row(tag, *(percent(point.tags.get(tag)) for point in points)) for tag in tags]
    return table(["Tag", *(point.run_id for point in points)], rows)


def _edits(version: SuiteVersion) -> str:
    edits = {
        "added": version.added,
        "removed": version.removed,
        "edited": version.edited,
        "core cases changed": version.edited_core,
        "settings": version.settings,
    }
    return "; ".join(f"{kind}: {listed(names)}" for kind, names in edits.items() if names)
