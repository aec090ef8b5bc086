"""The common form of OpenTelemetry spans, LangSmith runs and Langfuse observations, and parsers of their payloads."""

import ast
import re
from math import inf
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from evaluator_agent.trajectory.documents import documents_text
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.messages import RAW_ARGUMENTS, parse_arguments
from evaluator_agent.trajectory.readers.assembly import has_counts
from evaluator_agent.trajectory.readers.dialects import Message, decoded, find_messages, first, tool_descriptions
from evaluator_agent.trajectory.text import UNRECORDED, as_text, whole_text

Kind = Literal["model", "tool", "other"]
REQUEST_KEYS = ("input", "question", "query", "prompt", "task", "message", "user_input", "user_msg")
ANSWER_KEYS = ("output", "answer", "final_output", "response", "result", "output_text", "completion", "text", "raw")
# LangGraph raises these to interrupt or hand off, so they are not failures.
INTERRUPT_ERRORS = ("GraphInterrupt", "NodeInterrupt", "(Interrupt(")
_HANDOFF = "ParentCommand"
_REDACTED = ("__REDACTED__", "[REDACTED]")
_LONGEST_LITERAL = 100_000
_STRUCTURED = re.compile(r"""\s*(?:[{\[]\s*["'{\[]|[\w.]+\(\w+=|\w+=|<[\w.]+ object)""")


class Span(Struct):
    """One unit of work in a trace. `input` and `output` are as the export gave them, in any dialect."""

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
    retrieves: bool = False  # it is a tool span, of a retriever
    agent: str | None = None  # of this span, and of those under it that name none

    @property
    def seconds(self) -> float | None:
        return None if self.start is None or self.end is None else self.end - self.start

    def fill_from(self, other: "Span") -> None:
        """Take what this span lacks from another record of the same work."""
        if not has_counts(self.use):
            self.use = replace(other.use, name=self.use.name or other.use.name)
        if self.kind == "other":
            self.kind = other.kind
        self.retrieves, self.agent = self.retrieves or other.retrieves, self.agent or other.agent
        for name in ("name", "start", "end", "input", "output", "error", "call_id", "instructions", "tools"):
            if getattr(self, name) in (None, "", {}, []):
                setattr(self, name, getattr(other, name))


class SpanCollector:
    """Collects spans, which come in any order and may come in pieces, and arranges them in trees."""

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
        """Each trace's id, origin and root spans, with children in the order in which they started."""
        roots: dict[str, list[Span]] = {}
        # In whole milliseconds, a quick tool starts at the same time as the model call that follows it.
        for span in sorted(self._spans.values(), key=lambda span: (span.start or 0, span.end or inf)):
            if (parent := self._parent(span)) and parent is not span:
                parent.children.append(span)
            else:
                roots.setdefault(span.trace, []).append(span)
        return [(trace, origin, roots[trace]) for trace, origin in self._origins.items() if trace in roots]

    def _parent(self, span: Span) -> Span | None:
        """A span may name no trace, or a parent that is missing. A trace's root may share the trace's id."""
        keys = (span.trace, span.parent), (span.parent, span.parent), (span.trace, span.trace)
        return next((self._spans[key] for key in keys if key in self._spans), None)


def merge_duplicate_spans(span: Span) -> list[Span]:
    """Keeps one span of a call that several layers recorded. Returns the model spans under `span`."""
    for child in span.children:
        child.agent = child.agent or span.agent
    inner = [model for child in span.children for model in merge_duplicate_spans(child)]
    if span.kind == "tool":
        for child in span.children:
            if span.retrieves and child.retrieves:  # only what the outermost returns is retrieved
                child.kind, child.name = "other", ""
            elif child.kind == "tool" and child.name == span.name and not child.retrieves:
                span.fill_from(child)
                child.kind, child.name = "other", ""
        return []
    if span.kind == "model" and span.input == {} and not (has_counts(span.use) or find_messages(span.output)):
        span.kind = "other"  # nothing was asked or answered: a function that builds a model, say
    if span.kind == "model" and inner:
        if len(inner) == 1:
            inner[0].fill_from(span)
        span.kind = "other"
        span.input = span.output = None
    return [span] if span.kind == "model" else inner


def is_structured(text: str) -> bool:
    """Whether the text is JSON or a printed Python object, as opposed to something that was said."""
    return bool(_STRUCTURED.match(text))


def model_output(output: Any) -> list[Message]:
    messages = messages_in(output, "assistant", ANSWER_KEYS) or _plain_output(output)
    # Some frameworks give back the whole conversation.
    return messages[-1:] if any(message["role"] == "user" for message in messages) else messages


def messages_in(value: Any, role: str, keys: tuple[str, ...]) -> list[Message]:
    """The messages in a span's input or output, which may be bare text or text under a customary key."""
    # Langfuse lists the definitions of tools as tool messages that answer no call.
    found = [m for m in find_messages(value) if m["role"] != "tool" or not _is_definition(m)]
    if found:
        return found
    plain = decoded(value)
    if isinstance(plain, dict):
        plain = next((plain[key] for key in keys if isinstance(plain.get(key), str)), None)
    return text_message(role, plain) if isinstance(plain, str) else []


def _is_definition(message: Message) -> bool:
    return not (message["tool_call_id"] or message["name"]) and bool(tool_descriptions(message["content"]))


def text_message(role: str, value: Any) -> list[Message]:
    return [{"role": role, "content": whole_text(value), "tool_calls": []}] if value else []


def _plain_output(output: Any) -> list[Message]:
    """A completion model's text, or structured output."""
    plain = decoded(output)
    if isinstance(plain, dict) and (choices := first(plain, "generations", "choices")):
        choice = choices[0][0] if isinstance(choices[0], list) else choices[0]
        output = choice.get("text")
    return text_message("assistant", output)


def tool_arguments(value: Any) -> dict[str, Any]:
    """Parses a tool span's input. LangChain records it as a Python literal, and decorators wrap it."""
    value = decoded(value)
    if isinstance(value, dict) and value.keys() == {"input"} and str(value["input"]).startswith("{"):
        value = decoded(value["input"])
    if isinstance(value, dict) and "kwargs" in value and not value.get("args"):
        value = value["kwargs"]
    args = parse_arguments(value)
    if RAW_ARGUMENTS in args and isinstance(value, str) and len(value) < _LONGEST_LITERAL:
        try:
            return parse_arguments(ast.literal_eval(value))
        except (ValueError, SyntaxError, TypeError, MemoryError):
            pass
    return args


def tool_outcome(span: Span, tool_message: Message | None) -> Message:
    """The result message of a tool's span. `tool_message` is the tool message in its output, if any."""
    if span.error and not span.error.startswith(_HANDOFF):
        return {"role": "tool", "content": span.error, "status": "error"}
    if tool_message:
        return tool_message
    output = (
        span.output["output"] if isinstance(span.output, dict) and span.output.keys() == {"output"} else span.output
    )
    if output is None or output in _REDACTED:
        return {"role": "tool", "content": UNRECORDED, "status": "ok", "stand_in": bool(span.error)}
    plain = decoded(output)
    if span.retrieves and isinstance(found := plain.get("documents") if isinstance(plain, dict) else plain, list):
        return {"role": "tool", "content": documents_text(found), "status": "ok"}
    failed = isinstance(plain, dict) and plain.get("isError") is True
    # The tool's message is inside a Command that was only printed. The next prompt has it.
    is_command = as_text(output).startswith("Command(")
    return {"role": "tool", "content": as_text(output), "status": "error" if failed else "ok", "stand_in": is_command}
