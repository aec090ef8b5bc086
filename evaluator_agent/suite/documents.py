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

from evaluator_agent._util.errors import EvaluatorError, did_you_mean, unreadable
from evaluator_agent._util.tables import TABLE_SUFFIXES
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.suite.values import WrittenNumber, too_deep
from evaluator_agent.trajectory.parser_errors import json_problem

MAX_FILE_BYTES = 100_000_000
_JSON_LINES = (".jsonl", ".ndjson")
Location = Sequence[str | int]


@dataclass(frozen=True)
class DataFile:
    """Data, and where it came from. The data of JSON Lines is an iterator, so that only one line is held at a time."""

    data: Any
    path: Path | None = None  # None for data from Python
    text: str = ""
    places: Sequence[str] | None = None  # of each case, if they were made from a data set's rows
    has_columns: bool = False  # `columns` choose what fills their fields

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


def read_document(path: Path) -> DataFile:
    text = _read_text(path)
    suffix = path.suffix.lower()
    if suffix in _JSON_LINES and text.lstrip().startswith("[") and "\n[" not in text.lstrip():
        suffix = ".json"  # one list, whatever the file is called
    if suffix in _JSON_LINES or (suffix == ".json" and _starts_like_json_lines(text)):
        return DataFile((_parse_json(line, path, number) for number, line in _nonblank_lines(text)), path, text)
    if suffix == ".json":
        return DataFile(_parse_json(text, path) if text.strip() else None, path, text)
    from evaluator_agent.suite.yaml_text import YamlError, parse_yaml

    try:
        return DataFile(parse_yaml(text), path, text)
    except YamlError as problem:
        raise EvaluatorError(t("{place}: {problem}", place=f"{path}:{problem.line}", problem=problem)) from None


def require_file(path: Path) -> None:
    if os.path.isdir(path):
        raise EvaluatorError(
            t("{path} is a folder. Name a file in it, such as {example}.", path=path, example=path / "suite.yaml")
        )
    if not os.path.exists(path):
        suffixes = (".yaml", ".yml", ".json", ".jsonl", *TABLE_SUFFIXES)
        neighbours = (file.name for file in path.parent.glob("*") if file.suffix in suffixes)
        raise EvaluatorError(t("{path} does not exist.", path=path) + did_you_mean(path.name, neighbours))


def _read_text(path: Path) -> str:
    require_file(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise EvaluatorError(
                t(
                    "{path} is over {limit} MB, the limit for one file. Split it, and list the parts under 'cases'.",
                    path=path,
                    limit=MAX_FILE_BYTES // 10**6,
                )
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EvaluatorError(
            t("{path} is not UTF-8 text. Save it as UTF-8, in YAML, JSON or JSON Lines.", path=path)
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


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
    raise ValueError(t("{name} is no JSON value; leave the key out, or write null", name=name))


_decode = json.JSONDecoder(
    object_pairs_hook=_reject_duplicate_keys, parse_float=WrittenNumber, parse_constant=_reject_constant
).decode


def _likely_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return t("JSON has no comments: remove it, or write the suite in YAML.")
    if re.match(r",\s*[]}]", before[-1:] + after) or re.match(r",\s*[]}]", after):
        return t("Remove the comma after the last item.")
    return t("Remove the Markdown fence.") if after.startswith("```") else ""


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        advice = _likely_cause(error) or (t("JSON Lines has one whole case on each line.") if line else "")
        cause = t(
            "This is not valid JSON: {problem} (column {column}).", problem=json_problem(error), column=error.colno
        )
        line, problem = line or error.lineno, sentences([cause, advice])
    except KeyError as error:
        from evaluator_agent.suite.yaml_text import line_of_repeated_key

        line, problem = (
            line or line_of_repeated_key(text),
            t("The key '{key}' stands twice. Merge the two.", key=error.args[0]),
        )
    except RecursionError:
        problem = too_deep()
    except ValueError as error:
        problem = t("This is not valid JSON: {problem}.", problem=error)
    raise EvaluatorError(t("{place}: {problem}", place=f"{path}:{line}" if line else path, problem=problem))
