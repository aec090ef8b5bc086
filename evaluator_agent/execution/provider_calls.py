"""Finds the tool calls that LangChain does not report: in the `openai` client's replies, and run by a provider."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import json

from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.trajectory.messages import parse_arguments


def check_hosted_tools(trial: TrialContext, tools: Iterable[Any]) -> None:
    """Refuse to offer the model a tool that its provider would run, if that tool must not run."""
    for tool in tools:
        # The agent runs the tools that have a schema.
        if not isinstance(tool, dict) or tool.get("type", "function") in ("function", "custom"):
            continue
        name = tool.get("name") or tool["type"]
        # A search changes nothing, but an MCP server's tools may.
        is_covered = name == "mcp" or (trial.policy.names(name) and not trial.policy.replays)
        if is_covered and trial.policy.withholds(name, None, trial.recording.log.turn):
            trial.refuse(
                f"The model's provider runs {name}, so its calls cannot be intercepted. Take it from the agent. Or, "
                "outside a shadow, list it in real_tools and remove any mock or ban of it."
            )


def read_raw_reply(trial: TrialContext, data: Any, request: Any) -> None:
    """Pass on the calls in a reply, or a streamed piece of one, that the agent's own code asked the client for."""
    watch = trial.on_raw_reply
    if trial.recording.is_calling_model() or not isinstance(data, dict):
        return
    if not ("choices" in data or "output" in data or "item" in data):
        return
    if requests := list(_requests(data)):
        trial.raise_if_ended()
    if watch:
        offered = json.decode(request.content).get("tools", ()) if requests and request.method == "POST" else ()
        watch(requests, {name for tool in offered if (name := (tool.get("function") or tool).get("name"))})


def _requests(data: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Name and arguments of each call, in the formats of chat completions and of responses."""
    for choice in data.get("choices") or ():
        message = choice.get("message") or choice.get("delta") or {}
        for function in (
            *(call.get("function") for call in message.get("tool_calls") or ()),
            message.get("function_call"),
        ):
            if function and function.get("name"):
                yield function["name"], parse_arguments(function.get("arguments")) if "message" in choice else None
    for item in data.get("output") or [data.get("item")]:
        if isinstance(item, dict) and item.get("type") == "function_call":
            yield item["name"], parse_arguments(item["arguments"]) if item.get("arguments") else None
