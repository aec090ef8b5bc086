"""LangGraph plumbing for the evaluator and the chat: checkpoints in the store, and nodes for sync and async calls."""

from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any, Literal, Self, TypeVar
from uuid import uuid4

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.runnables.config import merge_configs, var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.typing import ContextT, InputT, OutputT, StateT

from evaluator_agent._util.loop import run_sync
from evaluator_agent.store import Store
from evaluator_agent.store.checkpoints import StoreSaver

S = TypeVar("S")
Checkpointer = BaseCheckpointSaver[Any] | Literal[False] | None


class CheckpointedGraph(CompiledStateGraph[StateT, ContextT, InputT, OutputT]):
    """A compiled graph that keeps its checkpoints in the store by default."""

    @classmethod
    def compiled(
        cls,
        builder: StateGraph[StateT, ContextT, InputT, OutputT],
        name: str,
        store: Callable[[], Store],
        checkpointer: Checkpointer,
        **extra: Any,
    ) -> Self:
        saver = StoreSaver(store) if checkpointer is None else checkpointer or None
        return cls(**vars(builder.compile(saver, name=name)), **extra)


def with_new_thread(config: RunnableConfig | None) -> RunnableConfig:
    return merge_configs(config, {"configurable": {"thread_id": str(uuid4())}})


def detached_context() -> Context:
    """A copy of the context variables, for work that must inherit nothing of the running graph's config."""
    context = copy_context()
    context.run(var_child_runnable_config.set, None)
    return context


def sync_and_async_node(
    name: str, work: Callable[[S], Awaitable[S]], wait: Callable[[Coroutine[Any, Any, S]], S] = run_sync
) -> RunnableLambda[S, S]:
    """A node with one async body. Under `invoke` and `stream`, `wait` runs it."""

    async def call(state: S) -> S:
        return await work(state)

    node = RunnableLambda(lambda state: wait(call(state)), afunc=call, name=name)
    node.deps = []  # spares LangGraph a search of our source for subgraphs
    return node
