"""The graph's runtime context: the live objects, which never enter a checkpoint."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self

from langchain_core.callbacks import Callbacks
from langgraph.errors import GraphBubbleUp

from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent.graph.resources import RunResources, reopen_run
from evaluator_agent.graph.state import Context, State
from evaluator_agent.store import Store


@dataclass(kw_only=True)
class RunContext(Context):
    """What the nodes share during one call of the graph. Leaving its `with` block releases the run's resources."""

    open_store: Callable[[], Store]
    resources: RunResources | None = None  # set by `dispatch`, or by `load`
    callbacks: Callbacks = None  # of the node that is running
    escape: Future[Any] = field(default_factory=Future)  # frees a synchronous caller if a trial blocks the loop

    async def load(self, state: State) -> RunResources:
        """The run's resources. A call that goes on from a checkpoint builds them again from the store."""
        if self.resources is None:
            self.resources = await in_thread(lambda: reopen_run(self.open_store(), state["run_id"], self))
        return self.resources

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.resources is None:
            return
        try:
            # At a pause, running trials finish and are stored, so that their tools do not run twice.
            if error is None or isinstance(error, GraphBubbleUp):
                await self.resources.pool.drain()
        finally:
            self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run_sync(self.__aexit__(kind, error, traceback), None if self.escape.done() else self.escape)
