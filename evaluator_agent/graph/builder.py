"""Wires the nodes into the evaluator graph."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any, get_args

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph

from evaluator_agent.graph.base import CheckpointedGraph, Checkpointer, sync_and_async_node, with_new_thread
from evaluator_agent.graph.nodes import Nodes
from evaluator_agent.graph.request import validate_request
from evaluator_agent.graph.state import Context, EvaluatorInput, EvaluatorOutput, Stage, State
from evaluator_agent.store import Store
from evaluator_agent.suite.options import DEFAULT_STORE


class EvaluatorGraph(CheckpointedGraph[State, Context, EvaluatorInput, EvaluatorOutput]):
    """A compiled graph that needs no thread id."""

    def _prepare_call(
        self, given: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> tuple[Any, RunnableConfig]:
        """Moves live objects, and a suite that may hold secrets, from the input to the context."""
        configurable = ensure_config(config).get("configurable", {})
        nested = "checkpoint_ns" in configurable
        if isinstance(given, dict):
            # A parent graph's state has keys of its own.
            given = {key: fspath(value) if isinstance(value, PathLike) else value for key, value in given.items()}
            if not nested:
                validate_request(
                    {key: value for key, value in given.items() if key not in EvaluatorOutput.__annotations__}
                )
            live = {
                key: given.pop(key) for key in ("suite", "agent", "judge") if not isinstance(given.get(key, ""), str)
            }
            if live:
                context = options.get("context") or Context()
                options["context"] = replace(Context(**context) if isinstance(context, dict) else context, **live)
        # Each wave takes four steps, whatever limit a caller set for its own graph.
        config = merge_configs(config, {"recursion_limit": 1_000_000})
        return given, config if nested or "thread_id" in configurable else with_new_thread(config)


def build_graph(
    *, agent: Any = None, judge: Any = None, store: str | Path = DEFAULT_STORE, checkpointer: Checkpointer = None
) -> EvaluatorGraph:
    """The evaluator as a LangGraph graph: `build_graph().invoke({"suite": "suite.yaml"})`.

    Checkpoints go to the store's SQLite file unless `checkpointer` names another saver, or is False.
    """
    open_store = cache(lambda: Store(store))
    return wire(Nodes(open_store, Context(agent, judge)), open_store, checkpointer)


def wire(nodes: Nodes, store: Callable[[], Store], checkpointer: Checkpointer = None) -> EvaluatorGraph:
    builder = StateGraph(State, Context, input_schema=EvaluatorInput, output_schema=EvaluatorOutput)
    for stage in get_args(Stage):
        builder.add_node(stage, nodes.stage(stage))
    builder.add_node("review", sync_and_async_node("review", nodes.review))
    for start, end in [(START, "dispatch"), ("dispatch", "execute"), ("execute", "judge"), ("judge", "verify")]:
        builder.add_edge(start, end)
    builder.add_conditional_edges(
        "verify", sync_and_async_node("after_verify", _after_verify), ["dispatch", "review", "report"]
    )
    builder.add_edge("review", "report")
    builder.add_edge("report", END)
    # A request lasts one step, so that a thread that is used again does not inherit the last run's options.
    for name in EvaluatorInput.__annotations__:
        builder.channels[name] = EphemeralValue(builder.channels[name].ValueType)
    return EvaluatorGraph.compiled(builder, "evaluator", store, checkpointer)


async def _after_verify(state: State) -> Any:
    return state["next"]
