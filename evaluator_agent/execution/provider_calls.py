"""Finds the tool calls that LangChain does not report: in the `openai` client's replies, and run by a provider."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from evaluator_agent._util.translation import t
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.trajectory.hosted import hosted_tool_name
from evaluator_agent.trajectory.messages import parse_arguments


def withhold_hosted_tools(trial: TrialContext, options: dict[str, Any]) -> None:
    """Take the banned tools that the provider would run out of a model call's `options`. No call can be stopped."""
    tools = options.get("tools") or ()
    if not any(map(hosted_tool_name, tools)):
        return
    options["tools"] = [kept for tool in tools if (kept := _as_offered(trial, tool))]
    if len(options["tools"]) < len(tools) and (not options["tools"] or hosted_tool_name(options.get("tool_choice"))):
        options.pop("tool_choice", None)
    if not options["tools"]:
        del options["tools"]
        options.pop("parallel_tool_calls", None)


def _as_offered(trial: TrialContext, tool: Any) -> Any:
    """The definition to send, or None. Refuses a tool that the suite mocks, and an MCP server that it does not list."""
    if (name := hosted_tool_name(tool)) is None:
        return tool
    policy, log = trial.policy, trial.recording.log

    def is_withheld(banned: str) -> bool:
        if policy.replays or not policy.ban(banned, log.turn):
            return False
        if banned not in log.withheld_tools:
            log.withheld_tools.append(banned)
        return True

    if is_withheld(name):
        return None
    # A search changes nothing, but an MCP server's tools may.
    if name in policy.mocked() or (name == "mcp" and policy.withholds(name, None, log.turn)):
        trial.refuse(
            t(
                "The model's provider runs {name}, so its calls cannot be intercepted. Take it from the agent. Or, "
                "outside a shadow, list it in real_tools and remove any mock or fault of it.",
                name=name,
            )
        )
    if name == "mcp" and isinstance(listed := tool.get("allowed_tools"), list):
        allowed = [each for each in listed if not is_withheld(each)]
        return tool | {"allowed_tools": allowed} if allowed else None
    return tool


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
