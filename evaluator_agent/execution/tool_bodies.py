"""Applies the tool policy to calls that go round `BaseTool.run`: to a tool's body, or to an overridden `invoke`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any
from uuid import uuid4

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from evaluator_agent.execution.tool_guard import guarded_call, may_be_guarded, trial_of_call
from evaluator_agent.execution.tool_inputs import arguments_of
from evaluator_agent.execution.trial_context import admitted, current_trial

_BODIES = frozenset({"func", "coroutine", "_run", "_arun"})
_GUARDED = _BODIES | {"invoke", "ainvoke", "run", "arun"}
_ASYNC = frozenset({"coroutine", "_arun", "ainvoke", "arun"})

# A call that is ready to be made, and a list that takes its result.
_Prepared = tuple[Callable[[], Any], list[Any]]


def get_tool_attribute(tool: BaseTool, name: str) -> Any:
    """`BaseTool.__getattribute__`. It reaches every subclass, and functions that are kept on a single tool."""
    value = object.__getattribute__(tool, name)
    if name not in _GUARDED or not may_be_guarded() or not callable(value):
        return value
    if name in _BODIES:
        return value if _is_part_of_allowed_call(tool) else _guarded(name, value, partial(_body_call, tool))
    is_overridden = not str(getattr(value, "__module__", "")).startswith("langchain_core.")
    return _guarded(name, value, partial(_overridden_call, tool)) if is_overridden else value


def _guarded(name: str, function: Callable[..., Any], prepare: Callable[..., Any]) -> Callable[..., Any]:
    """The policy is asked when the function is called, since the agent may keep it for later."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with prepare(name, function, args, kwargs) as (work, results):
            results.append(work())
        return results[0]

    async def acall(*args: Any, **kwargs: Any) -> Any:
        with prepare(name, function, args, kwargs) as (work, results):
            results.append(await work())
        return results[0]

    # A class, as in `@tool class Done(BaseModel)`, has attributes that work only on itself.
    return wraps(function, updated=() if isinstance(function, type) else ["__dict__"])(
        acall if name in _ASYNC else call
    )


def _is_part_of_allowed_call(tool: BaseTool) -> bool:
    """A tool that may run may use another's function as any other code, unless the suite names that other tool."""
    outer, trial = admitted.get(), current_trial.get()
    return bool(outer and trial and (outer[0].name == tool.name or not trial.policy.names(tool.name)))


@contextmanager
def _overridden_call(tool: BaseTool, name: str, method: Any, args: Any, kwargs: Any) -> Iterator[_Prepared]:
    """An override may do anything, so a call that must not run gets BaseTool's own method instead."""
    given = args[0] if args else kwargs.get("input", kwargs.get("tool_input"))
    tool_input = given["args"] if isinstance(given, dict) and given.get("type") == "tool_call" else given
    with trial_of_call(tool, tool_input) as trial:
        if trial:
            trial.raise_if_ended()
            trial.policy.inspect(tool)
            if trial.policy.withholds(tool.name, arguments_of(tool, tool_input), trial.recording.log.turn):
                method = partial(getattr(BaseTool, name), tool)
        yield partial(method, *args, **kwargs), []


@contextmanager
def _body_call(tool: BaseTool, name: str, body: Any, args: Any, kwargs: Any) -> Iterator[_Prepared]:
    if _is_part_of_allowed_call(tool):
        yield partial(body, *args, **kwargs), []
        return
    tool_input = _named_arguments(tool, body, args, kwargs)
    options: dict[str, Any] = {"run_id": uuid4(), "callbacks": (var_child_runnable_config.get() or {}).get("callbacks")}
    with guarded_call(tool, tool_input, options) as chosen, _recorded(tool, tool_input, options) as results:
        if chosen is tool:
            yield partial(body, *args, **kwargs), results
            return
        # A copy with another body, which expects its arguments by name.
        yield partial(chosen._arun if name in _ASYNC else chosen._run, **_with_config(chosen, tool_input)), results
    if chosen.response_format != tool.response_format:
        results[0] = (results[0], None)  # the caller expects content and an artifact


def _named_arguments(tool: BaseTool, body: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names: list[str] = []
    with suppress(TypeError, ValueError):  # it has no signature
        parameters = inspect.signature(body).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    named = dict(zip(names if len(names) >= len(args) else tool.args, args, strict=False)) | kwargs
    return {name: value for name, value in named.items() if name != "config" or name in tool.args}


def _with_config(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    """A delayed copy calls the real `_run`, which for a function's tool needs a config."""
    return {"config": {}} | arguments if "config" in inspect.signature(tool._run).parameters else arguments


@contextmanager
def _recorded(tool: BaseTool, tool_input: dict[str, Any], options: dict[str, Any]) -> Iterator[list[Any]]:
    """Record the call, as a tool's body fires no callback."""
    trial, run_id, results = current_trial.get(), options["run_id"], list[Any]()
    parent = getattr(options["callbacks"], "parent_run_id", None)
    # A `run` that was bound before the patches has recorded it.
    if trial is None or trial.recording.running_tool(parent) == tool.name:
        yield results
        return
    described, args = {"name": tool.name, "description": tool.description}, arguments_of(tool, tool_input)
    trial.recording.on_tool_start(described, "", run_id=run_id, parent_run_id=parent, inputs=args)
    try:
        yield results
    except BaseException as error:
        trial.recording.on_tool_error(error, run_id=run_id)
        raise
    trial.recording.on_tool_end(results[0], run_id=run_id)
