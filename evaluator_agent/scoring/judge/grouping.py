"""Groups the answers that each case's rounds gave by meaning, for result consistency. One call serves many cases."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import msgspec

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.models.batch import BatchCaller
from evaluator_agent.models.calls import CallFailed, Prompt, StructuredCaller
from evaluator_agent.models.replies import UnreadableReply, read_struct
from evaluator_agent.scoring.judge.cache import ReplyCache, digest
from evaluator_agent.scoring.judge.models import JudgeModel
from evaluator_agent.scoring.judge.prompt import DATA_ONLY, fenced
from evaluator_agent.scoring.judge.view import indented
from evaluator_agent.suite.model import Case
from evaluator_agent.suite.text_search import fold
from evaluator_agent.trajectory.text import shorten

GROUPING = f"""You are given tasks, each followed by its numbered answers. {DATA_ONLY}
For each task, group its answers that mean the same: the same outcome and facts, whatever the wording, length or \
language. Never put the answers to two tasks in one group.
Reply with one JSON object that lists every number once: {{"groups": [[N, ...], ...]}}"""

# In a longer list, a model loses its place.
_MAX_PACKED_ANSWERS = 75
_MAX_TASK_CHARS = 600
# These go first, so that a model that cannot group costs a large run only this many calls.
_FIRST_PACKS = 8


class _AnswerSet(NamedTuple):
    """One case's distinct answers, in the order in which they are shown."""

    task: str
    answers: tuple[str, ...]

    def backwards(self) -> "_AnswerSet":
        return _AnswerSet(self.task, self.answers[::-1])


_Pack = list[_AnswerSet]  # what one call asks


class _Groups(msgspec.Struct):
    groups: list[Any]


class AnswerGrouper:
    """Asks one model which answers mean the same. Each case is cached by itself, whatever it was packed with."""

    def __init__(
        self, caller: StructuredCaller | BatchCaller, model: JudgeModel, cache: ReplyCache | None, max_chars: int
    ) -> None:
        self._caller, self._max_chars = caller, max_chars
        self._fingerprint, self._cache = digest(model.identity, GROUPING), cache if model.cacheable else None
        self._groups: dict[_AnswerSet, list[int]] = {}

    @property
    def has_answered(self) -> bool:
        """Whether the model is known to be up. Until then, `group_answers` should wait for its other calls."""
        return self._caller.has_answered

    async def group_answers(self, cases: Sequence[tuple[Case, Sequence[str]]]) -> list[list[int] | None]:
        """For each case, a group number for each of its answers, or None if the judge cannot say.

        Answers share a number only if they are the same text, or the model groups them together in both orders.
        """
        distinct = await in_thread(lambda: [_distinct(answers) for _, answers in cases])
        questions = [self._question(case, texts) for (case, _), (texts, _) in zip(cases, distinct, strict=True)]
        await self._ask_both_ways([each for each in dict.fromkeys(questions) if len(each.answers) > 1])
        return [self._numbers(question, places) for question, (_, places) in zip(questions, distinct, strict=True)]

    def _question(self, case: Case, answers: Sequence[str]) -> _AnswerSet:
        said = [case.task_description, *(turn.user for turn in case.turns), case.user.goal if case.user else None]
        task = shorten("\n".join(filter(None, said)), _MAX_TASK_CHARS)
        return _AnswerSet(task, tuple(shorten(answer, self._max_chars // len(answers)) for answer in answers))

    def _numbers(self, question: _AnswerSet, places: list[int]) -> list[int] | None:
        if len(question.answers) < 2:
            return places
        forwards, backwards = self._groups.get(question), self._groups.get(question.backwards())
        if not forwards or not backwards:
            return None
        numbers: dict[tuple[int, int], int] = {}
        return [numbers.setdefault((forwards[place], backwards[-1 - place]), len(numbers)) for place in places]

    async def _ask_both_ways(self, questions: list[_AnswerSet]) -> None:
        orders = questions, [each.backwards() for each in reversed(questions)]
        await in_thread(self._load, [*orders[0], *orders[1]])
        if isinstance(self._caller, BatchCaller):
            # A reply is found by its request's hash, so the packs must not depend on what has been answered.
            await self._ask_all([pack for order in orders for pack in self._packs(order) if self._unanswered(pack)])
            return
        if self._caller.calls and not self.has_answered:  # it is down
            return
        packs = [pack for order in orders for pack in self._packs(self._unanswered(order))]
        await self._ask_all(packs[:_FIRST_PACKS])
        if self._groups:
            await self._ask_all(packs[_FIRST_PACKS:])
            left = (self._packs(self._unanswered(order), _MAX_PACKED_ANSWERS // 2) for order in orders)
            await self._ask_all([pack for smaller in left for pack in smaller])

    def _unanswered(self, questions: list[_AnswerSet]) -> list[_AnswerSet]:
        return [each for each in questions if each not in self._groups]

    def _packs(self, questions: list[_AnswerSet], max_answers: int = _MAX_PACKED_ANSWERS) -> Iterator[_Pack]:
        pack: _Pack = []
        chars = answers = 0
        for question in questions:
            size = len(question.task) + sum(map(len, question.answers))
            if pack and (chars + size > self._max_chars or answers + len(question.answers) > max_answers):
                yield pack
                pack, chars, answers = [], 0, 0
            pack.append(question)
            chars, answers = chars + size, answers + len(question.answers)
        if pack:
            yield pack

    async def _ask_all(self, packs: list[_Pack]) -> None:
        await asyncio.gather(*map(self._ask, packs))

    async def _ask(self, pack: _Pack) -> None:
        try:
            found = await self._caller.ask(_prompt(pack), partial(_read_groups, pack), retry_unreadable=False)
        except CallFailed as failure:
            if failure.cause == "overflow" and (half := len(pack) // 2):
                await self._ask_all([pack[:half], pack[half:]])
        except EvaluatorError:  # no verdict depends on this call, so it does not stop the run
            pass
        else:
            self._groups |= found
            await in_thread(self._save, found)

    def _load(self, questions: list[_AnswerSet]) -> None:
        for question in self._unanswered(questions):
            if self._cache and (stored := self._cache.get(digest(self._fingerprint, question))):
                self._groups[question] = msgspec.json.decode(stored)

    def _save(self, found: dict[_AnswerSet, list[int]]) -> None:
        if self._cache:
            for question, groups in found.items():
                self._cache.put(digest(self._fingerprint, question), msgspec.json.encode(groups))


def _distinct(answers: Sequence[str]) -> tuple[list[str], list[int]]:
    """The answers that differ in more than spacing, case, width and a full stop, and each answer's place among them."""
    keys = [" ".join(fold(answer).casefold().split()).rstrip(".。") for answer in answers]
    texts = dict(sorted(zip(keys, (" ".join(answer.split()) for answer in answers), strict=True)))
    places = {key: place for place, key in enumerate(texts)}
    return list(texts.values()), [places[key] for key in keys]


def _prompt(pack: _Pack) -> Prompt:
    numbers, lines = count(1), []
    for task, answers in pack:
        lines += [f"[task] {indented(task)}", *(f"[{next(numbers)}] {indented(answer)}" for answer in answers)]
    return Prompt(GROUPING, fenced("\n".join(lines)))


def _read_groups(pack: _Pack, text: str, asked: str) -> dict[_AnswerSet, list[int]]:
    """The group of each answer, for the cases whose answers the reply all lists once."""
    try:
        groups = read_struct(_Groups, "groups", text, asked).groups
    except UnreadableReply:
        return {}
    listed_in = defaultdict(list)
    for index, group in enumerate(groups):
        for number in group if isinstance(group, list) else [group]:
            listed_in[str(number)].append(index)
    numbers = count(1)
    found = {question: [listed_in[str(next(numbers))] for _ in question.answers] for question in pack}
    return {
        question: [index for (index,) in places]
        for question, places in found.items()
        if all(len(each) == 1 for each in places)
    }
