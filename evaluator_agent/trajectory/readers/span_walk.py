"""Walks the span tree of one trace, and builds its trajectory.

A call appears up to three times: requested in a model's output, run in a tool's span, and answered in the next
prompt. Each prompt also repeats the conversation so far. The walk keeps one copy of everything.
"""

from collections import Counter
from itertools import count, takewhile
from typing import Any

from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.messages import RAW_ARGUMENTS, parse_arguments
from evaluator_agent.trajectory.readers.assembly import assemble, end_with, has_counts
from evaluator_agent.trajectory.readers.dialects import Message, decoded, find_messages, first, tool_descriptions
from evaluator_agent.trajectory.readers.spans import (
    ANSWER_KEYS,
    INTERRUPT_ERRORS,
    REQUEST_KEYS,
    Span,
    is_structured,
    merge_duplicate_spans,
    messages_in,
    model_output,
    text_message,
    tool_arguments,
    tool_outcome,
)
from evaluator_agent.trajectory.usage import total_tokens


def trajectory_of(roots: list[Span]) -> Trajectory | None:
    """The trajectory of one trace's root spans. None if they show no agent at work, as in a health check."""
    content = _TraceContent()
    walker = _AgentWalker(content, inside=None)
    for root in roots:
        merge_duplicate_spans(root)
        _visit_root(walker, root)
    if not any(message["role"] != "user" for message in content.messages) and not content.uses:
        return None
    trajectory = assemble(content.messages, content.uses)
    trajectory.system_prompt, trajectory.tools = "\n\n".join(filter(None, content.prompts)), content.tools
    for event in trajectory.events:
        event.message_index = None
    times = [time for root in roots for span in (root, *root.children) for time in (span.start, span.end) if time]
    trajectory.seconds = max(times, default=0) - min(times, default=0) or None
    if content.error:
        end_with(trajectory, "interrupted" if content.error.startswith(INTERRUPT_ERRORS) else "crashed", content.error)
    return trajectory


class _TraceContent:
    """What has been read from a trace so far."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.prompts: dict[str, None] = {}
        self.tools: dict[str, str] = {}
        self.uses: list[ModelUse] = []
        self.error = ""
        self.call_numbers = count(1)


class _RequestedCall:
    """A call that a model asked for. Its number takes the place of its id, which may be missing or reused."""

    def __init__(self, number: int, request: Message) -> None:
        self.number, self.id, self.name = str(number), request["id"], request["name"]
        self.args = parse_arguments(request["args"])
        self.result: Message | None = None


class _AgentWalker:
    """Reads the spans of one agent: the main one, or a sub-agent `inside` a tool call."""

    def __init__(self, content: _TraceContent, inside: str | None) -> None:
        self.content = content
        self.inside = inside
        self.request: list[Message] = []
        self.user_message_counts: Counter[str] = Counter()
        self.calls: list[_RequestedCall] = []  # those of the latest message that made any
        self.started = False

    def visit(self, span: Span) -> None:
        self.content.tools |= span.tools
        if self.is_tool(span):
            self._visit_tool(span)
            return
        if span.kind == "model":
            self._visit_model(span)
        for child in span.children:
            self.visit(child)

    def add_message(self, message: Message, timestamp: float | None, **metadata: Any) -> Message:
        message = message | metadata | {"timestamp": timestamp, "inside": self.inside}
        if message.get("tool_calls"):
            self.calls = [_RequestedCall(next(self.content.call_numbers), request) for request in message["tool_calls"]]
            message["tool_calls"] = [{"id": call.number, "name": call.name, "args": call.args} for call in self.calls]
        self.content.messages.append(message)
        return message

    def add_history(self, messages: list[Message], span: Span) -> None:
        for message in messages:
            if message["role"] == "tool":
                self._add_result(message, span.start)
            elif message["role"] == "assistant":
                self.add_message(message, span.start)
            elif message["role"] == "user" and not self.inside:
                self.user_message_counts[message["content"]] += 1
                self.add_message(message, span.start)

    def add_request(self, span: Span) -> None:
        request, self.request = self.request, []
        self.add_history(self._new_user_messages(request) if self.started else request, span)
        self.started = self.started or bool(request)

    def _visit_model(self, span: Span) -> None:
        prompt = messages_in(span.input, "user", ("prompt", "input", "contents")) or text_message("user", span.input)
        self._read_settings(span, prompt)
        self._read_prompt([message for message in prompt if message["role"] != "system"], span)
        self.content.uses.append(span.use)
        metadata = {"model": span.use.name, "tokens": total_tokens([span.use]), "seconds": span.seconds}
        for message in model_output(span.output):
            if message["role"] == "assistant":
                self.add_message(message, span.end, agent=span.agent, **metadata)
                metadata = {}
            elif message["role"] == "tool":
                self._add_result(message, span.end)
        if not self.inside:
            self.content.error = span.error

    def _read_settings(self, span: Span, prompt: list[Message]) -> None:
        settings = [part for part in map(decoded, (span.input, span.output)) if isinstance(part, dict)]
        settings += [part["config"] for part in settings if isinstance(part.get("config"), dict)]
        instructions = (first(part, "system", "instructions", "system_instruction") for part in settings)
        texts = filter(None, [span.instructions, *instructions])
        system = [m for text in texts for m in find_messages({"role": "system", "content": decoded(text)})]
        self.content.prompts |= dict.fromkeys(m["content"] for m in (*system, *prompt) if m["role"] == "system")
        for part in settings:
            self.content.tools |= tool_descriptions(part.get("tools"))

    def _read_prompt(self, prompt: list[Message], span: Span) -> None:
        """Adds what is new in a prompt: at first the whole history, later what follows the last reply."""
        latest = list(takewhile(lambda message: message["role"] != "assistant", reversed(prompt)))[::-1]
        history = prompt[: len(prompt) - len(latest)]
        asked = bool(self.request)
        if not self.started:
            self.add_history(history, span)
            self.started = bool(history)
        self.add_history([message for message in latest if message["role"] == "tool"], span)
        if asked:
            self.request = self.request[-1:] if history else self.request
            self.add_history(self.request, span)
            self.request = []
        fresh = [message for message in self._new_user_messages(prompt) if any(message is other for other in latest)]
        awaits_tools = self.started and self.content.messages[-1:] and self.content.messages[-1]["role"] == "tool"
        if asked or self.inside or awaits_tools or (self.started and not history):
            # The framework wrote these, not the user: a template, retrieved text, an order to a sub-agent.
            self.content.prompts |= dict.fromkeys(message["content"] for message in fresh)
            self.user_message_counts.update(message["content"] for message in fresh)
        else:
            self.add_history(fresh, span)
        self.started = True

    def _new_user_messages(self, messages: list[Message]) -> list[Message]:
        seen: Counter[str] = Counter()
        new = []
        for message in messages:
            if message["role"] == "user":
                seen[message["content"]] += 1
                if seen[message["content"]] > self.user_message_counts[message["content"]]:
                    new.append(message)
        return new

    def _add_result(self, result: Message, timestamp: float | None) -> None:
        """Adds a tool result found in a prompt, unless the tool's own span has already given it."""
        by_id = [call for call in self.calls if call.id and call.id == result["tool_call_id"]]
        by_name = [call for call in self.calls if result["name"] in (None, call.name)]
        candidates = by_id or [call for call in by_name if not (call.id and result["tool_call_id"])]
        call = next(
            (c for c in candidates if not c.result or not c.result["content"] or c.result.get("stand_in")), None
        )
        if call and call.result:
            if call.result.pop("stand_in", False):
                call.result["status"] = result["status"]
            call.result["content"] = result["content"]
        elif call:
            call.result = self.add_message(result | {"tool_call_id": call.number}, timestamp)

    def is_tool(self, span: Span) -> bool:
        """Whether the span is a tool's. One with no type is recognised by a pending call of the same name."""
        if span.kind != "other":
            return span.kind == "tool"
        named = any(call.name == span.name and not call.result for call in self.calls)
        return named and not any(child.name == span.name or child.kind == "tool" for child in span.children)

    def _visit_tool(self, span: Span) -> None:
        self.add_request(span)
        # A Command may hold the whole conversation, with this call's message last.
        given = [m for m in find_messages(span.output) if m["role"] == "tool" and m["tool_call_id"]]
        tool_message = next((m for m in given if m["tool_call_id"] == span.call_id), given[-1] if given else None)
        marks = {"agent": span.agent, "call_kind": "retriever" if span.retrieves else None}
        call_id = span.call_id or (tool_message["tool_call_id"] if tool_message else "")
        args = tool_arguments(span.input)
        if span.retrieves and RAW_ARGUMENTS in args:
            args = {"query": args[RAW_ARGUMENTS]}
        same = [call for call in self.calls if call.id == call_id] if call_id else []
        if same and all(call.result and call.result["status"] == "ok" for call in same):
            return  # a second record of a call that is done
        waiting = [call for call in same or self.calls if not call.result and (same or call.name == span.name)]
        if not (call := next((call for call in waiting if call.args == args), waiting[0] if waiting else None)):
            earlier, request = self.calls, {"id": call_id, "name": span.name, "args": same[0].args if same else args}
            self.add_message({"role": "assistant", "content": "", "tool_calls": [request]}, span.start, **marks)
            call, self.calls = self.calls[0], [*(c for c in earlier if not c.result), *self.calls]
        inner = _AgentWalker(self.content, inside=call.number)
        for child in span.children:
            inner.visit(child)
        if not span.error.startswith(INTERRUPT_ERRORS):
            result = tool_outcome(span, tool_message) | {"tool_call_id": call.number}
            call.result = self.add_message(result, span.end, seconds=span.seconds, **marks)


def _visit_root(walker: _AgentWalker, root: Span) -> None:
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


def _add_final_reply(walker: _AgentWalker, added: list[Message], output: list[Message], root: Span) -> None:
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
