"""Groups the answers that a case's rounds gave by meaning, for result consistency."""

import asyncio
from collections.abc import Sequence
from functools import partial

import msgspec

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.models.batch import BatchCaller, ReplyCache
from evaluator_agent.models.calls import CallFailed, Prompt, StructuredCaller
from evaluator_agent.models.replies import UnreadableReply, read_struct
from evaluator_agent.scoring.judge.cache import SharedAnswers, digest
from evaluator_agent.scoring.judge.models import JudgeModel
from evaluator_agent.scoring.judge.prompt import DATA_ONLY, fenced
from evaluator_agent.scoring.judge.view import indented
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.text import shorten

_GROUPING_TRIES = 2

GROUPING = f"""You are given numbered answers to one task. {DATA_ONLY}
Group the answers that mean the same: the same outcome and facts, whatever the wording, length or language.
Reply with one JSON object that lists every number once: {{"groups": [[N, ...], ...]}}"""


class _Reply(msgspec.Struct):
    groups: list[list[int]]


class AnswerGrouper:
    """Asks one model which answers mean the same."""

    def __init__(
        self, caller: StructuredCaller | BatchCaller, model: JudgeModel, cache: ReplyCache | None, max_chars: int
    ) -> None:
        self.caller, self.fingerprint, self._max_chars = caller, digest(model.identity), max_chars
        self._answers = SharedAnswers(cache if model.cacheable else None)
        self._grouping_lock = asyncio.Lock()
        self._can_group = False
        self._failed_groupings = 0

    async def group_answers(self, case: Case, answers: Sequence[str]) -> list[int] | None:
        """Returns a group number for each answer, or None if the judge cannot say."""
        texts = [" ".join(answer.split()) for answer in answers]
        distinct = sorted(set(texts))
        if len(distinct) < 2:
            return [0] * len(texts)
        if isinstance(self.caller, BatchCaller) or (groups := await self._group_distinct(case, distinct)) is None:
            return None
        group_of = dict(zip(distinct, groups, strict=True))
        numbers: dict[tuple[int, int], int] = {}
        return [numbers.setdefault(group_of[text], len(numbers)) for text in texts]

    async def _group_distinct(self, case: Case, answers: Sequence[str]) -> list[tuple[int, int]] | None:
        """Returns each answer's group when the list is shown forwards, and when it is shown backwards."""
        if not self._can_group:
            # One case at a time until the first success, so a model that cannot group costs only two calls a run.
            async with self._grouping_lock:
                if self._failed_groupings >= _GROUPING_TRIES:
                    return None
                if not self._can_group:
                    groups = await self._group_in_both_orders(case, answers)
                    self._can_group = groups is not None
                    self._failed_groupings += groups is None
                    return groups
        return await self._group_in_both_orders(case, answers)

    async def _group_in_both_orders(self, case: Case, answers: Sequence[str]) -> list[tuple[int, int]] | None:
        try:
            forwards, backwards = await self._group(case, answers), await self._group(case, answers[::-1])
        except (CallFailed, EvaluatorError):  # every trial has its verdict by now, so the run goes on
            return None
        return list(zip(forwards, reversed(backwards), strict=True))

    async def _group(self, case: Case, answers: Sequence[str]) -> list[int]:
        asked = grouping_prompt(case, [shorten(answer, self._max_chars // len(answers)) for answer in answers])
        ask = partial(self.caller.ask, asked, partial(read_groups, count=len(answers)), retry_unreadable=False)
        return await self._answers.get(digest(self.fingerprint, asked), list[int], ask)


def grouping_prompt(case: Case, answers: Sequence[str]) -> Prompt:
    goal = case.user.goal if case.user else None
    task = "\n".join(filter(None, [case.task_description, *(turn.user for turn in case.turns), goal]))
    numbered = (f"[{number}] {indented(answer)}" for number, answer in enumerate(answers, 1))
    return Prompt(GROUPING, fenced("\n".join(filter(None, [task and f"[task] {indented(task)}", *numbered]))))


def read_groups(text: str, question: str, count: int) -> list[int]:
    """Reads a reply to the grouping prompt, as a group number for each of the `count` answers."""
    groups = read_struct(_Reply, "groups", text, question).groups
    placed = sorted((number, index) for index, group in enumerate(groups) for number in group)
    if [number for number, _ in placed] != list(range(1, count + 1)):
        raise UnreadableReply("it does not list every answer once")
    return [index for _, index in placed]
