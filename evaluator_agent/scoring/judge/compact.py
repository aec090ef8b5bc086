"""Rewrites a tool's JSON result in fewer characters, with every key and value kept."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

_MIN_COUNTED_ITEMS = 5
# In a wider table, a model loses track of which column a value is in.
_MAX_COLUMNS = 10
_NOT_A_STRING = re.compile(r"true|false|null|NaN|Infinity|\d+(\.\d+)?([eE][-+]?\d+)?")
_NEEDS_NO_QUOTES = re.compile(r'[\w#](?:[^\x00-\x1f,:"\\{}\[\]()]|:(?=[\d/]))*(?<! )')


class _Number(str):
    """A number as it was written, so that 1.50 stays 1.50."""


def compact(text: str) -> tuple[str, int | None]:
    """Returns the shorter text, and the length of a long list, which models miscount. Other text stays as it is."""
    if not text.lstrip().startswith(("{", "[")):
        return text, None
    try:
        # An object becomes a tuple of pairs, which keeps a key that is given twice.
        value = json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=tuple)
        return _write(value), len(value) if isinstance(value, list) and len(value) >= _MIN_COUNTED_ITEMS else None
    except (ValueError, RecursionError):
        return text, None


def _write(value: Any) -> str:
    if isinstance(value, tuple):
        return "{" + ",".join(f"{_write(key)}:{_write(item)}" for key, item in value) + "}"
    if isinstance(value, list):
        return f"[{_table(value) or ','.join(map(_write, value))}]"
    if isinstance(value, _Number):
        return value
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value) and not _NOT_A_STRING.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()  # less any half of a surrogate pair


def _table(items: list[Any]) -> str | None:
    """Writes records with the same keys once as `(id,price)=(a,3),(b,4)`. Lists of such records share the header."""
    if all(isinstance(item, list) and item for item in items):
        header, rows = _columns([record for item in items for record in item])
        left = iter(rows)
        rows = [f"[{','.join(islice(left, len(item)))}]" for item in items]
    else:
        header, rows = _columns(items)
    return f"{header}={','.join(rows)}" if header else None


def _columns(records: Sequence[Any]) -> tuple[str, list[str]]:
    """The header and the rows, or nothing unless the records have the same keys and no lists.

    A column of such records has its keys in the header too: `(id,size(w,h))` over `(a,(3,4))`.
    """
    if len(records) < 2 or not all(isinstance(each, tuple) and 1 < len(each) <= _MAX_COLUMNS for each in records):
        return "", []
    keys, *others = {tuple(key for key, _ in record) for record in records}
    if others or any(isinstance(value, list) for record in records for _, value in record):
        return "", []
    columns = []
    for index, key in enumerate(keys):
        values = [record[index][1] for record in records]
        inner_header, cells = _columns(values)
        columns.append([_write(key) + inner_header, *(cells or map(_write, values))])
    header, *rows = (f"({','.join(row)})" for row in zip(*columns, strict=True))
    return header, rows
