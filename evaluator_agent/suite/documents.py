"""Reads a YAML, JSON or JSON Lines file, and finds the line of a value in it for error messages."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.tables import TABLE_SUFFIXES
from evaluator_agent.suite.values import TOO_DEEP, WrittenNumber

MAX_FILE_BYTES = 100_000_000
Location = Sequence[str | int]


@dataclass(frozen=True)
class Document:
    """Data, and where it came from. The data of JSON Lines is an iterator, so that only one line is held at a time."""

    data: Any
    path: Path | None = None  # None for data from Python
    text: str = ""
    places: Sequence[str] | None = None  # of each case, if they were made from a data set's rows

    @cached_property
    def folder(self) -> Path:
        return self.path.absolute().parent if self.path else Path.cwd()

    def place(self, location: Location) -> str:
        """`file:line` of the value at a path of keys and indexes."""
        if location and (places := self.places or self.line_places()):
            return places[int(location[0])]
        if self.path is None:
            return ""
        from evaluator_agent.suite.yaml_text import line_of

        line = line_of(self.text, location)
        return f"{self.path}:{line}" if line else str(self.path)

    def line_places(self) -> list[str]:
        """`file:line` of each record of JSON Lines."""
        lines = _nonblank_lines(self.text) if isinstance(self.data, Iterator) else ()
        return [f"{self.path}:{number}" for number, _ in lines]


def read_document(path: Path) -> Document:
    text = _read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson") or (suffix == ".json" and _starts_like_json_lines(text)):
        return Document((_parse_json(line, path, number) for number, line in _nonblank_lines(text)), path, text)
    if suffix == ".json":
        return Document(_parse_json(text, path) if text.strip() else None, path, text)
    from evaluator_agent.suite.yaml_text import YamlError, parse_yaml

    try:
        return Document(parse_yaml(text), path, text)
    except YamlError as problem:
        raise EvaluatorError(f"{path}:{problem.line}: {problem}") from None


def require_file(path: Path) -> None:
    if os.path.isdir(path):
        raise EvaluatorError(f"{path} is a folder. Name a file in it, such as {path / 'suite.yaml'}.")
    if not os.path.exists(path):
        suffixes = (".yaml", ".yml", ".json", ".jsonl", *TABLE_SUFFIXES)
        neighbours = (file.name for file in path.parent.glob("*") if file.suffix in suffixes)
        raise EvaluatorError(f"{path} does not exist.{did_you_mean(path.name, neighbours)}")


def _read_text(path: Path) -> str:
    require_file(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EvaluatorError(
                f"{path} is over {MAX_FILE_BYTES // 10**6} MB, the limit for one file. Split it, and list the parts "
                "under 'cases'."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EvaluatorError(f"{path} is not UTF-8 text. Save it as UTF-8, in YAML, JSON or JSON Lines.") from None
    except OSError as error:
        raise EvaluatorError(f"{path} cannot be read: {error.strerror}.") from None


def _nonblank_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line and not line.isspace())


def _starts_like_json_lines(text: str) -> bool:
    first, _, rest = text.lstrip().partition("\n")
    return first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise KeyError(key)
    return mapping


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value; leave the key out, or write null")


_decode = json.JSONDecoder(
    object_pairs_hook=_reject_duplicate_keys, parse_float=WrittenNumber, parse_constant=_reject_constant
).decode


def _likely_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return " JSON has no comments: remove it, or write the suite in YAML."
    if re.match(r",\s*[]}]", before[-1:] + after) or re.match(r",\s*[]}]", after):
        return " Remove the comma after the last item."
    return " Remove the Markdown fence." if after.startswith("```") else ""


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        advice = _likely_cause(error) or (" JSON Lines has one whole case on each line." if line else "")
        line, problem = line or error.lineno, f"This is not valid JSON: {error.msg} (column {error.colno}).{advice}"
    except KeyError as error:
        from evaluator_agent.suite.yaml_text import line_of_repeated_key

        line, problem = line or line_of_repeated_key(text), f"The key {error} stands twice. Merge the two."
    except RecursionError:
        problem = TOO_DEEP
    except ValueError as error:
        problem = f"This is not valid JSON: {error}."
    raise EvaluatorError(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")
