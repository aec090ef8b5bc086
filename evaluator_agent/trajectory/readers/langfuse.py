"""Reads Langfuse traces, downloaded or from the API, and single observations."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.agents import agent_named
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use, token_count
from evaluator_agent.trajectory.readers.dialects import decoded, find_messages, first, tool_descriptions
from evaluator_agent.trajectory.readers.otel import apply_conventions
from evaluator_agent.trajectory.readers.spans import INTERRUPT_ERRORS, Kind, Span
from evaluator_agent.trajectory.text import as_text

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool", "RETRIEVER": "tool"}


def recognises(record: dict[str, Any]) -> bool:
    return "observations" in record or _is_observation(record) or "observations" in _trace(record)


def read(record: dict[str, Any]) -> Iterator[Span]:
    if _is_observation(record):
        yield _span(record, "")
        return
    trace = _trace(record)
    # A list of traces gives only the ids of their observations.
    listed = record.get("observations") or trace.get("observations") or ()
    spans = [_span(item, as_text(trace.get("id"))) for item in listed if isinstance(item, dict)]
    if not spans:
        raise ValueError(t("a Langfuse trace without its observations, so its calls are unknown; export it whole"))
    yield from spans
    for whole in record.get("traces") or [trace]:
        trace_id = as_text(whole.get("id")) or spans[0].trace
        yield Span(trace_id, trace_id, input=_content(whole.get("input")), output=_content(whole.get("output")))


def _is_observation(record: dict[str, Any]) -> bool:
    return "type" in record and ({"traceId", "startTime"} <= record.keys() or {"trace_id", "level"} <= record.keys())


def _trace(record: dict[str, Any]) -> dict[str, Any]:
    return trace if isinstance(trace := record.get("trace"), dict) else record


def _span(observation: dict[str, Any], trace_id: str) -> Span:
    message = as_text(first(observation, "statusMessage", "status_message"))
    span = Span(
        trace=as_text(first(observation, "traceId", "trace_id")) or trace_id,
        id=as_text(observation["id"]),
        parent=as_text(first(observation, "parentObservationId", "parent_observation_id")),
        kind=_KINDS.get(as_text(observation.get("type")).upper(), "other"),
        name=as_text(observation.get("name")),
        start=epoch_seconds(first(observation, "startTime", "start_time")),
        end=epoch_seconds(first(observation, "endTime", "end_time")),
        input=_content(observation.get("input")),
        output=_content(observation.get("output")),
        error=(message or "error")
        if observation.get("level") == "ERROR" or message.startswith(INTERRUPT_ERRORS)
        else "",
        use=_use(observation),
        retrieves=as_text(observation.get("type")).upper() == "RETRIEVER",
    )
    if isinstance(prompt := decoded(span.input), list):
        listed = [item.get("content") for item in prompt if isinstance(item, dict) and item.get("role") == "tool"]
        span.tools = tool_descriptions([item for item in listed if isinstance(item, dict) and "function" in item])
    metadata = decoded(observation.get("metadata"))
    span.agent = agent_named(metadata)
    # What came in through OpenTelemetry keeps its attributes.
    if isinstance(metadata, dict) and isinstance(attributes := decoded(metadata.get("attributes")), dict):
        original = Span(span.trace, span.id, name=span.name)
        apply_conventions(original, attributes, [])
        span.fill_from(original)
        if span.kind == "model":
            span.input = original.input if _has_more_messages(original.input, span.input) else span.input
            span.output = original.output if _has_more_messages(original.output, span.output) else span.output
        if original.kind == "tool":
            span.kind, span.name = "tool", original.name
    return span


def _has_more_messages(one: Any, other: Any) -> bool:
    return bool(find_messages(one)) and not find_messages(other)


def _content(value: Any) -> Any:
    """Text may be stored as JSON text, in quotes."""
    return decoded(value) if isinstance(value, str) and value.startswith('"') else value


def _use(observation: dict[str, Any]) -> ModelUse:
    usage = decoded(first(observation, "usageDetails", "usage_details")) or observation.get("usage")
    usage = usage or {kind: observation.get(f"{kind}Usage") for kind in ("input", "output")}
    use = model_use(first(observation, "model", "providedModelName"), usage)
    if (total := token_count(usage.get("total"))) and use.input_tokens is not None and use.output_tokens is not None:
        # `output` may leave out the tokens of reasoning, and `input` the cached ones. `total` has them all.
        left_out = total - use.input_tokens - use.output_tokens
        reasoning = min(left_out, sum(token_count(count) or 0 for key, count in usage.items() if "reasoning" in key))
        use.input_tokens += left_out - reasoning
        use.output_tokens += reasoning
    return use if use.input_tokens or use.output_tokens else ModelUse(use.name)
