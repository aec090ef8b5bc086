"""Converts LangChain's messages to OpenAI-style ones."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage
from langgraph.types import Command, Send

from evaluator_agent.trajectory.messages import Message
from evaluator_agent.trajectory.text import as_text

_MAX_COMMAND_DEPTH = 6


def as_message(message: Any) -> Message:
    """Takes a LangChain message, a message dict, a (role, text) pair, or the assistant's text."""
    if isinstance(message, dict):
        return message
    if isinstance(message, AIMessage):
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        named = [{"id": call.get("id"), "name": call["name"] or "", "args": call["args"]} for call in calls]
        return {"role": "assistant", "content": _with_hosted_calls(message), "tool_calls": named} | (
            {"name": message.name} if message.name else {}
        )
    if isinstance(message, ToolMessage):
        ids = {"tool_call_id": message.tool_call_id, "name": message.name}
        return {"role": "tool", "content": message.content, "status": message.status, **ids}
    if isinstance(message, ChatMessage):
        return {"role": message.role, "content": message.content}
    if isinstance(message, BaseMessage):
        return {"role": "user" if isinstance(message, HumanMessage) else "system", "content": message.content}
    if isinstance(message, tuple) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    if isinstance(message, str):
        return {"role": "assistant", "content": message}
    if hasattr(message, "model_dump"):  # a provider SDK's own message
        return dict(message.model_dump())
    if isinstance(message, Mapping):
        return message
    raise TypeError(f"the agent returned a {type(message).__name__} where a message was expected")


def _with_hosted_calls(message: AIMessage) -> Any:
    """The content, with a block for each of the provider's calls that its integration keeps elsewhere."""
    extra = message.additional_kwargs
    if extra.get("executed_tools"):  # Groq
        return message.content_blocks
    blocks = list(extra.get("tool_outputs") or ())  # OpenAI, with output_version="v0"
    if queries := (message.response_metadata.get("grounding_metadata") or {}).get("web_search_queries"):  # Gemini
        blocks.append({"type": "web_search_call", "name": "google_search", "action": {"queries": queries}})
    if not blocks:
        return message.content
    return blocks + (message.content if isinstance(message.content, list) else [message.content])


def tool_result(output: Any, call_id: str | None) -> Message:
    """A tool's output as a tool message. A Command may hold the message anywhere, beside those of earlier calls."""
    if isinstance(output, ToolMessage):
        return as_message(output)
    commands = [each for each in (output if isinstance(output, list) else [output]) if isinstance(each, Command)]
    if not commands:
        return {"role": "tool", "content": as_text(output)}
    found = [message for message in _tool_messages(output, 0) if call_id in (None, message.get("tool_call_id"))]
    return found[-1] if found else {"role": "tool", "content": as_text(commands[-1].update)}


def _tool_messages(value: Any, depth: int) -> Iterator[Message]:
    if isinstance(value, ToolMessage) or (isinstance(value, dict) and "tool_call_id" in value and "content" in value):
        yield as_message(value)
    elif depth < _MAX_COMMAND_DEPTH and not isinstance(value, BaseMessage):
        for part in _parts(value):
            yield from _tool_messages(part, depth + 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Send):
        return [value.arg]
    if isinstance(value, list | tuple | dict):
        return list(value.values() if isinstance(value, dict) else value)
    names = getattr(value, "__dataclass_fields__", None) or getattr(type(value), "model_fields", ())
    return [getattr(value, name, None) for name in names]


def agent_messages(messages: list[Any], user_text: Any = None) -> list[Message]:
    """The messages that the agent added after the user's message `user_text`.

    An agent can write user messages itself, as a reflection loop does, so the last one is only a fallback.
    """
    converted = [as_message(message) for message in messages]
    users = [index for index, message in enumerate(converted) if message.get("role") in ("user", "human")]
    if not users:
        return converted
    start = next((index for index in reversed(users) if converted[index].get("content") == user_text), users[-1])
    return [message for message in converted[start:] if message.get("role") not in ("user", "human")]
