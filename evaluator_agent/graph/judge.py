"""The `judge` node: asks the judge about each trial of the batch. No other node calls the judge."""

import asyncio
from collections import defaultdict
from functools import partial

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.results import scored_results
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.state import State, pending_trials
from evaluator_agent.scoring.judge.judge import Judge
from evaluator_agent.scoring.verdict import JudgeResult
from evaluator_agent.store.database import GroupCommit
from evaluator_agent.suite.model import Trial
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.usage import add_usage


async def judge(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    if (model := resources.judge) is None:
        return {}
    # The calls show under this node in callbacks and tracing, but stay out of a parent graph's message stream.
    var_child_runnable_config.set({"callbacks": context.callbacks, "tags": [TAG_NOSTREAM]})

    run, positions = resources.run, state.get("batch", [])
    batch = await in_thread(run.trajectories_at, positions)
    results = await in_thread(run.judge_results_at, positions)
    commit = GroupCommit(partial(_save, resources, model))

    async def grade(trial: Trial, trajectory: Trajectory) -> None:
        case, custom, earlier = resources.case_of(trial), resources.custom, results.get(trial.position)
        if (earlier and earlier.scores) or (not custom and resources.scorer.needs_no_judge(case, trajectory)):
            return
        try:
            result = await (custom.grade(model, case, trajectory) if custom else model.grade(case, trajectory))
        except EvaluatorError as error:  # the judge cannot be used at all
            resources.pool.stop(str(error))
            result = JudgeResult(error=str(error))
        if result is None:
            return
        results[trial.position], encoded = resources.masker.encode(result)
        resources.pool.check_budget()
        await commit.save((trial.position, encoded))

    await asyncio.gather(*(grade(trial, trajectory) for trial, trajectory in batch))

    stop = state.get("stop") or resources.pool.stop_reason
    if stop or resources.custom or pending_trials(state) or state["dispatched"] < len(resources.schedule.order):
        return {"stop": stop}
    unscored = {position for position, result in results.items() if not result.scores}
    answered = [(trial, each) for trial, each in batch if not each.outage and trial.position not in unscored]
    groups = await _group_answers(resources, model, answered)
    await commit.save()
    return {"answer_groups": groups}


async def _group_answers(
    resources: RunResources, model: Judge, last_batch: list[tuple[Trial, Trajectory]]
) -> dict[str, int]:
    """For result consistency: which rounds of each case gave answers that mean the same."""
    cases = resources.run.suite.cases
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    for result in scored_results(resources.results.values()):
        answers[result.case_id][result.id] = result.answer
    for trial, trajectory in last_batch:
        answers[cases[trial.case_index].id][trial.id] = trajectory.answer
    repeated = {case.id: case for case in cases if len(answers[case.id]) > 1 and case.set != "selfcheck"}
    found = await asyncio.gather(
        *(model.group_answers(case, [*answers[case.id].values()]) for case in repeated.values())
    )
    return {
        trial_id: group
        for case_id, groups in zip(repeated, found, strict=True)
        if groups
        for trial_id, group in zip(answers[case_id], groups, strict=True)
    }


def _save(resources: RunResources, model: Judge, rows: list[tuple[int, bytes]]) -> None:
    """Store judge results together with what the run has spent on the judge so far."""
    run, (calls, usage) = resources.run, resources.earlier_judge_use
    run.header.judge_calls, run.header.judge_usage = calls + model.calls, add_usage(usage, model.usage)
    with run.store.transaction():
        run.save_judge_results(rows)
        if not resources.custom:
            run.save_header()
