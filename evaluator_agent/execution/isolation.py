"""Gives each trial its own checkpointer, store and model settings, on copies of the agent's graphs and models."""

from collections.abc import Callable
from copy import copy
from functools import partial
from inspect import signature
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from evaluator_agent._util.masking import remember_model_keys
from evaluator_agent.execution.trial_context import TrialContext

T = TypeVar("T")
Graph = Pregel[Any, Any, Any, Any]
# Before langgraph-checkpoint 4.0.1 there is no such setting, and every type is allowed.
_ANY_TYPE: dict[str, Any] = dict.fromkeys(
    {"allowed_msgpack_modules"} & {*signature(JsonPlusSerializer).parameters}, True
)


class TrialSaver(InMemorySaver):
    """A checkpointer that lasts for one trial."""

    def __init__(self) -> None:
        # It reads back only what it wrote itself, so it is safe to pickle any type in the agent's state.
        super().__init__(serde=JsonPlusSerializer(pickle_fallback=True, **_ANY_TYPE))


def isolated_graph(trial: TrialContext, graph: Graph) -> Graph:
    """The graph, or if it has a checkpointer, store or node cache, a copy that uses none of the originals."""
    trial.graphs[id(graph)] = graph
    has_saver = isinstance(graph.checkpointer, BaseCheckpointSaver) and not isinstance(graph.checkpointer, TrialSaver)
    if not has_saver and graph.store is None and graph.cache is None:
        return graph
    fresh = copy(graph)
    fresh.cache = None
    if has_saver:
        fresh.checkpointer = _replacement(trial, graph.checkpointer, TrialSaver)
    if graph.store is not None:
        fresh.store = _replacement(trial, graph.store, partial(trial.stores.stand_in, graph.store))
    return fresh


def default_store(trial: TrialContext) -> BaseStore:
    """The store that a LangGraph server would give the trial's graph."""
    return _replacement(trial, None, partial(trial.stores.stand_in, None))


def _replacement(trial: TrialContext, original: object, make: Callable[[], T]) -> T:
    """The trial's one replacement for `original`, so that graphs which shared it still share."""
    with trial.recording.lock:
        if id(original) not in trial.replacements:
            replacement = make()
            trial.replacements[id(original)] = trial.replacements[id(replacement)] = (original, replacement)
        return trial.replacements[id(original)][1]  # type: ignore[no-any-return]


def pinned_model(trial: TrialContext, model: BaseChatModel, options: dict[str, Any]) -> BaseChatModel:
    """The model, or a copy with the suite's `model_params`. Also updates the call's keyword arguments, `options`."""
    remember_model_keys(model)
    options.update((key, value) for key, value in trial.model_params.items() if key in options)
    pinned = {key: value for key, value in trial.model_params.items() if key in type(model).model_fields}
    if "temperature" in pinned and hasattr(model, "validate_temperature"):  # some OpenAI models refuse one
        allowed = model.validate_temperature(vars(model) | pinned)
        pinned = {key: allowed[key] for key in pinned if key in allowed}
    if trial.sync_models and isinstance(model, BaseChatModel):
        model = model.model_copy(update=pinned | {"disable_streaming": True})
        vars(model)["_agenerate"] = partial(BaseChatModel._agenerate, model)  # runs _generate on a thread
        return model
    return model.model_copy(update=pinned) if pinned else model
