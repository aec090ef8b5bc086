"""The `judge` node: asks the judge about each finished trial. No other node calls the judge."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.results import scored_results
from evaluator_agent.graph.batch_files import describe_requests, only_writes_requests
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.state import State, pending_trials
from evaluator_agent.models.batch import Batch
from evaluator_agent.scoring.judge.comparison import Rivals
from evaluator_agent.scoring.judge.judge import Judge
from evaluator_agent.scoring.verdict import Finding, JudgeResult
from evaluator_agent.store.database import GroupCommit
from evaluator_agent.suite.model import Case, Trial
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.text import MAX_CHARS, shorten

POLL_SECONDS = 0.1
_READ_AT_ONCE = 64  # their calls are under way while the verifier reads the next trials


class _Question(NamedTuple):
    position: int
    case: Case
    trajectory: Trajectory
    suspicions: list[Finding]


async def judge(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    if (model := resources.judge) is None:
        return {}
    # The calls show under this node in callbacks and tracing, but stay out of a parent graph's message stream.
    var_child_runnable_config.set({"callbacks": context.callbacks, "tags": [TAG_NOSTREAM]})

    if model.batch and not model.batch.written and (path := resources.options.get("batch_out")):
        written = await _write_requests(resources, model, model.batch, path)
        if only_writes_requests(resources.options):
            return {"stop": written}
        resources.run.header.notes.append(written)
    if only_writes_requests(resources.options):
        return {}

    grading, pool = _Grading(resources, model, context.rivals), resources.pool
    pending, update = pending_trials(state), State()
    try:
        await grading.start(state.get("finished", []))
        # Trials that finish meanwhile are graded too, so that one slow call holds up no other.
        while await grading.is_busy_after(POLL_SECONDS) and pending:
            await grading.start(finished := pool.take_finished())
            pending -= len(finished)
        is_last = not pending and state["dispatched"] == len(resources.schedule.order)
        # The answers are all known, so comparing them waits only for a sign that the judge is up.
        while is_last and not model.grouper.has_answered and await grading.is_busy_after(POLL_SECONDS):
            pass
        if is_last and not (state.get("stop") or pool.stop_reason):
            update["answer_groups"] = await _group_answers(resources, model, grading.answered())
            await grading.commit.save()  # now, since the run may be stopped before another verdict comes
        await grading.is_busy_after(None)
    finally:
        await grading.cancel()

    stop = state.get("stop") or pool.stop_reason
    return update | State(finished=list(grading.trials), pending=pending, stop=stop, tokens_spent=pool.tokens_spent)


class _Grading:
    """The judge's calls for the finished trials. Each result is stored as it arrives."""

    def __init__(self, resources: RunResources, model: Judge, rivals: Rivals | None) -> None:
        self.trials: dict[int, tuple[Trial, Trajectory]] = {}
        self.commit = GroupCommit(partial(_save, resources, model))
        self._resources, self._model, self._rivals = resources, model, rivals
        self._results: dict[int, JudgeResult] = {}
        self._calls: set[asyncio.Task[None]] = set()

    async def start(self, positions: list[int]) -> None:
        """Take these trials in, and start a call for each that needs one."""
        for first in range(0, len(positions), _READ_AT_ONCE):
            chunk = positions[first : first + _READ_AT_ONCE]
            trials, results, questions = await in_thread(_read_trials, self._resources, chunk)
            self._results |= results
            self.trials |= {trial.position: (trial, trajectory) for trial, trajectory in trials}
            self._calls |= {asyncio.create_task(self._grade(*question)) for question in questions}

    async def is_busy_after(self, seconds: float | None) -> bool:
        """Wait at most this long for the calls, and say whether any is left."""
        if self._calls:
            done, self._calls = await asyncio.wait(self._calls, timeout=seconds)
            await asyncio.gather(*done)
        return bool(self._calls)

    async def cancel(self) -> None:
        for call in self._calls:
            call.cancel()
        if self._calls:  # a trial may have some of its answers, such as one member's of a panel
            await in_thread(self._model.save_answers)

    def answered(self) -> list[tuple[Trial, Trajectory]]:
        """The trials, less those that an outage of the agent's model or of the judge has left unscored."""
        return [
            (trial, trajectory)
            for position, (trial, trajectory) in self.trials.items()
            if not trajectory.outage and (position not in self._results or self._results[position].scores)
        ]

    async def _grade(self, position: int, case: Case, trajectory: Trajectory, suspicions: list[Finding]) -> None:
        resources = self._resources
        try:
            result = await resources.scoring.grade(self._model, case, trajectory, suspicions)
            if self._rivals and (trial_id := self.trials[position][0].id) in self._rivals.trials:
                previews = resources.run.images_folder
                result.comparison = await self._model.compare(case, trajectory, previews, self._rivals, trial_id)
        except EvaluatorError as error:  # the judge cannot be used at all
            resources.pool.stop(str(error))
            result = JudgeResult(error=str(error))
        resources.pool.check_budget()
        self._results[position], encoded = resources.masker.encode(result)
        await self.commit.save((position, encoded))


def _read_trials(
    resources: RunResources, positions: list[int]
) -> tuple[list[tuple[Trial, Trajectory]], dict[int, JudgeResult], list[_Question]]:
    """The stored trials, the judge's results so far, and the questions about those that have no scores."""
    trials, results = resources.run.trajectories_at(positions), resources.run.judge_results_at(positions)
    graded = {position for position, result in results.items() if result.scores}
    return trials, results, list(_trials_to_ask(resources, (each for each in trials if each[0].position not in graded)))


def _trials_to_ask(resources: RunResources, trials: Iterable[tuple[Trial, Trajectory]]) -> Iterator[_Question]:
    """The trials whose verdict the judge could change, each with the verifier's suspicions for it to settle."""
    for trial, trajectory in trials:
        case = resources.case_of(trial)
        if (suspicions := resources.scoring.questions(case, trajectory)) is not None:
            yield _Question(trial.position, case, trajectory, suspicions)


async def _write_requests(resources: RunResources, model: Judge, batch: Batch, path: str) -> str:
    """Write the requests that the whole run still needs, and say so. Its trajectories are all in the store."""
    for _, case, trajectory, suspicions in _trials_to_ask(resources, resources.run.trajectories()):
        await resources.scoring.grade(model, case, trajectory, suspicions)
    await _group_answers(resources, model, [])
    await in_thread(batch.write_requests, Path(path))
    return describe_requests(batch, path)


async def _group_answers(
    resources: RunResources, model: Judge, unverified: Iterable[tuple[Trial, Trajectory]]
) -> dict[str, int]:
    """For result consistency: which rounds of each case gave answers that mean the same."""
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    if model.batch:  # the requests are written before any verdict is known, and must be the same afterwards
        unverified = (each for each in resources.run.trajectories() if not each[1].outage)
    else:
        for result in scored_results(resources.results.values()):
            answers[result.case_id][result.id] = result.answer
    for trial, trajectory in unverified:
        answers[resources.case_of(trial).id][trial.id] = shorten(trajectory.answer, MAX_CHARS)
    repeated = [case for case in resources.run.suite.cases if len(answers[case.id]) > 1 and case.set != "selfcheck"]
    found = await model.grouper.group_answers([(case, [*answers[case.id].values()]) for case in repeated])
    return {
        trial_id: group
        for case, groups in zip(repeated, found, strict=True)
        if groups
        for trial_id, group in zip(answers[case.id], groups, strict=True)
    }


def _save(resources: RunResources, model: Judge, rows: list[tuple[int, bytes]]) -> None:
    """Store judge results together with the answers to cache, and what the run has spent on the judge so far."""
    with resources.run.store.transaction():
        resources.run.save_judge_results(rows)
        model.save_answers()
        resources.scoring.save_judge_use(model)
