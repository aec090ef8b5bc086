"""Reads CSV, TSV and XLSX files as people save them: any usual encoding and separator, a title, empty rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from evaluator_agent._util.errors import EvaluatorError, unreadable
from evaluator_agent._util.translation import t

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
MAX_TABLE_BYTES = 200_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "big5hkscs", "cp1252")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 30

_Line = tuple[int, list[str]]  # a row's number and its cells


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by column; stripped, and "" where empty


class Sheet(NamedTuple):
    origin: str  # the file, and the worksheet if there are several
    columns: list[str]  # as written, and distinct
    rows: list[Row]

    def place(self, row: Row) -> str:
        return t("{origin}, row {row}", origin=self.origin, row=row.number)


def column_key(name: str) -> str:
    """A column's name without letter case, width, separators or a remark in brackets: `Case ID (*)` is `caseid`."""
    plain = normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<=.)\(.*\)$|(?<=[^\W_])[_-]+|[\s*:]", "", plain)


def read_tables(path: Path, known: Collection[str]) -> list[Sheet]:
    """The table of a text file, or that of each visible worksheet. An empty file or worksheet has none.

    Args:
        path: A workbook if its name says so, and otherwise text.
        known: Names that the caller looks for, compared by `column_key`. The header is the row near the top with the
            most of them, or else the first widest. Each may head only one column.
    """
    keys = {column_key(name) for name in known}
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            size = MAX_TABLE_BYTES // 10**6
            raise EvaluatorError(t("{path} is over {size} MB, the limit for a sheet. Split it.", path=path, size=size))
        data = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None
    if path.suffix.lower().startswith(".xls"):
        from evaluator_agent._util.workbooks import read_worksheets

        sheets = read_worksheets(path, data, MAX_TABLE_BYTES * 5)
        tables = [_table(f"{path} [{name}]" if sheets[1:] else str(path), lines, keys) for name, lines in sheets]
    else:
        text = _decode(path, data)
        delimiter = max(_DELIMITERS, key=lambda each: _fit(_split(path, text, each), keys))
        tables = [_table(str(path), _split(path, text, delimiter), keys)]
    return [table for table in tables if table]


def _decode(path: Path, data: bytes) -> str:
    import chardet

    telling = b"\n".join(line for line in data.splitlines() if not line.isascii())  # the rest reads alike in all
    found = chardet.detect(telling, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError:
        raise EvaluatorError(
            t(
                "{path} is not text in UTF-8, UTF-16, GBK, Big5 or Windows-1252. "
                "In Excel, save it as 'CSV UTF-8' or as .xlsx.",
                path=path,
            )
        ) from None


def _split(path: Path, text: str, delimiter: str) -> Iterator[_Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_BYTES))
    number = 0
    try:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, 1):
            if not (len(cells) == 1 and re.fullmatch(r"```\w*|sep=.?", cells[0])):
                yield number, cells
    except csv.Error as error:
        message = t("{path}, row {row}: {error}. Check its quotation marks.", path=path, row=number + 1, error=error)
        raise EvaluatorError(message) from None


def _filled(lines: Iterable[_Line]) -> Iterator[_Line]:
    return ((number, cells) for number, raw in lines if any(cells := [cell.strip() for cell in raw]))


def _likeness(cells: list[str], keys: set[str]) -> tuple[int, int]:
    """How much a row looks like the header: the known names in it or, with none, its width."""
    known = len(keys.intersection(column_key(cell) for cell in cells if len(cell) < 100))
    return known, 0 if known else len(set(filter(None, cells)))


def _fit(lines: Iterable[_Line], keys: set[str]) -> tuple[int, int, int]:
    """How well a separator splits the top of a file: the known names it shows, the rows of one width, that width."""
    known, widths = 0, Counter[int]()
    with suppress(EvaluatorError):  # the wrong separator breaks quotations
        for _, cells in islice(_filled(lines), _HEADER_WITHIN_ROWS):
            known = max(known, _likeness(cells, keys)[0])
            widths[len(cells)] += len(cells) > 1
    width, rows = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return known, rows, width


def _table(origin: str, lines: Iterable[_Line], keys: set[str]) -> Sheet | None:
    rest = _filled(lines)
    top = list(islice(rest, _HEADER_WITHIN_ROWS))
    if not top:
        return None
    at = max(range(len(top)), key=lambda index: _likeness(top[index][1], keys))
    header = top[at][1]
    table = Sheet(origin, _column_names(origin, header, keys), [])
    columns, names = table.columns, sorted(header)
    for number, cells in chain(top[at + 1 :], rest):
        if len(header) > 1 and cells[0] in header and sorted(cells) == names:  # two files were joined
            columns = _column_names(origin, cells, keys)
        elif any(cells[len(columns) :]):
            raise EvaluatorError(
                t(
                    "{origin}, row {row} has more cells than the header. Put text with a separator in quotation marks.",
                    origin=origin,
                    row=number,
                )
            )
        else:
            table.rows.append(Row(number, dict(zip(columns, cells + [""] * len(columns), strict=False))))
    for name in [name for name, cell in zip(table.columns, header, strict=True) if not cell]:
        if not any(row.cells.get(name) for row in table.rows):  # left by a separator at the end of each line
            table.columns.remove(name)
            for row in table.rows:
                row.cells.pop(name, None)
    return table


def _column_names(origin: str, header: list[str], keys: set[str]) -> list[str]:
    names: dict[str, None] = {}
    seen = set()
    for number, cell in enumerate(header, 1):
        name, key = " ".join(cell.split()), column_key(cell)
        if key in keys and name.casefold() in seen:
            raise EvaluatorError(
                t("{origin} has two '{name}' columns. Rename or remove one.", origin=origin, name=name)
            )
        seen.add(name.casefold())
        names[name if name and name not in names else f"{name or 'column'} {number}"] = None
    return list(names)
