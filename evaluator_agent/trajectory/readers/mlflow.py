"""Reads the traces of MLflow 2 and 3. Their spans are OpenTelemetry's, so `otel` knows their attributes."""

from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.readers import otel
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.readers.spans import Span
from evaluator_agent.trajectory.text import as_text


def recognises(record: dict[str, Any]) -> bool:
    return "info" in record and isinstance(record.get("data"), dict) and "spans" in record["data"]


def read(record: dict[str, Any]) -> Iterator[Span]:
    trace_id = as_text(first(record["info"], "trace_id", "request_id"))
    for item in record["data"]["spans"]:
        for span in otel.read(item):
            span.trace = trace_id or span.trace
            yield span
