"""Reads the traces of MLflow 2 and 3. Their spans are OpenTelemetry's, so `otel` knows their attributes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from evaluator_agent.trajectory.readers import otel
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.readers.spans import Span
from evaluator_agent.trajectory.text import as_text


def recognises(record: dict[str, Any]) -> bool:
    if "info" in record and isinstance(record.get("data"), dict):
        return "spans" in record["data"]
    spans = record.get("spans")  # a row of `search_traces()`
    opening = spans[0] if isinstance(spans, list) and spans else None
    return isinstance(opening, dict) and "mlflow.spanType" in (opening.get("attributes") or ())


def read(record: dict[str, Any]) -> Iterator[Span]:
    trace_id = as_text(first(record.get("info", record), "trace_id", "request_id"))
    spans = [span for item in record.get("data", record)["spans"] for span in otel.read(item)]
    counts = Counter(span.name for span in spans)
    defined = {tool for span in spans for tool in span.tools}
    for span in spans:
        span.trace = trace_id or span.trace
        # Older versions number the spans that share a name: `search_1`, `search_2`.
        stem, _, number = span.name.rpartition("_")
        if number.isdigit() and counts[f"{stem}_1"] == counts[f"{stem}_2"] == 1 and span.name not in defined:
            span.name = stem
        yield span
