"""Converts LangChain's messages to OpenAI-style ones."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage

from evaluator_agent.trajectory.messages import Message


def as_message(message: Any) -> Message:
    """Takes a LangChain message, a message dict, a (role, text) pair, or the assistant's text."""
    if isinstance(message, dict):
        return message
    if isinstance(message, AIMessage):
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        named = [{"id": call.get("id"), "name": call["name"] or "", "args": call["args"]} for call in calls]
        return {"role": "assistant", "content": message.content, "tool_calls": named}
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
