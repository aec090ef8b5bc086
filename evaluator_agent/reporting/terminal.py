"""Prints a report or one trajectory. Everything is a rich `Text`, so users' text is never read as markup."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rich import table as rich
from rich.cells import cell_len, set_cell_size
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from evaluator_agent._util.formatting import duration, figure, label, one_line, printable
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.reporting.content import build_outline
from evaluator_agent.reporting.content.dimensions import tokens_text
from evaluator_agent.reporting.content.first_screen import build_first_screen
from evaluator_agent.reporting.outline import (
    Block,
    Bullets,
    Cell,
    Chart,
    Dimensions,
    Facts,
    Failure,
    Failures,
    FindingLine,
    Outline,
    Paragraph,
    Plot,
    Section,
    Table,
    also_note,
    more_rows_note,
    row_limit,
    with_colon,
    with_commas,
)
from evaluator_agent.reporting.text_plot import plot_lines
from evaluator_agent.reporting.wrapping import Prose, print_prose
from evaluator_agent.scoring.verdict import FAILING_KINDS, Finding
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.text import shorten

SCREEN_LINES = 30
MIN_FAILURES = 2  # shown even if the screen is full
MESSAGE_LINES = 2
MAX_ROWS = 6
MAX_REPORT_ROWS = 20
INDENT = GAP = 2
MAX_STEP_CHARS = 2000
COLOURS = {"good": "green", "bad": "red", "warn": "yellow", None: ""}
OUTCOME_COLOURS = {"passed": "green", "failed": "red"}
SPEAKERS = {
    "user_input": N_("user"),
    "model_output": N_("agent"),
    "tool_call": N_("call"),
    "tool_result": N_("result"),
    "system_error": N_("error"),
}


def print_report(console: Console, report: Report) -> None:
    """Prints all of the report but its detail sections."""
    content = build_outline(report)
    _print_lines(console, _heading(console, content))
    print_sections(console, [section for section in content.sections if not section.detail], MAX_REPORT_ROWS)
    # By now the first lines have scrolled away.
    console.print(Text("\n") + _headline(content.outcome, content.title))
    files = report.files
    paths = {t("Page"): files.html, "Markdown": files.markdown, "JSON": files.json, "JUnit": files.junit}
    _print_lines(console, _labelled(paths))


def print_first_screen(console: Console, report: Report) -> None:
    """Prints what matters most in about SCREEN_LINES lines. Reasons and notes are never cut, but failures are."""
    content = build_first_screen(report)
    lines, ending = _heading(console, content), [Text(), *_labelled(_where_to_read_on(report))]
    for section in content.sections:
        lines += [Text(), _text(section.title, "bold")] if section.title else [Text()]
        for block in section.blocks:
            if isinstance(block, Failures):
                lines += _brief_failures(console, block, SCREEN_LINES - len(lines) - len(ending))
            elif isinstance(block, Dimensions):
                lines += _indented(console, [_dimensions(block, console.width - INDENT)])
            else:
                lines += _indented(console, _block(block, row_limit(block, MAX_ROWS)))
    _print_lines(console, [*lines, *ending])


def _where_to_read_on(report: Report) -> dict[str, str | None]:
    if not (page := report.files.html):
        return {}
    folder = Path(page).parent
    if folder.name != report.run_id:  # a comparison, which is no stored run
        return {t("Page"): page, t("Whole report"): report.files.markdown}
    store = folder.parents[1]
    option = "" if store.absolute() == Path(DEFAULT_STORE).absolute() else f" --store {shlex.quote(str(store))}"
    command = f"evaluator-agent show {report.run_id}{option}"
    return {t("Page"): page, t("The rest"): t("{command}  # add a trial's id for its steps", command=command)}


def _labelled(values: Mapping[str, str | None]) -> list[Text]:
    """Lines that are never folded, since a folded path or command cannot be copied."""
    width = max(map(cell_len, values), default=0) + GAP
    return [
        Text.assemble((set_cell_size(name, width), "dim"), printable(text)) for name, text in values.items() if text
    ]


def _heading(console: Console, content: Outline) -> list[Text]:
    top = Prose("\n").join([_headline(content.outcome, content.title), _text(content.about, "dim")])
    return _lines(console, top) + _lines(console, _bullets(content.reasons))


def _brief_failures(console: Console, block: Failures, room: int) -> list[Text]:
    """Every failure's findings if there is room. Otherwise the first finding of as many failures as fit."""
    whole = [line for failure in block.items for line in _brief_failure(console, failure, failure.points)]
    if len(whole) <= room and not block.left_out:
        return whole
    lines: list[Text] = []
    shown = 0
    for failure in block.items:
        own = _brief_failure(console, failure, failure.points[:1])
        if shown >= MIN_FAILURES and len(lines) + len(own) + bool(more_rows_note(block, shown + 1)) > room:
            break
        lines, shown = lines + own, shown + 1
    more = more_rows_note(block, shown)
    return lines + _indented(console, [Text(more, "dim")] if more else [])


def _brief_failure(console: Console, failure: Failure, points: list[FindingLine]) -> list[Text]:
    lines = _indented(console, [_failure_title(failure, points[0].place.text if points else "")])
    for point in points:
        lines += _clipped(console, _text(point.message), MESSAGE_LINES)
        if quote := _quote(point):
            lines += _clipped(console, _text(quote, "italic"), 1)
    return lines


def _clipped(console: Console, text: Text, limit: int) -> list[Text]:
    lines = _lines(console, Padding(text, (0, 0, 0, 2 * INDENT)))
    if len(lines) > limit:
        lines[limit - 1].truncate(console.width - 1)
        lines[limit - 1].append("…")
    return lines[:limit]


def print_sections(console: Console, sections: list[Section], max_rows: int | None = MAX_ROWS) -> None:
    for section in sections:
        print_prose(console, "\n", _text(section.title, "bold"))
        for block in section.blocks:
            _print_lines(console, _indented(console, _block(block, row_limit(block, max_rows))))


def print_trajectory(console: Console, result: TrialResult, trajectory: Trajectory) -> None:
    console.print(_headline(result.status, result.id))
    scores = {name: getattr(result.scores, name) for name in result.scores.__struct_fields__}
    about = [
        label(result.ending),
        result.cause and t("cause: {cause}", cause=label(result.cause)),
        *(f"{label(name)} {score}/5" for name, score in scores.items() if score),
        *(f"{name} {figure(value)}" for name, value in (result.metrics or {}).items()),
        result.tokens is not None and tokens_text(result.tokens),
        result.seconds is not None and duration(result.seconds),
    ]
    print_prose(console, _text(" · ".join(part for part in about if part), "dim"))
    console.print()
    findings: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in result.findings:
        findings[finding.step].append(finding)
    steps = _grid(3)
    for event in trajectory.events:
        here = findings.pop(event.step_index, [])
        if event.internal and not (event.content or here):
            continue
        content = Prose(printable(shorten(event.content, MAX_STEP_CHARS)))
        content.highlight_words([printable(finding.quote) for finding in here if finding.quote], "underline red")
        steps.add_row(Text(str(event.step_index), "dim"), _text(_speaker(event), "bold"), content)
        for finding in here:
            steps.add_row("", "", _finding(finding))
    _print_lines(console, _lines(console, steps))
    for without_step in findings.values():
        for finding in without_step:
            print_prose(console, _finding(finding))
    if opinion := result.opinion:
        print_prose(console, "\n", Text(with_colon(t("Judge"), ""), "bold"), printable(opinion.error or opinion.reason))
        if opinion.whys:
            console.print(Text(t("Why, in the judge's opinion:"), "bold"))
            _print_lines(console, _lines(console, _bullets(opinion.whys)))
    if result.trace:
        console.print(Text.assemble("\n", (t("Trace"), "dim"), " " * GAP, printable(result.trace)), soft_wrap=True)


def _lines(console: Console, part: RenderableType) -> list[Text]:
    """Wraps to the console's width, without the spaces that pad each line, which would wrap in a narrower log."""
    rendered = console.render_lines(part, pad=False)
    lines = [Text.assemble(*((each.text, each.style or "") for each in segments)) for segments in rendered]
    for line in lines:
        line.rstrip()
    return lines


def _indented(console: Console, parts: Iterable[RenderableType]) -> list[Text]:
    return [line for part in parts for line in _lines(console, Padding(part, (0, 0, 0, INDENT)))]


def _print_lines(console: Console, lines: list[Text]) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def _block(block: Block, max_rows: int | None) -> Iterator[RenderableType]:
    match block:
        case Paragraph():
            yield _text(block.text)
        case Bullets():
            yield _bullets(block.items)
        case Facts():
            facts = (Text.assemble(_text(name), " ", _cell(cell)) for name, cell in block.items)
            yield Prose.assemble(_text(with_colon(block.title, ""), "dim"), Text(" · ").join(facts))
        case Chart(kind="line"):
            yield Prose.assemble(
                _text(with_colon(block.title, ""), "dim"), " → ".join(cell.text for _, cell in block.points)
            )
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


def _dimensions(block: Dimensions, width: int | None = None) -> rich.Table:
    """With a width, each dimension keeps only the details that fit on its line."""
    grid = _grid(3)
    taken = max(cell_len(each.name) for each in block.items) + max(cell_len(each.figure.text) for each in block.items)
    for each in block.items:
        parts = [part for part in (each.meaning, *each.details) if part]
        line = " · ".join(parts)
        while width and len(parts) > 1 and taken + 2 * GAP + cell_len(line) > width:
            parts.pop()
            line = f"{' · '.join(parts)} …"
        lines = [_text(line), *map(_cell, each.changes)]
        grid.add_row(_text(each.name), _cell(each.figure), Prose("\n").join(lines))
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
        yield _failure_title(failure)
        points = _grid(2)
        for point in failure.points:
            where = with_commas([label(point.kind), point.place.text])
            said = [_text(point.message), _text(_quote(point), "italic")]
            points.add_row(Text(f"  {where}", "red"), Prose("\n").join(filter(None, said)))
        yield points
        if also := also_note(failure):
            yield Padding(_text(also, "dim"), (0, 0, 0, INDENT))


def _failure_title(failure: Failure, place: str = "") -> Text:
    about = " · ".join(filter(None, [place, failure.summary]))
    return Prose.assemble(_text(failure.trial.text, "bold"), "  ", _text(about, "dim"))


def _quote(point: FindingLine) -> str:
    return f"“{point.quote}”" if point.quote and point.quote not in point.message else ""


def _bullets(items: list[str]) -> rich.Table:
    grid = _grid(2, gap=1)
    for item in items:
        grid.add_row("-", Prose(printable(item)))
    return grid


def _grid(columns: int, gap: int = GAP) -> rich.Table:
    """A borderless table in which only the last column wraps."""
    labels = (rich.Column(no_wrap=True) for _ in range(columns - 1))
    return rich.Table.grid(*labels, rich.Column(overflow="fold"), padding=(0, gap))


def _headline(status: str, title: str) -> Text:
    style = f"bold {OUTCOME_COLOURS.get(status, 'yellow')}"
    return Prose.assemble((label(status).upper(), style), "  ", _text(title, "bold"))


def _speaker(event: Event) -> str:
    marks = [
        event.event_type != "tool_result" and event.agent,
        event.event_type == "tool_call" and event.kind != "control" and event.kind and label(event.kind),
        event.decision and label(event.decision),
        event.internal and t("internal"),
        event.status != "ok" and event.status and label(event.status),
        event.fault and t("injected {fault}", fault=label(event.fault)),
        event.parent is not None and t("in {step}", step=event.parent),
        event.call_step not in (None, event.step_index - 1) and t("of {step}", step=event.call_step),
    ]
    return with_commas(printable(mark) for mark in [t(SPEAKERS[event.event_type]), *marks] if mark)


def _finding(finding: Finding) -> Text:
    line = f"^ {with_colon(label(finding.kind), finding.message)}"
    if finding.evidence_step is not None:
        line = t("{finding} (evidence: step {step})", finding=line, step=finding.evidence_step)
    return _text(line, "red" if finding.kind in FAILING_KINDS else "yellow")


def _cell(cell: Cell) -> Text:
    return _text(cell.text, COLOURS[cell.tone])


def _text(text: str, style: str = "") -> Text:
    return Prose(one_line(text) + " " * text.endswith(" "), style)
