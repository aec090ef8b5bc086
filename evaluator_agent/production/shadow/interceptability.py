"""Inspects an agent before it runs, to tell whether it acts only through LangChain tools, which can be intercepted."""

import dis
import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.references import is_users_file

_FRAMEWORK = ("langchain", "langgraph")
# Attributes that hold a tool's function. Calling one bypasses the tool.
_TOOL_BODIES = frozenset({"func", "coroutine", "_run", "_arun"})
_TOOL_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")
_THREADS = frozenset({"Thread", "Timer", "ThreadPool", "Process", "ProcessPoolExecutor"})
_MAX_PARTS = 100_000


class CandidateStopped(EvaluatorError):
    """The candidate cannot be intercepted or cannot work, so it must get no more turns."""


def refusal(why: str) -> CandidateStopped:
    return CandidateStopped(
        f"The agent cannot be shadowed: {why}, so its actions cannot be intercepted. "
        "Name a LangGraph graph or a Runnable that acts only by invoking LangChain tools."
    )


def check_interceptable(agent: Any) -> None:
    """Refuse an agent unless it holds LangChain tools, or is a model with none of the user's code around it."""
    if not isinstance(agent, Runnable):
        raise refusal("it is a plain function, which may do anything")
    parts = list(_walk(agent))
    non_framework = [part for part in parts if isinstance(part, FunctionType) and not _is_framework(part)]
    if any(isinstance(part, PregelProtocol) and not isinstance(part, Pregel) for part in parts):
        raise refusal("it calls a graph that runs on a server")
    if not _has_tool(parts) and (non_framework or not any(isinstance(part, BaseLanguageModel) for part in parts)):
        raise refusal("no LangChain tool was found in it")
    for function in non_framework:
        _check_code(function, parts)


def _check_code(function: FunctionType, parts: list[Any]) -> None:
    """Refuse a function that calls a tool's function directly, or may call a tool from a thread of its own."""
    code, is_users = function.__code__, is_users_file(function.__code__.co_filename)
    for body in sorted(_TOOL_BODIES & _names_used(code)):
        only_tools_have_it = is_users and _has_tool(parts) and not any(_has_own_attribute(part, body) for part in parts)
        if _has_tool(_walk(function, into_code=False)) or (only_tools_have_it and body in _attributes_read(code)):
            raise refusal(f"{function.__name__} uses a tool's .{body} in place of .invoke")
    names = _names_used(code)
    if is_users and names & _THREADS and "copy_context" not in names and _has_tool(_walk(function)):
        raise refusal(f"{function.__name__} may call a tool from a {min(names & _THREADS)} of its own")


def _has_own_attribute(part: Any, name: str) -> bool:
    if isinstance(part, BaseTool | partial) or _is_framework(type(part)):
        return False
    return inspect.getattr_static(part, name, None) is not None


def _attributes_read(code: CodeType) -> set[str]:
    read = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    return read.union(*(_attributes_read(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _has_tool(parts: Iterable[Any]) -> bool:
    return any(isinstance(part, BaseTool) for part in parts)


def _walk(root: Any, *, into_code: bool = True) -> Iterator[Any]:
    """Every object reachable from `root`. Without `into_code`, it does not look inside other callables."""
    seen, waiting = {id(root): root}, [root]
    while waiting and len(seen) < _MAX_PARTS:
        yield (part := waiting.pop())
        if into_code or part is root or not callable(part):
            for inner in _parts(part):
                if id(inner) not in seen and not isinstance(inner, str | bytes | int | float):
                    seen[id(inner)] = inner
                    waiting.append(inner)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, BaseTool):  # its function never runs, but an overridden `invoke` does
        entries = (getattr(type(value), name) for name in _TOOL_ENTRY_POINTS)
        return [entry for entry in entries if not _is_framework(entry)]
    if isinstance(value, BaseLanguageModel | type | ModuleType):
        return ()
    if isinstance(value, Pregel):
        return [node.bound for node in value.nodes.values()]
    if isinstance(value, FunctionType):
        return _used_by(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return value
    attributes = getattr(value, "__dict__", None)
    held = list(attributes.values()) if isinstance(attributes, Mapping) else []
    if _is_framework(type(value)):
        return held if isinstance(value, Runnable) or hasattr(value, "tools") else ()
    return [*held, *vars(type(value)).values()] if callable(value) or isinstance(value, Runnable) else held


def _used_by(function: FunctionType) -> list[Any]:
    """A function's defaults, its closure, and the globals and module attributes that it names."""
    used = [*(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            used.append(cell.cell_contents)
    if not _is_framework(function):
        names = _names_used(function.__code__)
        used += [function.__globals__.get(name) for name in names]
        used += [vars(module).get(name) for module in used if isinstance(module, ModuleType) for name in names]
    return used


def _names_used(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_used(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_framework(defined: FunctionType | type) -> bool:
    return (defined.__module__ or "").startswith(_FRAMEWORK)
