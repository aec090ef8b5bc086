"""Offers the model the tools that a skill's suite mocks, such as web search or those of an MCP server."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from evaluator_agent.skills.hosts.tools import current_workspace
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.tools import ToolSpec


class MockedTools(AgentMiddleware):
    """Adds a tool for each mock that is not of a `built_in` tool. The tool policy gives the replies."""

    def __init__(self, suite: Suite, built_in: Collection[str]) -> None:
        self._suite, self._built_in = suite, built_in
        self.tools = list({tool.name: tool for case in suite.cases for tool in self.tools_for(case)}.values())

    def tools_for(self, case: Case) -> list[BaseTool]:
        specs = self._suite.tools_for(case).items()
        return [_placeholder(name, spec) for name, spec in specs if spec.mocked and name not in self._built_in]

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return handler(self._for_this_case(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(self._for_this_case(request))

    def _for_this_case(self, request: ModelRequest) -> ModelRequest:
        mocked = {tool.name for tool in self.tools}
        others = [tool for tool in request.tools if getattr(tool, "name", None) not in mocked]
        return request.override(tools=[*others, *self.tools_for(current_workspace.get().case)])


def _placeholder(name: str, spec: ToolSpec) -> BaseTool:
    def not_in_this_case(**args: Any) -> str:
        raise ToolException(f"There is no tool {name}.")

    # With no schema, the arguments that the replies tell apart are all that is known.
    known: dict[str, Any] = {argument: {} for reply in spec.replies for argument in reply.args}
    schema = {"type": "object", "properties": known, **(spec.parameters or {"additionalProperties": True})}
    description = spec.description or name.replace("_", " ")
    return StructuredTool(
        name=name, description=description, args_schema=schema, func=not_in_this_case, handle_tool_error=True
    )
