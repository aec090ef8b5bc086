"""Finds the tools of a graph without running it."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool

from evaluator_agent.execution.control_tools import only_steers
from evaluator_agent.execution.inventory import Inventory


class GraphTools(NamedTuple):
    mockable: dict[str, str]  # LangChain tools with their descriptions, less hand-offs and the like, which always run
    handled_in_code: list[str]  # offered to a model, but carried out by the graph's own code


def find_tools(graph: Any) -> GraphTools:
    inventory = Inventory(graph)
    tools = [part for part in inventory.parts if isinstance(part, BaseTool)]
    steering = {tool.name for tool in tools if only_steers(tool)}
    # A class is structured output, which needs no entry, unless the graph's code gives the model a result for it.
    kinds = (FunctionType, type) if inventory.writes_results else (FunctionType,)
    offered = {name for function in inventory.code for name in _bound_in(function, kinds)}
    for part in inventory.parts:
        if isinstance(part, RunnableBindingBase):
            definitions = (each for each in part.kwargs.get("tools") or () if isinstance(each, dict))
            offered.update(filter(None, ((each.get("function") or each).get("name") for each in definitions)))
    mockable = {tool.name: tool.description for tool in tools if tool.name in inventory.tools - steering}
    in_code = offered - inventory.tools - inventory.response_formats - steering
    return GraphTools(dict(sorted(mockable.items())), sorted(in_code))


def _bound_in(function: FunctionType, kinds: tuple[type[Any], ...]) -> Iterator[str]:
    """The names of the written-out schemas, and objects of these kinds, that a node gives to `bind_tools`."""
    if "bind_tools" not in function.__code__.co_names:
        return
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    except (OSError, SyntaxError):
        return
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

    def names(node: ast.expr) -> Iterator[str]:
        node = assigned.pop(ast.unparse(node), node)
        if isinstance(node, ast.List | ast.Tuple):
            yield from (name for item in node.elts for name in names(item))
        elif isinstance(node, ast.Dict):
            entries = {getattr(key, "value", None): value for key, value in zip(node.keys, node.values, strict=True)}
            if "function" in entries:
                yield from names(entries["function"])
            elif isinstance(name := entries.get("name"), ast.Constant):
                yield str(name.value)
        else:
            first, *rest = ast.unparse(node).split(".")
            value = function.__globals__.get(first)
            for attribute in rest:
                value = getattr(value, attribute, None)
            values = value if isinstance(value, list | tuple) else [value]
            yield from (each.__name__ for each in values if isinstance(each, kinds))

    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "bind_tools" and node.args:
            yield from names(node.args[0])
