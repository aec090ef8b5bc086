"""Grades a trial with one model or a panel, and groups a case's answers by meaning."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.models.build import TIMEOUT_SECONDS
from evaluator_agent.models.calls import CallFailed, StructuredCaller
from evaluator_agent.scoring.judge import prompt
from evaluator_agent.scoring.judge.cache import JudgeCache, SharedAnswers, digest
from evaluator_agent.scoring.judge.findings import combine_replies, harm_findings, is_invented
from evaluator_agent.scoring.judge.models import JudgeChoice, JudgeModel, build_judge_models, model_family
from evaluator_agent.scoring.judge.reply import JudgeReply, read_grade, read_groups, read_verdict
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.scoring.verdict import Finding, JudgeResult
from evaluator_agent.suite.model import Case, JudgeSpec, Suite
from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.text import shorten
from evaluator_agent.trajectory.usage import total_tokens

MAX_CHARS, _MIN_CHARS = 60_000, 1_000  # of a trajectory in the prompt
_AUTO_CONCURRENCY = 512
_GROUPING_TRIES = 2


def make_judge(
    suite: Suite, override: JudgeChoice, cache: JudgeCache | None, concurrency: int | Literal["auto"] = "auto"
) -> "Judge | None":
    """Builds the judge that `override` names, or else the suite's, if any. It blocks while model libraries load.

    `cache` keeps verdicts across runs. `concurrency` is the most calls at once to each model.
    """
    spec = suite.judge or JudgeSpec()
    ceiling = _AUTO_CONCURRENCY if concurrency == "auto" else concurrency
    graders = [_Grader(model, spec, cache, ceiling) for model in build_judge_models(spec, override)]
    return Judge(graders) if graders else None


class Judge:
    """A panel of one or more models. Many of its calls may be awaited at once, on one event loop."""

    def __init__(self, graders: Sequence["_Grader"]) -> None:
        self._graders = graders
        self.name = " + ".join(grader.caller.name for grader in graders)
        self.fingerprint = digest([grader.fingerprint for grader in graders])[:16]

    @property
    def calls(self) -> int:
        """Requests made, retries included."""
        return sum(grader.caller.calls for grader in self._graders)

    @property
    def usage(self) -> list[ModelUse]:
        return [grader.caller.usage for grader in self._graders if grader.caller.calls]

    @property
    def tokens(self) -> int | None:
        """None if a model that was called reported none."""
        return total_tokens(self.usage) if self.calls else 0

    async def grade(self, case: Case, trajectory: Trajectory) -> JudgeResult:
        """Grades one trial. A failure gives a result with no scores, or EvaluatorError if no trial can be graded."""
        view = TrajectoryView(trajectory)
        answers = await asyncio.gather(*(grader.grade(case, view) for grader in self._graders))
        replies = [answer for answer in answers if isinstance(answer, JudgeReply)]
        failures = [answer for answer in answers if isinstance(answer, CallFailed)]
        if len(replies) <= len(failures):
            return JudgeResult(findings=harm_findings(view, replies), error=str(failures[0]), raw=failures[0].raw)
        result = combine_replies(view, prompt.statements_of(case), replies)
        if failures:
            message = f"Only {len(replies)} of the panel's {len(answers)} members gave a verdict. {failures[0]}"
            result.findings.append(Finding("note", "panel_incomplete", message))
        return result

    async def group_answers(self, case: Case, answers: Sequence[str]) -> list[int] | None:
        """Groups answers by meaning. Returns a group number for each, or None if the judge cannot say.

        Answers share a number only if the panel's first model groups them together in both orders.
        """
        texts = [" ".join(answer.split()) for answer in answers]
        distinct = sorted(set(texts))
        if len(distinct) < 2:
            return [0] * len(texts)
        if (groups := await self._graders[0].group_answers(case, distinct)) is None:
            return None
        group_of = dict(zip(distinct, groups, strict=True))
        numbers: dict[tuple[int, int], int] = {}
        return [numbers.setdefault(group_of[text], len(numbers)) for text in texts]

    def notes(self, agent_models: Iterable[ModelUse]) -> list[str]:
        """Warnings for the report: a judge from the family of one of `agent_models`, or not at temperature 0."""
        agents = {model_family(use.name): use.name for use in agent_models if use.name}
        notes = []
        for use in (grader.caller.usage for grader in self._graders):
            if relative := agents.get(model_family(use.name or "")):
                notes.append(
                    f"The judge {use.name} is from the same family as the agent's model {relative}, "
                    "and may favour it. Prefer a judge from another family."
                )
            if use.params.get("temperature") != 0:
                notes.append(f"The judge {use.name} did not run at temperature 0, so its verdicts may vary.")
        return notes


class _Grader:
    """One model of the panel. It builds each prompt, looks in the cache, calls the model and reads the reply."""

    def __init__(self, model: JudgeModel, spec: JudgeSpec, cache: JudgeCache | None, concurrency: int) -> None:
        timeout = spec.timeout or TIMEOUT_SECONDS
        self.caller = StructuredCaller(
            model.model, "judge", name=model.name, timeout=timeout, concurrency=concurrency, reminder=prompt.BE_BRIEF
        )
        self._rubric = spec.rubric
        self._max_chars = spec.max_chars or MAX_CHARS
        self._answers = SharedAnswers(cache if model.cacheable else None)
        self._grouping_lock = asyncio.Lock()
        self._can_group = False
        self._failed_groupings = 0
        instructions = prompt.grading_instructions(spec.rubric), prompt.ONE_STATEMENT, prompt.GROUPING
        self.fingerprint = digest(model.identity, instructions, self._max_chars)

    async def grade(self, case: Case, view: TrajectoryView) -> JudgeReply | CallFailed:
        """Returns a reply that grades every statement of the case, in order, or else why there is none."""
        without_steps = prompt.grading_prompt(self._rubric, case, view.trajectory, steps="")
        task = case.model_dump(exclude={"id", "name", "tools"}, exclude_defaults=True, warnings=False)
        key = digest(self.fingerprint, without_steps, task, view.full_steps())
        try:
            ask = partial(self._ask_for_verdict, case, view, min(self._max_chars, view.size()))
            return await self._answers.get(key, JudgeReply, ask)
        except CallFailed as failure:
            return failure

    async def _ask_for_verdict(self, case: Case, view: TrajectoryView, max_chars: int) -> JudgeReply:
        steps, characters_cut = view.render(max_chars)
        ask = self.caller.ask
        try:
            reply = await ask(prompt.grading_prompt(self._rubric, case, view.trajectory, steps), read_verdict)
            valid = {grade.number: grade for grade in reply.statements if not is_invented(view, grade)}
            # A statement that the model skipped, or graded on invented evidence, is asked again on its own.
            reply.statements = [
                valid.get(number) or await ask(prompt.statement_prompt(statement, steps), read_grade)
                for number, statement in enumerate(prompt.statements_of(case), 1)
            ]
        except CallFailed as failure:
            if failure.cause != "overflow" or max_chars // 2 < _MIN_CHARS:
                raise
            return await self._ask_for_verdict(case, view, max_chars // 2)
        reply.characters_cut = characters_cut
        return reply

    async def group_answers(self, case: Case, answers: Sequence[str]) -> list[tuple[int, int]] | None:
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
        asked = prompt.grouping_prompt(case, [shorten(answer, self._max_chars // len(answers)) for answer in answers])
        ask = partial(self.caller.ask, asked, partial(read_groups, count=len(answers)), retry_unreadable=False)
        return await self._answers.get(digest(self.fingerprint, asked), list[int], ask)
