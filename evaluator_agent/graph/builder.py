"""Wires the nodes into the evaluator graph, and gives each call of it a context of its own."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing
from functools import cache, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, cast, get_args

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime

from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import run_sync
from evaluator_agent.graph.base import (
    CheckpointedGraph,
    Checkpointer,
    detached_context,
    sync_and_async_node,
    with_new_thread,
)
from evaluator_agent.graph.context import RunContext
from evaluator_agent.graph.dispatch import dispatch
from evaluator_agent.graph.execute import execute
from evaluator_agent.graph.judge import judge
from evaluator_agent.graph.report import report
from evaluator_agent.graph.request import validate_request
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.graph.review import review
from evaluator_agent.graph.state import (
    LIVE_OBJECTS,
    Context,
    EvaluatorInput,
    EvaluatorOutput,
    Progress,
    Stage,
    State,
    language_in,
)
from evaluator_agent.graph.verify import NextNode, verify
from evaluator_agent.store import Store
from evaluator_agent.suite.options import DEFAULT_STORE

PROGRESS_SECONDS = 0.2
Node = Callable[[State, RunContext], Coroutine[Any, Any, Any]]
STAGES: dict[Stage, Node] = {
    "dispatch": dispatch,
    "execute": execute,
    "judge": judge,
    "verify": verify,
    "report": report,
}


def build_graph(
    *, agent: Any = None, judge: Any = None, store: str | Path = DEFAULT_STORE, checkpointer: Checkpointer = None
) -> "EvaluatorGraph":
    """Build the evaluator as a LangGraph graph: `build_graph().invoke({"suite": "suite.yaml"})`.

    Args:
        agent: The agent for calls whose input names none.
        judge: The judge for calls whose input names none.
        store: The store's folder. It is opened at the first call.
        checkpointer: By default the store's SQLite file. False means none.
    """
    builder = StateGraph(State, Context, input_schema=EvaluatorInput, output_schema=EvaluatorOutput)
    nodes = {stage: partial(_run_stage, stage) for stage in STAGES} | {"review": review}
    for name, node in nodes.items():
        runnable = sync_and_async_node(name, partial(_with_context, node), _wait_for)
        builder.add_node(name, runnable, destinations=get_args(NextNode) if name == "verify" else None)
    builder.add_edge(START, "dispatch").add_edge("dispatch", "execute").add_edge("execute", "judge")
    builder.add_edge("judge", "verify").add_edge("review", "report").add_edge("report", END)
    # The input lasts one step, so that a thread that is used again does not inherit the last run's options.
    for name in EvaluatorInput.__annotations__:
        builder.channels[name] = EphemeralValue(builder.channels[name].ValueType)
    open_store = cache(lambda: Store(store))
    defaults = {"agent": agent, "judge": judge, "open_store": open_store, "paused": {}}
    return EvaluatorGraph.compiled(builder, "evaluator", open_store, checkpointer, defaults=defaults)


class _CallContext(RunContext):
    progress: Progress | None = None  # as it was last reported


class EvaluatorGraph(CheckpointedGraph[State, Context, EvaluatorInput, EvaluatorOutput]):
    """The compiled evaluator. It needs no thread id, and takes live objects in its input."""

    def __init__(self, *, defaults: dict[str, Any], **compiled: Any) -> None:
        super().__init__(**compiled)
        self.defaults = defaults

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        given, config, context = self._split_call(input, config, options.pop("context", None))
        with context:
            yield from super().stream(given, config, context=context, **options)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        given, config, context = self._split_call(input, config, options.pop("context", None))
        chunks = cast(AsyncGenerator[Any], super().astream(given, config, context=context, **options))
        async with context, aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    def _split_call(
        self, given: Any, config: RunnableConfig | None, context: Any
    ) -> tuple[Any, RunnableConfig, RunContext]:
        """Move live objects, and a suite that may hold secrets, from the input to a new context."""
        configurable = ensure_config(merge_configs(self.config, config)).get("configurable", {})
        is_subgraph = "checkpoint_ns" in configurable
        live = vars(context) if isinstance(context, Context) else context if isinstance(context, dict) else {}
        live = {name: value for name, value in live.items() if value is not None}
        if isinstance(given, dict):
            given = {key: fspath(value) if isinstance(value, PathLike) else value for key, value in given.items()}
            if not is_subgraph:  # a parent graph's state has keys of its own
                validate_request({key: given[key] for key in given if key not in EvaluatorOutput.__annotations__})
            for key in LIVE_OBJECTS:
                if not isinstance(given.get(key), str | None):
                    live[key], given[key] = given[key], None  # the key stays, to show `dispatch` that this is a new run
        # Each batch takes four steps, whatever limit a caller set for its own graph.
        config = merge_configs(config, {"recursion_limit": 1_000_000})
        if not is_subgraph and "thread_id" not in configurable:
            config = with_new_thread(config)
        return given, config, _CallContext(**self.defaults | live)


async def _with_context(node: Node, state: State) -> Any:
    context = get_runtime(RunContext).context
    context.language = language_in(state)
    with use_language(context.language):
        return await node(state, context)


def _wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    return run_sync(work, get_runtime(RunContext).context.escape)


async def _run_stage(stage: Stage, state: State, context: _CallContext) -> Any:
    """Run a node and report its progress. The agent and the user's checks inherit nothing of this graph's config."""
    context.callbacks, write = ensure_config().get("callbacks"), get_runtime().stream_writer
    work = asyncio.create_task(STAGES[stage](state, context), context=detached_context())
    try:
        while not work.done():
            await asyncio.wait([work], timeout=PROGRESS_SECONDS)
            if context.resources:
                context.progress = progress = _progress(stage, context.resources, context.progress)
                write(progress)
                if context.on_progress:
                    context.on_progress(progress)
        return work.result()
    finally:
        work.cancel()


def _progress(stage: Stage, resources: RunResources, last: Progress | None) -> Progress:
    scored = len(resources.results)
    if last and last["scored"] == scored:  # a result is replaced only when others are added
        failed = last["failed"]
    else:
        statuses = [result.status for result in list(resources.results.values())]
        scored, failed = len(statuses), statuses.count("failed")
    return Progress(
        run_id=resources.run.id,
        stage=stage,
        total=len(resources.schedule.order),
        executed=max(resources.pool.executed, scored),
        scored=scored,
        failed=failed,
    )
