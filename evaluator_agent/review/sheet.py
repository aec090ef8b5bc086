"""Exports blind items to a CSV or XLSX file, and imports the ratings from it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.tables import column_key, read_tables
from evaluator_agent.review.items import SCALE, Item
from evaluator_agent.review.ratings import Entry
from evaluator_agent.trajectory.text import shorten

_WIDTHS = {
    "item": 14,
    "rater": 12,
    "score": 8,
    "process": 9,
    "efficiency": 10,
    "note": 30,
    "expected": 45,
    "trajectory": 110,
}
COLUMNS = tuple(_WIDTHS)
_SCORES = ("score", "process", "efficiency")
_MAX_CELL_CHARS = 30_000
# Where a formula could start, also in a spreadsheet that splits the file at semicolons, tabs or line ends.
_FORMULA = re.compile(r'(\A\s*|[;\t\n]"*)(?=[=+\-@＝＋－＠])')


def write_sheet(path: Path, items: Iterable[Item], rater: str) -> None:
    """Writes the items to a new file, in the format of its suffix."""
    if (render := {".csv": _as_csv, ".xlsx": _as_workbook}.get(path.suffix.lower())) is None:
        raise EvaluatorError(f"A review sheet is an XLSX or CSV file. Name it {path.stem or 'review'}.xlsx.")
    rows = ([item.item, rater, "", "", "", "", item.expected, item.trajectory] for item in items)
    content = render([COLUMNS, *([shorten(printable(text), _MAX_CELL_CHARS) for text in row] for row in rows)])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise EvaluatorError(f"{path} exists, and may hold someone's ratings. Name a new file.") from None
    except OSError as error:
        raise EvaluatorError(f"{path} cannot be written: {error.strerror}.") from error


def _as_csv(rows: list[Sequence[str]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_FORMULA.sub(r"\1'", cell) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Chinese


def _as_workbook(rows: list[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    book = Workbook()
    sheet, scale = book.worksheets[0], book.create_sheet("Scale")
    sheet.title, sheet.freeze_panes = "Ratings", "B2"
    for row in rows:
        sheet.append([text or None for text in row])
    for line in SCALE.splitlines():
        scale.append([line])
    for cell in (cell for page in (sheet, scale) for cells in page.iter_rows() for cell in cells if cell.value):
        cell.data_type, cell.quotePrefix = "s", True  # no formula, also after the cell is edited
        cell.alignment = Alignment(wrap_text=True, vertical="top")
    for letter, width in zip("ABCDEFGH", _WIDTHS.values(), strict=True):
        sheet.column_dimensions[letter].width = width
    scale.column_dimensions["A"].width = _WIDTHS["trajectory"]
    book.save(content := io.BytesIO())
    return content.getvalue()


def read_sheet(path: Path, rater: str | None) -> list[Entry]:
    """The rows that have a score. A blank rater is the one given here, or else the only one that the sheet names."""
    rows = [(place, row) for place, row in _rows(path) if any(row[name] for name in _SCORES)]
    if not rows:
        raise EvaluatorError(f"{path} has no score yet. Fill in its 'score' column, from 1 to 5, and save it.")
    named = {row["rater"].casefold(): row["rater"] for _, row in rows if row["rater"]}
    default = rater or (named.popitem()[1] if len(named) == 1 else "")
    return [
        Entry(place, row["item"], row["rater"] or default, row["score"], row["note"], row["process"], row["efficiency"])
        for place, row in rows
    ]


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The place of each row, and its cells under the usual names."""
    tables = [each for each in read_tables(path, COLUMNS) if {"item", "score"} <= set(map(column_key, each.columns))]
    if not tables:
        raise EvaluatorError(
            f"{path} has no header row with 'item' and 'score'. Start from a sheet that --export wrote."
        )
    for table in tables:
        keys = [column_key(name) for name in table.columns]
        if repeated := [column for column in COLUMNS if keys.count(column) > 1]:
            raise EvaluatorError(f"{table.origin} has two '{repeated[0]}' columns. Give each rater rows of their own.")
        for row in table.rows:
            cells = {column_key(name): text for name, text in row.cells.items()}
            yield table.place(row), dict.fromkeys(COLUMNS, "") | cells
