"""Walks the spans of one agent in a trace, and lists its messages.

A call appears up to three times: requested in a model's output, run in a tool's span, and answered in the next
prompt. Each prompt also repeats the conversation so far. The walk keeps one copy of everything.
"""

from collections import Counter
from itertools import count, takewhile
from typing import Any

from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.messages import RAW_ARGUMENTS, parse_arguments
from evaluator_agent.trajectory.readers.dialects import Message, decoded, find_messages, first, tool_descriptions
from evaluator_agent.trajectory.readers.spans import (
    INTERRUPT_ERRORS,
    Span,
    messages_in,
    model_output,
    text_message,
    tool_arguments,
    tool_outcome,
)
from evaluator_agent.trajectory.usage import total_tokens


class TraceContent:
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
        self.inner: AgentWalker | None = None  # of the work inside it, which goes on after a pause


class AgentWalker:
    """Reads the spans of one agent: the main one, or a sub-agent `inside` a tool call."""

    def __init__(self, content: TraceContent, inside: str | None) -> None:
        self.content = content
        self.inside = inside
        self.request: list[Message] = []
        self.user_message_counts: Counter[str] = Counter()
        self.calls: list[_RequestedCall] = []  # the latest that were asked for together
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
            # Some instrumentations give each parallel call a model span of its own.
            follows = self.content.messages[-1:] and self.content.messages[-1]["role"] != "user"
            earlier = self.calls if follows and not any(call.result for call in self.calls) else []
            asked = [_RequestedCall(next(self.content.call_numbers), request) for request in message["tool_calls"]]
            known = [(call.id, call.name, call.args) for call in earlier if call.id]
            asked = [call for call in asked if (call.id, call.name, call.args) not in known]
            self.calls = [*earlier, *asked]
            message["tool_calls"] = [{"id": call.number, "name": call.name, "args": call.args} for call in asked]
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
        if not (call := max(waiting, key=lambda call: _likeness(call.args, args), default=None)):
            earlier, request = self.calls, {"id": call_id, "name": span.name, "args": same[0].args if same else args}
            self.calls = []
            self.add_message({"role": "assistant", "content": "", "tool_calls": [request]}, span.start, **marks)
            call, self.calls = self.calls[0], [*(c for c in earlier if not c.result), *self.calls]
        call.inner = call.inner or AgentWalker(self.content, inside=call.number)
        for child in span.children:
            call.inner.visit(child)
        if span.error.startswith(INTERRUPT_ERRORS):
            self.content.error = span.error
        else:
            result = tool_outcome(span, tool_message) | {"tool_call_id": call.number}
            call.result = self.add_message(result, span.end, seconds=span.seconds, **marks)


def _likeness(asked: dict[str, Any], ran: dict[str, Any]) -> tuple[bool, int]:
    """A span may show a call's arguments with defaults added, or only as a bare value."""
    return asked == ran, sum(value in (ran.get(name), ran.get(RAW_ARGUMENTS)) for name, value in asked.items())
