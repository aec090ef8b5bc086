"""Walks a tree of spans, and retells it as messages.

A call shows up to three times: asked for in a model's output, run in a tool's span, and answered in the next prompt.
Each prompt also repeats the conversation so far. Here everything is told once.
"""

from collections import Counter
from itertools import count, takewhile
from typing import Any

from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.messages import parse_arguments
from evaluator_agent.trajectory.readers.dialects import Message, decoded, find_messages, first, tool_descriptions
from evaluator_agent.trajectory.readers.payloads import (
    PAUSES,
    as_message,
    model_output,
    spoken,
    tool_arguments,
    tool_outcome,
)
from evaluator_agent.trajectory.readers.spans import Span
from evaluator_agent.trajectory.usage import total_tokens


class Story:
    """What has been told of a trace so far."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.prompts: dict[str, None] = {}
        self.tools: dict[str, str] = {}
        self.uses: list[ModelUse] = []
        self.error = ""
        self.call_numbers = count(1)


class _Call:
    """A call that a model asked for. Its number takes the place of its id, which may be missing or reused."""

    def __init__(self, number: int, request: Message) -> None:
        self.number, self.id, self.name = str(number), request["id"], request["name"]
        self.args = parse_arguments(request["args"])
        self.result: Message | None = None


class Agent:
    """The main agent, or one that works inside a tool call."""

    def __init__(self, story: Story, inside: str | None) -> None:
        self.story = story
        self.inside = inside
        self.request: list[Message] = []
        self.heard: Counter[str] = Counter()
        self.calls: list[_Call] = []  # those of the latest message that made any
        self.started = False

    def visit(self, span: Span) -> None:
        self.story.tools |= span.tools
        if self.is_tool(span):
            self._run_tool(span)
            return
        if span.kind == "model":
            self._ask_model(span)
        for child in span.children:
            self.visit(child)

    def say(self, message: Message, timestamp: float | None, **facts: Any) -> Message:
        message = message | facts | {"timestamp": timestamp, "inside": self.inside}
        if message.get("tool_calls"):
            self.calls = [_Call(next(self.story.call_numbers), request) for request in message["tool_calls"]]
            message["tool_calls"] = [{"id": call.number, "name": call.name, "args": call.args} for call in self.calls]
        self.story.messages.append(message)
        return message

    def replay(self, messages: list[Message], span: Span) -> None:
        for message in messages:
            if message["role"] == "tool":
                self._hear_result(message, span.start)
            elif message["role"] == "assistant":
                self.say(message, span.start)
            elif message["role"] == "user" and not self.inside:
                self.heard[message["content"]] += 1
                self.say(message, span.start)

    def hear_request(self, span: Span) -> None:
        request, self.request = self.request, []
        self.replay(self._unheard(request) if self.started else request, span)
        self.started = self.started or bool(request)

    def _ask_model(self, span: Span) -> None:
        prompt = spoken(span.input, "user", ("prompt", "input", "contents")) or as_message("user", span.input)
        self._note_setting(span, prompt)
        self._read_prompt([message for message in prompt if message["role"] != "system"], span)
        self.story.uses.append(span.use)
        facts = {"model": span.use.name, "tokens": total_tokens([span.use]), "seconds": span.seconds}
        for message in model_output(span.output):
            if message["role"] == "assistant":
                self.say(message, span.end, **facts)
                facts = {}
            elif message["role"] == "tool":
                self._hear_result(message, span.end)
        if not self.inside:
            self.story.error = span.error

    def _note_setting(self, span: Span, prompt: list[Message]) -> None:
        settings = [part for part in map(decoded, (span.input, span.output)) if isinstance(part, dict)]
        settings += [part["config"] for part in settings if isinstance(part.get("config"), dict)]
        apart = [span.instructions, *(first(part, "system", "instructions", "system_instruction") for part in settings)]
        system = [
            m for text in filter(None, apart) for m in find_messages({"role": "system", "content": decoded(text)})
        ]
        self.story.prompts |= dict.fromkeys(m["content"] for m in (*system, *prompt) if m["role"] == "system")
        for part in settings:
            self.story.tools |= tool_descriptions(part.get("tools"))

    def _read_prompt(self, prompt: list[Message], span: Span) -> None:
        """Take in what is new: at first the whole history, later only what follows the model's last message."""
        latest = list(takewhile(lambda message: message["role"] != "assistant", reversed(prompt)))[::-1]
        history = prompt[: len(prompt) - len(latest)]
        asked = bool(self.request)
        if not self.started:
            self.replay(history, span)
            self.started = bool(history)
        self.replay([message for message in latest if message["role"] == "tool"], span)
        if asked:
            self.request = self.request[-1:] if history else self.request
            self.replay(self.request, span)
            self.request = []
        fresh = [message for message in self._unheard(prompt) if any(message is other for other in latest)]
        awaits_tools = self.started and self.story.messages[-1:] and self.story.messages[-1]["role"] == "tool"
        if asked or self.inside or awaits_tools or (self.started and not history):
            # The framework wrote these, not the user: a template, retrieved text, an order to a sub-agent.
            self.story.prompts |= dict.fromkeys(message["content"] for message in fresh)
            self.heard.update(message["content"] for message in fresh)
        else:
            self.replay(fresh, span)
        self.started = True

    def _unheard(self, messages: list[Message]) -> list[Message]:
        seen: Counter[str] = Counter()
        unheard = []
        for message in messages:
            if message["role"] == "user":
                seen[message["content"]] += 1
                if seen[message["content"]] > self.heard[message["content"]]:
                    unheard.append(message)
        return unheard

    def _hear_result(self, result: Message, timestamp: float | None) -> None:
        """A result as a prompt shows it. The tool's own span, if there was one, has told it already."""
        by_id = [call for call in self.calls if call.id and call.id == result["tool_call_id"]]
        by_name = [call for call in self.calls if result["name"] in (None, call.name)]
        candidates = by_id or [call for call in by_name if not (call.id and result["tool_call_id"])]
        call = next((call for call in candidates if not (call.result and call.result["content"])), None)
        if call and call.result:
            call.result["content"] = result["content"]
        elif call:
            call.result = self.say(result | {"tool_call_id": call.number}, timestamp)

    def is_tool(self, span: Span) -> bool:
        """Some exports give a tool's span no type. It is then known by a call that waits for it."""
        if span.kind != "other":
            return span.kind == "tool"
        named = any(call.name == span.name and not call.result for call in self.calls)
        return named and not any(child.name == span.name or child.kind == "tool" for child in span.children)

    def _run_tool(self, span: Span) -> None:
        self.hear_request(span)
        told = next((m for m in find_messages(span.output) if m["role"] == "tool" and m["tool_call_id"]), None)
        call_id, args = span.call_id or (told["tool_call_id"] if told else ""), tool_arguments(span.input)
        same = [call for call in self.calls if call.id == call_id] if call_id else []
        if same and all(call.result and call.result["status"] == "ok" for call in same):
            return  # a second record of a call that is done
        waiting = [call for call in same or self.calls if not call.result and (same or call.name == span.name)]
        if not (call := next((call for call in waiting if call.args == args), waiting[0] if waiting else None)):
            earlier, request = self.calls, {"id": call_id, "name": span.name, "args": same[0].args if same else args}
            self.say({"role": "assistant", "content": "", "tool_calls": [request]}, span.start)
            call, self.calls = self.calls[0], [*(c for c in earlier if not c.result), *self.calls]
        inner = Agent(self.story, inside=call.number)
        for child in span.children:
            inner.visit(child)
        if not span.error.startswith(PAUSES):
            result = tool_outcome(span, told) | {"tool_call_id": call.number}
            call.result = self.say(result, span.end, seconds=span.seconds)
