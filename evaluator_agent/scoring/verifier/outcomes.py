"""Tells whether a call failed or found nothing, which many tools say only in the body of their result."""

import ast
import re
import warnings
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Names
from evaluator_agent.scoring.verifier.tools import Tool, ToolKind
from evaluator_agent.trajectory.events import Call

# Longer text is data, in which the word "error" means nothing.
MAX_MESSAGE = 240
MAX_LITERAL = 20_000
MAX_FIELDS = 40
MAX_DEPTH = 3

_QUOTED = re.compile(r"""\"[^"]*"|(?<![a-z])'[^']*'|\([^)]*\)""")
_OPENING_SIGNS = re.compile(r"^\W+")
_KEY_CUES = (
    *("verdict_key", "message_key", "error_key", "envelope_key", "state_key", "wrapper_key"),
    *("exit_code_key", "status_code_key", "row_count_key"),
)


class _Key(NamedTuple):
    """The name of a result's field, folded, with the cues that match it and what it speaks of."""

    name: str
    cues: Names
    meaning: Meaning


class _Layout(NamedTuple):
    """The keys of a record."""

    telling: list[tuple[_Key, Any]]  # those that may tell how the call went, as read and as written
    payload: list[Any]  # those that are no part of an envelope


@lru_cache(maxsize=32)  # the checks and the rules each ask about the results of a trial
def parsed(body: str) -> Any:
    """The data in a result that is JSON or a Python literal. Any other result stays text."""
    if body.lstrip()[:1] in ("{", "["):
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            return msgspec.json.decode(body)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of escapes that Python does not know
            return ast.literal_eval(body.strip()[:MAX_LITERAL])
    return body


def call_failed(call: Call, tool: Tool, lexicon: Lexicon) -> bool:
    if call.result is None or call.rejected:
        return call.rejected
    if call.status != "ok" or call.result.fault not in (None, "latency"):
        return True
    if call.request.kind in ("retriever", "control"):  # a passage or a to-do may well speak of an error
        return False
    data = parsed(call.result.content)
    if isinstance(data, str):
        return _text_fails(_ends(data), tool.kind, lexicon)
    return _FailureReader(call, tool, lexicon).fails(data, depth=0)


def found_nothing(body: str, lexicon: Lexicon) -> bool:
    """Whether a result is empty, says that nothing matched, or wraps an empty list."""
    if len(body) > MAX_MESSAGE:
        return False
    data = parsed(body)
    if not isinstance(data, dict):
        return lexicon.has("empty_result", lexicon.fold(body).strip())
    payload = [
        value for key, value in data.items() if not lexicon.name_has("envelope_key", lexicon.fold_name(str(key)))
    ]
    return all(value in ([], {}, None) for value in payload) and (bool(payload) or not data)


def _ends(body: str) -> str:
    """All of a text that can show a failure."""
    return body if len(body) <= 11 * MAX_MESSAGE else body[:MAX_MESSAGE] + body[-10 * MAX_MESSAGE :]


@lru_cache(maxsize=4096)  # several checks in turn ask about every result of a trial, and a long session has thousands
def _text_fails(body: str, kind: ToolKind, lexicon: Lexicon) -> bool:
    start = lexicon.fold(body[:MAX_MESSAGE])
    opening = _OPENING_SIGNS.sub("", start, count=1)
    ends = f"{opening}\n{body[-10 * MAX_MESSAGE :].lower()}"
    cues = lexicon.cues_for(ends)
    if cues.cue("error_flag").is_in(ends):
        return True
    if kind != "lookup" and (code := cues.formats("exit_code")[0].search(ends)):
        return int(code[1]) != 0
    if cues.cue("failure_opening").opens(opening):
        return kind != "lookup" or len(body) < 10 * MAX_MESSAGE
    if kind == "lookup":
        return len(body) < MAX_MESSAGE // 4 and _message_fails(start, lexicon)
    if opening == "false":
        return kind == "write"
    return cues.cue("command_failure").is_in(ends) or (
        len(body) < MAX_MESSAGE and body.count("\n") < 3 and _message_fails(start, lexicon)
    )


def _message_fails(text: str, lexicon: Lexicon) -> bool:
    """Whether a word of failure comes before any word of success, in a folded text."""
    text = _QUOTED.sub(" ", text) if '"' in text or "'" in text or "(" in text else text
    if not lexicon.has("failure_message", text.replace("_", " ")):
        return False
    text = lexicon.without("no_failure", text).replace("_", " ")
    failure = lexicon.search("failure_message", text)
    if failure is None:
        return False
    success = lexicon.search("success_message", text, 0, failure.start())
    return success is None or lexicon.has("negation", text[: success.start()])


@lru_cache(maxsize=4096)
def _read_key(key: str, lexicon: Lexicon) -> _Key:
    name = lexicon.fold_name(key)
    cues = frozenset(cue for cue in _KEY_CUES if lexicon.is_all_of(cue, name))
    return _Key(name, cues, lexicon.meaning(name))


@lru_cache(maxsize=1024)  # a tool's results all have the same fields
def _layout(keys: tuple[Any, ...], lexicon: Lexicon) -> _Layout:
    read = {_read_key(str(key), lexicon): key for key in keys}
    telling = [(key, written) for key, written in read.items() if key.cues or key.meaning.actions]
    return _Layout(telling, [written for key, written in read.items() if "envelope_key" not in key.cues])


class _FailureReader:
    """A look-up may succeed in reporting somebody else's failure, so less counts against it than against a write."""

    def __init__(self, call: Call, tool: Tool, lexicon: Lexicon) -> None:
        self._call, self._tool, self._lexicon = call, tool, lexicon

    def fails(self, data: Any, depth: int) -> bool:
        if isinstance(data, list) and len(data) == 1 and self._tool.writes:
            data = data[0]
        if isinstance(data, dict):
            return self._record_fails(data, depth)
        return isinstance(data, str) and _text_fails(_ends(data), self._tool.kind, self._lexicon)

    def _record_fails(self, record: dict[Any, Any], depth: int) -> bool:
        lexicon = self._lexicon
        layout = _layout(tuple(islice(record, MAX_FIELDS)), lexicon)
        flags, telling = [], []
        for key, written in layout.telling:
            value = record[written]
            if (isinstance(value, bool) or value == "false") and self._is_verdict(key):
                flags.append(value is True)
            if key.cues:
                telling.append((key.cues, value))
        if flags and not any(flags):
            return True
        if not telling:
            return False
        messages = [value for cues, value in telling if "message_key" in cues and isinstance(value, str)]
        code_fails = False
        for cues, value in telling:
            if "error_key" in cues and self._is_error(value):
                return True
            code_fails = code_fails or (not flags and self._code_fails(cues, value, explained=bool(messages)))
        if code_fails and not any(map(self._says_success, messages)):
            return True
        # A look-up's record has a status and messages of its own, unless it holds nothing else.
        if not self._tool.writes and any(map(record.get, layout.payload)):
            return False
        states = [value for cues, value in telling if "state_key" in cues and isinstance(value, str)]
        texts = states if flags else states + messages
        if any(_message_fails(lexicon.fold(text[:MAX_MESSAGE]), lexicon) and not self._is_echo(text) for text in texts):
            return True
        inner = (value for cues, value in telling if "wrapper_key" in cues and depth < MAX_DEPTH)
        return any(self.fails(self._unwrapped(value), depth + 1) for value in inner)

    def _unwrapped(self, value: Any) -> Any:
        return (None if self._is_echo(value) else parsed(value)) if isinstance(value, str) else value

    def _is(self, cue: str, code: str) -> bool:
        return self._lexicon.is_all_of(cue, code)

    def _is_verdict(self, key: _Key) -> bool:
        """`success`, or for a write its own verb, as in `merge_branch` and {"merged": false}."""
        if "verdict_key" in key.cues:
            return True
        word = key.meaning
        own_verb = self._tool.writes and bool(word.actions) and word.stems <= self._tool.name.stems
        return own_verb and not any(isinstance(value, bool) for value in self._call.args.values())

    def _is_error(self, value: Any) -> bool:
        if isinstance(value, str):
            return not found_nothing(value, self._lexicon) and not self._says_success(value)
        return value is True or (isinstance(value, list | dict) and bool(value))

    def _code_fails(self, cues: Names, value: Any, *, explained: bool) -> bool:
        if "exit_code_key" in cues:
            return bool(value) and not self._is("success_code", str(value).lower())
        if "status_code_key" in cues:
            code = str(value).lower()
            is_http_error = re.fullmatch(r"[45]\d\d|-\d+", code) is not None
            return is_http_error or (explained and self._is("error_code", code) and not self._is("success_code", code))
        return self._tool.writes and "row_count_key" in cues and value == 0

    def _says_success(self, message: str) -> bool:
        folded = self._lexicon.fold(message[:MAX_MESSAGE])
        return self._lexicon.has("success_message", folded) and not _message_fails(folded, self._lexicon)

    def _is_echo(self, text: str) -> bool:
        """Whether the text is what the call asked for, as in `reject_claim` and {"status": "rejected"}."""
        lexicon, said = self._lexicon, self._lexicon.fold_name(text[:MAX_MESSAGE])
        asked = [lexicon.fold_name(value[:MAX_MESSAGE]) for value in self._call.args.values() if isinstance(value, str)]
        words = [word.meaning for word in lexicon.words(said)]
        actions = self._tool.actions.union(*(lexicon.meaning(value).actions for value in asked if " " not in value))
        return said in asked or (len(words) == 1 and said.isascii() and bool(words[0].actions & actions))
