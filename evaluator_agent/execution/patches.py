"""Every method of another library that the evaluator patches, in one table.

An agent may keep its tools, graphs and models anywhere, so their classes are patched, once for the process. Outside
a trial the methods behave as before. tests/execution/test_contracts.py checks what the patches assume.

Only click is patched elsewhere, in cli/click_words.py.
"""

import inspect
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from threading import RLock
from types import MethodType, ModuleType
from typing import Any

import wrapt
from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook

from evaluator_agent.execution import threads
from evaluator_agent.execution.isolation import isolated_graph, pinned_model
from evaluator_agent.execution.kept_replies import KeptReplies
from evaluator_agent.execution.provider_calls import read_raw_reply, withhold_hosted_tools
from evaluator_agent.execution.stores import made_stores
from evaluator_agent.execution.tool_bodies import get_tool_attribute
from evaluator_agent.execution.tool_guard import guarded_call, late_calls
from evaluator_agent.execution.tool_wrappers import node_for_call
from evaluator_agent.execution.trial_context import current_recording, current_trial

# Called as wrapper(method, self, *args, **kwargs). `method.__get__(other)` is the original method, bound to `other`.
Wrapper = Callable[..., Any]


def _run_tool(method: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    with guarded_call(tool, tool_input, kwargs) as chosen:
        result = method.__get__(chosen)(tool_input, *args, **kwargs)
    if (trial := current_trial.get()) and trial.ending == "timeout":
        late_calls.append(tool.name)
    return result


async def _arun_tool(method: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    with guarded_call(tool, tool_input, kwargs) as chosen:
        return await method.__get__(chosen)(tool_input, *args, **kwargs)


def _call_tool_node(method: Any, node: Any, /, call: Any, *args: Any, **kwargs: Any) -> Any:
    trial = current_trial.get()
    return method.__get__(node_for_call(trial, node, call) if trial else node)(call, *args, **kwargs)


def _parse_reply(method: Any, client: Any, /, **kwargs: Any) -> Any:
    if trial := current_trial.get():
        read_raw_reply(trial, kwargs["data"], kwargs["response"].request)
    return method.__get__(client)(**kwargs)


def _call_graph(method: Any, graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    trial = current_trial.get()
    return method.__get__(isolated_graph(trial, graph) if trial else graph)(*args, **kwargs)


def _call_model(method: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if trial := current_trial.get():
        trial.admit_call()
        withhold_hosted_tools(trial, kwargs)
        # A copy of the model with `cache=False` would need no patch, but would lose any state that the call changes.
        for llm_cache in (model.cache, get_llm_cache()):
            if isinstance(llm_cache, BaseCache):
                _patch_cache_class(type(llm_cache))
        model = pinned_model(trial, model, kwargs)
    return method.__get__(model)(*args, **kwargs)


def _stream_model(method: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _call_model(_keeping_chunks(method), model, *args, **kwargs)


def _keeping_chunks(method: Any) -> Any:
    """Each provider has its own `_stream`, so a copy stands in for the model, and passes every call on to it."""

    def stream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if replies := _replies_for(model):
            original, model = model, model.model_copy()
            vars(model).update(_stream=partial(replies.stream, original), _astream=partial(replies.astream, original))
            vars(model).update(invoke=original.invoke, ainvoke=original.ainvoke)  # for one that does not stream
        return method.__get__(model)(*args, **kwargs)

    return stream


def _generate(method: Any, model: Any, /, messages: Any, stop: Any = None, run_manager: Any = None, **rest: Any) -> Any:
    generate = method.__get__(model)
    if replies := _replies_for(model):
        is_async = inspect.iscoroutinefunction(method)
        generate = partial(replies.agenerate if is_async else replies.generate, model, generate)
    return generate(messages, stop=stop, run_manager=run_manager, **rest)


def _replies_for(model: Any) -> KeptReplies | None:
    replies = trial.replies if (trial := current_trial.get()) else None
    return replies if replies and replies.apply_to(model) else None


def _make_store(method: Any, store: Any, /, *args: Any, **kwargs: Any) -> None:
    method.__get__(store)(*args, **kwargs)
    if (made := made_stores.get()) is not None:
        made.append(store)


def _skip_cache(method: Any, llm_cache: BaseCache, /, *args: Any, **kwargs: Any) -> Any:
    return None if current_trial.get() else method.__get__(llm_cache)(*args, **kwargs)


async def _askip_cache(method: Any, llm_cache: BaseCache, /, *args: Any, **kwargs: Any) -> Any:
    return None if current_trial.get() else await method.__get__(llm_cache)(*args, **kwargs)


def _sync_and_async(*names: str) -> list[str]:
    return [prefix + name for name in names for prefix in ("", "a")]


_GRAPH_METHODS = _sync_and_async("stream", "get_state", "get_state_history", "bulk_update_state")
_CHAT_MODEL = ("langchain_core.language_models.chat_models", "BaseChatModel")
_POOL_METHODS = ["apply_async", "_map_async", "imap", "imap_unordered"]

# The module and class, its methods, and what wraps them. A module is patched once something else imports it.
PATCHES: list[tuple[str, str, list[str], Wrapper]] = [
    ("langchain_core.tools.base", "BaseTool", ["run"], _run_tool),
    ("langchain_core.tools.base", "BaseTool", ["arun"], _arun_tool),
    ("langgraph.prebuilt.tool_node", "ToolNode", ["_run_one", "_arun_one"], _call_tool_node),
    # The same class, but for the first releases of LangChain 1.0, whose agents have a copy of their own.
    ("langchain.tools.tool_node", "_ToolNode", ["_run_one", "_arun_one"], _call_tool_node),
    ("langgraph.pregel.main", "Pregel", _GRAPH_METHODS, _call_graph),
    ("langgraph.store.memory", "InMemoryStore", ["__init__"], _make_store),
    (*_CHAT_MODEL, _sync_and_async("generate"), _call_model),
    (*_CHAT_MODEL, _sync_and_async("stream"), _stream_model),
    (*_CHAT_MODEL, ["_generate_with_cache", "_agenerate_with_cache"], _generate),
    ("langchain_core.language_models.llms", "BaseLLM", _sync_and_async("generate", "stream"), _call_model),
    ("openai._base_client", "BaseClient", ["_process_response_data"], _parse_reply),
    ("concurrent.futures.thread", "ThreadPoolExecutor", ["submit"], threads.submit),
    ("multiprocessing.pool", "ThreadPool", ["__init__"], threads.create_pool),
    ("multiprocessing.pool", "ThreadPool", _POOL_METHODS, threads.give_to_pool),
    ("threading", "Thread", ["start"], threads.start),
    # A worker may be waiting inside `get` already, but it looks up `_get` only when it wakes.
    *(("queue", owner, ["_put"], threads.put) for owner in ("Queue", "PriorityQueue")),
    *(("queue", owner, ["_get"], threads.get) for owner in ("Queue", "PriorityQueue")),
]
_awaited_modules: set[str] = set()
_lock = RLock()


def install_patches() -> None:
    """Apply each patch that is not in place, as after the end of a `mock.patch` that was there first."""
    with _lock:
        if not _awaited_modules:
            register_configure_hook(current_recording, inheritable=True)
        # It runs for every attribute of every tool, which is too often for wrapt.
        BaseTool.__getattribute__ = get_tool_attribute  # type: ignore[assignment, method-assign]
        _patch_cache_class.cache_clear()
        new = {module for module, *_ in PATCHES} - _awaited_modules
        _awaited_modules.update(new)
    for name in new - sys.modules.keys():
        wrapt.register_post_import_hook(_patch_module, name)
    for name in _awaited_modules & sys.modules.keys():
        _patch_module(import_module(name))  # waits for an import that another thread has begun


def sync_only(model: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """A copy that calls its synchronous client on a thread. Its async client may be in use on another event loop."""
    if isinstance(model, BaseChatModel):
        model = model.model_copy(update={"disable_streaming": True})
        object.__setattr__(model, "__class__", _without_async_client(type(model)))
    return model


@cache
def _without_async_client(model_class: type) -> type:
    """A subclass, so that further copies of the model keep the change."""
    attributes = {"_agenerate": BaseChatModel._agenerate, "__module__": model_class.__module__}
    return type(model_class.__name__, (model_class,), attributes)


def _patch_module(module: ModuleType) -> None:
    for module_name, owner, names, wrapper in PATCHES:
        if module_name == module.__name__:
            for name in names:
                _patch(getattr(module, owner), name, wrapper)


@cache
def _patch_cache_class(cache_class: type) -> None:
    """Each cache class has its own methods, so it is patched when a trial first meets it."""
    for name in _sync_and_async("lookup", "update"):
        is_async = inspect.iscoroutinefunction(getattr(cache_class, name))
        _patch(cache_class, name, _askip_cache if is_async else _skip_cache)


def _patch(owner: type, name: str, wrapper: Wrapper) -> None:
    def call(method: Any, _: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return wrapper(method, *args, **kwargs)

    def wrap(original: Any, *_: Any) -> _PatchedMethod:
        binds = hasattr(type(original), "__get__")  # a Mock does not
        return _PatchedMethod(original if binds else staticmethod(original), call)

    def is_ours(method: Any) -> bool:
        return type(method) is _PatchedMethod

    with _lock:
        if not is_ours(inspect.unwrap(vars(owner).get(name, call), stop=is_ours)):
            wrapt.wrap_object(owner, name, wrap)


class _PatchedMethod(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Binds as an ordinary method. wrapt's own cannot be copied or pickled, which breaks `Tool(func=search.run)`."""

    def __get__(self, instance: Any, owner: Any = None, /) -> Any:
        return self if instance is None else MethodType(self, instance)
