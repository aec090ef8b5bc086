"""Builds a trajectory from a trace's root spans. A trace that takes up the open calls of another is joined to it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.messages import call_text, parse_arguments
from evaluator_agent.trajectory.readers.assembly import assemble, end_with, has_counts
from evaluator_agent.trajectory.readers.dialects import Message, find_messages, unread_kinds
from evaluator_agent.trajectory.readers.span_walk import AgentWalker, TraceContent
from evaluator_agent.trajectory.readers.spans import (
    ANSWER_KEYS,
    INTERRUPT_ERRORS,
    REQUEST_KEYS,
    Span,
    is_structured,
    merge_duplicate_spans,
    messages_in,
    tool_arguments,
)


class Trace:
    def __init__(self, trace_id: str, origin: str) -> None:
        self.id, self.origin = trace_id, origin
        self.walker = AgentWalker(TraceContent(), inside=None)
        self._seconds = 0.0

    def add(self, roots: list[Span]) -> None:
        self.walker.content.error = ""
        for root in roots:
            _visit_root(self.walker, root)
        times = [time for root in roots for span in (root, *root.children) for time in (span.start, span.end) if time]
        self._seconds += max(times, default=0) - min(times, default=0)

    def transcript(self) -> Transcript | None:
        """None if the spans show no agent at work, as in a health check."""
        content = self.walker.content
        if not any(message["role"] != "user" for message in content.messages) and not content.uses:
            return None
        trajectory = assemble(content.messages, content.uses)
        trajectory.system_prompt, trajectory.tools = "\n\n".join(filter(None, content.prompts)), content.tools
        for event in trajectory.events:
            event.message_index = None
        trajectory.seconds = self._seconds or None
        if content.error:
            paused = content.error.startswith(INTERRUPT_ERRORS)
            end_with(trajectory, "interrupted" if paused else "crashed", content.error)
        return Transcript(self.id, trajectory, unread=unread_kinds(content.messages))


def trace_place(origin: str, trace_id: str) -> str:
    return t("{origin}, trace {id}", origin=origin, id=trace_id)


def read_traces(
    trees: list[tuple[str, str, list[Span]]], catching: Callable[[str], AbstractContextManager[None]]
) -> list[Trace]:
    """The traces, in the order of `trees`. `catching` deals with the error of one that is malformed."""
    traces: dict[str, Trace] = {}
    open_calls: dict[tuple[str, str], list[Trace]] = {}  # by tool and id, and by tool and arguments
    for trace_id, origin, roots in sorted(trees, key=lambda tree: tree[2][0].start or 0):
        with catching(trace_place(origin, trace_id)):
            for root in roots:
                merge_duplicate_spans(root)
            history, keys = _taken_up(roots)
            said = [message["content"] for message in history if message["role"] == "user"][-1:]
            waiting = (trace for key in keys for trace in reversed(open_calls.get(key, ())))
            paused = next((t for t in waiting if all(t.walker.user_message_counts[text] for text in said)), None)
            trace = paused or Trace(trace_id, origin)
            for key in _open_keys(trace):
                open_calls[key].remove(trace)
            if not paused and history and next(_work(roots)).kind == "tool":
                trace.walker.add_history(history, roots[0])
                trace.walker.started = True
            trace.add(roots)
            traces[trace.id] = trace
            for key in _open_keys(trace):
                open_calls.setdefault(key, []).append(trace)
    return [traces[trace_id] for trace_id, _, _ in trees if trace_id in traces]


def _open_keys(trace: Trace) -> list[tuple[str, str]]:
    calls = (call for call in trace.walker.calls if not call.result)
    return [(call.name, key) for call in calls for key in (call.id, call_text(call.name, call.args)) if key]


def _taken_up(roots: list[Span]) -> tuple[list[Message], list[tuple[str, str]]]:
    """If a trace starts at calls that were asked for before it: the conversation up to them, and their keys."""
    opening = next(_work(roots), None)
    if model := next((span for span in _work(roots) if span.kind == "model"), None):
        prompt = find_messages(model.input)
        answers = next((place for place, message in enumerate(reversed(prompt)) if message["role"] != "tool"), 0)
        calls = prompt[-answers - 1].get("tool_calls") or [] if answers else []
        keys = [(c["name"], c["id"] or call_text(c["name"], parse_arguments(c["args"]))) for c in calls]
        if prompt:
            return prompt[:-answers] if calls else [], keys
    if opening and opening.kind == "tool":
        return [], [(opening.name, opening.call_id or call_text(opening.name, tool_arguments(opening.input)))]
    return [], []


def _work(spans: Iterable[Span]) -> Iterator[Span]:
    """The main agent's model and tool spans, in order."""
    for span in spans:
        yield from _work(span.children) if span.kind == "other" else [span]


def _visit_root(walker: AgentWalker, root: Span) -> None:
    """Reads a root span. Its input is the user's request, and its output is the reply that the user got."""
    content, wrappers = walker.content, [] if walker.is_tool(root) else _wrapper_spans(root)
    messages_before, uses_before = len(content.messages), len(content.uses)
    requests = (messages_in(wrapper.input, "user", REQUEST_KEYS) for wrapper in wrappers)
    walker.request = next((found for found in requests if found and not is_structured(found[-1]["content"])), [])
    walker.visit(root)
    walker.add_request(root)
    output = next(filter(None, (messages_in(wrapper.output, "assistant", ANSWER_KEYS) for wrapper in wrappers)), [])
    if added := [m for m in content.messages[messages_before:] if m["role"] != "user" and not m["inside"]]:
        _add_final_reply(walker, added, output, root)
    else:
        asked = max((place for place, message in enumerate(output) if message["role"] == "user"), default=-1)
        walker.add_history(output[asked + 1 :] if content.messages else output, root)
    # An agent's own count is the sum of its models', so it serves only where they have none.
    if not any(map(has_counts, content.uses[uses_before:])):
        content.uses += [span.use for span in wrappers if span.use.input_tokens or span.use.output_tokens][:1]
    content.error = next((wrapper.error for wrapper in wrappers if wrapper.error), content.error)


def _add_final_reply(walker: AgentWalker, added: list[Message], output: list[Message], root: Span) -> None:
    given = [message["content"] for message in output if message["role"] == "assistant" and message["content"]]
    if given and any(message["role"] == "user" for message in output):
        # The output is the whole conversation, so what it leaves out was a router's or a planner's.
        shown = set(given)
        for message in added:
            message["internal"] = message["content"] not in shown
    if not given or any(m["role"] == "assistant" and m["content"].strip() == given[-1].strip() for m in added):
        return
    # Structured output, or a framework's result object, is the last reply over again.
    ends_in_reply = added[-1]["role"] == "assistant" and not added[-1]["tool_calls"]
    if not (ends_in_reply and is_structured(given[-1])):
        walker.add_message({"role": "assistant", "content": given[-1], "tool_calls": []}, root.end)


def _wrapper_spans(root: Span) -> list[Span]:
    """The spans that hold all of the work, outermost first."""
    wrappers = []
    while root.kind == "other":
        wrappers.append(root)
        if len(root.children) != 1:
            break
        root = root.children[0]
    return wrappers
