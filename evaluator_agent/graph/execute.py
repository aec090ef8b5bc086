"""The `execute` node: runs the dispatched trials, and hands the finished ones on as a batch."""

from evaluator_agent._util.loop import in_thread
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resuming import mixed_trials
from evaluator_agent.graph.state import State

# How long a finished trial waits for others before the judge gets it. The rest go on running meanwhile.
JUDGE_DELAY_SECONDS = 0.5


async def execute(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    pool, schedule, cursor = resources.pool, resources.schedule, state["dispatched"]
    if reason := state.get("stop"):
        pool.stop(reason)
    await pool.submit(schedule.order[:cursor], skip=resources.results)
    batch = await pool.collect(
        leave_pending=schedule.lookahead(cursor), max_delay=JUDGE_DELAY_SECONDS if resources.judge else None
    )
    is_last_batch = not pool.pending and (pool.stop_reason or cursor == len(schedule.order))
    if is_last_batch and (reason := await in_thread(mixed_trials, resources.run)):
        pool.stop(reason)
    return {"batch": batch, "pending": pool.pending, "stop": pool.stop_reason}
