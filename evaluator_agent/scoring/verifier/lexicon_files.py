"""Reads the shipped language files and the ones that a suite adds."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.scoring.verifier.screens import ADDED_CUE
from evaluator_agent.suite.documents import DataFile, read_document
from evaluator_agent.suite.problems import refusal

# Each list of a file under its path of keys, such as ("actions", "refund") or ("states", "stock", "in stock").
Entries = tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]

_DEPTHS = {"actions": 2, "implies": 2, "topics": 2, "measures": 2, "states": 3, "words": 2, "cues": 2, "formats": 2}
_PAIRS = {
    "irregular": r"\w+ \w+",
    "numbers": r"\w+ \d+(\.\d+)?",
    "numerals": r"\w \d+",
    "months": r"\w+ (1[0-2]|[1-9])",
    "weekdays": r"\w+ [1-7]",
    "scales": r"\w+ \d+",
    "traditional": r"\w\w( \w\w)*",
}
_SEPARATOR = re.compile(r"\s*[,，、;；]\s*")


@cache
def shipped_entries() -> Entries:
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return tuple(entry for file in files for entry in _entries(read_document(file)))


def added_entries(path: str) -> Entries:
    """The entries of a user's file. Refuses a name that the verifier does not use, and a malformed item."""
    document, shipped = read_document(Path(path)), dict(shipped_entries())
    entries = tuple(_entries(document))
    for keys, items in entries:
        section, name = keys[:2]
        if section == "formats" or (section in ("words", "cues") and keys not in shipped):
            hint = did_you_mean(name, [other[1] for other in shipped if other[0] == section and other != keys])
            raise refusal(
                document, keys, section, t("'{name}' cannot be extended, so delete or rename it.", name=name) + hint
            )
        for item in items:
            if section == "words" and not re.fullmatch(_PAIRS.get(name, ".*"), item):
                problem = t(
                    "'{item}' is not a pair. Write it like '{example}'.", item=item, example=shipped[keys][0][:20]
                )
                raise refusal(document, keys, ".".join(keys), problem)
            if section == "cues" and (problem := _cue_problem(item)):
                raise refusal(document, keys, ".".join(keys), problem)
    # Cues are matched against lower-case text, whatever case they were written in.
    return tuple(
        (keys, tuple(f"{ADDED_CUE}{cue})" for cue in items) if keys[0] == "cues" else items) for keys, items in entries
    )


def _cue_problem(cue: str) -> str:
    try:
        pattern = re.compile(f"(?:{cue})")
    except re.error as error:
        return t("'{cue}' is not a regular expression: {error}.", cue=cue, error=error.msg)
    # Cues are joined into one pattern, where a group's number would be another's.
    if pattern.fullmatch("") or re.search(r"<\w+>|(?<!\\)(?:\\\\)*\\[1-9]", cue):
        return t("'{cue}' matches empty text, or names a group or another cue, which an added cue may not.", cue=cue)
    return ""


def _entries(document: DataFile) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    for section, content in _mapping(document, (), document.data).items():
        if section not in _DEPTHS:
            raise refusal(
                document, [section], "", t("Unknown key '{key}'.", key=section) + did_you_mean(str(section), _DEPTHS)
            )
        yield from _lists(document, (section,), content)


def _lists(document: DataFile, keys: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    if len(keys) < _DEPTHS[keys[0]]:
        for key, inner in _mapping(document, keys, value).items():
            yield from _lists(document, (*keys, str(key)), inner)
        return
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise refusal(document, keys, ".".join(keys), t("This takes text, or a list of texts."))
    if keys[0] not in ("cues", "formats"):
        items = [word for item in items for word in _SEPARATOR.split(" ".join(item.lower().split())) if word]
    yield keys, tuple(items)


def _mapping(document: DataFile, keys: tuple[str, ...], value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        problem = t("This takes a mapping of keys to values, such as `actions: {{refund: [reimburse]}}`.")
        raise refusal(document, keys, ".".join(keys), problem)
    return value
