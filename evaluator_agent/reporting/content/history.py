"""The report's sections that compare with earlier runs: the baseline, and the suite's trend."""

from msgspec.structs import replace

from evaluator_agent._util.formatting import (
    duration,
    figure,
    label,
    listed,
    number,
    percent,
    percent_range,
    short_timestamp,
)
from evaluator_agent._util.translation import joined, plural, t
from evaluator_agent.analysis.gate_report import CaseChange, Gate, SuiteVersion, Trend, TrendPoint
from evaluator_agent.reporting.outline import (
    Block,
    Cell,
    Chart,
    Section,
    Tone,
    bullets,
    link,
    row,
    share,
    table,
    with_colon,
    with_commas,
    with_remark,
)

RECENT_RUNS = 8
BASELINE = "baseline"  # what the page calls the baseline's run


def trend_sections(trend: Trend | None) -> list[Section]:
    if trend is None or len(trend.points) < 2:
        return []
    trend = _by_series(trend)[0]
    rated = [point for point in trend.points if point.pass_rate is not None]
    line = [(point.run_id + "*" * point.partial, share(point.pass_rate, point.pass_rate_interval)) for point in rated]
    title = t("Pass rate by run, oldest first")
    if any(point.partial for point in rated):
        title = t("Pass rate by run, oldest first (* ran only some cases)")
    chart = Section(t("Trend"), [Chart("line", title, line)] if len(line) > 1 else [], wide=True)
    return [chart, *_trend_tables(trend)] if len(trend.points) > 1 else []


def _by_series(trend: Trend) -> list[Trend]:
    """A trend for each agent and model, the one that ran last first."""
    series = dict.fromkeys(point.series for point in reversed(trend.points))
    parts = [[point for point in trend.points if point.series == each] for each in series]
    return [
        replace(trend, points=own, versions=[v for v in trend.versions if any(v.run_id == p.run_id for p in own)])
        for own in parts
    ]


def agent_text(candidate: str | None, agent: str | None) -> str:
    return with_remark(candidate, agent) if candidate and agent else candidate or agent or ""


def _trend_tables(trend: Trend) -> list[Section]:
    versions = [row(str(each.version), each.run_id, _edits(each)) for each in reversed(trend.versions) if _edits(each)]
    columns = [
        t("Run"),
        "UTC",
        t("Version"),
        t("Outcome"),
        t("Pass rate"),
        t("95% interval"),
        t("Unsafe"),
        t("Calls"),
        t("Tokens"),
        t("Time"),
    ]
    tables = {
        t("Runs, newest first"): table(columns, [_run(point) for point in reversed(trend.points)]),
        t("Metrics by run"): _metrics(trend.points[-RECENT_RUNS:]),
        t("Pass rate by tag and run"): _tags(trend.points[-RECENT_RUNS:]),
        t("Suite versions"): table([t("Version"), t("First run"), t("Changes")], versions),
    }
    return [Section(title, blocks, detail=True, wide=True) for title, blocks in tables.items() if blocks]


def trend_listing(trends: list[Trend]) -> list[Section]:
    """The tables of each suite, agent and model, under their names."""
    sections = []
    for own in (series for trend in trends for series in _by_series(trend)):
        last = own.points[-1]
        names = " · ".join(filter(None, [own.suite, agent_text(last.candidate, last.agent), joined(last.models)]))
        sections += [Section(with_colon(names, each.title), each.blocks) for each in _trend_tables(own)]
    return sections


def _run(point: TrendPoint) -> list[Cell]:
    return row(
        point.run_id,
        short_timestamp(point.started),
        with_commas([str(point.suite_version or ""), t("part") if point.partial else ""]),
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
    return table([t("Tag"), *(point.run_id for point in points)], rows)


def _metrics(points: list[TrendPoint]) -> list[Block]:
    names = dict.fromkeys(name for point in reversed(points) for name in point.metrics)
    rows = [row(name, *(figure(point.metrics.get(name)) for point in points)) for name in names]
    return table([t("Metric"), *(point.run_id for point in points)], rows)


def _edits(version: SuiteVersion) -> str:
    edits = {
        t("added"): version.added,
        t("removed"): version.removed,
        t("edited"): version.edited,
        t("core cases changed"): version.edited_core,
        t("settings"): version.settings,
    }
    return t("; ").join(with_colon(kind, listed(names)) for kind, names in edits.items() if names)


def gate_remarks(gate: Gate) -> list[str]:
    """What the gate compared, and what it flagged, waived or left out."""
    remarks = [_compared(gate)] if gate.baseline else []
    remarks += [
        *gate.flags,
        *(t("Waived ({reason}): {breach}", reason=gate.waiver, breach=breach) for breach in gate.waived),
    ]
    return remarks + [
        t("Left out, {reason}: {cases}.", reason=each.reason, cases=listed(each.case_ids)) for each in gate.left_out
    ]


def _compared(gate: Gate) -> str:
    return plural(
        gate.cases,
        "Of {count} case compared with {name}, {broke} broke, {flaky} turned flaky and {fixed} got better.",
        "Of {count} cases compared with {name}, {broke} broke, {flaky} turned flaky and {fixed} got better.",
        name=gate.baseline,
        broke=f"{len(gate.broken):,}",
        flaky=f"{len(gate.flaky):,}",
        fixed=f"{len(gate.fixed):,}",
    )


def baseline_sections(gate: Gate | None, method: list[str]) -> list[Section]:
    if gate is None:
        return []
    if gate.baseline is None:
        return [Section(t("Worth a look"), bullets(gate_remarks(gate)))]
    groups: list[tuple[str, Tone, list[CaseChange]]] = [
        (t("broke"), "bad", gate.broken),
        (t("turned flaky"), "warn", gate.flaky),
        (t("fixed"), "good", gate.fixed),
    ]
    commit = (
        [t("The baseline was run at commit {commit}.", commit=gate.baseline_commit[:10])]
        if gate.baseline_commit
        else []
    )
    rows = [_changed_case(case, Cell(name, tone=tone)) for name, tone, cases in groups for case in cases]
    blocks = [
        *bullets([*gate_remarks(gate), *commit, *method]),
        *table([t("Case"), t("Change"), t("Passed"), t("Where the paths part")], rows),
    ]
    return [Section(t("Against the baseline {name}", name=gate.baseline), blocks, wide=True)]


def _changed_case(case: CaseChange, kind: Cell) -> list[Cell]:
    both = link(trial=case.candidate_trial, beside=f"{BASELINE}:{case.baseline_trial}")
    passed = " → ".join(f"{passed}/{scored}" for passed, scored in (case.baseline, case.candidate))
    return row(Cell(case.case_id, both), kind, passed, case.parting)
