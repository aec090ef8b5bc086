"""Reads YAML with JSON's types, so that 012345, NO and 12:30 stay text, and finds lines in it.

Values are built from the C parser's events. PyYAML's own composer recurses without limit, lets the last of two equal
keys win, and is several times slower.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.suite.values import WrittenNumber, too_deep
from evaluator_agent.trajectory.parser_errors import reworded
from evaluator_agent.trajectory.text import MAX_DEPTH

# What aliases may add to a file, in characters; each value counts for its length and a little more.
MAX_EXPANSION = 50_000_000
_VALUE_OVERHEAD = 20

_Parser = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_WORDS = {"": None, "null": None, "true": True, "True": True, "false": False, "False": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_CUT_AT_HASH = re.compile(r" #[A-Z-]{0,4}[0-9]")
_TEXT_TAG = "tag:yaml.org,2002:str"
_MERGE_KEY = "<<"
_PASTED_CHARACTER_HINTS = {
    "\t": N_("Indent with spaces, not tabs."),
    "\xa0": N_("There is a no-break space here; type a plain one."),
    "\u3000": N_("There is a full-width space here; type a plain one."),
    "：": N_("If the full-width colon here follows a key, type ': ' instead."),
    "```": N_("Remove the Markdown fence."),
}
# In the words of libyaml, which PyYAML's wheels include.
YAML_PROBLEMS = (
    N_("mapping values are not allowed in this context"),
    N_("mapping keys are not allowed in this context"),
    N_("block sequence entries are not allowed in this context"),
    N_("could not find expected ':'"),
    N_("did not find expected key"),
    N_("did not find expected node content"),
    N_("did not find expected '-' indicator"),
    N_("did not find expected ',' or '{bracket}'"),
    N_("did not find expected <document start>"),
    N_("did not find expected alphabetic or numeric character"),
    N_("did not find expected comment or line break"),
    N_("did not find expected hexdecimal number"),
    N_("did not find expected whitespace or line break"),
    N_("found character that cannot start any token"),
    N_("found a tab character that violates indentation"),
    N_("found a tab character where an indentation space is expected"),
    N_("found unexpected end of stream"),
    N_("found unexpected document indicator"),
    N_("found unexpected ':'"),
    N_("found unknown escape character"),
)


class YamlError(Exception):
    def __init__(self, message: str, mark: Any) -> None:
        super().__init__(message)
        self.line: int = mark.line + 1


def parse_yaml(text: str) -> Any:
    try:
        return _Builder(text).document()
    except yaml.MarkedYAMLError as error:
        raise YamlError(_explain(error, text), error.problem_mark) from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character) if isinstance(error.character, int) else error.character
        mark = yaml.Mark("", 0, text.count("\n", 0, text.find(character)), 0, None, 0)
        raise YamlError(
            t("YAML cannot hold the control character {character}. Remove it.", character=repr(character)), mark
        ) from None


def pasted_character_hint(text: str, line: int) -> str | None:
    """About a character that came with pasted text, on this line (from 0) or the one before."""
    nearby = "".join(text.split("\n")[max(line - 1, 0) : line + 1])
    return next((t(advice) for character, advice in _PASTED_CHARACTER_HINTS.items() if character in nearby), None)


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    usual = t("Check the indentation. Put quotes around text that holds ': ' or starts with a symbol.")
    advice = pasted_character_hint(text, line) or usual
    problem = reworded(error.problem or "", YAML_PROBLEMS)
    if error.context_mark:
        start = error.context_mark.line + 1
        cause = t("This is not valid YAML: {problem} (in what starts on line {line}).", problem=problem, line=start)
    else:
        cause = t("This is not valid YAML: {problem}.", problem=problem)
    return sentences([cause, advice])


class _Builder:
    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = iter(_Parser(text).get_event, None)
        self._text, self._hashes = text, _CUT_AT_HASH.search(text) is not None
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self._size = self._deepest = 0
        self._expansion = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise YamlError(t("A second YAML document starts here. Remove the '---'."), event.start_mark)
                found = value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag not in (None, _TEXT_TAG):
            raise YamlError(
                t("The tag {tag} is not supported. If this is text, quote it.", tag=event.tag), event.start_mark
            )
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._size += _VALUE_OVERHEAD
        if type(event) is yaml.ScalarEvent:
            self._size += len(event.value)
            end: Any = event.end_mark
            if not event.style and self._hashes and _CUT_AT_HASH.match(self._text, end.index):
                message = t("YAML takes ' #' for a comment, so this text would lose its number. Put quotes around it.")
                raise YamlError(message, event.end_mark)
            value = event.value if event.style or event.tag else _converted(event.value)
        elif depth >= MAX_DEPTH:
            raise YamlError(too_deep(), event.start_mark)
        elif type(event) is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = [self._value(item, depth + 1) for item in _children(self._events)]
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in _children(self._events):
            if type(key) is not yaml.ScalarEvent:
                raise YamlError(t("A key must be text. Put quotes around text that holds braces."), key.start_mark)
            if key.value in mapping:
                raise YamlError(t("The key '{key}' stands twice. Merge the two.", key=key.value), key.start_mark)
            self._size += len(key.value)
            value = mapping[key.value] = self._value(next(self._events), depth)
            if key.value == _MERGE_KEY and not all(isinstance(each, dict) for each in _merged(value)):
                raise YamlError(t("'<<' takes a mapping or a list of them."), key.start_mark)
        if _MERGE_KEY in mapping:
            for defaults in _merged(mapping.pop(_MERGE_KEY)):
                mapping = defaults | mapping
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = t("No &{anchor} is complete before *{anchor}. If this is text, quote it.", anchor=event.anchor)
            raise YamlError(message, event.start_mark)
        value, size, height = self._anchors[event.anchor]
        self._deepest = max(self._deepest, depth + height)
        if self._deepest > MAX_DEPTH:
            raise YamlError(too_deep(), event.start_mark)
        self._size += size
        self._expansion += size
        if self._expansion > MAX_EXPANSION:
            message = t(
                "Aliases expand to over {limit} MB, the limit. Share mocks at suite level.",
                limit=MAX_EXPANSION // 10**6,
            )
            raise YamlError(message, event.start_mark)
        return value


def _merged(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _converted(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not _NUMBER.fullmatch(text):
        return text
    return int(text) if _INTEGER.fullmatch(text) else WrittenNumber(text)


def _children(events: Iterator[Any]) -> Iterator[Any]:
    """The first event of each item of the collection that has just started. The caller consumes the rest of each."""
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            return
        yield event


def line_of(text: str, location: Sequence[str | int]) -> int | None:
    """The line of the value at a path of keys and indexes, or of as much of the path as exists. Reads JSON too."""
    path = _walk(text, location)
    return int(path[-1][0].start_mark.line) + 1 if path else None


def span_of(text: str, location: Sequence[str | int]) -> slice | None:
    """Where the scalar at a path of keys and indexes is written, if it is written there."""
    path = _walk(text, location)
    return slice(path[-1][1].start_mark.index, path[-1][1].end_mark.index) if len(path) > len(location) else None


def _walk(text: str, location: Sequence[str | int]) -> list[tuple[Any, Any]]:
    """The events of the label and the value at the root and at each step of a path, as far as it exists."""
    path = []
    events: Iterator[Any] = iter(_Parser(_as_yaml(text)).get_event, None)
    with suppress(yaml.YAMLError, StopIteration):
        root: Any = next(event for event in events if isinstance(event, yaml.NodeEvent))
        path.append((root, root))
        for part in location:
            path.append(next(_items_named(part, path[-1][1], events)))
    return path


def line_of_repeated_key(json: str) -> int | None:
    try:
        parse_yaml(_as_yaml(json))
    except YamlError as problem:
        return problem.line
    return None


def _as_yaml(json: str) -> str:
    """JSON is YAML but for its escaped surrogate pairs. They are corrupted here, where only positions matter."""
    return re.sub(r"\\u[dD]", r"\\u0", json)


def _items_named(name: str | int, node: Any, events: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    if not isinstance(node, yaml.CollectionStartEvent):
        return
    in_mapping = isinstance(node, yaml.MappingStartEvent)
    for index, label in enumerate(_children(events)):
        item = next(events) if in_mapping else label
        if name == (getattr(label, "value", None) if in_mapping else index):
            yield label, item
        unclosed = int(isinstance(item, yaml.CollectionStartEvent))
        while unclosed:
            event = next(events)
            unclosed += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
