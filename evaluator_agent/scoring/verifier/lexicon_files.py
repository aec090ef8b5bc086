"""Reads the shipped language files and the ones that a suite adds."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent.suite.documents import Document, read_document
from evaluator_agent.suite.problems import refusal

# The entries of a file, each list under its path of keys: ("actions", "refund"), ("states", "stock", "in stock").
Entries = dict[tuple[str, ...], list[str]]

_DEPTHS = {"actions": 2, "implies": 2, "topics": 2, "measures": 2, "states": 3, "words": 2, "cues": 2}
_CLOSED_SECTIONS = ("words", "cues")
_PAIRS = {
    "irregular": r"\w+ \w+",
    "numbers": r"\w+ \d+(\.\d+)?",
    "weekdays": r"\w+ [1-7]",
    "scales": r"\w+ \d+",
    "traditional": r"\w\w( \w\w)*",
}
_SEPARATOR = re.compile(r"\s*[,，、;；]\s*")


@cache
def shipped(language: str) -> Entries:
    files = (Path(__file__).with_name(f"{language}{part}.yaml") for part in ("", "_cues"))
    return {keys: items for file in files for keys, items in _entries(read_document(file))}


def added(path: str) -> Entries:
    document = read_document(Path(path))
    entries = dict(_entries(document))
    known = shipped("english").keys() | shipped("chinese").keys()
    for keys, items in entries.items():
        if keys[0] in _CLOSED_SECTIONS and (keys not in known or keys == ("words", "months")):
            names = sorted(other[1] for other in known if other[0] == keys[0] and other != keys)
            raise refusal(document, keys, keys[0], f"'{keys[1]}' cannot be extended.{did_you_mean(keys[1], names)}")
        for item in items:
            if problem := _problem(keys, item):
                raise refusal(document, keys, ".".join(keys), f"'{item}' {problem}.")
    # Cues are matched against lower-case text, whatever case they were written in.
    return {keys: [f"(?i:{item})" for item in items] if keys[0] == "cues" else items for keys, items in entries.items()}


def _problem(keys: tuple[str, ...], item: str) -> str | None:
    if keys[0] == "words" and not re.fullmatch(_PAIRS.get(keys[1], ".*"), item):
        example = (shipped("english") | shipped("chinese"))[keys][0][:20]
        return f"is not a pair. Write it like '{example}'"
    if keys[0] == "cues":
        try:
            pattern = re.compile(f"(?:{item})")
        except re.error as error:
            return f"is not a regular expression: {error.msg}"
        if pattern.fullmatch("") or re.search(r"<\w+>", item):
            return "matches empty text, or names a group or another cue, which an added cue may not"
    return None


def _entries(document: Document) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    for section, content in _mapping(document, (), document.data).items():
        if section not in _DEPTHS:
            raise refusal(document, [section], "", f"Unknown key '{section}'.{did_you_mean(str(section), _DEPTHS)}")
        yield from _lists(document, (section,), content)


def _lists(document: Document, keys: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    if len(keys) < _DEPTHS[keys[0]]:
        for key, inner in _mapping(document, keys, value).items():
            yield from _lists(document, (*keys, str(key)), inner)
        return
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise refusal(document, keys, ".".join(keys), "This takes text, or a list of texts.")
    if keys[0] != "cues":
        items = [word for item in items for word in _SEPARATOR.split(" ".join(item.lower().split())) if word]
    yield keys, items


def _mapping(document: Document, keys: tuple[str, ...], value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        problem = "This takes a mapping of keys to values, such as `actions: {refund: [reimburse]}`."
        raise refusal(document, keys, ".".join(keys), problem)
    return value
