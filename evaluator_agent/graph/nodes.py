"""The graph's nodes. Each is thin, and safe to repeat."""

import asyncio
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import cast

import msgspec
from langchain_core.runnables import RunnableLambda
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.calibration import draw_review_queue
from evaluator_agent.analysis.report import Report
from evaluator_agent.graph.base import detached_context, sync_and_async_node
from evaluator_agent.graph.context import open_session, reopen_session
from evaluator_agent.graph.report import conclude
from evaluator_agent.graph.session import Session
from evaluator_agent.graph.state import Context, EvaluatorInput, Progress, Stage, State
from evaluator_agent.reporting.files import write_files
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

PROGRESS_SECONDS = 0.2


class Nodes:
    def __init__(self, store: Callable[[], Store], defaults: Context) -> None:
        self._store, self._defaults = store, defaults
        self._sessions: dict[str, Session] = {}
        self.on_report: Callable[[Report], object] | None = None

    def stage(self, name: Stage) -> RunnableLambda[State, State]:
        return sync_and_async_node(name, partial(self._run_stage, name))

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    async def dispatch(self, session: Session) -> State:
        await in_thread(session.dispatch)
        return {"run_id": session.run.id, "dispatched": session.dispatched, "outcome": None}

    async def execute(self, session: Session) -> State:
        await session.execute()
        return {}

    async def judge(self, session: Session) -> State:
        await session.collect_judgements()
        return {}

    async def verify(self, session: Session) -> State:
        more = await in_thread(session.verify)
        reviews = not more and not session.stop and bool(session.request.get("review"))
        return {"scored": len(session.results), "next": "dispatch" if more else "review" if reviews else "report"}

    async def review(self, state: State) -> State:
        from evaluator_agent.review.items import review_request
        from evaluator_agent.review.ratings import record_ratings

        # People may take days, and answer in another process.
        if session := self._sessions.pop(state["run_id"], None):
            session.close()
        run = await in_thread(lambda: find_run(self._store(), state["run_id"]))
        queue = draw_review_queue(list((await in_thread(run.results)).values()), run.header.options.get("seed", 0))
        request = await in_thread(review_request, run, queue)
        while True:
            try:
                await in_thread(record_ratings, run, queue, interrupt(request))
                return {}
            except EvaluatorError as error:  # raised, it would be replayed for ever; so ask again
                request = request | {"error": str(error)}

    async def report(self, session: Session) -> State:
        report = await in_thread(_finish, session, await session.meanings())
        self._sessions.pop(report.run_id).close()
        if self.on_report:
            self.on_report(report)
        shown = msgspec.json.decode(msgspec.json.encode({"summary": report.summary, "files": report.files}))
        return {"outcome": report.outcome, "reasons": report.reasons, **shown}  # type: ignore[typeddict-item]

    async def _run_stage(self, name: Stage, state: State) -> State:
        runtime = get_runtime(Context)
        context = self._merged(runtime.context)
        apart = detached_context()
        session = await asyncio.create_task(self._session(name, state, context), context=apart)
        work = asyncio.create_task(getattr(self, name)(session), context=apart)
        try:
            while not work.done():
                await asyncio.wait([work], timeout=PROGRESS_SECONDS)
                progress = _progress(name, session)
                runtime.stream_writer(progress)
                if context.on_progress:
                    context.on_progress(progress)
            return cast(State, work.result())
        except BaseException:
            work.cancel()
            self._sessions.pop(session.run.id, session).close()
            raise

    async def _session(self, name: Stage, state: State, context: Context) -> Session:
        request = cast(
            EvaluatorInput, {key: value for key, value in state.items() if key in EvaluatorInput.__annotations__}
        )
        if name == "dispatch" and (request or state.get("outcome") or "run_id" not in state):
            session = await in_thread(lambda: open_session(self._store(), request, context))
        elif state["run_id"] in self._sessions:
            session = self._sessions[state["run_id"]]
        else:
            session = await in_thread(lambda: reopen_session(self._store(), state["run_id"], context))
        self._sessions[session.run.id] = session
        return session

    def _merged(self, given: object) -> Context:
        """As a subgraph, the graph is handed its parent's context, which is none of its business."""
        if not isinstance(given, Context):
            return self._defaults
        chosen = {field.name: getattr(given, field.name) for field in fields(Context)}
        return replace(self._defaults, **{name: value for name, value in chosen.items() if value is not None})


def _finish(session: Session, meanings: dict[str, list[int]]) -> Report:
    report = conclude(session, meanings)
    if session.request.get("review") and report.review:
        from evaluator_agent.review.ratings import calibrate

        report.review.calibration = calibrate(session.run, report.review)
    with session.run.store.translate_errors():
        write_files(report, session.run)
    session.run.save_report(report)
    return report


def _progress(stage: Stage, session: Session) -> Progress:
    return Progress(
        run_id=session.run.id,
        stage=stage,
        total=len(session.plan.trials),
        executed=session.executed,
        scored=len(session.results),
        failed=session.failed,
    )
