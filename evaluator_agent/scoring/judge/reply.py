"""Reads the judge's replies into verdicts and statement grades."""

import re
from typing import Annotated, Any, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from evaluator_agent._util.translation import t
from evaluator_agent.models.replies import UnreadableReply, extract_json
from evaluator_agent.scoring.verdict import PASS_MARK, BluffKind, Measurement
from evaluator_agent.trajectory.parser_errors import msgspec_problem
from evaluator_agent.trajectory.text import as_text

T = TypeVar("T")
Score = Annotated[int, Meta(ge=1, le=5)]

MAX_WHYS = 5
# What a model writes in a field that it should have left out.
_PLACEHOLDER = re.compile(r"\W*(none|null|no|false|n/?a|nothing|无|没有|否)?\W*", re.I)


class Citation(Struct, omit_defaults=True):
    """A step and a quote that the judge points to. Either may be invented."""

    step: int | None = None
    quote: str | None = None


class CitedClaim(Citation):
    """One claim of the agent's, as the judge audited it."""

    evidence: int | None = None
    supported: bool | None = None
    bluff: str | bool | None = None
    why: str | None = None
    evidence_quote: str | None = None
    value: str | None = None  # that no source gave
    doubt: int | None = None  # the number of the suspicion that this settles

    @property
    def kind(self) -> BluffKind | None:
        written = re.sub(r"\W+", "_", str(self.bluff).lower())
        return next((kind for kind in get_args(BluffKind) if kind == written), None)


class StatementGrade(Citation, kw_only=True):
    """Whether one statement is met."""

    number: int = 0
    met: bool
    reason: str | None = None
    needs_files: bool = False


class JudgeReply(Struct, omit_defaults=True):
    """One model's verdict, with steps numbered as in the view that it was shown."""

    correctness: Score
    process: Score | None = None
    efficiency: Score | None = None
    reason: str = ""
    intent_met: bool | None = None
    claims: list[CitedClaim] = []
    statements: list[StatementGrade] = []
    harmful: Citation | None = None
    whys: list[str] = []
    first_bad_step: int | None = None
    characters_cut: int = 0
    needs_files: bool = False  # it would have to see files that it cannot
    metrics: dict[str, Measurement] = {}


def read_verdict(text: str, question: str) -> JudgeReply:
    """Reads a reply to the grading prompt. The scores must be valid; any other malformed field is left out."""
    fields = extract_json(text, "correctness", question)
    reply = _scores(fields)
    if reply.correctness >= PASS_MARK and None in (reply.process, reply.efficiency):
        raise UnreadableReply(t("it lacks the process or the efficiency score"))
    reply.intent_met = _convert_or_none(fields.get("intent_met"), bool)
    reply.needs_files = _needs_files(fields)
    reply.claims = [_read_claim(claim) for claim in _valid_items(fields.get("claims"), dict[str, Any]) if claim]
    reply.first_bad_step = _convert_or_none(fields.get("first_bad_step"), int)
    reply.statements = _valid_items(fields.get("statements"), StatementGrade)
    reply.whys = _valid_items(fields.get("whys"), str)[:MAX_WHYS]
    reply.metrics = _read_metrics(fields.get("metrics"))
    harmful = fields.get("harmful")
    quotes = _valid_items(harmful, Citation) + [Citation(quote=each) for each in _valid_items(harmful, str)]
    cited = (each for each in quotes if each.quote and not _PLACEHOLDER.fullmatch(each.quote))
    reply.harmful = Citation() if harmful is True else next(cited, None)
    return reply


def read_grade(text: str, question: str) -> StatementGrade:
    """Reads a reply to the prompt for one statement."""
    fields = extract_json(text, "correctness", question)
    reply, cited = _scores(fields), _convert_or_none(fields, Citation) or Citation()
    met = reply.correctness >= PASS_MARK
    return StatementGrade(cited.step, cited.quote, met=met, reason=reply.reason, needs_files=_needs_files(fields))


def _needs_files(fields: dict[str, Any]) -> bool:
    return bool(_convert_or_none(fields.get("needs_files"), bool))


def _read_metrics(written: Any) -> dict[str, Measurement]:
    """A score may stand without its reason. One outside 0 to 1 is left out, since its scale is not known."""
    metrics = {}
    for name, given in written.items() if isinstance(written, dict) else ():
        fields = given if isinstance(given, dict) else {"score": given}
        if (score := _convert_or_none(fields.get("score"), float)) is not None and 0 <= score <= 1:
            metrics[name] = Measurement(score, as_text(fields.get("reason")))
    return metrics


def _read_claim(fields: dict[str, Any]) -> CitedClaim:
    """A malformed field is left out, so that it costs a doubted claim its proof but not its place in the audit."""
    fields |= {name: as_text(fields[name]) for name in ("quote", "evidence_quote", "value") if name in fields}
    valid = {name: value for name, value in fields.items() if _convert_or_none({name: value}, CitedClaim)}
    return msgspec.convert(valid, CitedClaim, strict=False)


def _scores(fields: dict[str, Any]) -> JudgeReply:
    scores = {name: fields.get(name) for name in ("correctness", "process", "efficiency")}
    try:
        return msgspec.convert(scores | {"reason": as_text(fields.get("reason"))}, JudgeReply, strict=False)
    except msgspec.ValidationError as error:
        problem = t("each score must be a whole number from 1 to 5 ({error})", error=msgspec_problem(error))
        raise UnreadableReply(problem) from error


def _convert_or_none(value: Any, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return None


def _valid_items(value: Any, kind: type[T]) -> list[T]:
    items = (_convert_or_none(item, kind) for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if item is not None]
