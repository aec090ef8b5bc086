"""The graph's runtime context: the live objects, which never enter a checkpoint."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Self

from langchain_core.callbacks import Callbacks
from langgraph.errors import GraphBubbleUp

from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import run_sync, start_thread
from evaluator_agent.graph.resources import RunResources, reopen_run
from evaluator_agent.graph.state import LIVE_OBJECTS, Context, State
from evaluator_agent.store import Store


@dataclass(kw_only=True)
class RunContext(Context):
    """What the nodes share during one call of the graph. Leaving its `with` block releases the run's resources."""

    open_store: Callable[[], Store]
    paused: dict[str, Context]  # the graph's own: the live objects of each run that it has left unfinished
    resources: RunResources | None = None  # set by `dispatch`, or by `load`
    callbacks: Callbacks = None  # of the node that is running
    language: str | None = None  # likewise
    escape: Future[Any] = field(default_factory=Future)  # frees a synchronous caller if a trial blocks the loop

    async def open(self, build: Callable[[], RunResources]) -> RunResources:
        """Build the run's resources on a thread. If the call is cancelled meanwhile, they are released once built."""
        building = start_thread(build)
        try:
            self.resources = await asyncio.wrap_future(building)
        except asyncio.CancelledError:
            building.add_done_callback(_release)
            raise
        return self.resources

    async def load(self, state: State) -> RunResources:
        """The run's resources. A call that goes on from a checkpoint builds them again from the store."""
        if self.resources is None:
            earlier = self.paused.get(state["run_id"], Context())
            for name in LIVE_OBJECTS:
                if getattr(earlier, name) is not None:
                    setattr(self, name, getattr(earlier, name))
            self.resources = await self.open(lambda: reopen_run(self.open_store(), state, self))
            self.resources.pool.tokens_before = state.get("tokens_spent", 0)
        return self.resources

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.resources is None:
            return
        run = self.resources.run
        self.paused.pop(run.id, None)
        if not (run.finished or self.custom):
            self.paused[run.id] = Context(
                self.agent, self.judge, run.suite if run.header.kind == "score" else self.suite
            )
        with use_language(self.language), closing(self.resources):
            # At a pause, running trials finish and are stored, so that their tools do not run twice.
            if error is None or isinstance(error, GraphBubbleUp):
                await self.resources.pool.drain()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run_sync(self.__aexit__(kind, error, traceback), None if self.escape.done() else self.escape)


def _release(built: Future[RunResources]) -> None:
    if not built.cancelled() and not built.exception():
        built.result().close()
