"""Reads the tables in a text as records, so that a column's heading labels its cells."""

import re
from collections.abc import Iterator

# A comma with a space after it is prose.
_SEPARATORS = [re.compile(each) for each in (r"\|", r"\t", r",(?! )", r";(?! )", r" {2,}")]
_WORD = re.compile(r"[^\W_]")
_NUMBER = re.compile(r"\d{3}")


def table_rows(text: str) -> Iterator[dict[str, str]]:
    """Each line that has as many cells as a line of headings above it, by lower-cased heading."""
    lines = [line for line in text.splitlines() if _WORD.search(line)] if "\n" in text else []
    for separator in _SEPARATORS:
        headings: list[str] = []
        for line in lines:
            cells = [cell.strip(' *"') for cell in separator.split(line.strip(" |"))]
            if len(cells) == len(headings) > 1:
                yield dict(zip(headings, cells, strict=True))
            else:
                # Labels beside their values, as in "Phone | 4155552671", are no headings.
                headings = [] if _NUMBER.search(line) else [cell.lower() for cell in cells]
