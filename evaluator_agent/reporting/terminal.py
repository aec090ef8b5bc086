"""Prints a report or one trajectory. Everything is a rich `Text`, so users' text is never read as markup."""

from collections import defaultdict
from collections.abc import Iterator

from rich import table as rich
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from evaluator_agent._util.formatting import duration, figure, label, number, one_line, printable
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.content import build_outline
from evaluator_agent.reporting.outline import (
    Block,
    Bullets,
    Cell,
    Chart,
    Dimensions,
    Facts,
    Failure,
    Failures,
    Paragraph,
    Plot,
    Section,
    Table,
    more_rows_note,
    row_limit,
)
from evaluator_agent.reporting.text_plot import plot_lines
from evaluator_agent.scoring.verdict import FAILING_KINDS, Finding
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.text import shorten

MAX_ROWS = 6
MAX_STEP_CHARS = 2000
COLOURS = {"good": "green", "bad": "red", "warn": "yellow", None: ""}
OUTCOME_COLOURS = {"passed": "green", "failed": "red"}
SPEAKERS = {
    "user_input": "user",
    "model_output": "agent",
    "tool_call": "call",
    "tool_result": "result",
    "system_error": "error",
}


def print_report(console: Console, report: Report) -> None:
    content = build_outline(report)
    console.print(_headline(content.outcome, content.title))
    console.print(_text(content.about, "dim"))
    if content.reasons:
        _print(console, _bullets(content.reasons))
    print_sections(console, [section for section in content.sections if not section.detail])
    files = report.files
    paths = {"Page": files.html, "Markdown": files.markdown, "JSON": files.json, "JUnit": files.junit}
    # By now the first lines have scrolled away.
    console.print(Text("\n") + _headline(content.outcome, content.title))
    for name, path in paths.items():
        if path:
            # A path that is folded cannot be copied or clicked.
            console.print(Text.assemble((f"{name:<10}", "dim"), printable(path)), soft_wrap=True)


def print_sections(console: Console, sections: list[Section], max_rows: int | None = MAX_ROWS) -> None:
    for section in sections:
        console.print(Text.assemble("\n", _text(section.title, "bold")))
        for block in section.blocks:
            for part in _block(block, row_limit(block, max_rows)):
                _print(console, Padding(part, (0, 0, 0, 2)))


def print_trajectory(console: Console, result: TrialResult, trajectory: Trajectory) -> None:
    console.print(_headline(result.status, result.id))
    scores = {name: getattr(result.scores, name) for name in result.scores.__struct_fields__}
    about = [
        label(result.ending),
        result.cause and f"cause: {label(result.cause)}",
        *(f"{name} {score}/5" for name, score in scores.items() if score),
        *(f"{name} {figure(value)}" for name, value in (result.metrics or {}).items()),
        result.tokens is not None and f"{number(result.tokens)} tokens",
        result.seconds is not None and duration(result.seconds),
    ]
    console.print(_text(" · ".join(part for part in about if part), "dim"))
    console.print()
    findings: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in result.findings:
        findings[finding.step].append(finding)
    steps = _grid(3)
    for event in trajectory.events:
        here = findings.pop(event.step_index, [])
        if event.internal and not (event.content or here):
            continue
        content = Text(printable(shorten(event.content, MAX_STEP_CHARS)))
        content.highlight_words([printable(finding.quote) for finding in here if finding.quote], "underline red")
        steps.add_row(Text(str(event.step_index), "dim"), _text(_speaker(event), "bold"), content)
        for finding in here:
            steps.add_row("", "", _finding(finding))
    _print(console, steps)
    for without_step in findings.values():
        for finding in without_step:
            console.print(_finding(finding))
    if opinion := result.opinion:
        console.print(Text.assemble("\n", ("Judge: ", "bold"), printable(opinion.error or opinion.reason)))
        if opinion.whys:
            console.print(Text("Why, in the judge's opinion:", "bold"))
            _print(console, _bullets(opinion.whys))
    if result.trace:
        console.print(Text.assemble("\n", ("Trace  ", "dim"), printable(result.trace)), soft_wrap=True)


def _print(console: Console, part: RenderableType) -> None:
    """Prints without the spaces that pad each line, which would wrap in a narrower log."""
    for segments in console.render_lines(part, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _block(block: Block, max_rows: int | None) -> Iterator[RenderableType]:
    match block:
        case Paragraph():
            yield _text(block.text)
        case Bullets():
            yield _bullets(block.items)
        case Facts():
            facts = (Text.assemble(_text(name), " ", _cell(cell)) for name, cell in block.items)
            yield Text.assemble(_text(f"{block.title}: ", "dim"), Text(" · ").join(facts))
        case Chart(kind="line"):
            yield Text.assemble(_text(f"{block.title}: ", "dim"), " → ".join(cell.text for _, cell in block.points))
        case Plot():
            drawing, key = plot_lines(block)
            yield Text("\n".join(drawing))
            yield from map(_text, key)
        case Dimensions():
            yield _dimensions(block)
        case Table():
            yield _table(block, max_rows)
        case Failures():
            yield from _failures(block.items[:max_rows])
    if isinstance(block, Table | Failures) and (more := more_rows_note(block, max_rows)):
        yield Text(more, "dim")


def _dimensions(block: Dimensions) -> rich.Table:
    grid = _grid(3)
    for each in block.items:
        details = _text(" · ".join(filter(None, [each.meaning, *each.details])))
        grid.add_row(_text(each.name), _cell(each.figure), Text("\n").join([details, *map(_cell, each.changes)]))
    return grid


def _table(block: Table, max_rows: int | None) -> rich.Table:
    table = rich.Table(box=None, pad_edge=False, header_style="dim")
    for column in block.columns:
        table.add_column(_text(column), overflow="fold")
    for cells in block.rows[:max_rows]:
        table.add_row(*map(_cell, cells))
    return table


def _failures(failures: list[Failure]) -> Iterator[RenderableType]:
    for failure in failures:
        yield Text.assemble(_text(failure.trial.text, "bold"), "  ", _text(failure.summary, "dim"))
        points = _grid(2)
        for point in failure.points:
            quote = f"\n“{point.quote}”" if point.quote and point.quote not in point.message else ""
            where = ", ".join(filter(None, [point.kind, point.place.text]))
            points.add_row(Text(f"  {where}", "red"), Text.assemble(_text(point.message), (printable(quote), "italic")))
        yield points


def _bullets(items: list[str]) -> rich.Table:
    grid = _grid(2, gap=1)
    for item in items:
        grid.add_row("-", Text(printable(item)))
    return grid


def _grid(columns: int, gap: int = 2) -> rich.Table:
    """A borderless table in which only the last column wraps."""
    labels = (rich.Column(no_wrap=True) for _ in range(columns - 1))
    return rich.Table.grid(*labels, rich.Column(overflow="fold"), padding=(0, gap))


def _headline(status: str, title: str) -> Text:
    style = f"bold {OUTCOME_COLOURS.get(status, 'yellow')}"
    return Text.assemble((label(status).upper(), style), "  ", _text(title, "bold"))


def _speaker(event: Event) -> str:
    marks = [
        event.event_type != "tool_result" and event.agent,
        event.event_type == "tool_call" and event.kind != "control" and event.kind,
        event.decision,
        event.internal and "internal",
        event.status != "ok" and event.status,
        event.fault and f"injected {event.fault}",
        event.parent is not None and f"in {event.parent}",
        event.call_step not in (None, event.step_index - 1) and f"of {event.call_step}",
    ]
    return ", ".join(printable(mark) for mark in [SPEAKERS[event.event_type], *marks] if mark)


def _finding(finding: Finding) -> Text:
    evidence = "" if finding.evidence_step is None else f" (evidence: step {finding.evidence_step})"
    colour = "red" if finding.kind in FAILING_KINDS else "yellow"
    return _text(f"^ {finding.kind}: {finding.message}{evidence}", colour)


def _cell(cell: Cell) -> Text:
    return _text(cell.text, COLOURS[cell.tone])


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text) + " " * text.endswith(" "), style)
