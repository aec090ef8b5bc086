"""Renders a trajectory as the numbered steps that the judge is shown."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby

import msgspec

from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.text import as_text, shorten

# However long the trajectory, each step keeps this much.
_MIN_STEP_CHARS = 80
# Room for the words that mark a cut.
_MARK_CHARS = 50
# Messages between the user and the agent get this many times the room of other steps.
_MESSAGE_WEIGHT = 4
_LABELS = {"user_input": "user", "model_output": "agent", "system_error": "system error"}


class TrajectoryView:
    """Numbered steps with no times, ids or token counts, and parallel calls in one fixed order.

    So trials that did the same thing look the same, and share a cached verdict. Step N is `events[N]`.
    """

    def __init__(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.events = list(_in_fixed_order(trajectory.events))
        numbers = {event.step_index: number for number, event in enumerate(self.events)}
        self._parts = [("[system prompt]", trajectory.system_prompt, 1)] if trajectory.system_prompt else []
        for number, event in enumerate(self.events):
            is_message = event.event_type in ("user_input", "model_output") and not event.internal
            weight = _MESSAGE_WEIGHT if is_message else 1
            if text := _text(event):
                self._parts.append((f"[{number}] {_label(event, numbers)}:", text, weight))
        if trajectory.end_state is not None:
            self._parts.append(("[the environment at the end]", as_text(trajectory.end_state), 1))

    def event(self, number: int | None) -> Event | None:
        return self.events[number] if number is not None and 0 <= number < len(self.events) else None

    def full_steps(self) -> list[tuple[str, str]]:
        """The label and uncut text of each step."""
        return [(label, text) for label, text, _ in self._parts]

    def size(self) -> int:
        return sum(len(label) + len(text) for label, text, _ in self._parts)

    def render(self, max_chars: int) -> tuple[str, int]:
        """Returns the text, and how many characters were cut from the longest steps to fit. No step is left out."""
        cap = max_chars if self.size() <= max_chars else self._chars_per_step(max_chars)
        lines = (f"{label} {indented(shorten(text, cap * weight))}" for label, text, weight in self._parts)
        return "\n".join(lines), sum(max(0, len(text) - cap * weight) for _, text, weight in self._parts)

    def _chars_per_step(self, max_chars: int) -> int:
        def size(cap: int) -> int:
            return sum(len(label) + min(len(text), cap * weight + _MARK_CHARS) for label, text, weight in self._parts)

        return max(_MIN_STEP_CHARS, bisect_right(range(max_chars), max_chars, key=size) - 1)


def indented(text: str) -> str:
    """Escapes text so that it passes neither for a step of its own nor for a chat template's control token."""
    return "\n    ".join(text.splitlines()).replace("<|", "< |").replace("<｜", "< ｜")


def _text(event: Event) -> str:
    if event.event_type == "tool_call":
        return msgspec.json.encode(event.args or {}, order="sorted").decode()
    return event.content or ("" if event.event_type == "model_output" else "(empty)")


def _label(event: Event, numbers: dict[int, int]) -> str:
    if event.event_type == "tool_call":
        label = f"call {indented(event.tool or '')}"
    elif event.event_type == "tool_result":
        label = "result" if event.call_step not in numbers else f"result of {numbers[event.call_step]}"
        label += f" ({event.status})" if event.status in ("error", "blocked") else ""
    elif event.event_type == "user_input":
        label = f"user, turn {event.turn}"
    else:
        label = "agent, unseen by the user" if event.internal else _LABELS[event.event_type]
    return f"{label}, inside {numbers[event.parent]}" if event.parent in numbers else label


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
