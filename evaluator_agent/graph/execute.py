"""The `execute` node: runs the dispatched trials, and hands the finished ones on."""

from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.state import State

# How long a finished trial waits for others before the judge or the scoring process gets it.
# The rest go on running meanwhile.
MAX_DELAY_SECONDS = 0.5


async def execute(state: State, context: RunContext) -> State:
    resources = await context.load(state)
    pool, schedule, cursor = resources.pool, resources.schedule, state["dispatched"]
    pool.stop_rule = context.stop_rule
    if reason := state.get("stop"):
        pool.stop(reason)
    await pool.submit(schedule.order[:cursor], skip=resources.results)
    max_delay = MAX_DELAY_SECONDS if resources.judge or resources.scoring_process else None
    finished = await pool.collect(leave_pending=schedule.lookahead(cursor), max_delay=max_delay)
    return {"finished": finished, "pending": pool.pending, "stop": pool.stop_reason, "tokens_spent": pool.tokens_spent}
