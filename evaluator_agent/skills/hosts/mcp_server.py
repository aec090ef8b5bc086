"""Offers a case's mocked tools to a command-line host, as MCP servers over HTTP."""

from collections.abc import Sequence
from contextvars import copy_context
from typing import Any
from uuid import uuid4

from langchain_core.tools import BaseTool

from evaluator_agent.skills.hosts.loopback import HttpReply, json_reply

DEFAULT_SERVER = "tools"
_NO_SUCH_METHOD = -32601


class MockServers:
    """A mock named `mcp__crm__lookup` is `lookup` of the server `crm`. Any other is one of DEFAULT_SERVER.

    Create it inside the trial, whose tool policy gives the replies.
    """

    def __init__(self, tools: Sequence[BaseTool]) -> None:
        self.servers: dict[str, dict[str, BaseTool]] = {}
        self._context = copy_context()
        for tool in tools:
            prefix, *parts = tool.name.split("__", 2)
            server, name = parts if prefix == "mcp" and len(parts) == 2 else (DEFAULT_SERVER, tool.name)
            self.servers.setdefault(server, {})[name] = tool

    def mock_name(self, called: str) -> str | None:
        """The name that the case gives to the mock which a host knows as `called`."""
        tools = ((server, name, tool) for server, tools in self.servers.items() for name, tool in tools.items())
        return next((tool.name for server, name, tool in tools if called == f"mcp__{server}__{name}"), None)

    def answer(self, server: str, message: dict[str, Any]) -> HttpReply:
        if "id" not in message:  # a notification
            return HttpReply(202)
        result = self._result(server, message.get("method"), message.get("params") or {})
        error = {"code": _NO_SUCH_METHOD, "message": "There is no such method or tool."}
        return json_reply(
            {"jsonrpc": "2.0", "id": message["id"], **({"error": error} if result is None else {"result": result})}
        )

    def _result(self, server: str, method: Any, params: dict[str, Any]) -> dict[str, Any] | None:
        tools = self.servers.get(server, {})
        if method == "initialize":
            info = {"name": server, "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        if method == "tools/list":
            return {
                "tools": [
                    {"name": name, "description": tool.description, "inputSchema": tool.args_schema}
                    for name, tool in tools.items()
                ]
            }
        if method == "tools/call" and (tool := tools.get(params.get("name", ""))):
            call = {"type": "tool_call", "id": uuid4().hex, "name": tool.name, "args": params.get("arguments") or {}}
            reply = self._context.copy().run(tool.invoke, call)
            return {"content": [{"type": "text", "text": reply.text}], "isError": reply.status == "error"}
        return {} if method == "ping" else None
