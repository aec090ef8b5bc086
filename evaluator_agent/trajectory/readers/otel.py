"""Reads OpenTelemetry spans (OTLP JSON, Jaeger's JSON, SDK dumps), by the GenAI conventions and their variants."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.agents import agent_named
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use
from evaluator_agent.trajectory.readers.dialects import decoded, first, is_part, tool_descriptions
from evaluator_agent.trajectory.readers.spans import INTERRUPT_ERRORS, Kind, Span
from evaluator_agent.trajectory.text import as_text

_ERROR_CODES = ("2", "error", "status_code_error")
Attributes = dict[str, Any]
_KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type")
_MODEL_KINDS = ("chat", "text_completion", "generate_content", "call_llm", "llm", "completion", "chat_model")
_TOOL_KINDS = ("execute_tool", "tool")
_RETRIEVER_KINDS = ("retriever", "retrieval")
_DOCUMENT_KEYS = ("retrieval.documents", "gen_ai.retrieval.documents")
_MODEL_KEYS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_TOOL_KEYS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_ID_KEYS = ("gen_ai.tool.call.id", "tool_call.id", "ai.toolCall.id")
_ARGUMENT_KEYS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args"),
    *("tool_arguments", "ai.toolCall.args"),
)
_RESULT_KEYS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response", "ai.toolCall.result")
_INPUT_KEYS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "gcp.vertex.agent.llm_request")
_OUTPUT_KEYS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "gcp.vertex.agent.llm_response")
_RAW_INPUT_KEYS = ("ai.prompt.messages", "input.value", "traceloop.entity.input")
_RAW_OUTPUT_KEYS = ("gen_ai.output", "output.value", "traceloop.entity.output", "final_result")
_DEFINITION_KEYS = ("gen_ai.tool.definitions", "llm.request.functions", "llm.tools")
_CACHED_KEYS = (
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cached_tokens", "gen_ai.usage.details.cache_read_tokens"),
    "llm.token_count.prompt_details.cache_read",
)
_MLFLOW_KEYS = {
    "mlflow.spanType": "openinference.span.kind",
    "mlflow.spanInputs": "input.value",
    "mlflow.spanOutputs": "output.value",
    "mlflow.chat.tools": "llm.tools",
    "mlflow.llm.model": "llm.model_name",
}
# Google's ADK adds a span under this name that repeats the results of parallel calls.
_MERGED_TOOLS = "(merged"


def recognises(record: dict[str, Any]) -> bool:
    if isinstance(record.get("context"), dict) and "span_id" in record["context"]:
        return True
    if "span_id" in record and "attributes" in record:
        return True
    return any(key in record for key in ("resourceSpans", "batches", "spanId", "spanID", "final_output"))


def read(record: dict[str, Any]) -> Iterator[Span]:
    if (resources := first(record, "resourceSpans", "batches")) is not None:
        for resource in resources:
            for scope in first(resource, "scopeSpans", "instrumentationLibrarySpans") or ():
                yield from map(_span, scope.get("spans") or ())
    elif "final_output" in record:
        spans = [_span(item) for item in record["spans"]]
        for span in spans:
            if not span.parent and span.output is None:
                span.output = as_text(record["final_output"]) or None
        yield from spans
    else:
        yield _span(_from_jaeger(record) if "spanID" in record else record)


def _from_jaeger(record: dict[str, Any]) -> dict[str, Any]:
    def tags(pairs: Any) -> dict[str, Any]:
        return {pair["key"]: pair.get("value") for pair in pairs or ()}

    attributes, logs = tags(record.get("tags")), [tags(log.get("fields")) for log in record.get("logs") or ()]
    return {
        "traceId": record["traceID"],
        "spanId": record["spanID"],
        "parentSpanId": next((reference["spanID"] for reference in record.get("references") or ()), None),
        "name": record.get("operationName"),
        "start_time": record["startTime"],
        "end_time": record["startTime"] + record.get("duration", 0),
        "status": {"code": attributes.get("otel.status_code"), "message": attributes.get("otel.status_description")},
        "attributes": attributes,
        "events": [{"name": fields.get("event"), "attributes": fields} for fields in logs],
    }


def _span(record: dict[str, Any]) -> Span:
    context, status = record.get("context") or record, record.get("status") or {}
    if "status_code" in record:  # as MLflow 2 writes it
        status = {"code": record["status_code"], "message": record.get("status_message")}
    parent = first(record, "parentSpanId", "parent_id", "parent_span_id") or (record.get("parent") or {}).get("span_id")
    span = Span(
        trace=_id(first(context, "traceId", "trace_id"), 32),
        id=_id(first(context, "spanId", "span_id"), 16),
        parent=_id(parent, 16),
        name=as_text(record.get("name")),
        start=epoch_seconds(first(record, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=epoch_seconds(first(record, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
    )
    attributes = _attributes(record)
    events = [(as_text(event.get("name")), _attributes(event)) for event in record.get("events") or ()]
    raised = next((fields for name, fields in events if name == "exception"), {})
    cause, kind = as_text(raised.get("exception.message")), as_text(raised.get("exception.type")).rpartition(".")[2]
    if kind.startswith(INTERRUPT_ERRORS):  # some instrumentations give a pause the status OK
        span.error = f"{kind}: {cause}"
    elif str(first(status, "code", "status_code")).lower() in _ERROR_CODES or "error.type" in attributes:
        span.error = as_text(first(status, "message", "description") or cause or attributes.get("error.type", "error"))
    apply_conventions(span, attributes, events)
    return span


def _id(value: Any, digits: int) -> str:
    return f"{value:0{digits}x}" if isinstance(value, int) else as_text(value).removeprefix("0x")


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    attributes = holder.get("attributes") or {}
    return attributes if isinstance(attributes, dict) else _pairs(attributes)


def _pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs}


def _value(typed: dict[str, Any]) -> Any:
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", ())]
    if "kvlistValue" in typed:
        return _pairs(typed["kvlistValue"].get("values", ()))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def apply_conventions(span: Span, attributes: Attributes, events: list[tuple[str, Attributes]]) -> None:
    """Sets the span's kind, content and token usage from its `attributes` and its named `events`."""
    inputs, outputs = _message_events(events, attributes)
    for _, fields in events:
        attributes = fields | attributes
    attributes = _from_mlflow(attributes) | attributes | _gather_indexed(attributes)
    span.kind = _kind(span.name, attributes)
    span.instructions = attributes.get("gen_ai.system_instructions")
    span.tools = tool_descriptions(first(attributes, *_DEFINITION_KEYS))
    named = first(attributes, "gen_ai.agent.name", "agent.name")
    span.agent = as_text(named) or agent_named(decoded(attributes.get("metadata")))
    if any(str(attributes.get(key)).lower() in _RETRIEVER_KINDS for key in _KIND_KEYS):
        span.kind, span.retrieves = "tool", True
        span.input = first(attributes, "gen_ai.retrieval.query.text", *_RAW_INPUT_KEYS)
        span.output = first(attributes, *_DOCUMENT_KEYS, *_RAW_OUTPUT_KEYS)
        return
    if span.kind == "tool":
        _apply_tool(span, attributes, inputs, outputs)
        return
    span.input = first(attributes, *_INPUT_KEYS) or inputs or first(attributes, *_RAW_INPUT_KEYS)
    span.output = first(attributes, *_OUTPUT_KEYS) or outputs or first(attributes, *_RAW_OUTPUT_KEYS)
    text, calls = attributes.get("ai.response.text"), attributes.get("ai.response.toolCalls")
    if span.output is None and (text or calls):
        span.output = {"role": "assistant", "content": text, "tool_calls": calls}
    prefixes = ("gen_ai.usage.", "llm.token_count.")
    usage = {
        key.rpartition(".")[2]: value for key, value in attributes.items() if key[: key.rfind(".") + 1] in prefixes
    }
    # In these conventions the input includes the cached tokens, even under Anthropic's name for them.
    usage["cached_tokens"] = usage.pop("cache_read_input_tokens", None) or first(attributes, *_CACHED_KEYS)
    span.use = model_use(first(attributes, *_MODEL_KEYS), usage)


def _from_mlflow(attributes: Attributes) -> Attributes:
    """MLflow's attributes, each of which is JSON text, under the names of the other conventions."""
    if "mlflow.spanType" not in attributes:
        return {}
    found = {name: _json_value(attributes[key]) for key, name in _MLFLOW_KEYS.items() if key in attributes}
    if found["openinference.span.kind"] == "UNKNOWN":
        del found["openinference.span.kind"]
    usage = decoded(attributes.get("mlflow.chat.tokenUsage"))
    return found | {f"gen_ai.usage.{key}": count for key, count in (usage if isinstance(usage, dict) else {}).items()}


def _json_value(value: Any) -> Any:
    try:
        return json.loads(value)
    except (TypeError, ValueError):  # it was cut short, or an export has decoded it already
        return value


def _kind(name: str, attributes: Attributes) -> Kind:
    stated = {str(attributes[key]).lower() for key in _KIND_KEYS if key in attributes}
    if _MERGED_TOOLS in name:
        return "other"
    if stated.intersection(_TOOL_KINDS) or (not stated and first(attributes, *_TOOL_KEYS)):
        return "tool"
    if stated.intersection(_MODEL_KINDS) or (not stated and first(attributes, *_MODEL_KEYS)):
        return "model"
    return "other"


def _apply_tool(span: Span, attributes: Attributes, inputs: list[Attributes], outputs: list[Attributes]) -> None:
    name = first(attributes, *_TOOL_KEYS, "traceloop.entity.name")
    span.name = as_text(name) or span.name.removeprefix("execute_tool ")
    span.call_id = as_text(first(attributes, *_CALL_ID_KEYS))
    span.input = first(attributes, *_ARGUMENT_KEYS, *_RAW_INPUT_KEYS)
    span.output = first(attributes, *_RESULT_KEYS, *_RAW_OUTPUT_KEYS)
    if span.input is None and inputs:
        span.input = inputs[0].get("content")
    if span.output is None and outputs:
        span.output = outputs[0].get("content")
    if description := first(attributes, "gen_ai.tool.description", "tool.description"):
        span.tools = {span.name: as_text(description)}


def _message_events(events: list[tuple[str, Attributes]], attributes: Attributes) -> tuple[list[Any], list[Any]]:
    """The input and output messages of the older convention, which has an event for each message."""
    if isinstance(listed := decoded(attributes.get("events")), list):
        events = [*events, *((item.get("event.name", ""), item) for item in listed if isinstance(item, dict))]
    inputs, outputs = [], []
    for name, fields in events:
        body = decoded(fields.get("gen_ai.event.content")) or fields
        if name == "gen_ai.choice":
            message = decoded(body.get("message", body))
            is_message = isinstance(message, dict) and message.keys() & {"role", "content", "tool_calls"}
            outputs.append({"role": "assistant"} | (message if is_message else {"content": _parts(body["message"])}))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            inputs.append({"role": name.split(".")[1], **body, "content": _parts(body.get("content"))})
    return inputs, outputs


def _parts(content: Any) -> Any:
    """Decodes a list of content parts, which an attribute can hold only as JSON."""
    return parts if isinstance(parts := decoded(content), list) and any(map(is_part, parts)) else content


def _gather_indexed(attributes: Attributes) -> Attributes:
    """Turns `gen_ai.prompt.0.tool_calls.1.name` and its like into a list under `gen_ai.prompt`."""
    gathered: Attributes = {}
    for prefix in (*_INPUT_KEYS, *_OUTPUT_KEYS, *_DEFINITION_KEYS, *_DOCUMENT_KEYS):
        for key, value in attributes.items():
            if key.startswith(prefix) and (path := key[len(prefix) :].split("."))[1:] and path[1].isdigit():
                place = gathered.setdefault(prefix, {})
                for step in path[1:-1]:
                    place = place.setdefault(step, {})
                place[path[-1]] = value
    lists = {prefix: _with_lists(tree) for prefix, tree in gathered.items()}
    # OpenInference gives a graph's input as roles with no content. The raw input has it all.
    if all(list(item.get("message", ())) == ["role"] for item in lists.get("llm.input_messages", ())):
        lists.pop("llm.input_messages", None)
    for message in lists.get("gen_ai.prompt", ()):
        message["content"] = _parts(message.get("content")) if message.get("role") != "tool" else message.get("content")
    for message in lists.get("gen_ai.completion", ()):
        message.setdefault("role", "assistant")
    return lists


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if tree and all(key.isdigit() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}
