"""Reads an agent's objects and code, without running it, for the ways in which it can carry out a tool call."""

import gc
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dis import opmap
from functools import cache, cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.output_parsers import JsonOutputKeyToolsParser
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from pydantic import BaseModel

from evaluator_agent._util.references import is_users_file
from evaluator_agent._util.sources import names_in, nested_code
from evaluator_agent.execution.control_tools import only_steers

_FRAMEWORK = ("langchain", "langgraph", "langsmith")
_TOOL_PACKAGES = ("langchain_core", "langgraph")
_HTTP_CLIENTS = frozenset({"aiohttp", "httpx", "httpx2", "requests", "urllib3", "urllib.request", "websockets"})
_STRUCTURED_OUTPUT = "langchain.agents.structured_output"
_READS_CALLS = frozenset({"tool_calls", "tool_call", "tool_use", "function_call"})
_WRITES_RESULTS = frozenset({"ToolMessage", "tool_call_id", "tool_use_id", "function_call_output"})
# Such as tool, StructuredTool, ToolNode, get_tools and create_agent.
_TOOL_BUILDER = re.compile(r"tool|\w*Tool(Node|kit)?|(as|get|load\w*)_tools?|create_\w*(agent|tool|supervisor|swarm)")
# The kinds of member of a class that hold a function, and where.
_HOLDERS: dict[type, str] = {property: "fget", cached_property: "func"}
_HOLDERS |= dict.fromkeys((staticmethod, classmethod, type(cache(len))), "__wrapped__")
_MAX_PARTS = 100_000
_MAX_ITEMS = 1000  # a larger collection holds data


class Inventory:
    """What can be reached from an agent. Whatever it looks up only while it runs is missing."""

    def __init__(self, *roots: Any) -> None:
        self.parts = parts = list(_walk(*roots))
        self.code = [part for part in parts if isinstance(part, FunctionType) and not is_framework(part)]
        tools = [part for part in parts if isinstance(part, BaseTool)]
        # `@tool` on a class only gives the model a schema to fill in.
        schemas = {tool.name for tool in tools if isinstance(vars(tool).get("func"), type)}
        self.tools = {tool.name for tool in tools} - schemas
        acting = {part.name for part in parts if isinstance(part, BaseTool) and not only_steers(part)}
        self.control_tools = self.tools - acting
        self.routed = {name for part in parts for name in routed_by(part)}
        bindings = (part for part in parts if type(part).__module__ == _STRUCTURED_OUTPUT)
        self.response_formats = {binding.tool.name for binding in bindings if hasattr(binding, "tool")}
        # `with_structured_output` ends in such a parser, whatever its schema is made of.
        parsers = (part for part in parts if isinstance(part, JsonOutputKeyToolsParser) and part.first_tool_only)
        self.response_formats |= {parser.key_name for parser in parsers} - self.tools
        own = [function for function in self.code if is_users_file(function.__code__.co_filename)]
        # A ToolNode's wrappers are examined when it is called.
        self.words = words = {
            word for function in own if not is_tool_wrapper(function) for word in _words(function.__code__)
        }
        self.writes_results = not words.isdisjoint(_WRITES_RESULTS)
        self.handles_calls = self.writes_results or not words.isdisjoint(_READS_CALLS)
        self.may_build_tools = not own or any(_may_build_tools(function.__code__) for function in own)
        # An agent's dispatch table may give its functions other names.
        tables = (part for part in parts if isinstance(part, dict) and len(part) <= _MAX_ITEMS)
        keys = {key for table in tables for key, value in list(table.items()) if _is_own_function(value)}
        self.functions = keys | {function.__name__ for function in own}
        self.named = [value for function in own for value in _used_by(function)]  # what the user's code refers to
        packages = {_package_of(value) for value in self.named}
        has_model = any(map(_is_model, parts))
        self.has_raw_client = any(_is_model(part) and _package_of(part) == "openai" for part in parts)
        only_calls_out = bool(packages & _HTTP_CLIENTS) and not (has_model or self.tools or self.may_build_tools)
        self.is_remote = only_calls_out or any(map(_is_remote, parts))
        self._classes = schemas | {part.__name__ for part in parts if isinstance(part, type)}
        self._namespaces = [function.__globals__ for function in own]

    def has_only_a_function(self, name: str) -> bool:
        """Whether the agent has a plain function of this name, and no way to a LangChain tool in its place."""
        return name in self.functions and name not in self.tools and not self.may_build_tools

    def is_schema(self, name: str) -> bool:
        """Whether the name is only that of a class, as when a model is bound to a schema for structured output."""
        if name in self.tools or name in self.functions:
            return False
        if name in self._classes or any(isinstance(each.get(name), type) for each in self._namespaces):
            return True
        # LangChain names the model of a tool's arguments after the tool.
        return name[:1].isupper() and any(schema.__name__ == name for schema in BaseModel.__subclasses__())


def routed_by(part: Any) -> Iterable[str]:
    """The names of the part's tools, if it is a ToolNode."""
    return part.tools_by_name if is_tool_node(part) else ()


def has_detour(graph: Any) -> bool:
    """Whether the user's own routing may send a model's call to some other node than the graph's ToolNode."""
    if not isinstance(builder := getattr(graph, "builder", None), StateGraph):
        return False
    others = sum(not is_tool_node(node.runnable) for node in builder.nodes.values())
    paths = (branch.path for branches in builder.branches.values() for branch in branches.values())
    return others > 1 and not all(is_framework(getattr(path, "func", None)) for path in paths)


def is_tool_node(part: Any) -> bool:
    """Whether it is LangGraph's ToolNode, or the copy that the first releases of LangChain 1.0 have."""
    return any(base.__name__ in ("ToolNode", "_ToolNode") and is_framework(base) for base in type(part).__mro__)


def is_tool_wrapper(function: FunctionType) -> bool:
    """Whether a function has the usual name or parameters of a ToolNode's wrapper."""
    code = function.__code__
    return code.co_name.endswith("wrap_tool_call") or (code.co_argcount == 2 and "tool_call" in code.co_names)


def is_framework(defined: Any) -> bool:
    """Whether a function or class is LangChain's own. A decorator's function has the `__module__` of what it wraps."""
    is_function = type(defined) is FunctionType
    module = defined.__globals__.get("__name__") if is_function else getattr(defined, "__module__", None)
    if not str(module).startswith(_FRAMEWORK):
        return False
    # A user's module may well be called langgraph_agent.
    return not is_users_file(getattr(sys.modules.get(str(module)), "__file__", None) or "")


def _walk(*roots: Any) -> Iterator[Any]:
    """Every object that can be reached from the roots, short of the insides of tools, models and libraries."""
    seen, waiting = {id(root): root for root in roots}, list(roots)
    while waiting and len(seen) < _MAX_PARTS:
        yield (part := waiting.pop())
        for inner in _parts(part):
            if id(inner) not in seen and not issubclass(type(inner), str | bytes | int | float):
                seen[id(inner)] = inner
                with suppress(Exception):  # a lazy proxy that cannot be resolved yet
                    inner.__class__  # noqa: B018
                    isinstance(inner, BaseModel)  # older releases of pydantic read an attribute for this
                    waiting.append(inner)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, BaseTool | BaseLanguageModel | ModuleType):
        return ()
    if isinstance(value, type):
        members = [each for base in value.__mro__ for each in list(vars(base).values())]
        functions = (getattr(each, _HOLDERS[type(each)]) if type(each) in _HOLDERS else each for each in members)
        return list(filter(_is_own_function, functions))
    if isinstance(value, Pregel):
        return [node.bound for node in value.nodes.values()]
    if isinstance(value, FunctionType):
        return _used_by(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, dict | list | tuple | set | frozenset):
        return list(value.values() if isinstance(value, dict) else value) if len(value) <= _MAX_ITEMS else ()
    attributes = inspect.getattr_static(value, "__dict__", None) and getattr(value, "__dict__", None)
    held = list(attributes.values()) if isinstance(attributes, Mapping) else []
    if not is_framework(type(value)):
        return [*held, type(value), *(gc.get_referents(value) if hasattr(type(value), "__slots__") else ())]
    return held if isinstance(value, Runnable) or hasattr(value, "tools") or hasattr(value, "func") else ()


def _used_by(function: FunctionType) -> list[Any]:
    """A function's defaults and closure, and for the user's own, the globals and module attributes that it names."""
    used = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            used.append(cell.cell_contents)
    if not is_framework(function):
        names = set(names_in(function.__code__))
        named = [function.__globals__.get(name) for name in names]
        named += [vars(module).get(name) for module in named if type(module) is ModuleType for name in names]
        # In an installed package, which may be the agent's, it stays within that package.
        package = (function.__module__ or "").partition(".")[0]
        is_own = _is_own_function(function)
        used += [each for each in named if is_own or _package_of(each) in (package, "builtins", *_TOOL_PACKAGES)]
    return used


def _package_of(value: Any) -> str:
    """The top package that a module, function, class or object comes from. Only part of `urllib` is a client."""
    defined = value if issubclass(type(value), FunctionType | type) else type(value)
    module = str(value.__name__ if type(value) is ModuleType else defined.__module__)
    return module if module == "urllib.request" else module.partition(".")[0]


def _is_own_function(value: Any) -> bool:
    function = value.__func__ if type(value) is MethodType else value
    return type(function) is FunctionType and is_users_file(function.__code__.co_filename)


def _is_model(part: Any) -> bool:
    if _package_of(part) == "openai":  # older releases relabel httpx's Timeout as their own
        return (part if isinstance(part, type) else type(part)).__name__ != "Timeout"
    return isinstance(part, BaseLanguageModel)


def _is_remote(part: Any) -> bool:
    is_client = str(type(part).__module__).startswith("langgraph_sdk")
    return is_client or (isinstance(part, PregelProtocol) and not isinstance(part, Pregel))


def _may_build_tools(code: CodeType) -> bool:
    """Whether the code makes tools, or imports something that may hold some."""
    return any(
        opmap["IMPORT_NAME"] in each.co_code[::2]
        or "import_module" in each.co_names
        or any(map(_TOOL_BUILDER.fullmatch, each.co_names))
        for each in nested_code(code)
    )


def _words(code: CodeType) -> Iterator[str]:
    """The names and strings in the code."""
    for each in nested_code(code):
        for constant in (*each.co_names, *each.co_consts):
            items = constant if isinstance(constant, tuple) else [constant]
            yield from (item for item in items if isinstance(item, str))
