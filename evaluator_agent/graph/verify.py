"""The `verify` node: reaches each trial's verdict in code, stores it, and decides whether the run goes on."""

from functools import partial
from itertools import starmap
from typing import Literal

from langgraph.types import Command

from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.resuming import mixed_trials
from evaluator_agent.graph.settle import extend_if_inconclusive, passes_early
from evaluator_agent.graph.state import State, pending_trials
from evaluator_agent.scoring.verdict import Verdict
from evaluator_agent.suite.model import Case, Trial
from evaluator_agent.trajectory.events import Trajectory

NextNode = Literal["dispatch", "review", "report"]


async def verify(state: State, context: RunContext) -> Command[NextNode]:
    resources = await context.load(state)
    if resources.metrics:
        await resources.metrics.measure(state.get("finished", []), resources.observed.sees_tools)
    await in_thread(_score, resources, state.get("finished", []))

    schedule, results, cursor = resources.schedule, resources.results, state["dispatched"]
    update = State(finished=[], scored=len(results))
    if reason := resources.pool.apply_stop_rule(results):
        state = state | State(stop=reason)
        update["stop"] = reason
    if pending_trials(state):
        return Command(update=update, goto="dispatch")
    if schedule.selfchecks_pass(results):
        update["stopped_early"] = await in_thread(schedule.is_sure_to_fail, cursor, results)
        if not (update["stopped_early"] or state.get("stop")):
            update["stopped_early"] = await in_thread(passes_early, resources, cursor)
            if cursor == len(schedule.order):
                await in_thread(extend_if_inconclusive, resources)
        if cursor < len(schedule.order) and not (update["stopped_early"] or state.get("stop")):
            return Command(update=update, goto="dispatch")
    update["stop"] = state.get("stop") or await in_thread(mixed_trials, resources.run)
    return Command(update=update, goto="review" if resources.options.get("review") and not update["stop"] else "report")


def _score(resources: RunResources, positions: list[int]) -> None:
    """Apply the checks and the verifier to these trials, weigh what the judge said, and store the results."""
    observed, here = resources.observed, partial(_score_here, resources, resources.observed)
    saw_tools = observed.sees_tools
    if process := resources.scoring_process:
        results = process.score(positions, observed, here, lambda: not resources.pool.pending)
    else:
        results = here(positions)
    if observed.sees_tools and not saw_tools:
        # A function that shows its calls in one trial had none to show in the others, so those are scored again.
        again = [position for position, result in (resources.results | results).items() if not result.sees_tools]
        results |= _score_here(resources, AgentObservations(sees_tools=True), again)
    resources.run.save_results(results.items())
    resources.results.update(sorted(results.items()))
    if resources.tracing:
        for position, result in results.items():
            resources.tracing.add_scores(position, result)


def _score_here(resources: RunResources, observed: AgentObservations, positions: list[int]) -> dict[int, TrialResult]:
    judged = resources.run.judge_results_at(positions) if resources.judge else {}

    def decide(trial: Trial, case: Case, trajectory: Trajectory) -> Verdict:
        if resources.metrics:
            return resources.metrics.decide(trial, trajectory, judged.get(trial.position), resources.results)
        return resources.scoring.decide(case, trajectory, judged.get(trial.position))

    stored = resources.run.trajectories_at(positions)
    batch = [(trial, resources.case_of(trial), trajectory) for trial, trajectory in stored]
    return resources.result_maker.make(batch, lambda trials: list(starmap(decide, trials)), observed)
