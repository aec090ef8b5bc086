"""Extracts the JSON object from a model's reply. Typing slips are repaired; a cut-off reply never is."""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.parser_errors import msgspec_problem
from evaluator_agent.trajectory.text import THINKING, as_json

T = TypeVar("T")

# One scan finds both, so that a tag inside a JSON string is not taken for the model's thinking.
_THINKING_OR_OBJECT = re.compile(rf'{THINKING.pattern}|(?P<object>\{{\s*(?:"|\Z))|(?P<single>\{{\s*\')', THINKING.flags)
# A brace that ends a reply's object follows a value, and has no more text on its line or a trailing comma.
_BRACE = re.compile(r'\{|(?P<last>(?<=["\d\]}el])\s*+,?\s*+\}(?=[ \t]*(?:[\r\n]|```|\Z)))|(?P<comma>,\s*+)?\}')
_QUOTE = re.compile(r'(?<!\\)"')
_TOKEN = re.compile(r"""'(?P<text>(?:[^'\\]|\\.)*+)'|"(?:[^"\\]|\\.)*+"|\w+|(?P<trailing>,(?=\s*[}\]]))|.""", re.DOTALL)
_IN_JSON = {"True": "true", "False": "false", "None": "null", "\\'": "'", '"': '\\"'}
_decode = json.JSONDecoder(strict=False).raw_decode


class UnreadableReply(ValueError):
    """A reply that holds no usable answer. The message says what is wrong with it."""


def extract_json(reply: str, key: str, question: str = "") -> dict[str, Any]:
    """Returns the reply's one JSON object that has `key`, with its keys in lower case. Raises UnreadableReply.

    An object that also stands in `question` is ignored, since a trajectory shown there could have planted it.
    """
    shown = "".join(question.split())
    found = [(fields, source) for fields, source in _outermost_objects(reply, key) if key in fields]
    own = [fields for fields, source in found if "".join(source.split()) not in shown]
    if not own:
        if found:
            raise UnreadableReply(t("it only repeats the trajectory"))
        raise UnreadableReply(t('it holds no JSON object with "{key}"', key=key))
    if any(fields[key] != own[0][key] for fields in own):
        raise UnreadableReply(t("it gives several answers that disagree"))
    return own[-1]


def read_struct(kind: type[T], key: str, reply: str, question: str) -> T:
    """Converts the object that `extract_json` finds to a `kind`. Raises UnreadableReply."""
    try:
        return msgspec.convert(extract_json(reply, key, question), kind, strict=False)
    except msgspec.ValidationError as error:
        raise UnreadableReply(msgspec_problem(error)) from error


def _outermost_objects(reply: str, key: str) -> list[tuple[dict[str, Any], str]]:
    """Each JSON object outside the model's thinking, with its source text."""
    found: list[tuple[dict[str, Any], str]] = []
    broken, position = False, 0
    while match := _THINKING_OR_OBJECT.search(reply, position):
        start, position = match.span()
        if match["unopened"]:
            found, broken = [], False
        elif match["object"] or (match["single"] and f"'{key}'" in reply[start:].lower()):
            try:
                fields, position = _decode(reply, start)
            except (ValueError, RecursionError):
                repair = _requote if match["single"] else _repair
                if broken or (repaired := repair(reply, start, key)) is None:
                    broken = broken or bool(found or match["single"]) or f'"{key}"' in reply[start:]
                    continue
                fields, position = repaired
            found.append(({name.lower(): value for name, value in as_json(fields).items()}, reply[start:position]))
    if broken:
        raise UnreadableReply(t("its JSON is cut off or malformed"))
    return found


def _requote(reply: str, start: int, key: str) -> tuple[dict[str, Any], int] | None:
    """The object at `start` that is written in single quotes, and where it ends. It must be whole."""
    pieces, depth = [], 0
    for token in _TOKEN.finditer(reply, start):
        if token["text"] is not None:
            pieces += ['"', re.sub(r'\\.|"', lambda each: _IN_JSON.get(each[0], each[0]), token["text"]), '"']
        elif not token["trailing"]:
            pieces.append(_IN_JSON.get(token[0], token[0]))
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            with suppress(ValueError, RecursionError):
                # As with stray double quotes, a second `key` could be text that the model was only quoting.
                return (_decode("".join(pieces))[0], token.end()) if pieces.count(key) <= 1 else None
            break
    return None


def _repair(reply: str, start: int, key: str) -> tuple[dict[str, Any], int] | None:
    """The object at `start` with slips such as a trailing comma or a stray quote put right, and where it ends."""
    # json_repair would also close what was cut off, so it gets only an object that the model closed.
    end = _end_of_object(reply, start) if f'"{key}"' in reply[start:] else None
    # With stray quotes, a second `key` could be text that the model was only quoting.
    if end is None or reply.count(f'"{key}"', start, end) != 1:
        return None
    import json_repair  # only now, as few replies need it

    try:
        fields = json_repair.loads(reply[start:end], skip_json_loads=True)
    except (ValueError, RecursionError):
        return None
    return (fields, end) if isinstance(fields, dict) and key in fields else None


def _end_of_object(reply: str, start: int) -> int | None:
    """Counts braces inside strings too, since stray quotes hide where a string ends."""
    depth = 0
    for brace in _BRACE.finditer(reply, start):
        if brace[0] == "{":
            depth += 1
        elif depth > 1:
            depth -= 1
        elif brace["last"] or (brace["comma"] and len(_QUOTE.findall(reply, start, brace.end())) % 2 == 0):
            end = brace.end()
            return end if reply.count("[", start, end) <= reply.count("]", start, end) else None
    return None
