"""What OpenTelemetry spans, LangSmith runs and Langfuse observations have in common, and the tree that they form."""

from typing import Any, Literal

from msgspec import Struct, field

from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.readers.assembly import has_counts

Kind = Literal["model", "tool", "other"]


class Span(Struct):
    """`input` and `output` are as the export gave them, in any dialect."""

    trace: str
    id: str
    parent: str = ""
    kind: Kind = "other"
    name: str = ""
    start: float | None = None
    end: float | None = None
    input: Any = None
    output: Any = None
    error: str = ""
    use: ModelUse = field(default_factory=lambda: ModelUse(None))
    call_id: str = ""
    instructions: Any = None  # a system prompt that is kept apart from the messages
    tools: dict[str, str] = {}
    children: list["Span"] = []

    @property
    def seconds(self) -> float | None:
        return None if self.start is None or self.end is None else self.end - self.start

    def fill_from(self, other: "Span") -> None:
        """Take what this span lacks from another record of the same work."""
        if not has_counts(self.use):
            self.use = ModelUse(self.use.name or other.use.name, {}, other.use.input_tokens, other.use.output_tokens)
        if self.kind == "other":
            self.kind = other.kind
        for name in ("name", "start", "end", "input", "output", "error", "call_id", "instructions", "tools"):
            if getattr(self, name) in (None, "", {}, []):
                setattr(self, name, getattr(other, name))


class Traces:
    """Gathers spans, which come in any order and may come in pieces."""

    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], Span] = {}
        self._origins: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._spans)

    def add(self, span: Span, origin: str) -> None:
        if (known := self._spans.setdefault((span.trace, span.id), span)) is not span:
            known.parent = known.parent or span.parent
            known.fill_from(span)
        self._origins.setdefault(span.trace, origin)

    def trees(self) -> list[tuple[str, str, list[Span]]]:
        """Each trace's id, origin and top spans, which hold their children in the order that they started."""
        tops: dict[str, list[Span]] = {}
        for span in sorted(self._spans.values(), key=lambda span: span.start or 0):
            if (parent := self._parent(span)) and parent is not span:
                parent.children.append(span)
            else:
                tops.setdefault(span.trace, []).append(span)
        return [(trace, origin, tops[trace]) for trace, origin in self._origins.items() if trace in tops]

    def _parent(self, span: Span) -> Span | None:
        """A span may name no trace, or a parent that is missing. A trace's root may share the trace's id."""
        keys = (span.trace, span.parent), (span.parent, span.parent), (span.trace, span.trace)
        return next((self._spans[key] for key in keys if key in self._spans), None)


def unwrap(span: Span) -> list[Span]:
    """Layers of instrumentation each record the same model or tool call: keep one. Gives the model calls in a span."""
    inner = [model for child in span.children for model in unwrap(child)]
    if span.kind == "tool":
        for child in span.children:
            if child.kind == "tool" and child.name == span.name:
                span.fill_from(child)
                child.kind, child.name = "other", ""
        return []
    if span.kind == "model" and inner:
        if len(inner) == 1:
            inner[0].fill_from(span)
        span.kind = "other"
        span.input = span.output = None
    return [span] if span.kind == "model" else inner
