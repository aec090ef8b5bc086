"""Exports blind items to a CSV file, and imports the ratings from it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent.review.items import Item
from evaluator_agent.review.ratings import Entry
from evaluator_agent.trajectory.text import shorten

COLUMNS = ("item", "rater", "score", "note", "expected", "trajectory")
MAX_SHEET_BYTES = 200_000_000
_MAX_CELL_CHARS = 30_000
_DELIMITERS = ",;\t|"
# Where a formula could start, also in a spreadsheet that splits the file at semicolons, tabs or line ends.
_FORMULA = re.compile(r'(\A\s*|[;\t\n]"*)(?=[=+\-@＝＋－＠])')


def write_sheet(path: Path, items: Iterable[Item], rater: str) -> None:
    """Writes the items to a new CSV file, with the byte-order mark without which Excel garbles Chinese."""
    if path.suffix.lower() != ".csv":
        raise EvaluatorError(f"A review sheet is a CSV file. Name it {path.stem or 'review'}.csv.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            rows = ([item.item, rater, "", "", item.expected, item.trajectory] for item in items)
            csv.writer(file).writerows([COLUMNS, *(map(_cell, row) for row in rows)])
    except FileExistsError:
        raise EvaluatorError(f"{path} exists, and may hold someone's ratings. Name a new file.") from None
    except OSError as error:
        raise EvaluatorError(f"{path} cannot be written: {error.strerror}.") from error


def read_sheet(path: Path, rater: str | None) -> list[Entry]:
    """The rows that have a score. A blank rater is the one given here, or else the only one that the sheet names."""
    rows = [(number, row) for number, row in _rows(path) if row["score"]]
    if not rows:
        raise EvaluatorError(f"{path} has no score yet. Fill in its 'score' column, from 1 to 5, and save it.")
    named = {row["rater"].casefold(): row["rater"] for _, row in rows if row["rater"]}
    default_rater = rater or (named.popitem()[1] if len(named) == 1 else "")
    return [
        Entry(f"{path}, row {number}", row["item"], row["rater"] or default_rater, row["score"], row["note"])
        for number, row in rows
    ]


def _cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", shorten(printable(text), _MAX_CELL_CHARS))


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, by its number in a spreadsheet."""
    text = _read(path)
    for delimiter in _DELIMITERS:
        rows = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1)
        header: list[str] = []
        number = 0
        try:
            for number, row in rows:
                cells = [cell.strip() for cell in row]
                if {"item", "score"} <= set(names := [cell.lower() for cell in cells]):
                    header = names
                elif header:
                    yield number, _row_by_column(header, cells, f"{path}, row {number}")
        except csv.Error as error:
            if header:
                raise EvaluatorError(f"{path}, row {number + 1}: {error}. Check its quotation marks.") from error
        if header:
            return
    raise EvaluatorError(f"{path} has no header row with 'item' and 'score'. Start from a sheet that --export wrote.")


def _row_by_column(header: list[str], cells: list[str], origin: str) -> dict[str, str]:
    if repeated := [column for column in COLUMNS if header.count(column) > 1]:
        raise EvaluatorError(f"{origin}: there are two '{repeated[0]}' columns. Give each rater rows of their own.")
    if any(cells[len(header) :]):
        raise EvaluatorError(f"{origin} has more cells than the header. Put text with a separator in quotation marks.")
    return dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise EvaluatorError(f"{path} is over {MAX_SHEET_BYTES // 10**6} MB. Delete its 'trajectory' column.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EvaluatorError(f"{path} is not UTF-8 text. In Excel, use Save As and choose 'CSV UTF-8'.") from None
    except OSError as error:
        raise EvaluatorError(f"{path} cannot be read: {error.strerror}.") from error
