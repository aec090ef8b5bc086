"""The `verify` node: reaches each trial's verdict in code, stores it, and decides whether the run goes on."""

from typing import Literal

from langgraph.types import Command

from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.results import trial_result
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.resuming import mixed_trials
from evaluator_agent.graph.settle import extend_if_inconclusive, passes_early
from evaluator_agent.graph.state import State, pending_trials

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
    run, scoring, observed = resources.run, resources.scoring, resources.observed
    batch, saw_tools = run.trajectories_at(positions), observed.sees_tools
    for _, trajectory in batch:
        observed.add(trajectory)
    if observed.sees_tools and not saw_tools:
        # A function that shows its calls in one trial had none to show in the others, so those are scored again.
        batch += run.trajectories_at([*resources.results.keys() - set(positions)])
    judged = run.judge_results_at([trial.position for trial, _ in batch]) if resources.judge else {}

    results = {}
    with run.store.translate_errors():
        for trial, trajectory in batch:
            trajectory.sees_tools |= observed.sees_tools
            case = resources.case_of(trial)
            if resources.metrics:
                verdict = resources.metrics.decide(trial, trajectory, judged.get(trial.position), resources.results)
            else:
                verdict = scoring.decide(case, trajectory, judged.get(trial.position))
            if verdict.findings or verdict.metric_reasons:  # the user's functions may quote anything
                verdict = resources.masker.encode(verdict)[0]
            results[trial.position] = result = trial_result(trial, case, trajectory, verdict)
            result.trace = resources.traces.write(trial, case.id, trajectory)
            if trajectory.end_state is not None:
                result.outputs = run.outputs(trial.position)
    run.save_results(results.items())
    resources.results.update(results)
    if resources.tracing:
        for position, result in results.items():
            resources.tracing.add_scores(position, result)
