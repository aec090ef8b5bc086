"""Splits a file into its JSON records: the lines of JSON Lines, the items of a list, or whole documents."""

import codecs
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from evaluator_agent._util.errors import EvaluatorError

OnProblem = Callable[[str], None]

MAX_DOCUMENT_BYTES = 2**30
_LARGE_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
# The lists that make a document large. In a large document they are iterators, decoded one item at a time.
_LONG_LISTS = ("simulations", "data", "runs", "spans", "traces", "resourceSpans", "batches")


def read_records(path: Path, on_problem: OnProblem) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the file, with the line that it starts on. A list is given as an iterable of its items."""
    for line, text in _documents(path, _lines(path, on_problem)):
        try:
            yield line, _decode(text)
        except json.JSONDecodeError as error:
            place = line + error.doc.rstrip().count("\n", 0, error.pos)
            on_problem(
                f"{path}, line {place}: not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
            )
        except UnicodeDecodeError as error:
            place = line + text.count(b"\n", 0, error.start)
            on_problem(f"{path}, line {place}: not UTF-8 text; save the file as UTF-8")
        except (RecursionError, ValueError):
            on_problem(f"{path}, line {line}: the JSON is nested too deeply, or holds a number that is too long")


def _lines(path: Path, on_problem: OnProblem) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank. They stay bytes, so that a bad byte spoils only its own record."""
    number = 0
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            for number, line in enumerate(iter(partial(stream.readline, MAX_DOCUMENT_BYTES + 1), b""), 1):
                _check_size(path, number, len(line))
                if (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
                    yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        on_problem(f"{path}, line {number + 1}: the gzip data is cut off or damaged here, so the rest cannot be read")
    except OSError as error:
        raise EvaluatorError(f"Cannot read {path}: {error.strerror}.") from None


def _documents(path: Path, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes | bytearray]]:
    head = list(islice(lines, 2))
    if len(head) < 2 or not _is_indented(head[0][1], head[1][1]):
        yield from chain(head, lines)
        return
    start = previous = head[0][0]
    document, closed = bytearray(), False
    for number, line in chain(head, lines):
        # Inside one JSON value, a comma would stand between these two braces.
        if closed and line.startswith(b"{"):
            yield start, document
            start, previous, document = number, number, bytearray()
        document += b"\n" * (number - previous - 1) + line  # with its blank lines, so that errors name the right one
        previous, closed = number, line.rstrip().endswith(b"}")
        _check_size(path, start, len(document))
    yield start, document


def _is_indented(first: bytes, second: bytes) -> bool:
    """Whether these lines open a value of many lines. A first record that was merely cut off has another after it."""
    two_records = first.startswith(b'{"') and second.startswith(b'{"') and not second.rstrip().endswith(b",")
    return first.rstrip().endswith((b"{", b"[", b",")) and not two_records


def _check_size(path: Path, line: int, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise EvaluatorError(f"{path}, line {line}: one JSON value is over 1 GiB. Split it, or write it as JSON Lines.")


def _decode(text: bytes | bytearray) -> Any:
    try:
        return _decode_large(text) if len(text) > _LARGE_BYTES else msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python writes NaN and halves of surrogate pairs, which only its own parser reads back.
        return json.loads(text.decode())


def _decode_large(text: bytes | bytearray) -> Any:
    outline = msgspec.json.decode(text, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    if isinstance(outline, list):
        return map(_decode_part, outline)
    return {
        key: map(_decode_part, msgspec.json.decode(part, type=list[msgspec.Raw]))
        if key in _LONG_LISTS
        else _decode_part(part)
        for key, part in outline.items()
    }


def _decode_part(part: msgspec.Raw) -> Any:
    return json.loads(bytes(part).decode())
