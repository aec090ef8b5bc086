"""Reads the cells of an XLSX workbook as the text that a person sees in them."""

import io
import re
import warnings
from collections import defaultdict
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t


def read_worksheets(path: Path, data: bytes, max_bytes: int) -> list[tuple[str, list[tuple[int, list[str]]]]]:
    """The name and the numbered rows of each visible worksheet. A formula gives the value that was saved with it."""
    try:
        size = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = load_workbook(io.BytesIO(data), data_only=True, keep_links=False) if size <= max_bytes else None
    except Exception:  # a damaged file raises whatever its zip, XML or style parser does
        raise EvaluatorError(
            t(
                "{path} is not a readable .xlsx workbook. "
                "Open it in a spreadsheet, and save it as .xlsx with no password.",
                path=path,
            )
        ) from None
    if book is None:
        raise EvaluatorError(
            t(
                "{path} unpacks to over {size} MB, the limit for a workbook. Split it.",
                path=path,
                size=max_bytes // 10**6,
            )
        )
    return [(sheet.title, _rows(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _rows(sheet: Any) -> list[tuple[int, list[str]]]:
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    # `iter_rows` would make every cell up to the last formatted one, which can be a billion.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            rows[row][column] = _shown(cell)
    # A cell that is merged downwards, such as a category, holds for each row beside it.
    for merged in sheet.merged_cells.ranges:
        if text := rows.get(merged.min_row, {}).get(merged.min_col):
            for row in filter(rows.__contains__, range(merged.min_row, merged.max_row + 1)):
                rows[row][merged.min_col] = text
    columns = sorted({column for cells in rows.values() for column in cells})
    return [(row, [cells.get(column, "") for column in columns]) for row, cells in sorted(rows.items())]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if not isinstance(value, int | float):
        return str(value)
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    return text.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else text
