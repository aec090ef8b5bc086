"""Reads LangSmith runs: flat, nested under `child_runs`, or in the two halves that the client posts and patches."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.agents import agent_named
from evaluator_agent.trajectory.readers.assembly import epoch_seconds, model_use
from evaluator_agent.trajectory.readers.dialects import first, tool_descriptions
from evaluator_agent.trajectory.readers.spans import Kind, Span
from evaluator_agent.trajectory.text import as_text

_KINDS: dict[str, Kind] = {"llm": "model", "chat_model": "model", "tool": "tool", "retriever": "tool"}


def recognises(record: dict[str, Any]) -> bool:
    return "run_type" in record or "dotted_order" in record


def read(record: dict[str, Any], parent: Span | None = None) -> Iterator[Span]:
    extra, outputs = record.get("extra") or {}, record.get("outputs")
    settings, metadata = extra.get("invocation_params") or {}, extra.get("metadata") or {}
    run_id = as_text(record.get("run_id") or record["id"])
    parent_id = parent.id if parent else as_text(record.get("parent_run_id"))
    # A trace's id is that of its root run, with which the dotted order begins.
    root_id = as_text(record.get("dotted_order")).partition(".")[0].partition("Z")[2]
    span = Span(
        trace=parent.trace if parent else as_text(record.get("trace_id")) or root_id or ("" if parent_id else run_id),
        id=run_id,
        parent=parent_id,
        kind=_KINDS.get(as_text(record.get("run_type")).lower(), "other"),
        name=as_text(record.get("name")),
        start=epoch_seconds(record.get("start_time")),
        end=epoch_seconds(record.get("end_time")),
        input=record.get("inputs"),
        output=outputs,
        error=as_text(record.get("error")).partition("Traceback (most recent call last)")[0].strip(),
        use=model_use(metadata.get("ls_model_name") or first(settings, "model", "model_name"), _usage(record)),
        call_id=as_text(extra.get("tool_call_id")),
        tools=tool_descriptions(first(settings, "tools", "functions")),
        retrieves=as_text(record.get("run_type")).lower() == "retriever",
        agent=agent_named(metadata),
    )
    span.error = span.error or as_text(record.get("error"))
    yield span
    for child in record.get("child_runs") or ():
        yield from read(child, span)


def _usage(record: dict[str, Any]) -> Any:
    if record.get("total_tokens") or record.get("prompt_tokens"):
        own = {key: record.get(key) for key in ("prompt_tokens", "completion_tokens", "prompt_token_details")}
        return own | {"cached_tokens": model_use(None, _usage_in(record.get("outputs"))).cached_tokens}
    return _usage_in(record.get("outputs"))


def _usage_in(outputs: Any) -> Any:
    if not isinstance(outputs, dict):
        return None
    generation = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    message = (generation.get("message") if isinstance(generation, dict) else None) or {}
    holders = (message.get("kwargs") or message, outputs, outputs.get("llm_output") or {})
    return next(filter(None, (first(holder, "usage_metadata", "token_usage", "usage") for holder in holders)), None)
