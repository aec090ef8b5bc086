"""Splits a file into its JSON records: the lines of JSON Lines, the items of a list, or whole documents."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.parser_errors import json_problem

OnProblem = Callable[[str], None]

MAX_DOCUMENT_BYTES = 2**30
_LARGE_BYTES = 2**20
_NOT_SPACE = re.compile(r"\S")
_GZIP_MAGIC = b"\x1f\x8b"
# The lists that make a document large. In a large document they are iterators, decoded one item at a time.
_LONG_LISTS = ("simulations", "samples", "data", "runs", "spans", "traces", "resourceSpans", "batches")


def read_records(path: Path, on_problem: OnProblem) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the file, with the line that it starts on. A list is given as an iterable of its items."""
    for line, text in _documents(path, _lines(path, on_problem)):
        yield from _values(path, line, text, on_problem)


def line_place(path: Path, line: int) -> str:
    return t("{path}, line {line}", path=path, line=line)


def _values(path: Path, line: int, text: bytes | bytearray, on_problem: OnProblem) -> Iterator[tuple[int, Any]]:
    try:
        yield from ((line + offset, value) for offset, value in _decode(text))
    except (RecursionError, ValueError) as error:
        lines = bytes(text).rstrip().split(b"\n")
        # Lines that were cut off run on into the sound record after them.
        if lines[1:] and lines[-1].startswith((b'{"', b"[")) and not lines[-2].rstrip().endswith(b"},"):
            for number, each in enumerate(lines, line):
                yield from _values(path, number, each, on_problem) if each.strip() else ()
        else:
            on_problem(_explain(path, line, text, error))


def _explain(path: Path, line: int, text: bytes | bytearray, error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        line += error.doc.rstrip().count("\n", 0, error.pos)
        problem = t("not valid JSON ({problem} at column {column})", problem=json_problem(error), column=error.colno)
    elif isinstance(error, UnicodeDecodeError):
        line += text.count(b"\n", 0, error.start)
        problem = t("not UTF-8 text; save the file as UTF-8")
    else:
        problem = t("the JSON is nested too deeply, or holds a number that is too long")
    return t("{place}: {problem}", place=line_place(path, line), problem=problem)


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
        problem = t("the gzip data is cut off or damaged here, so the rest cannot be read")
        on_problem(t("{place}: {problem}", place=line_place(path, number + 1), problem=problem))
    except OSError as error:
        raise EvaluatorError(t("Cannot read {path}: {reason}.", path=path, reason=os_reason(error))) from None


def _documents(path: Path, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes | bytearray]]:
    """Joins lines. Inside a JSON value, a closing bracket is followed only by a comma or by another one."""
    start = previous = 0
    document, closed = bytearray(), False
    for number, line in lines:
        if closed and not line.lstrip().startswith((b",", b"}", b"]")):
            yield start, document
            document = bytearray()
        if not document:
            start = previous = number
        document += b"\n" * (number - previous - 1) + line  # with its blank lines, so that errors name the right one
        previous, closed = number, line.rstrip().endswith((b"}", b"]"))
        _check_size(path, start, len(document))
    if document:
        yield start, document


def _check_size(path: Path, line: int, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise EvaluatorError(
            t(
                "{path}, line {line}: one JSON value is over 1 GiB. Split it, or write it as JSON Lines.",
                path=path,
                line=line,
            )
        )


def _decode(text: bytes | bytearray) -> list[tuple[int, Any]]:
    """Each value, with the number of lines before it. There are several if files were joined with no line break."""
    with suppress(msgspec.DecodeError):
        return [(0, _decode_large(text) if len(text) > _LARGE_BYTES else msgspec.json.decode(text))]
    # Python writes NaN and halves of surrogate pairs, which only its own parser reads back.
    whole, decoder, values = text.decode(), json.JSONDecoder(), []
    start = end = lines = 0
    while following := _NOT_SPACE.search(whole, end):
        lines, start = lines + whole.count("\n", start, following.start()), following.start()
        value, end = decoder.raw_decode(whole, start)
        values.append((lines, value))
    return values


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
