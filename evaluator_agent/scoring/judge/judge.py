"""Grades a trial with one model or a panel."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.models.batch import Batch, BatchCaller
from evaluator_agent.models.build import TIMEOUT_SECONDS, batch_params, model_name
from evaluator_agent.models.calls import CallFailed, StructuredCaller
from evaluator_agent.scoring.judge import prompt
from evaluator_agent.scoring.judge.cache import BufferedCache, ReplyCache, SharedAnswers, digest
from evaluator_agent.scoring.judge.comparison import Comparer, Rivals, combine_comparisons, response_of
from evaluator_agent.scoring.judge.findings import combine_replies, harm_findings
from evaluator_agent.scoring.judge.grouping import AnswerGrouper
from evaluator_agent.scoring.judge.models import JudgeChoice, JudgeModel, build_judge_models, model_family
from evaluator_agent.scoring.judge.quotes import is_invented
from evaluator_agent.scoring.judge.reply import JudgeReply, StatementGrade, read_grade, read_verdict
from evaluator_agent.scoring.judge.sight import Sight, describe_unseen, look_at
from evaluator_agent.scoring.judge.view import Rendering, TrajectoryView
from evaluator_agent.scoring.verdict import PASS_MARK, BlindChoice, Finding, JudgeResult
from evaluator_agent.suite.metrics import rubrics_of
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.model_specs import JudgeSpec
from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.usage import total_tokens

MAX_CHARS, _MIN_CHARS = 60_000, 1_000  # of a trajectory in the prompt
_AUTO_CONCURRENCY = 512
_MAX_SUSPICIONS = 8


def make_judge(
    suite: Suite,
    override: JudgeChoice,
    cache: ReplyCache | None,
    concurrency: int | Literal["auto"] = "auto",
    batch: Batch | None = None,
) -> "Judge | None":
    """Builds the judge that `override` names, or else the suite's, if any. It blocks while model libraries load.

    `cache` keeps verdicts across runs. `concurrency` is the most calls at once to each model.
    With a `batch`, no model is called: replies come from it, and requests go to it.
    """
    spec = suite.judge or JudgeSpec()
    ceiling = _AUTO_CONCURRENCY if concurrency == "auto" else concurrency
    models = build_judge_models(spec, override, for_batch=batch is not None)
    buffered = BufferedCache(cache)
    graders = [_Grader(model, spec, buffered, ceiling, batch, rubrics_of(suite.metrics)) for model in models]
    return Judge(graders, suite, batch, buffered) if graders else None


class Judge:
    """A panel of one or more models. Many of its calls may be awaited at once, on one event loop."""

    def __init__(self, graders: Sequence["_Grader"], suite: Suite, batch: Batch | None, cache: BufferedCache) -> None:
        self._graders, self._suite, self.batch, self._cache = graders, suite, batch, cache
        self._masker = Masker(suite.secrets)
        self._has_answered = False
        self.name = " + ".join(grader.name for grader in graders)
        self.grouper = graders[0].grouper
        self.fingerprint = digest([grader.fingerprint for grader in graders])[:16]

    @property
    def calls(self) -> int:
        """Requests made, retries included."""
        return sum(grader.caller.calls for grader in self._graders)

    @property
    def usage(self) -> list[ModelUse]:
        """Of the models that answered. Another's unknown count would make every later total unknown."""
        return [grader.caller.usage for grader in self._graders if grader.caller.has_answered]

    @property
    def tokens(self) -> int | None:
        """What a budget counts, so not a batch's, which is already paid for. None if a model reported none."""
        return total_tokens(self.usage) if self.usage and not self.batch else 0

    def save_answers(self) -> None:
        """Writes the answers that have come since the last time to the cache, for later runs. It blocks."""
        self._cache.flush()

    async def grade(
        self, case: Case, trajectory: Trajectory, suspicions: Sequence[Finding] = (), previews: Path | None = None
    ) -> JudgeResult:
        """Grades one trial, and settles the first few of the verifier's `suspicions`.

        `previews` is the folder that holds the previews of the trial's output images.
        A failure gives a result with no scores, or EvaluatorError if no trial can be graded.
        """
        tools = self._suite.tools_for(case)
        descriptions = {name: spec.description for name, spec in tools.items() if spec.description}
        view = TrajectoryView(trajectory, self._masker.mask(descriptions), number_turns=bool(case.turns))
        suspicions = suspicions[:_MAX_SUSPICIONS]
        sights = [await grader.sight(view, previews) for grader in self._graders]
        given = await asyncio.gather(
            *(grader.grade(case, view, suspicions, sight) for grader, sight in zip(self._graders, sights, strict=True))
        )
        answers = [_unless_blind(case, answer, sight) for answer, sight in zip(given, sights, strict=True)]
        replies = [answer for answer in answers if isinstance(answer, JudgeReply)]
        failures = [answer for answer in answers if isinstance(answer, CallFailed)]
        self._has_answered |= bool(replies)
        if len(replies) <= len(failures):
            harm = harm_findings(view, [answer for answer in given if isinstance(answer, JudgeReply)])
            return JudgeResult(findings=harm, error=str(failures[0]), raw=failures[0].raw)
        result = combine_replies(view, prompt.statements_of(case), suspicions, replies)
        if failures:
            message = t(
                "Only {answered} of the panel's {members} members gave a verdict.",
                answered=len(replies),
                members=len(answers),
            )
            result.findings.append(Finding("note", "panel_incomplete", sentences([message, str(failures[0])])))
        return result

    async def compare(
        self, case: Case, trajectory: Trajectory, previews: Path, rivals: Rivals, trial_id: str
    ) -> BlindChoice:
        """Says whether this trial or its rival did better, at two calls to each model."""

        async def vote(grader: _Grader) -> BlindChoice:
            own, rival = [
                await in_thread(response_of, each, folder if grader.sees else None, partial(rivals.redact, case))
                for each, folder in ((trajectory, previews), (rivals.trials[trial_id], rivals.previews))
            ]
            return await grader.comparer.compare(case, rivals.inputs[case.id], own, rival)

        return combine_comparisons(await asyncio.gather(*map(vote, self._graders)))

    def notes(self, agent_models: Iterable[ModelUse]) -> list[str]:
        """Warnings for the report: a judge from the family of one of `agent_models`, or not at temperature 0."""
        agents = {model_family(use.name): use.name for use in agent_models if use.name}
        notes = [*self.batch.notes] if self.batch else []
        if self.batch and self.batch.replies and self.batch.requests and not self._has_answered:
            notes.append(
                t(
                    "The batch gave no verdict. If its requests were written in another language, give --lang as it "
                    "was for --batch-out."
                )
            )
        for use in (grader.caller.usage for grader in self._graders):
            if relative := agents.get(model_family(use.name or "")):
                notes.append(
                    t(
                        "The judge {judge} is from the same family as the agent's model {model}, and may favour it. "
                        "Prefer"
                        " a judge from another family.",
                        judge=use.name,
                        model=relative,
                    )
                )
            if use.params.get("temperature") != 0:
                notes.append(
                    t("The judge {judge} did not run at temperature 0, so its verdicts may vary.", judge=use.name)
                )
        return notes


def _unless_blind(case: Case, answer: JudgeReply | CallFailed, sight: Sight) -> JudgeReply | CallFailed:
    """A verdict does not count if the model says that it needs an unseen file, or if it passes what one must show."""
    if isinstance(answer, CallFailed) or not sight.unseen:
        return answer
    needed = []
    if answer.needs_files or any(grade.needs_files for grade in answer.statements):
        needed = list(sight.unseen.values())
    elif answer.correctness >= PASS_MARK:
        graded = list(zip(prompt.statements_of(case), answer.statements, strict=True))
        if all(grade.met for statement, grade in graded if statement.required):
            met = [statement.text for statement, grade in graded if grade.met]
            needed = sight.needed_for([*met, *filter(None, [case.expected_result])])
    return CallFailed("refused", describe_unseen(needed)) if needed else answer


class _Grader:
    """One model of the panel. It builds each prompt, looks in the cache, calls the model and reads the reply."""

    def __init__(
        self,
        model: JudgeModel,
        spec: JudgeSpec,
        cache: BufferedCache,
        concurrency: int,
        batch: Batch | None,
        rubrics: dict[str, str],
    ) -> None:
        self.name, timeout = model.name, spec.timeout or TIMEOUT_SECONDS
        self.caller: StructuredCaller | BatchCaller = (
            BatchCaller(batch, self.name, model_name(model.model), batch_params(model.model), cache)
            if batch
            else StructuredCaller(
                model.model, "judge", name=self.name, timeout=timeout, concurrency=concurrency, reminder=prompt.BE_BRIEF
            )
        )
        self._instructions = prompt.grading_instructions(spec.rubric, rubrics)
        self._max_chars = spec.max_chars or MAX_CHARS
        self._answers = SharedAnswers(cache if model.cacheable else None)
        self.grouper = AnswerGrouper(self.caller, model, cache.stored, self._max_chars)
        # Metrics have digests of their own, so that adding one keeps a baseline comparable.
        instructions = prompt.grading_instructions(spec.rubric), prompt.ONE_STATEMENT
        self.fingerprint = digest(model.identity, instructions, self._max_chars)
        self.comparer = Comparer(self.caller, self._answers, self.fingerprint, spec.rubric, self._max_chars)
        profile = getattr(model.model, "profile", None) or {}  # new in langchain-core 1.1
        self.sees = bool(profile.get("image_inputs")) if spec.images is None else spec.images

    async def sight(self, view: TrajectoryView, previews: Path | None) -> Sight:
        return await in_thread(look_at, view.files, previews) if self.sees and view.files else Sight(view.files)

    async def grade(
        self, case: Case, view: TrajectoryView, suspicions: Sequence[Finding], sight: Sight
    ) -> JudgeReply | CallFailed:
        """Returns a reply that grades every statement of the case, in order, or else why there is none."""
        framing = prompt.framing_of(self._instructions, case, view, suspicions, sight)
        task = case.model_dump(exclude={"id", "name", "tools"}, exclude_defaults=True, warnings=False)
        key = digest(self.fingerprint, framing, task, view.parts)
        try:
            ask = partial(self._ask_for_verdict, case, view, framing, min(self._max_chars, view.size()))
            return await self._answers.get(key, JudgeReply, ask)
        except CallFailed as failure:
            return failure

    async def _ask_for_verdict(
        self, case: Case, view: TrajectoryView, framing: prompt.Framing, max_chars: int
    ) -> JudgeReply:
        shown = view.render(max_chars)
        try:
            reply = await self.caller.ask(framing.for_verdict(shown), read_verdict)
            reply.statements = await self._grade_statements(case, view, framing, shown, reply.statements)
        except CallFailed as failure:
            if failure.cause != "overflow" or max_chars // 2 < _MIN_CHARS:
                raise
            return await self._ask_for_verdict(case, view, framing, max_chars // 2)
        reply.characters_cut = shown.characters_cut
        return reply

    async def _grade_statements(
        self,
        case: Case,
        view: TrajectoryView,
        framing: prompt.Framing,
        shown: Rendering,
        given: Sequence[StatementGrade],
    ) -> list[StatementGrade]:
        """Asks again, on its own, each statement that the model skipped or graded on invented evidence."""
        valid = {grade.number: grade for grade in given if not is_invented(view, grade)}
        grades, failure = [], None
        for number, statement in enumerate(prompt.statements_of(case), 1):
            try:
                asked = partial(framing.for_statement, statement, shown)
                grades.append(valid.get(number) or await self.caller.ask(asked(), read_grade))
            except CallFailed as error:
                if not isinstance(self.caller, BatchCaller):
                    raise
                failure = error  # the other questions go into the same batch
        if failure:
            message = sentences([t("A rubric statement needs a question of its own."), str(failure)])
            raise CallFailed(failure.cause, message, failure.raw)
        return grades
