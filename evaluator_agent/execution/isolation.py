"""Gives each trial its own memory, store and threads, and keeps the model cache from answering it.

An agent may hold its graphs and models anywhere, so their classes are wrapped, once. Outside a trial the wrappers
do nothing.
"""

import inspect
from collections.abc import AsyncIterator, Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import aclosing
from contextvars import copy_context
from copy import copy
from functools import cache, partial, wraps
from threading import Lock
from typing import Any, TypeVar

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tracers.context import register_configure_hook
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.masking import remember_model_keys
from evaluator_agent.execution.tool_guard import guard_tools
from evaluator_agent.execution.trial_context import TrialContext, TrialEnded, current_recording, current_trial

T = TypeVar("T")
Graph = Pregel[Any, Any, Any, Any]

_GRAPH_METHODS = ("stream", "get_state", "get_state_history", "bulk_update_state")
_MODEL_METHODS = ("generate", "stream")
_installing = Lock()


def install() -> None:
    with _installing:
        _install_once()


@cache
def _install_once() -> None:
    register_configure_hook(current_recording, inheritable=True)
    guard_tools()
    _carry_trials_into_pools()
    for prefix in ("", "a"):
        for name in _GRAPH_METHODS:
            _swap_receiver(Pregel, prefix + name, _fresh_graph)
        for name in _MODEL_METHODS:
            _swap_receiver(BaseChatModel, prefix + name, _pinned_model)
            _swap_receiver(BaseLLM, prefix + name, _pinned_model)


class TrialSaver(InMemorySaver):
    def __init__(self) -> None:
        # It reads back only what it wrote itself, so any type in the agent's state is welcome.
        super().__init__(serde=JsonPlusSerializer(pickle_fallback=True, allowed_msgpack_modules=True))


def _swap_receiver(owner: type, name: str, swap: Callable[[TrialContext, Any, dict[str, Any]], Any]) -> None:
    """In a trial, the method is called on what `swap` gives in place of `self`."""
    method = getattr(owner, name)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_trial.get()
        return method(swap(scope, self, kwargs) if scope else self, *args, **kwargs)

    async def call_async(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await call(self, *args, **kwargs)

    async def stream_async(self: Any, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(call(self, *args, **kwargs)) as items:
            async for item in items:
                yield item

    is_stream, is_async = inspect.isasyncgenfunction(method), inspect.iscoroutinefunction(method)
    setattr(owner, name, wraps(method)(stream_async if is_stream else call_async if is_async else call))


def _fresh_graph(scope: TrialContext, graph: Graph, _: dict[str, Any]) -> Graph:
    scope.graphs[id(graph)] = graph
    saves = isinstance(graph.checkpointer, BaseCheckpointSaver) and not isinstance(graph.checkpointer, TrialSaver)
    if not saves and graph.store is None and graph.cache is None:
        return graph
    fresh = copy(graph)
    fresh.cache = None
    if saves:
        fresh.checkpointer = _replacement(scope, graph.checkpointer, TrialSaver)
    if graph.store is not None:
        fresh.store = _replacement(scope, graph.store, partial(_fresh_store, graph.store, scope))
    return fresh


def _replacement(scope: TrialContext, original: object, make: Callable[[], T]) -> T:
    with scope.recording.lock:
        if id(original) not in scope.replacements:
            replacement = make()
            scope.replacements[id(original)] = scope.replacements[id(replacement)] = (original, replacement)
        return scope.replacements[id(original)][1]  # type: ignore[no-any-return]


def _fresh_store(original: BaseStore, scope: TrialContext) -> BaseStore:
    store = InMemoryStore(index=getattr(original, "index_config", None))
    if not isinstance(original, InMemoryStore):
        return store
    if scope.keeps_store:
        for item in original.search((), limit=2**31):
            store.put(item.namespace, item.key, copy(item.value))
    else:
        scope.hid_store |= bool(original.search((), limit=1))
    return store


def _pinned_model(scope: TrialContext, model: BaseChatModel, options: dict[str, Any]) -> BaseChatModel:
    scope.admit_call()
    remember_model_keys(model)
    for each in (model.cache, get_llm_cache()):
        if isinstance(each, BaseCache):
            _bypass_in_trials(type(each))
    options.update((key, value) for key, value in scope.model_params.items() if key in options)
    pinned = {key: value for key, value in scope.model_params.items() if key in type(model).model_fields}
    if "temperature" in pinned and hasattr(model, "validate_temperature"):  # some OpenAI models refuse one
        allowed = model.validate_temperature(vars(model) | pinned)
        pinned = {key: allowed[key] for key in pinned if key in allowed}
    if scope.sync_models and isinstance(model, BaseChatModel):
        model = model.model_copy(update=pinned | {"disable_streaming": True})
        vars(model)["_agenerate"] = partial(BaseChatModel._agenerate, model)  # runs _generate on a thread
        return model
    return model.model_copy(update=pinned) if pinned else model


@cache
def _bypass_in_trials(cache_class: type) -> None:
    def bypass(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return None if current_trial.get() else method(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return None if current_trial.get() else await method(*args, **kwargs)

        return wraps(method)(call_async if inspect.iscoroutinefunction(method) else call)

    for name in ("lookup", "alookup", "update", "aupdate"):
        setattr(cache_class, name, bypass(getattr(cache_class, name)))


def _carry_trials_into_pools() -> None:
    """Work handed to a thread pool stays in its trial, and when it is stuck it holds up no other."""
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @wraps(submit)
    def submit_in_trial(pool: ThreadPoolExecutor, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        scope = current_trial.get()
        if scope is None:
            return submit(pool, fn, *args, **kwargs)
        job = partial(fn, *args, **kwargs)
        if pool._thread_name_prefix == "asyncio":  # the default pool of the caller's loop: small, and joined at exit
            return start_thread(job)
        if isinstance(pool, ContextThreadPoolExecutor):
            job = partial(_until_trial_ends, scope, job)
        return submit(pool, copy_context().run, job)

    ThreadPoolExecutor.submit = submit_in_trial  # type: ignore[method-assign, assignment]


def _until_trial_ends(scope: TrialContext, job: Callable[[], T]) -> T:
    """Python joins a pool's workers at exit, so a worker only waits for the job, and gives up with the trial."""
    ended: Future[Any] = Future()
    with scope.recording.lock:
        if scope.ending:
            raise TrialEnded(f"the trial has ended ({scope.ending})")
        scope.waiters.append(ended)
    running = start_thread(job)
    wait([running, ended], return_when=FIRST_COMPLETED)
    if running.done():
        return running.result()
    raise TrialEnded(f"the trial has ended ({scope.ending})")
