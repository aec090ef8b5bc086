"""Finds where a label's value stands when it does not follow the label: on the next line, or in a table's cell.

The text may be JSON, in which line breaks and tabs are escaped.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from evaluator_agent._util.table_cells import COMMA, PIPE, cell_spans

_BREAK = r"(?:(?:\r|\\++r)?(?:\n|\\++n))"
_CELL_END = r"</t[dh]>\s*(?:\\++n\s*)?<t[dh][^<>]{0,200}>"
_IS = r"(?: is(?: now)?|[是为]|如下)?"
# What follows a label that ends its line or its cell.
LABEL_END = _IS + r"[*`]{0,2}[:：]?[*`]{0,2}(?: {0,60}+(?:[|\t\r\n]|\\++[nrt]|</t[dh]>)|" + COMMA + ")"

_NEXT_LINE = re.compile(
    rf"{_IS}(?P<colon>[*`]*+[:：])?[*` ]*+(?:(?: *+{_BREAK}){{1,2}}(?:```\w*{_BREAK})?|{_CELL_END})"
    r"(?P<indent> )?[ *`]*+"
    rf"""(?P<value>(?!@[a-z_.]+\b)(?:(?!["`<\\|])[!-~])+?)(?<![:,])[ *`]*+(?:{_BREAK}|\\*"|</td>|\Z)"""
)
# In JSON, a quote starts or ends the text.
_ROW_END = re.compile(
    rf'(?=[\r\n\\<"])(?:{_BREAK}|</tr>(?:\s|\\++n)*+|(?P<quote>\\*+"(?=[,}}\]])|(?<=[:,\[ ])\\*+"))|\Z'
)
_DELIMITERS = [re.compile(each) for each in (_CELL_END, PIPE, r"\t|\\++t", COMMA)]
_CELL = re.compile(r"(?:[\s*`]|<[^<>]*>)*+(.*?)(?:[\s*`]|</\w+>)*+\Z", re.DOTALL)
_HEADING = re.compile(r"(?:[^\W\d][\w -]{0,30})?")
_RULE = re.compile(r"[-:|+ ]{3,}")
_MAX_ROW_CHARS = 1000


class ValueCell(NamedTuple):
    start: int
    end: int
    is_sure: bool = False  # even a plain word is a value here, and not the next label


def values_apart(text: str, label_end: int) -> Iterator[ValueCell]:
    """Yields the places that may hold the value of the label which ends at `label_end`."""
    if below := _NEXT_LINE.match(text, label_end):
        # An indented word may be code, and one with a capital the next label of a form.
        yield ValueCell(*below.span("value"), bool(below["colon"] and not below["indent"] and below["value"].islower()))
    earliest, back = max(0, label_end - _MAX_ROW_CHARS), label_end
    for _ in range(2):  # the label's row and the one before it are enough
        back = max(text.rfind(each, earliest, back) for each in ("\n", "\\n"))
        if back < 0:
            break
    else:
        earliest = back
    starts = [earliest, *(each.end() for each in _ROW_END.finditer(text, earliest, label_end) if each[0])]
    if starts == [earliest] and earliest:  # no row is this long
        return
    rows = _rows(text, starts[-1])
    first = next(rows, (0, 0))
    if not (delimiter := next((each for each in _DELIMITERS if each.search(text, *first)), None)):
        return
    cells = _cells(text, first, delimiter)
    column = next((index for index, cell in enumerate(cells) if cell.start < label_end <= cell.end), None)
    if column is None or text.count(" ", cells[column].start, label_end) > 2:  # a sentence is no label
        return
    second = next(rows, (0, 0))
    is_ruled = bool(_RULE.fullmatch(text, *second))
    if not is_ruled and not all(_HEADING.fullmatch(text, cell.start, cell.end) for cell in cells):
        yield from cells[column + 1 : column + 2]
        return
    filled = [cell for cell in cells if cell.start < cell.end]
    if not is_ruled and filled[0] == cells[column]:  # a row of a table of names and values
        yield from filled[1:2]
        return
    if not is_ruled and starts[1:] and len(_cells(text, (starts[-2], starts[-1]), delimiter)) == len(cells):
        return  # it is a row of data that mentions a password
    for row in chain([] if is_ruled else [second], rows):
        if len(found := _cells(text, row, delimiter)) != len(cells):
            return
        yield found[column]._replace(is_sure=True)


def _rows(text: str, start: int) -> Iterator[tuple[int, int]]:
    while end := _ROW_END.search(text, start, start + _MAX_ROW_CHARS):
        yield start, end.start()
        if end["quote"] or not end[0]:
            return
        start = end.end()


def _cells(text: str, row: tuple[int, int], delimiter: re.Pattern[str]) -> list[ValueCell]:
    found = (_CELL.match(text, *span) for span in cell_spans(text, delimiter, *row))
    return [ValueCell(*cell.span(1)) for cell in found if cell]
