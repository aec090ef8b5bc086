"""Reads the tables in a text as records, so that a column's heading labels its cells."""

import re
from collections.abc import Iterator

from evaluator_agent._util.table_cells import COMMA, PIPE, cell_spans

_SEPARATORS = [re.compile(each) for each in (PIPE, r"\t", COMMA, r";(?! )", r" {2,}")]
_WORD = re.compile(r"[^\W_]")
_NUMBER = re.compile(r"\d{3}")


def table_rows(text: str) -> Iterator[dict[str, str]]:
    """Each line that has as many cells as a line of headings above it, by lower-cased heading."""
    lines = [line.strip(" |") for line in text.splitlines() if _WORD.search(line)] if "\n" in text else []
    for separator in (each for each in _SEPARATORS if each.search(text)):
        headings: list[str] = []
        for line in lines:
            cells = [line[start:end].strip(' *"') for start, end in cell_spans(line, separator, 0, len(line))]
            if len(cells) == len(headings) > 1:
                yield dict(zip(headings, cells, strict=True))
            else:
                # Labels beside their values, as in "Phone | 4155552671", are no headings.
                headings = [] if _NUMBER.search(line) else [cell.lower() for cell in cells]
