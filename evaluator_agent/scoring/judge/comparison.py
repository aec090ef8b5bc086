"""Has one model say which of two trials did a task better. It is asked blind, and in both orders."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.translation import t
from evaluator_agent.models.batch import BatchCaller
from evaluator_agent.models.calls import CallFailed, Prompt, StructuredCaller
from evaluator_agent.models.replies import UnreadableReply, extract_json
from evaluator_agent.scoring.judge.cache import SharedAnswers, digest
from evaluator_agent.scoring.judge.prompt import DATA_ONLY, fenced, for_reader, statements_of
from evaluator_agent.scoring.judge.sight import MAX_IMAGES, Sight, describe_unseen, look_at
from evaluator_agent.scoring.judge.view import Part, chars_per_part, file_parts
from evaluator_agent.scoring.verdict import BlindChoice
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.outputs import outputs_of
from evaluator_agent.trajectory.text import as_text

_COMPARING = f"""Two responses, A and B, were made for one task. Say which serves the user better. {DATA_ONLY}
Judge the work itself: the replies and the files. Following the request comes first, then truth, then craft. Their \
order means nothing, and length, self-praise and remarks on how the work was made earn nothing.
Reply with one JSON object, with the reason in the user's language: {{"reason": "brief", "better": "A"|"B"|"tie"}}
Say "tie" unless one is clearly better."""
_MIN_CHARS = 1_000
_CHOICE = re.compile(r"\W*(?:response\s+)?(a|b|tie)\W*", re.IGNORECASE)


class Rivals(Struct):
    """The trials of another run, with which a run's own are compared."""

    trials: Mapping[str, Trajectory]  # by trial id
    previews: Path  # the folder of their images
    inputs: Mapping[str, Sequence[Part]]  # the text of each case's input files
    redact: Callable[[Case, str], str]  # takes out the words that would tell one run from the other


class Response(Struct):
    """All that the judge is shown of one trial. Its calls and its prompt are left out, as they would give it away."""

    parts: list[Part]
    sight: Sight


class _Preference(Struct):
    better: str
    reason: str


def response_of(trajectory: Trajectory, previews: Path | None, redact: Callable[[str], str]) -> Response:
    said = [
        Part("[user]", event.content) if event.event_type == "user_input" else Part("[reply]", redact(event.content))
        for event in trajectory.events
        if event.event_type in ("user_input", "model_output") and not event.internal and event.parent is None
    ]
    # Of the replies to one message, the earlier ones tell of the steps on the way.
    following = [*(part.label for part in said[1:]), None]
    last = [part for part, after in zip(said, following, strict=False) if (part.label, after) != ("[reply]",) * 2]
    files = outputs_of(trajectory)
    for file in files:
        file.path, file.text = redact(file.path) or f"file{Path(file.path).suffix}", redact(file.text)
    return Response([*last, *file_parts(files)], look_at(files, previews, MAX_IMAGES // 2))


class Comparer:
    """Compares with one model of the panel."""

    def __init__(
        self,
        caller: StructuredCaller | BatchCaller,
        answers: SharedAnswers,
        fingerprint: str,
        rubric: str | None,
        max_chars: int,
    ) -> None:
        self._caller, self._answers, self._fingerprint, self._max_chars = caller, answers, fingerprint, max_chars
        self._instructions = _COMPARING + (f"\nThe team's own rubric:\n{rubric}" if rubric else "")

    async def compare(self, case: Case, inputs: Sequence[Part], own: Response, rival: Response) -> BlindChoice:
        for sight in (own.sight, rival.sight):
            images = [file for file in sight.unseen.values() if file.image]
            if images and not sight.images and not any(f.kind == "document" and not f.problem for f in sight.files):
                return BlindChoice(None, describe_unseen(images))
        if (own.parts, own.sight.images) == (rival.parts, rival.sight.images):
            return BlindChoice("tie", t("The two are the same."))
        orders = (self._choose(case, inputs, *order, self._max_chars) for order in ((own, rival), (rival, own)))
        first, second = await asyncio.gather(*orders)
        if isinstance(first, CallFailed) or isinstance(second, CallFailed):
            return BlindChoice(None, str(first if isinstance(first, CallFailed) else second))
        match first.better, second.better:
            case "a", "b":
                return BlindChoice("own", first.reason)
            case "b", "a":
                return BlindChoice("rival", second.reason)  # in either case, the reason calls the winner A
            case "tie", "tie":
                return BlindChoice("tie", first.reason)
        return BlindChoice("tie", t("The judge's choice changed with the order."), order_mattered=True)

    async def _choose(
        self, case: Case, inputs: Sequence[Part], a: Response, b: Response, max_chars: int
    ) -> _Preference | CallFailed:
        cap = chars_per_part([*inputs, *a.parts, *b.parts], max_chars)

        def shown(parts: Sequence[Part]) -> str:
            return fenced("\n".join(part.shown(cap) for part in parts))

        lines = [
            case.expected_result and f"A good result: {case.expected_result}",
            *(f"Wanted: {statement}" for statement in statements_of(case)),
            f"The user's files:\n{shown(inputs)}" if inputs else None,
            f"Response A:\n{shown(a.parts)}\nResponse B:\n{shown(b.parts)}",
            *a.sight.notes("response A"),
            *b.sight.notes("response B"),
        ]
        images = (*a.sight.images.values(), *b.sight.images.values())
        prompt = Prompt(for_reader(self._instructions), "\n".join(filter(None, lines)), images)
        try:
            ask = partial(self._caller.ask, prompt, _read_choice)
            return await self._answers.get(digest(self._fingerprint, prompt), _Preference, ask)
        except CallFailed as failure:
            if failure.cause != "overflow" or max_chars // 2 < _MIN_CHARS:
                return failure
            return await self._choose(case, inputs, a, b, max_chars // 2)


def combine_comparisons(votes: Sequence[BlindChoice]) -> BlindChoice:
    """A panel's choice needs a majority of its members. Where most could not choose, there is none."""
    for choice in ("own", "rival", "tie"):
        if 2 * len(agreeing := [vote for vote in votes if vote.better == choice]) > len(votes):
            return agreeing[0]
    failed = [vote for vote in votes if vote.better is None]
    return failed[0] if 2 * len(failed) >= len(votes) else BlindChoice("tie", t("The panel disagreed."))


def _read_choice(text: str, question: str) -> _Preference:
    fields = extract_json(text, "better", question)
    if not (choice := _CHOICE.fullmatch(as_text(fields["better"]))):
        raise UnreadableReply(t('"better" must be "A", "B" or "tie"'))
    return _Preference(choice[1].lower(), as_text(fields.get("reason")))
