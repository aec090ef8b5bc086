"""The building blocks of a report, such as sections and tables, which the terminal, Markdown and the page render."""

from collections.abc import Iterable
from typing import Literal
from urllib.parse import urlencode

from msgspec import Struct

from evaluator_agent._util.formatting import not_measured, percent
from evaluator_agent._util.translation import joined, plural, t
from evaluator_agent.analysis.gate_report import Outcome

MAX_TABLE_ROWS = 200
WHOLE_TABLE_ROWS = 50

Tone = Literal["good", "bad", "warn"]


class Bar(Struct):
    """Shares from 0 to 1, which the page draws beside a figure."""

    value: float
    interval: tuple[float, float] | None = None
    reference: float | None = None  # the baseline's value


class Cell(Struct):
    """Plain text, with optional decoration that a renderer may ignore."""

    text: str
    link: str | None = None
    tone: Tone | None = None
    bar: Bar | None = None
    detail: str | None = None  # a quieter second line, for which only the page has room


class Paragraph(Struct, tag=True):
    text: str


class Bullets(Struct, tag=True):
    items: list[str]


class Facts(Struct, tag=True):
    """A few named figures that fit on a line."""

    title: str
    items: list[tuple[str, Cell]]


class Table(Struct, tag=True):
    """A table with its most important rows first, since each renderer shows only so many."""

    columns: list[str]
    rows: list[list[Cell]]
    left_out: int = 0
    shaded: bool = False  # a matrix: the page shades each cell by its bar, instead of drawing the bar
    whole: bool = False  # the rows are all as important, so renderers show many more before they cut
    grid: bool = False  # the page fills each cell with its tone


class Dimension(Struct):
    name: str
    figure: Cell
    meaning: str
    details: list[str] = []
    changes: list[Cell] = []  # against the baseline


class Dimensions(Struct, tag=True):
    items: list[Dimension]


class FindingLine(Struct):
    """A finding, formatted for display."""

    kind: str
    place: Cell
    message: str
    quote: str | None


class Failure(Struct):
    """The trials that went wrong in the same way, shown by one of them."""

    trial: Cell
    summary: str
    points: list[FindingLine]
    also: list[Cell] = []  # a trial of each other case


class Failures(Struct, tag=True):
    items: list[Failure]
    left_out: int = 0


class Chart(Struct, tag=True):
    """The page draws it. Other media list a line's points, and skip the kinds that are drawn from the trials."""

    kind: Literal["line", "rounds", "tokens", "seconds"]
    title: str
    points: list[tuple[str, Cell]] = []  # of a line; each cell has a bar


class PlotPoint(Struct):
    name: str
    text: str  # its figures
    x: float  # as a share of the axis, as are the others
    y: float
    interval: tuple[float, float] | None  # of y


class Plot(Struct, tag=True):
    """Named points. The x axis runs from 0 to `x_end`, and the y axis from 0% to 100%."""

    x_title: str
    y_title: str
    x_end: str
    points: list[PlotPoint]


Block = Paragraph | Bullets | Facts | Table | Dimensions | Failures | Chart | Plot


class Section(Struct):
    title: str
    blocks: list[Block]
    detail: bool = False  # left out of the terminal, and folded away in Markdown
    wide: bool = False  # takes the page's whole width


class Outline(Struct):
    title: str
    outcome: Outcome
    verdict: str
    reasons: list[str]
    about: str
    sections: list[Section]


def link(**query: str | int | None) -> str:
    """A link within the page: to a `trial` (with `step` or `beside`), or to the trials with a `status`, `cause`, ..."""
    return "#" + urlencode({key: value for key, value in query.items() if value is not None})


def with_commas(parts: Iterable[str]) -> str:
    """Labels in a row, without the empty ones. For names of one kind, there is `joined`."""
    return t(", ").join(filter(None, parts))


def with_colon(name: str, text: str) -> str:
    return t("{name}: {text}", name=name, text=text)


def with_remark(name: str, remark: str) -> str:
    return t("{name} ({remark})", name=name, remark=remark)


def out_of(part: int, whole: int) -> str:
    return t("{part} of {whole}", part=f"{part:,}", whole=f"{whole:,}")


def step_text(step: int | None) -> str:
    return "" if step is None else t("step {step}", step=step)


def step_link(trial: str, step: int | None) -> Cell:
    return Cell(with_commas([trial, step_text(step)]), link(trial=trial, step=step))


def share(value: float | None, interval: tuple[float, float] | None = None) -> Cell:
    return Cell(percent(value), bar=None if value is None else Bar(value, interval))


def row(*cells: Cell | str) -> list[Cell]:
    return [cell if isinstance(cell, Cell) else Cell(cell) for cell in cells]


def table(columns: list[str], rows: list[list[Cell]], *, whole: bool = False) -> list[Block]:
    """A table without its empty columns, or no block at all if there are no rows."""
    shown, unknown = rows[:MAX_TABLE_ROWS], not_measured()
    kept = [place for place in range(len(columns)) if any(cells[place].text not in ("", unknown) for cells in shown)]
    cells = [[Cell("–") if cells[place].text == unknown else cells[place] for place in kept] for cells in shown]
    return [Table([columns[place] for place in kept], cells, len(rows) - len(shown), whole=whole)] if rows else []


def bullets(items: list[str]) -> list[Block]:
    return [Bullets(items)] if items else []


def facts(title: str, items: Iterable[tuple[str, Cell | str]]) -> list[Block]:
    named = [(name, row(value)[0]) for name, value in items]
    return [Facts(title, named)] if named else []


def also_note(failure: Failure) -> str:
    return t("Also in: {trials}", trials=joined(cell.text for cell in failure.also)) if failure.also else ""


def row_limit(block: Block, usual: int | None) -> int | None:
    """How many rows of the block a renderer shows, if it usually shows `usual`."""
    return WHOLE_TABLE_ROWS if usual and isinstance(block, Table) and block.whole else usual


def more_rows_note(block: Table | Failures, limit: int | None) -> str:
    """ "and N more" if the block has rows past the limit, or else an empty string."""
    rows = block.rows if isinstance(block, Table) else block.items
    hidden = len(rows) - len(rows[:limit]) + block.left_out
    if hidden and isinstance(block, Failures):
        return plural(hidden, "and {count} more kind", "and {count} more kinds")
    return and_more(hidden) if hidden else ""


def and_more(count: int) -> str:
    return plural(count, "and {count} more", "and {count} more")
