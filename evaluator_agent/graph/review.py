"""The optional `review` node: pauses the graph until people have rated a sample of the trials."""

from langgraph.types import interrupt

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.calibration import draw_review_queue
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.state import State
from evaluator_agent.store.runs import find_run


async def review(state: State, context: RunContext) -> State:
    from evaluator_agent.review.items import review_request
    from evaluator_agent.review.ratings import record_ratings

    run = await in_thread(lambda: find_run(context.open_store(), state["run_id"]))
    queue = draw_review_queue(list((await in_thread(run.results)).values()), run.header.options.get("seed", 0))
    request = await in_thread(review_request, run, queue)
    while True:
        try:
            await in_thread(record_ratings, run, queue, interrupt(request))
            return {}
        except EvaluatorError as error:  # if it were raised, every resume would replay the bad answer
            request = request | {"error": str(error)}
