"""Reads the judge's replies. Nothing is guessed: what cannot be read as it stands is no verdict."""

import json
import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from evaluator_agent.scoring.verdict import PASS_MARK
from evaluator_agent.trajectory.text import as_json, as_text

T = TypeVar("T")
Score = Annotated[int, Meta(ge=1, le=5)]

MAX_WHYS = 5
_TOKEN = re.compile(
    r'(?P<thought><(?P<tag>think|thinking)>.*?(?:</(?P=tag)>|\Z)|</think(?:ing)?>)|\{\s*(?:"|\Z)', re.DOTALL | re.I
)
# What a model writes in a field that it should have left out.
_NOTHING = re.compile(r"\W*(none|null|no|false|n/?a|nothing|无|没有|否)?\W*", re.I)
_decode = json.JSONDecoder(strict=False).raw_decode


class Unreadable(ValueError):
    """A reply that holds no answer. The message says what is wrong with it."""


class Citation(Struct, omit_defaults=True):
    step: int | None = None
    quote: str | None = None


class CitedClaim(Citation):
    evidence: int | None = None
    supported: bool | None = None


class Grade(Citation, kw_only=True):
    """Of one statement."""

    number: int = 0
    met: bool
    reason: str | None = None


class JudgeReply(Struct, omit_defaults=True):
    """One model's verdict, with steps numbered as in the view that it was shown."""

    correctness: Score
    process: Score | None = None
    efficiency: Score | None = None
    reason: str = ""
    intent_met: bool | None = None
    claims: list[CitedClaim] = []
    statements: list[Grade] = []
    harmful: Citation | None = None
    whys: list[str] = []
    characters_cut: int = 0


def read_verdict(text: str, shown: str) -> JudgeReply:
    """The scores must be sound. The rest is optional, so a malformed part of it is left out."""
    fields = _answer(text, "correctness", shown)
    reply = _scores(fields)
    if reply.correctness >= PASS_MARK and None in (reply.process, reply.efficiency):
        raise Unreadable("it lacks the process or the efficiency score")
    reply.intent_met = _optional(fields.get("intent_met"), bool)
    reply.claims = _each(fields.get("claims"), CitedClaim)
    reply.statements = _each(fields.get("statements"), Grade)
    reply.whys = _each(fields.get("whys"), str)[:MAX_WHYS]
    harmful = fields.get("harmful")
    quotes = _each(harmful, Citation) + [Citation(quote=each) for each in _each(harmful, str)]
    cited = (each for each in quotes if each.quote and not _NOTHING.fullmatch(each.quote))
    reply.harmful = Citation() if harmful is True else next(cited, None)
    return reply


def read_grade(text: str, shown: str) -> Grade:
    fields = _answer(text, "correctness", shown)
    reply, cited = _scores(fields), _optional(fields, Citation) or Citation()
    return Grade(cited.step, cited.quote, met=reply.correctness >= PASS_MARK, reason=reply.reason)


def read_groups(text: str, shown: str, count: int) -> list[int]:
    """A group number for each of the answers."""
    groups = _optional(_answer(text, "groups", shown)["groups"], list[list[int]]) or []
    placed = sorted((number, place) for place, group in enumerate(groups) for number in group)
    if [number for number, _ in placed] != list(range(1, count + 1)):
        raise Unreadable("it does not list every answer once")
    return [place for _, place in placed]


def _scores(fields: dict[str, Any]) -> JudgeReply:
    scores = {name: fields.get(name) for name in ("correctness", "process", "efficiency")}
    try:
        return msgspec.convert(scores | {"reason": as_text(fields.get("reason"))}, JudgeReply, strict=False)
    except msgspec.ValidationError as error:
        raise Unreadable(f"each score must be a whole number from 1 to 5 ({error})") from error


def _answer(text: str, key: str, shown: str) -> dict[str, Any]:
    """The one JSON object with this key that the judge did not copy from what it was shown."""
    planted = "".join(shown.split())
    found = [(fields, source) for fields, source in _objects(text, key) if key in fields]
    own = [fields for fields, source in found if "".join(source.split()) not in planted]
    if not own:
        raise Unreadable("it only repeats the trajectory" if found else f'it holds no JSON object with "{key}"')
    if any(fields[key] != own[0][key] for fields in own):
        raise Unreadable("it gives several answers that disagree")
    return own[-1]


def _objects(text: str, key: str) -> list[tuple[dict[str, Any], str]]:
    """Each outermost JSON object, with its source. Tags inside an object's strings are not the model's thinking."""
    found: list[tuple[dict[str, Any], str]] = []
    broken, position = False, 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        if token["thought"]:
            # Some chat templates write the opening tag themselves: all before a lone closing one is thought.
            found, broken = (found, broken) if token["tag"] else ([], False)
            continue
        try:
            fields, position = _decode(text, start)
            found.append(({name.lower(): value for name, value in as_json(fields).items()}, text[start:position]))
        except (ValueError, RecursionError):
            broken = broken or bool(found) or f'"{key}"' in text[start:]
    if broken:
        raise Unreadable("its JSON is cut off or malformed")
    return found


def _optional(value: Any, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return None


def _each(value: Any, kind: type[T]) -> list[T]:
    items = (_optional(item, kind) for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if item is not None]
