"""Reads the reply of an OpenAI-compatible endpoint that streams whether or not it was asked to."""

import json
from typing import Any

from langchain_core.language_models import BaseChatModel

from evaluator_agent._util.translation import t
from evaluator_agent.execution.trial_output import Outage


def reading_streams(model: BaseChatModel) -> BaseChatModel:
    """OpenAI's client hands over a body that is not JSON as text, on which LangChain would crash."""
    read = model._create_chat_result  # type: ignore[attr-defined]
    vars(model)["_create_chat_result"] = lambda reply, *more: read(
        _joined(reply) if isinstance(reply, str) else reply, *more
    )
    return model


def _joined(body: str) -> dict[str, Any]:
    """The completion that a stream of server-sent events adds up to."""
    events = [line[5:].strip() for line in body.split("\n") if line.startswith("data:")]
    try:
        chunks = [json.loads(event) for event in events if event not in ("", "[DONE]")]
    except ValueError:
        chunks = []
    if not chunks:
        raise Outage(
            t("The endpoint's reply is neither a chat completion nor a stream of one: {body}", body=repr(body[:200]))
        )
    completion: dict[str, Any] = {}
    text, finish = "", None
    calls: dict[int, dict[str, Any]] = {}
    for chunk in chunks:
        completion |= {key: value for key, value in chunk.items() if value}
        for choice in (chunk.get("choices") or ())[:1]:
            delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
            text += delta.get("content") or ""
            for part in delta.get("tool_calls") or ():
                empty = {"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
                function = calls.setdefault(part.get("index", len(calls)), empty)["function"]
                for key in function:
                    function[key] += (part.get("function") or {}).get(key) or ""
    if not (finish or "[DONE]" in events or completion.get("error")):
        raise Outage(t("The endpoint's stream broke off before its end."))
    message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
    return completion | {"choices": [{"index": 0, "message": message, "finish_reason": finish or "stop"}]}
