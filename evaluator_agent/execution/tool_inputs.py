"""Tells the arguments that a model gave a tool from those that LangChain injects, such as the state or the store."""

from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.tools.base import FILTERED_ARGS, _is_injected_arg_type, get_all_basemodel_annotations

from evaluator_agent.trajectory.recording import tool_arguments


def arguments_of(tool: BaseTool, tool_input: Any) -> dict[str, Any]:
    return tool_arguments(without_injected(tool, tool_input) if isinstance(tool_input, dict) else tool_input)


def without_injected(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    if hasattr(BaseTool, "_injected_args_keys"):
        return tool._filter_injected_args(given)
    # Before langchain-core 1.1, that method is missing, or overlooks what only the function's signature names.
    types = dict(getattr(getattr(tool, "func", None) or getattr(tool, "coroutine", None), "__annotations__", {}))
    if isinstance(tool.args_schema, type):
        types |= get_all_basemodel_annotations(tool.args_schema)
    injected = {*FILTERED_ARGS, *(name for name, declared in types.items() if _is_injected_arg_type(declared))}
    return {name: value for name, value in given.items() if name not in injected}
