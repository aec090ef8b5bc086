"""Reads a logged request to a model's API with its response, or a response of OpenAI's Responses API alone."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers import chat
from evaluator_agent.trajectory.readers.assembly import end_with, has_counts, model_use
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.text import as_text
from evaluator_agent.trajectory.usage import total_tokens

_PROMPT_KEYS = ("messages", "input", "contents")


def recognises(record: dict[str, Any]) -> bool:
    request, response = _side(record, "request"), _side(record, "response")
    # A trace's request and response leave out its calls, and a tool's result may have a list as its output.
    if record.keys() & {"spans", "call_id", "role"}:
        return False
    prompt = _lists_items(first(request, *_PROMPT_KEYS)) and ("output" not in record or "model" in record)
    return prompt or _lists_items(response.get("output")) or response.get("object") == "response"


def _lists_items(items: Any) -> bool:
    return isinstance(items, list) and any(isinstance(item, dict) and item.keys() & {"role", "type"} for item in items)


def _side(record: dict[str, Any], name: str) -> dict[str, Any]:
    side = found if isinstance(found := record.get(name), dict) else record
    return body if isinstance(body := side.get("body"), dict) else side


def read(record: dict[str, Any]) -> Iterator[Transcript]:
    request, response = _side(record, "request"), _side(record, "response")
    if choices := first(response, "choices", "candidates"):
        output = first(choices[0], "message", "content")
    else:
        output = response if "role" in response else response.get("output")
    messages = [*_items(first(request, *_PROMPT_KEYS), "user"), *_items(output, "assistant")]
    for transcript in chat.read(record | response | request | {"messages": messages}):
        transcript.id = as_text(first(record, "custom_id", "id")) or transcript.id
        use = model_use(response.get("model") or request.get("model"), first(response, "usage", "usageMetadata"))
        if has_counts(use):
            transcript.trajectory.models, transcript.trajectory.tokens = [use], total_tokens([use])
        if error := response.get("error"):
            end_with(transcript.trajectory, "crashed", error)
        yield transcript


def _items(value: Any, role: str) -> list[Any]:
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    return value if isinstance(value, list) else [value] if value else []
