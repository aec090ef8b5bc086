"""The client for OpenAI-compatible endpoints, with what their providers need beyond OpenAI's protocol."""

from typing import Any
from uuid import uuid4

import langchain_openai
import openai
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai.chat_models import _client_utils

from evaluator_agent.models.errors import is_temperature_refused, needs_responses_api, needs_streaming

# A refusal that the client fixes by itself, and the setting that does so.
_ADAPTATIONS = (
    (needs_responses_api, "use_responses_api", True),
    (needs_streaming, "streaming", True),
    (is_temperature_refused, "temperature", None),
)


class ChatOpenAI(langchain_openai.ChatOpenAI):
    """Sends a model's reasoning back with its messages, and changes a setting that the endpoint refuses.

    It keeps LangChain's name, which traces show and which is part of a judge's identity.
    """

    # Only `streaming` makes a stream, below, so that a refused stream is handled like any other request.
    disable_streaming: bool = True
    stream_usage: bool | None = True

    def body_params(self) -> dict[str, Any]:
        """What a chat completions request holds besides the model's name and the messages."""
        params = {**self._default_params, **(self.extra_body or {})}
        return {name: value for name, value in params.items() if name not in ("model", "stream", "extra_body")}

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        tried: set[str] = set()
        while True:
            try:
                if self.streaming:
                    return generate_from_stream(self._stream(messages, *args, **kwargs))
                return super()._generate(messages, *args, **kwargs)
            except (openai.BadRequestError, openai.UnprocessableEntityError, openai.NotFoundError) as error:
                self._adapt(error, tried)

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        tried: set[str] = set()
        while True:
            try:
                if self.streaming:
                    return await agenerate_from_stream(self._astream(messages, *args, **kwargs))
                return await super()._agenerate(messages, *args, **kwargs)
            except (openai.BadRequestError, openai.UnprocessableEntityError, openai.NotFoundError) as error:
                self._adapt(error, tried)

    def _adapt(self, error: Exception, tried: set[str]) -> None:
        """Changes a setting for this call and all later ones, or else raises the error."""
        for applies, setting, value in _ADAPTATIONS:
            if setting not in tried and applies(error):
                tried.add(setting)
                return setattr(self, setting, value)
        raise error

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        body = response.model_dump(warnings=False) if isinstance(response, openai.BaseModel) else response
        sent = [choice["message"] for choice in body.get("choices") or ()] if isinstance(body, dict) else []
        for call in (call for message in sent for call in message.get("tool_calls") or ()):
            call["id"] = call.get("id") or f"call_{uuid4().hex[:12]}"
        result = super()._create_chat_result(body, generation_info)
        for generation, message in zip(result.generations, sent, strict=True):
            generation.message.additional_kwargs |= _dropped_fields(message)
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *args: Any) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args)
        if generation and chunk.get("choices"):
            generation.message.additional_kwargs |= _dropped_fields(chunk["choices"][0]["delta"])
        return generation

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        if "messages" in payload:  # the Responses API keeps its reasoning by itself
            for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
                _restore_fields(message.additional_kwargs, sent)
        return payload


def http_clients() -> dict[str, Any]:
    """A model's HTTP clients. LangChain's async one closes itself on whichever loop collects it, with a traceback."""
    # Each would take 50 ms to load the certificates. Later releases of langchain-openai keep them for the process.
    verify = getattr(_client_utils, "_default_ssl_context", lambda: True)()
    return {
        "http_client": openai.DefaultHttpxClient(verify=verify),
        "http_async_client": openai.DefaultAsyncHttpxClient(verify=verify),
    }


def _dropped_fields(message: dict[str, Any]) -> dict[str, Any]:
    """What LangChain leaves out of a reply: DeepSeek's and Kimi's reasoning, Gemini's signatures, and a refusal."""
    fields = {name: message[name] for name in ("reasoning_content", "refusal") if message.get(name) is not None}
    calls = message.get("tool_calls") or ()
    extras = {call.get("id"): call["extra_content"] for call in calls if call.get("extra_content")}
    return fields | ({"extra_content": extras} if extras else {})


def _restore_fields(fields: dict[str, Any], message: dict[str, Any]) -> None:
    if "reasoning_content" in fields:
        message["reasoning_content"] = fields["reasoning_content"]
    for call in message.get("tool_calls", ()):
        if extra := fields.get("extra_content", {}).get(call["id"]):
            call["extra_content"] = extra
