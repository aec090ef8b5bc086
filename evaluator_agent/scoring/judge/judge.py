"""The judge as a run uses it: one model, or a panel."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Literal

from evaluator_agent.models.limiter import MOST_AT_ONCE
from evaluator_agent.scoring.judge.cache import digest
from evaluator_agent.scoring.judge.caller import NoAnswer
from evaluator_agent.scoring.judge.findings import harm_findings, vote
from evaluator_agent.scoring.judge.grader import Grader
from evaluator_agent.scoring.judge.models import JudgeChoice, choose_members, family
from evaluator_agent.scoring.judge.prompt import statements_of
from evaluator_agent.scoring.judge.reply import JudgeReply
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.scoring.verdict import Finding, JudgeResult
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.suite.model import Case, JudgeSpec, Suite
from evaluator_agent.trajectory.events import ModelUse, Trajectory


class Judge:
    """Its coroutines may be awaited many at once, on one event loop."""

    def __init__(self, graders: Sequence[Grader]) -> None:
        self._graders = graders
        self.name = " + ".join(grader.caller.member.name for grader in graders)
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
        if any(use.input_tokens is None for use in self.usage):
            return None
        return sum((use.input_tokens or 0) + (use.output_tokens or 0) for use in self.usage)

    async def grade(self, case: Case, trajectory: Trajectory) -> JudgeResult:
        """Raises EvaluatorError if the judge cannot be used at all. Any other failure is an opinion with no scores."""
        view = TrajectoryView(trajectory)
        answers = await asyncio.gather(*(_verdict(grader, case, view) for grader in self._graders))
        replies = [answer for answer in answers if isinstance(answer, JudgeReply)]
        failures = [answer for answer in answers if isinstance(answer, NoAnswer)]
        if len(replies) <= len(failures):
            return JudgeResult(findings=harm_findings(view, replies), error=str(failures[0]), raw=failures[0].raw)
        opinion = vote(view, statements_of(case), replies)
        if failures:
            message = f"Only {len(replies)} of the panel's {len(answers)} members gave a verdict. {failures[0]}"
            opinion.findings.append(Finding("note", "panel_incomplete", message))
        return opinion

    async def group_answers(self, case: Case, answers: Sequence[str]) -> list[int] | None:
        """A group number for each answer, or None if the judge cannot say.

        Answers share a number only if the first member groups them together in both orders.
        """
        texts = [" ".join(answer.split()) for answer in answers]
        distinct = sorted(set(texts))
        if len(distinct) < 2:
            return [0] * len(texts)
        if (groups := await self._graders[0].meanings(case, distinct)) is None:
            return None
        group_of = dict(zip(distinct, groups, strict=True))
        numbers: dict[tuple[int, int], int] = {}
        return [numbers.setdefault(group_of[text], len(numbers)) for text in texts]

    def notes(self, agent_models: Iterable[ModelUse]) -> list[str]:
        """What a reader of the report should know of this judge."""
        agents = {family(use.name): use.name for use in agent_models if use.name}
        notes = []
        for use in (grader.caller.usage for grader in self._graders):
            if relative := agents.get(family(use.name or "")):
                notes.append(
                    f"The judge {use.name} is from the same family as the agent's model {relative}, "
                    "and may favour it. Prefer a judge from another family."
                )
            if use.params.get("temperature") != 0:
                notes.append(f"The judge {use.name} did not run at temperature 0, so its verdicts may vary.")
        return notes


def make_judge(
    suite: Suite, override: JudgeChoice, cache: SqliteJudgeCache | None, concurrency: int | Literal["auto"] = "auto"
) -> Judge | None:
    """The judge that the override names, else the suite's, else none. It blocks while model libraries load."""
    spec = suite.judge or JudgeSpec()
    ceiling = MOST_AT_ONCE if concurrency == "auto" else concurrency
    graders = [Grader(member, spec, cache, ceiling) for member in choose_members(spec, override)]
    return Judge(graders) if graders else None


async def _verdict(grader: Grader, case: Case, view: TrajectoryView) -> JudgeReply | NoAnswer:
    try:
        return await grader.verdict(case, view)
    except NoAnswer as failure:
        return failure
