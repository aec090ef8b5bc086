"""Splits a row of a table that is written as text."""

import re
from itertools import chain

PIPE = r"\|"
COMMA = r",(?! )"  # with a space after it, it is prose


def cell_spans(text: str, delimiter: re.Pattern[str], start: int, end: int) -> list[tuple[int, int]]:
    """Where each cell of the row `text[start:end]` starts and ends, with any padding."""
    edges = [start, *chain.from_iterable(each.span() for each in delimiter.finditer(text, start, end)), end]
    return list(zip(edges[::2], edges[1::2], strict=True))
