"""Every method of another library that the evaluator patches, in one table.

An agent may keep its tools, graphs and models anywhere, so their classes are patched, once for the process. Outside
a trial the methods behave as before. tests/execution/test_contracts.py checks what the patches assume.
"""

import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from threading import RLock
from types import MethodType
from typing import Any

import wrapt
from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.pregel import Pregel

from evaluator_agent._util.loop import start_thread
from evaluator_agent.execution.isolation import isolated_graph, pinned_model
from evaluator_agent.execution.tool_guard import late_calls, tool_for_call
from evaluator_agent.execution.trial_context import current_recording, current_trial

# Called as wrapper(method, self, *args, **kwargs). `method.__get__(other)` is the original method, bound to `other`.
Wrapper = Callable[..., Any]


def _run_tool(method: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    result = method.__get__(tool_for_call(tool, tool_input, kwargs))(tool_input, *args, **kwargs)
    if (trial := current_trial.get()) and trial.ending == "timeout":
        late_calls.append(tool.name)
    return result


async def _arun_tool(method: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    return await method.__get__(tool_for_call(tool, tool_input, kwargs))(tool_input, *args, **kwargs)


def _call_graph(method: Any, graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    trial = current_trial.get()
    return method.__get__(isolated_graph(trial, graph) if trial else graph)(*args, **kwargs)


def _call_model(method: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if trial := current_trial.get():
        trial.admit_call()
        # A copy of the model with `cache=False` would need no patch, but would lose any state that the call changes.
        for llm_cache in (model.cache, get_llm_cache()):
            if isinstance(llm_cache, BaseCache):
                _patch_cache_class(type(llm_cache))
        model = pinned_model(trial, model, kwargs)
    return method.__get__(model)(*args, **kwargs)


def _skip_cache(method: Any, llm_cache: BaseCache, /, *args: Any, **kwargs: Any) -> Any:
    return None if current_trial.get() else method.__get__(llm_cache)(*args, **kwargs)


async def _askip_cache(method: Any, llm_cache: BaseCache, /, *args: Any, **kwargs: Any) -> Any:
    return None if current_trial.get() else await method.__get__(llm_cache)(*args, **kwargs)


def _submit(method: Any, pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Keep work that is handed to a thread pool inside its trial, and let it hold up nothing if it is stuck."""
    submit: Callable[..., Future[Any]] = method.__get__(pool)
    trial = current_trial.get()
    if trial is None:
        return submit(function, *args, **kwargs)
    job = partial(function, *args, **kwargs)
    if pool._thread_name_prefix == "asyncio":  # the default pool of the caller's loop: small, and joined at exit
        return start_thread(job)
    if isinstance(pool, ContextThreadPoolExecutor):  # Python joins this pool's threads at exit too
        job = partial(trial.run_until_ended, job)
    return submit(copy_context().run, job)


def _sync_and_async(*names: str) -> list[str]:
    return [prefix + name for name in names for prefix in ("", "a")]


# The class, its methods, and what wraps them.
PATCHES: list[tuple[type, list[str], Wrapper]] = [
    (BaseTool, ["run"], _run_tool),
    (BaseTool, ["arun"], _arun_tool),
    (Pregel, _sync_and_async("stream", "get_state", "get_state_history", "bulk_update_state"), _call_graph),
    (BaseChatModel, _sync_and_async("generate", "stream"), _call_model),
    (BaseLLM, _sync_and_async("generate", "stream"), _call_model),
    (ThreadPoolExecutor, ["submit"], _submit),
]
# wrapt's handle for each patched method, by which `wrapt.is_wrapped_by` can tell that it is still in place.
installed: dict[tuple[type, str], Any] = {}
_lock = RLock()


def install_patches() -> None:
    """Apply each patch that has not been applied yet."""
    with _lock:
        if not installed:
            register_configure_hook(current_recording, inheritable=True)
        for owner, names, wrapper in PATCHES:
            for name in names:
                _patch(owner, name, wrapper)


@cache
def _patch_cache_class(cache_class: type) -> None:
    """Each cache class has its own methods, so it is patched when a trial first meets it."""
    for name in _sync_and_async("lookup", "update"):
        is_async = inspect.iscoroutinefunction(getattr(cache_class, name))
        _patch(cache_class, name, _askip_cache if is_async else _skip_cache)


def _patch(owner: type, name: str, wrapper: Wrapper) -> None:
    def call(method: Any, _: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return wrapper(method, *args, **kwargs)

    with _lock:
        if (owner, name) not in installed:
            installed[owner, name] = wrapt.wrap_object(owner, name, _PatchedMethod, (call,))


class _PatchedMethod(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Binds as an ordinary method. wrapt's own cannot be copied or pickled, which breaks `Tool(func=search.run)`."""

    def __get__(self, instance: Any, owner: Any = None, /) -> Any:
        return self if instance is None else MethodType(self, instance)
