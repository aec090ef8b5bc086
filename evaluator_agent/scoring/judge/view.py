"""Renders a trajectory as the numbered steps that the judge is shown."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import msgspec

from evaluator_agent.scoring.judge.compact import compact
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.outputs import DETAILS, TEXTS, OutputFile, outputs_of
from evaluator_agent.trajectory.text import as_text, shorten

# However long the trajectory, each step keeps this much.
_MIN_STEP_CHARS = 80
# Room for the words that mark a cut.
_MARK_CHARS = 50
# The system prompt, and messages between the user and the agent, get this many times the room of other steps.
_MESSAGE_WEIGHT = 4
# Past this, only the tools that were called are described.
_MAX_TOOL_CHARS = 12_000
_MIN_REPEAT_CHARS = 40
_SHOWN_ONCE = ("tool_call", "tool_result", "user_input")
_MAX_FILE_PARTS = 40
# A line that starts so cannot be taken for a step, and is not indented.
_PLAIN_STARTS = ("", " ", "-", "#", "|", *"123456789")
_LABELS = {"user_input": "user", "model_output": "agent", "system_error": "system error"}
_CALL_REMARKS: dict[str | None, str] = {
    "retriever": " (a retriever)",
    "hosted": " (run by the model's provider)",
    "approved": " (approved by a reviewer)",
    "rejected": " (rejected by a reviewer)",
}


class Part(NamedTuple):
    """One labelled piece of the view."""

    label: str
    text: str
    weight: int = 1

    def shown(self, cap: int) -> str:
        return f"{self.label} {indented(shorten(self.text, cap * self.weight))}"


class Rendering(NamedTuple):
    setup: str  # the agent's system prompt and tools, which seldom differ between a run's trials
    steps: str
    characters_cut: int


class TrajectoryView:
    """Numbered steps with no times, ids or token counts, and parallel calls in one fixed order.

    So trials that did the same thing look the same, and share a cached verdict. Step N is `events[N]`.
    `descriptions` of tools replace those that the trajectory holds.
    """

    def __init__(
        self, trajectory: Trajectory, descriptions: Mapping[str, str] | None = None, *, number_turns: bool = True
    ) -> None:
        self.trajectory, self._number_turns = trajectory, number_turns
        self.events = list(_in_fixed_order(trajectory.events))
        self.numbers: dict[int | None, int] = {event.step_index: number for number, event in enumerate(self.events)}
        self.setup = list(_setup_parts(trajectory, {**trajectory.tools, **(descriptions or {})}))
        self.steps = [self._step(event) for event in self.events]
        self._step_parts = list(self._without_repeats())
        self.files = outputs_of(trajectory)
        self._step_parts += [*_end_parts(trajectory, bool(self.files)), *file_parts(self.files)]
        self.parts = self.setup + self._step_parts  # all that is shown, uncut

    def event(self, number: int | None) -> Event | None:
        return self.events[number] if number is not None and 0 <= number < len(self.events) else None

    def size(self) -> int:
        return sum(len(part.label) + len(part.text) for part in self.parts)

    def render(self, max_chars: int) -> Rendering:
        """Cuts the middles of the longest parts until all fit in `max_chars`. No step is left out."""
        cap = chars_per_part(self.parts, max_chars)
        setup, steps = ("\n".join(part.shown(cap) for part in parts) for parts in (self.setup, self._step_parts))
        return Rendering(setup, steps, sum(max(0, len(part.text) - cap * part.weight) for part in self.parts))

    def _step(self, event: Event) -> Part:
        number, text = self.numbers[event.step_index], _text(event)
        if event.event_type == "tool_call":
            text = compact(text)[0]
            label = f"call {indented(event.tool or '')}{_CALL_REMARKS.get(event.decision or event.kind, '')}"
        elif event.event_type == "tool_result":
            text, items = compact(text)
            call = self.numbers.get(event.call_step)
            label = ("result" if call in (None, number - 1) else f"result of {call}") + _result_remarks(event, items)
        elif event.event_type == "user_input" and self._number_turns:
            label = f"user, turn {event.turn}"
        elif event.decision:
            label = "agent, pausing for an answer"
        else:
            label = "agent, unseen by the user" if event.internal else _LABELS[event.event_type]
        if event.new_thread:
            label += ", in a new conversation that shares only the agent's store"
        if event.agent and event.event_type != "tool_result" and len(self.trajectory.agents) > 1:
            label += f", by {indented(event.agent)}"
        if event.parent in self.numbers:
            label += f", inside {self.numbers[event.parent]}"
        is_message = event.event_type in ("user_input", "model_output") and not event.internal
        return Part(f"[{number}] {label}:", text, _MESSAGE_WEIGHT if is_message else 1)

    def _without_repeats(self) -> Iterator[Part]:
        """The steps with their prompts' added text. A long call, result or user message is shown only once."""
        first_with: dict[tuple[str | None, str], int] = {}
        for number, (event, part) in enumerate(zip(self.events, self.steps, strict=True)):
            if event.context:
                yield Part(f"[put into the prompt for {number}]", event.context)
            may_repeat = event.event_type in _SHOWN_ONCE and len(part.text) >= _MIN_REPEAT_CHARS
            # Another tool's call with the same arguments is no repeat.
            key = event.tool if event.event_type == "tool_call" else None, part.text
            if may_repeat and first_with.setdefault(key, number) != number:
                yield Part(part.label, f"(same as {first_with[key]})")
            elif part.text:
                yield part


def chars_per_part(parts: Sequence[Part], max_chars: int) -> int:
    """The length to which the longest parts are cut, so that all fit in `max_chars`."""

    def size(cap: int) -> int:
        return sum(len(label) + min(len(text), cap * weight + _MARK_CHARS) for label, text, weight in parts)

    if size(max_chars) <= max_chars:
        return max_chars
    return max(_MIN_STEP_CHARS, bisect_right(range(max_chars), max_chars, key=size) - 1)


def file_parts(files: Sequence[OutputFile]) -> Iterator[Part]:
    """Sizes are left out, as they vary with such things as the time of a file's making."""
    for number, file in enumerate(files[:_MAX_FILE_PARTS], 1):
        yield Part(f"[output file {number}, {indented(file.path)}]", file.text or "[empty]", _MESSAGE_WEIGHT)
    if rest := files[_MAX_FILE_PARTS:]:
        yield Part("[further output files, not read]", ", ".join(file.path for file in rest))


def indented(text: str) -> str:
    """Escapes text so that it passes neither for a step of its own nor for a chat template's control token."""
    first, *rest = text.splitlines() or [""]
    lines = [first, *(f" {line}" if line[:1] not in _PLAIN_STARTS else line for line in rest)]
    return "\n".join(lines).replace("<|", "< |").replace("<｜", "< ｜")


def _end_parts(trajectory: Trajectory, has_files: bool) -> Iterator[Part]:
    # A key is often random, and would keep trials that did the same thing from sharing a verdict.
    store = [{"namespace": item["namespace"], "value": item["value"]} for item in trajectory.final_store or ()]
    state = trajectory.end_state
    if has_files:  # they are parts of their own
        state = {key: value for key, value in state.items() if key not in (TEXTS, DETAILS)}
    ends = {"environment": state, "agent's state": trajectory.final_state or None}
    for name, value in (ends | {"agent's store": store or None}).items():
        if value is not None:
            yield Part(f"[the {name} at the end]", compact(as_text(value))[0])


def _setup_parts(trajectory: Trajectory, tools: dict[str, str]) -> Iterator[Part]:
    if trajectory.system_prompt:
        yield Part("[system prompt]", trajectory.system_prompt.replace("\n\n", "\n"), _MESSAGE_WEIGHT)
    for name, value in trajectory.given.items():
        if name not in ("config", "context"):  # they may name the model, which would sway the judge
            yield Part(f"[the agent's {name} at the start]", as_text(value), _MESSAGE_WEIGHT)
    described = {name: text for name, text in sorted(tools.items()) if text}
    if sum(map(len, described.values())) > _MAX_TOOL_CHARS:
        called = {call.tool for call in trajectory.calls}
        described = {name: text for name, text in described.items() if name in called}
    for name, text in described.items():
        yield Part(f"[tool {indented(name)}]", text)
    if others := sorted(tools.keys() - described.keys()):
        yield Part("[other tools]" if described else "[tools]", ", ".join(others))


def _text(event: Event) -> str:
    if event.event_type == "tool_call":
        return msgspec.json.encode(event.args or {}, order="sorted").decode()
    return event.content or ("" if event.event_type == "model_output" else "(empty)")


def _result_remarks(result: Event, items: int | None) -> str:
    remarks = [
        result.status if result.status in ("error", "blocked") else None,
        result.fault and f"injected fault: {result.fault}",
        f"{items} items" if items else None,
    ]
    return f" ({', '.join(filter(None, remarks))})" if any(remarks) else ""


def _in_fixed_order(events: list[Event]) -> Iterator[Event]:
    """Sorts each batch of parallel calls: first the calls, then the steps inside them, then their results."""
    outermost: dict[int | None, Event] = {}  # the top-level call that each step belongs to
    for event in events:
        owner = outermost.get(event.parent) or outermost.get(event.call_step)
        if owner or event.event_type == "tool_call":
            outermost[event.step_index] = owner or event

    def batch(event: Event) -> int | None:
        call = outermost.get(event.step_index)
        return None if call is None else call.step_index if call.batch is None else call.batch

    def sort_key(event: Event) -> tuple[int, str, str, int]:
        call = outermost[event.step_index]
        phase = 0 if event is call else 2 if event.call_step == call.step_index else 1
        return phase, call.tool or "", _text(call), call.step_index

    for number, group in groupby(events, batch):
        steps = list(group)
        yield from steps if number is None else sorted(steps, key=sort_key)
