"""The questions that one member of the judge is asked."""

import asyncio
from collections.abc import Sequence
from functools import partial

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.models.build import TIMEOUT_SECONDS
from evaluator_agent.scoring.judge import prompt
from evaluator_agent.scoring.judge.cache import SharedAnswers, digest
from evaluator_agent.scoring.judge.caller import Caller, NoAnswer
from evaluator_agent.scoring.judge.findings import is_invented
from evaluator_agent.scoring.judge.models import JudgeModel
from evaluator_agent.scoring.judge.reply import JudgeReply, read_grade, read_groups, read_verdict
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.suite.model import Case, JudgeSpec
from evaluator_agent.trajectory.text import shorten

MAX_CHARS = 60_000
_FEWEST_CHARS = 1_000
_GROUPING_TRIES = 2


class Grader:
    """Asks one model for verdicts and for meanings, and shares its answers."""

    def __init__(self, member: JudgeModel, spec: JudgeSpec, cache: SqliteJudgeCache | None, concurrency: int) -> None:
        self.caller = Caller(member, spec.timeout or TIMEOUT_SECONDS, concurrency)
        self._rubric = spec.rubric
        self._max_chars = spec.max_chars or MAX_CHARS
        self._shared = SharedAnswers(cache if member.known else None)
        self._grouping = asyncio.Lock()
        self._can_group = False
        self._failed_groupings = 0
        instructions = prompt.grading_instructions(spec.rubric), prompt.ONE_STATEMENT, prompt.MEANINGS
        self.fingerprint = digest(member.identity, instructions, self._max_chars)

    async def verdict(self, case: Case, view: TrajectoryView) -> JudgeReply:
        """A reply that grades every statement of the case, in order. Raises NoAnswer."""
        asked = prompt.grading_prompt(self._rubric, case, view.trajectory, steps="")
        task = case.model_dump(exclude={"id", "name", "tools"}, exclude_defaults=True, warnings=False)
        key = digest(self.fingerprint, asked, task, view.whole())
        return await self._shared.get(key, JudgeReply, lambda: self._fitted_verdict(case, view))

    async def _fitted_verdict(self, case: Case, view: TrajectoryView) -> JudgeReply:
        room = min(self._max_chars, view.size())
        while True:
            try:
                return await self._verdict(case, view, room)
            except NoAnswer as failure:
                room //= 2
                if failure.trouble != "too long" or room < _FEWEST_CHARS:
                    raise

    async def _verdict(self, case: Case, view: TrajectoryView, room: int) -> JudgeReply:
        steps, cut = view.render(room)
        reply = await self.caller.ask(prompt.grading_prompt(self._rubric, case, view.trajectory, steps), read_verdict)
        sound = {grade.number: grade for grade in reply.statements if not is_invented(view, grade)}
        reply.characters_cut = cut
        # A statement that the model skipped, or graded on invented evidence, is put to it alone.
        reply.statements = [
            sound.get(number) or await self.caller.ask(prompt.statement_prompt(statement, steps), read_grade)
            for number, statement in enumerate(prompt.statements_of(case), 1)
        ]
        return reply

    async def meanings(self, case: Case, answers: Sequence[str]) -> list[tuple[int, int]] | None:
        """Each answer's group when read forwards, and when read backwards."""
        if not self._can_group:
            # One at a time until the model has shown that it can, so that one that cannot costs two calls a run.
            async with self._grouping:
                if self._failed_groupings >= _GROUPING_TRIES:
                    return None
                if not self._can_group:
                    groups = await self._both_orders(case, answers)
                    self._can_group = groups is not None
                    self._failed_groupings += groups is None
                    return groups
        return await self._both_orders(case, answers)

    async def _both_orders(self, case: Case, answers: Sequence[str]) -> list[tuple[int, int]] | None:
        try:
            forwards, backwards = await self._groups(case, answers), await self._groups(case, answers[::-1])
        except (NoAnswer, EvaluatorError):  # every trial has its verdict by now, so the run goes on
            return None
        return list(zip(forwards, reversed(backwards), strict=True))

    async def _groups(self, case: Case, answers: Sequence[str]) -> list[int]:
        asked = prompt.meanings_prompt(case, [shorten(answer, self._max_chars // len(answers)) for answer in answers])
        ask = partial(self.caller.ask, asked, partial(read_groups, count=len(answers)), insist=False)
        return await self._shared.get(digest(self.fingerprint, asked), list[int], ask)
