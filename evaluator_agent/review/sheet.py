"""Exports blind items to a CSV or XLSX file, and imports the ratings from it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.tables import column_key, read_tables
from evaluator_agent._util.translation import LANGUAGES, N_, catalogue, t
from evaluator_agent.review.items import SCALE, Item
from evaluator_agent.review.ratings import Entry
from evaluator_agent.trajectory.text import shorten

_WIDTHS = {
    N_("item"): 14,
    N_("rater"): 12,
    N_("score"): 8,
    N_("process"): 9,
    N_("efficiency"): 10,
    N_("note"): 30,
    N_("expected"): 45,
    N_("trajectory"): 110,
}
COLUMNS = tuple(_WIDTHS)
_SCORES = ("score", "process", "efficiency")
_MAX_CELL_CHARS = 30_000
# Where a formula could start, also in a spreadsheet that splits the file at semicolons, tabs or line ends.
_FORMULA = re.compile(r'(\A\s*|[;\t\n]"*)(?=[=+\-@＝＋－＠])')


def write_sheet(path: Path, items: Iterable[Item], rater: str) -> None:
    """Writes the items to a new file, in the format of its suffix."""
    if (render := {".csv": _as_csv, ".xlsx": _as_workbook}.get(path.suffix.lower())) is None:
        raise EvaluatorError(
            t("A review sheet is an XLSX or CSV file. Name it {name}.xlsx.", name=path.stem or "review")
        )
    rows = ([item.item, rater, "", "", "", "", item.expected, item.trajectory] for item in items)
    header = [t(column) for column in COLUMNS]
    content = render([header, *([shorten(printable(text), _MAX_CELL_CHARS) for text in row] for row in rows)])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise EvaluatorError(t("{path} exists, and may hold someone's ratings. Name a new file.", path=path)) from None
    except OSError as error:
        raise EvaluatorError(t("{path} cannot be written: {reason}.", path=path, reason=os_reason(error))) from error


def _as_csv(rows: list[Sequence[str]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_FORMULA.sub(r"\1'", cell) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Chinese


def _as_workbook(rows: list[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    book = Workbook()
    sheet, scale = book.worksheets[0], book.create_sheet(t("Scale"))
    sheet.title, sheet.freeze_panes = t("Ratings"), "B2"
    for row in rows:
        sheet.append([text or None for text in row])
    for line in t(SCALE).splitlines():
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
        raise EvaluatorError(
            t("{path} has no score yet. Fill in its 'score' column, from 1 to 5, and save it.", path=path)
        )
    named = {row["rater"].casefold(): row["rater"] for _, row in rows if row["rater"]}
    default = rater or (named.popitem()[1] if len(named) == 1 else "")
    return [
        Entry(place, row["item"], row["rater"] or default, row["score"], row["note"], row["process"], row["efficiency"])
        for place, row in rows
    ]


def _columns_by_header() -> dict[str, str]:
    """The headers of every language, since a sheet may be exported in one and imported in another."""
    return {column_key(catalogue(language).gettext(column)): column for language in LANGUAGES for column in COLUMNS}


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The place of each row, and its cells under the usual names."""
    headers = _columns_by_header()

    def column_of(name: str) -> str:
        return headers.get(column_key(name), "")

    tables = [each for each in read_tables(path, headers) if {"item", "score"} <= set(map(column_of, each.columns))]
    if not tables:
        raise EvaluatorError(
            t("{path} has no header row with 'item' and 'score'. Start from a sheet that --export wrote.", path=path)
        )
    for table in tables:
        keys = [column_of(name) for name in table.columns]
        if repeated := [column for column in COLUMNS if keys.count(column) > 1]:
            raise EvaluatorError(
                t(
                    "{table} has two '{column}' columns. Give each rater rows of their own.",
                    table=table.origin,
                    column=t(repeated[0]),
                )
            )
        for row in table.rows:
            cells = {column_of(name): text for name, text in row.cells.items()}
            yield table.place(row), dict.fromkeys(COLUMNS, "") | cells
