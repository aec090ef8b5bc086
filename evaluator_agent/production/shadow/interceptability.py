"""Tells, before an agent has run, whether its actions go through LangChain tools and so can be intercepted."""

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
# A tool's own function, which runs without the tool.
_TOOL_BODIES = frozenset({"func", "coroutine", "_run", "_arun"})
_TOOL_ENTRIES = ("invoke", "ainvoke", "run", "arun")
_THREADS = frozenset({"Thread", "Timer", "ThreadPool", "Process", "ProcessPoolExecutor"})
_MOST_PARTS = 100_000


class Halt(EvaluatorError):
    """The candidate must get no more turns."""


def refusal(why: str) -> Halt:
    return Halt(
        f"The agent cannot be shadowed: {why}, so its actions cannot be intercepted. "
        "Name a LangGraph graph or a Runnable that acts only by invoking LangChain tools."
    )


def check_reach(agent: Any) -> None:
    """Refuse an agent unless it holds LangChain tools, or is a model with none of the user's code around it."""
    if not isinstance(agent, Runnable):
        raise refusal("it is a plain function, which may do anything")
    parts = list(_walk(agent))
    own = [part for part in parts if isinstance(part, FunctionType) and not _is_framework(part)]
    if any(isinstance(part, PregelProtocol) and not isinstance(part, Pregel) for part in parts):
        raise refusal("it calls a graph that runs on a server")
    if not _has_tool(parts) and (own or not any(isinstance(part, BaseLanguageModel) for part in parts)):
        raise refusal("no LangChain tool was found in it")
    for function in own:
        _check_code(function, parts)


def _check_code(function: FunctionType, parts: list[Any]) -> None:
    code, is_users = function.__code__, is_users_file(function.__code__.co_filename)
    for body in sorted(_TOOL_BODIES & _names(code)):
        only_tools_have_it = is_users and _has_tool(parts) and not any(_defines(part, body) for part in parts)
        if _has_tool(_walk(function, into_code=False)) or (only_tools_have_it and body in _attributes(code)):
            raise refusal(f"{function.__name__} uses a tool's .{body} in place of .invoke")
    names = _names(code)
    if is_users and names & _THREADS and "copy_context" not in names and _has_tool(_walk(function)):
        raise refusal(f"{function.__name__} may call a tool from a {min(names & _THREADS)} of its own")


def _defines(part: Any, name: str) -> bool:
    if isinstance(part, BaseTool | partial) or _is_framework(type(part)):
        return False
    return inspect.getattr_static(part, name, None) is not None


def _attributes(code: CodeType) -> set[str]:
    read = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    return read.union(*(_attributes(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _has_tool(parts: Iterable[Any]) -> bool:
    return any(isinstance(part, BaseTool) for part in parts)


def _walk(root: Any, *, into_code: bool = True) -> Iterator[Any]:
    seen, waiting = {id(root): root}, [root]
    while waiting and len(seen) < _MOST_PARTS:
        yield (part := waiting.pop())
        if into_code or part is root or not callable(part):
            for inner in _parts(part):
                if id(inner) not in seen and not isinstance(inner, str | bytes | int | float):
                    seen[id(inner)] = inner
                    waiting.append(inner)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, BaseTool):  # its body never runs, but its own way in does
        entries = (getattr(type(value), name) for name in _TOOL_ENTRIES)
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
    """What it closes over, and the globals that it names, also where it names them through a module."""
    used = [*(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            used.append(cell.cell_contents)
    if not _is_framework(function):
        names = _names(function.__code__)
        used += [function.__globals__.get(name) for name in names]
        used += [vars(module).get(name) for module in used if isinstance(module, ModuleType) for name in names]
    return used


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_framework(defined: FunctionType | type) -> bool:
    return (defined.__module__ or "").startswith(_FRAMEWORK)
