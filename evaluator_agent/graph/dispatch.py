"""The `dispatch` node: opens the run, then moves the cursor on by one wave of trials at a time."""

from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import current_language
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.resources import open_custom_run, open_run
from evaluator_agent.graph.state import LIVE_OBJECTS, State, opens_run, pending_trials, request_in


async def dispatch(state: State, context: RunContext) -> State:
    if opens_run(state):
        request = request_in(state)
        if context.custom:
            context.resources = await in_thread(open_custom_run, context.custom, request)
        else:
            context.resources = await context.open(lambda: open_run(context.open_store(), request, context))
        if context.interleaving:
            context.interleaving.join(context.resources.run, context.resources.pool)
        wave = context.resources.schedule.next_cursor(0)
        lasting = {key: value for key, value in request.items() if key in ("max_tokens", "scheduler")}
        # The thread may hold the state of an earlier run.
        return State(
            run_id=context.resources.run.id,
            outcome=None,
            dispatched=wave,
            pending=wave,
            stop=None,
            stopped_early=False,
            answer_groups={},
            call_options=lasting | {"language": current_language()},
            tokens_spent=0,
            live_objects=[name for name in LIVE_OBJECTS if not isinstance(getattr(context, name), str | None)],
        )

    schedule = (await context.load(state)).schedule
    cursor, pending = state["dispatched"], pending_trials(state)
    if state.get("stop") or pending > schedule.lookahead(cursor):
        return {}
    dispatched = schedule.next_cursor(cursor)
    return {"dispatched": dispatched, "pending": pending + dispatched - cursor}
