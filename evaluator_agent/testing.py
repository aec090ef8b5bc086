"""A scripted chat model, for tests that need no key."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

Reply = str | AIMessage | Exception


def call(tool: str, /, **args: Any) -> AIMessage:
    """A reply that calls one tool."""
    return AIMessage("", tool_calls=[{"name": tool, "args": args, "id": None}])


def together(*replies: AIMessage) -> AIMessage:
    """One reply that makes the calls of several, in parallel."""
    return AIMessage("", tool_calls=[each for reply in replies for each in reply.tool_calls])


class ScriptedChatModel(BaseChatModel):
    """Answers from a script: a list of replies, or a function of the messages that returns one.

    A list is indexed by the number of assistant messages so far, and its last reply repeats. So each conversation
    starts at the top, however many run at once. A reply that is an exception is raised.
    """

    script: Sequence[Any] | Callable[[list[BaseMessage]], Any]
    model: str = "scripted"
    temperature: float | None = None
    delay: float = 0
    prompts: list[list[BaseMessage]] = Field(default_factory=list, repr=False)  # what it was asked, call by call

    def __init__(self, script: Sequence[Reply] | Callable[[list[BaseMessage]], Reply], **fields: Any) -> None:
        fields["script"] = [script] if isinstance(script, str) else script
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        # As with a provider's model, callbacks are told when the one tool is only a schema for structured output.
        marks = {name: value for name, value in kwargs.items() if name == "ls_structured_output_format"}
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **marks)

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        time.sleep(self.delay)
        return self._answer(messages)

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        await asyncio.sleep(self.delay)
        return self._answer(messages)

    def _answer(self, messages: list[BaseMessage]) -> ChatResult:
        self.prompts.append(messages)
        if callable(self.script):
            reply = self.script(messages)
        else:
            reply = self.script[min(sum(message.type == "ai" for message in messages), len(self.script) - 1)]
        if isinstance(reply, Exception):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
        for each in message.tool_calls:
            each["id"] = each["id"] or f"call_{uuid4().hex[:12]}"
        return ChatResult(generations=[ChatGeneration(message=message)])
