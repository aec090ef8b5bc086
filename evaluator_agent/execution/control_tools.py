"""Proves that a tool only steers the graph, as a hand-off, a to-do list or `Done` does, so that it may always run."""

import builtins
import dis
import inspect
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.types import Command, Send
from pydantic import BaseModel

from evaluator_agent.trajectory.agents import role_by_name

# The tools that these modules define change nothing but the graph's state. A sub-agent's calls meet the policy.
_LIBRARY_MODULES = (
    *("langgraph_supervisor.handoff", "langgraph_swarm.handoff"),
    *("langchain.agents.middleware.todo", "deepagents.middleware.subagents"),
)
_BUILDERS = (
    *(Command, Send, AIMessage, HumanMessage, SystemMessage, ToolMessage),
    *(str, list, dict, len, next, reversed, isinstance),
)
_ATTRIBUTES = frozenset(
    {"PARENT", "state", "tool_call_id", "messages", "content", "text", "tool_calls", "id", "name", "type"}
    | {"get", "join", "lower", "strip"}
)
_READS = ("LOAD_ATTR", "LOAD_METHOD")
_WRITES = ("STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR", "STORE_DEREF", "DELETE_", "IMPORT_")


def only_steers(tool: BaseTool) -> bool:
    """Whether the tool is a library's hand-off or to-do list, or its code does no more than build a Command."""
    if type(tool) not in (StructuredTool, Tool):
        return False
    bodies = [body for name in ("func", "coroutine") if (body := vars(tool).get(name))]
    return bool(bodies) and all(_body_only_steers(body, tool.name) for body in bodies)


def _body_only_steers(body: Any, name: str) -> bool:
    is_named_so = role_by_name(name) in ("plan", "finish")
    if type(body) is not FunctionType:  # `@tool class Done(BaseModel)`
        is_schema = isinstance(body, type) and body.__bases__ == (BaseModel,)
        is_signal = is_schema and (is_named_so or not body.model_fields)
        return is_signal and not any(map(_is_own_code, vars(body).values()))
    if body.__globals__.get("__name__") in _LIBRARY_MODULES:
        return True
    used = _names_used(body.__code__)
    if used is None or not (is_named_so or "goto" in used[1]):
        return False
    outside = [body.__globals__.get(each, vars(builtins).get(each)) for each in used[0]]
    outside += [*inspect.getclosurevars(body).nonlocals.values(), *(body.__defaults__ or ())]
    return all(map(_is_inert, [*outside, *(body.__kwdefaults__ or {}).values()]))


def _is_own_code(member: Any) -> bool:
    return isinstance(member, FunctionType | classmethod | staticmethod)


def _is_inert(value: Any) -> bool:
    return value is None or type(value) in (str, int, bool) or any(value is builder for builder in _BUILDERS)


@lru_cache(maxsize=1024)
def _names_used(code: CodeType) -> tuple[frozenset[str], frozenset[Any]] | None:
    """The globals and constants of the code. None if it writes, imports or reaches into an object."""
    names: set[str] = set()
    constants: set[Any] = set()
    for step in dis.get_instructions(code):
        if step.opname.startswith(_WRITES) or (step.opname in _READS and step.argval not in _ATTRIBUTES):
            return None
        if step.opname == "LOAD_GLOBAL":
            names.add(step.argval)
    for constant in code.co_consts:
        if not isinstance(constant, CodeType):
            constants.update(constant if isinstance(constant, tuple) else [constant])
        elif inner := _names_used(constant):
            names |= inner[0]
        else:
            return None
    # A config may hold the application's clients.
    return None if "configurable" in constants else (frozenset(names), frozenset(constants))
