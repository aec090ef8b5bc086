"""Tells whether a call failed or found nothing, which many tools say only in the body of their result."""

import ast
import re
import warnings
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from evaluator_agent.scoring.verifier.lexicon import Lexicon
from evaluator_agent.scoring.verifier.tools import Tool
from evaluator_agent.trajectory.events import Call

# Longer text is data, in which the word "error" means nothing.
MAX_MESSAGE = 240
MAX_LITERAL = 20_000
MAX_FIELDS = 40
MAX_DEPTH = 3

_QUOTED = re.compile(r"""\"[^"]*"|(?<![a-z])'[^']*'|\([^)]*\)""")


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
    return _FailureReader(call, tool, lexicon).fails(parsed(call.result.content), depth=0)


def found_nothing(body: str, lexicon: Lexicon) -> bool:
    """Whether a result is empty, says that nothing matched, or wraps an empty list."""
    if len(body) > MAX_MESSAGE:
        return False
    data = parsed(body)
    if not isinstance(data, dict):
        return lexicon.has("empty_result", lexicon.fold(body).strip())
    payload = [value for key, value in data.items() if not lexicon.has("envelope_key", lexicon.fold_name(str(key)))]
    return all(value in ([], {}, None) for value in payload) and (bool(payload) or not data)


class _FailureReader:
    """A look-up may succeed in reporting somebody else's failure, so less counts against it than against a write."""

    def __init__(self, call: Call, tool: Tool, lexicon: Lexicon) -> None:
        self._call, self._tool, self._lexicon = call, tool, lexicon

    def fails(self, data: Any, depth: int) -> bool:
        if isinstance(data, list) and len(data) == 1 and self._tool.writes:
            data = data[0]
        if isinstance(data, dict):
            return self._record_fails(data, depth)
        return isinstance(data, str) and self._text_fails(data)

    def _text_fails(self, body: str) -> bool:
        lexicon, kind = self._lexicon, self._tool.kind
        opening = re.sub(r"^\W+", "", lexicon.fold(body[:MAX_MESSAGE]))
        ends = f"{opening}\n{body[-10 * MAX_MESSAGE :].lower()}"
        if lexicon.has("error_flag", ends):
            return True
        if kind != "lookup" and (code := lexicon.formats("exit_code")[0].search(ends)):
            return int(code[1]) != 0
        if lexicon.cue("failure_opening").match(opening):
            return kind != "lookup" or len(body) < 10 * MAX_MESSAGE
        if kind == "lookup":
            return len(body) < MAX_MESSAGE // 4 and self._message_fails(body)
        if opening == "false":
            return kind == "write"
        return lexicon.has("command_failure", ends) or (
            len(body) < MAX_MESSAGE and body.count("\n") < 3 and self._message_fails(body)
        )

    def _message_fails(self, message: str) -> bool:
        """Whether a word of failure comes before any word of success."""
        lexicon = self._lexicon
        text = lexicon.without("no_failure", _QUOTED.sub(" ", lexicon.fold(message[:MAX_MESSAGE]))).replace("_", " ")
        failure = lexicon.cue("failure_message").search(text)
        if failure is None:
            return False
        success = lexicon.cue("success_message").search(text, 0, failure.start())
        return success is None or lexicon.has("negation", text[: success.start()])

    def _record_fails(self, record: dict[Any, Any], depth: int) -> bool:
        fields = {self._lexicon.fold_name(str(key)): value for key, value in islice(record.items(), MAX_FIELDS)}
        flags = [v is True for k, v in fields.items() if (isinstance(v, bool) or v == "false") and self._is_verdict(k)]
        if flags and not any(flags):
            return True
        messages = [value for key, value in fields.items() if self._is("message_key", key) and isinstance(value, str)]
        says_success = any(self._says_success(message) for message in messages)
        for key, value in fields.items():
            if self._is("error_key", key) and self._is_error(value):
                return True
            if not flags and not says_success and self._code_fails(key, value, explained=bool(messages)):
                return True
        # A look-up's record has a status and messages of its own, unless it holds nothing else.
        if not self._tool.writes and not all(self._is("envelope_key", k) or not v for k, v in fields.items()):
            return False
        states = [value for key, value in fields.items() if self._is("state_key", key) and isinstance(value, str)]
        if any(self._message_fails(text) and not self._is_echo(text) for text in states + ([] if flags else messages)):
            return True
        inner = (value for key, value in fields.items() if self._is("wrapper_key", key) and depth < MAX_DEPTH)
        return any(self.fails(self._unwrapped(value), depth + 1) for value in inner)

    def _unwrapped(self, value: Any) -> Any:
        return (None if self._is_echo(value) else parsed(value)) if isinstance(value, str) else value

    def _is(self, cue: str, key: str) -> bool:
        return self._lexicon.cue(cue).fullmatch(key) is not None

    def _is_verdict(self, key: str) -> bool:
        """`success`, or for a write its own verb, as in `merge_branch` and {"merged": false}."""
        if self._is("verdict_key", key):
            return True
        word = self._lexicon.meaning(key)
        own_verb = self._tool.writes and bool(word.actions) and word.stems <= self._tool.name.stems
        return own_verb and not any(isinstance(value, bool) for value in self._call.args.values())

    def _is_error(self, value: Any) -> bool:
        if isinstance(value, str):
            return not found_nothing(value, self._lexicon) and not self._says_success(value)
        return value is True or (isinstance(value, list | dict) and bool(value))

    def _code_fails(self, key: str, value: Any, *, explained: bool) -> bool:
        code = str(value).lower()
        if self._is("exit_code_key", key):
            return bool(value) and not self._is("success_code", code)
        if self._is("status_code_key", key):
            is_http_error = re.fullmatch(r"[45]\d\d|-\d+", code) is not None
            return is_http_error or (explained and self._is("error_code", code) and not self._is("success_code", code))
        return self._tool.writes and self._is("row_count_key", key) and value == 0

    def _says_success(self, message: str) -> bool:
        folded = self._lexicon.fold(message[:MAX_MESSAGE])
        return self._lexicon.has("success_message", folded) and not self._message_fails(message)

    def _is_echo(self, text: str) -> bool:
        """Whether the text is what the call asked for, as in `reject_claim` and {"status": "rejected"}."""
        lexicon, said = self._lexicon, self._lexicon.fold_name(text[:MAX_MESSAGE])
        asked = [lexicon.fold_name(value[:MAX_MESSAGE]) for value in self._call.args.values() if isinstance(value, str)]
        words = [word.meaning for word in lexicon.words(said)]
        actions = self._tool.actions.union(*(lexicon.meaning(value).actions for value in asked if " " not in value))
        return said in asked or (len(words) == 1 and said.isascii() and bool(words[0].actions & actions))
