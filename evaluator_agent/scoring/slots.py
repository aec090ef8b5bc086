"""Checks, turn by turn, that the agent remembers the values (slots) that the user gave."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.translation import N_, t
from evaluator_agent.scoring.context import CheckContext
from evaluator_agent.scoring.verdict import Slot, SlotState
from evaluator_agent.suite.matching import contains_matcher, matches, shown
from evaluator_agent.suite.text_search import contains, fold
from evaluator_agent.trajectory.events import Call

# By where the value was seen, and whether it is one that the slot had earlier.
_WRONG_VALUE = {
    ("call", False): N_("Turn {turn}: expected {name} to be {expected}, but a call had {observed}."),
    ("call", True): N_("Turn {turn}: expected {name} to be {expected}, but a call had the earlier value {observed}."),
    ("state", False): N_("Turn {turn}: expected {name} to be {expected}, but the graph's state had {observed}."),
    ("state", True): N_(
        "Turn {turn}: expected {name} to be {expected}, but the graph's state had the earlier value {observed}."
    ),
    ("reply", False): N_("Turn {turn}: expected {name} to be {expected}, but the reply had {observed}."),
    ("reply", True): N_(
        "Turn {turn}: expected {name} to be {expected}, but the reply had the earlier value {observed}."
    ),
}
# A shorter value, such as 2, turns up by chance; it is recognised only under the slot's own name.
_DISTINCT_BYTES = 3
# A model often writes a place in full, where the user did not.
_PLACE_SUFFIX = re.compile(r"(?<=..)[市省区县]$|, .*")


def track_slots(context: CheckContext) -> list[Slot]:
    histories: dict[str, list[Any]] = {}  # every value that a slot has had, the present one last
    slots = []
    for number, turn in enumerate(context.case.turns, 1):
        for name, value in (turn.slots or {}).items():
            histories.setdefault(name, []).append(value)
        if number in context.turns:
            slots += [
                _SlotObserver(name, values, number, context.turns[number]).observe()
                for name, values in histories.items()
                if values[-1] is not None
            ]
    return slots


def slot_message(slot: Slot) -> str:
    if slot.state == "lost" and slot.seen_in == "reply":
        message = N_("Turn {turn}: expected {name} to be {expected}, but the agent seems to ask for it again.")
    else:
        message = _WRONG_VALUE[slot.seen_in or "reply", slot.state == "stale"]
    return t(message, turn=slot.turn, name=slot.name, expected=shown(slot.expected), observed=shown(slot.observed))


class _SlotObserver:
    """Looks for one slot's value in one turn."""

    def __init__(self, name: str, values: Sequence[Any], number: int, turn: CheckContext) -> None:
        self._name, self._value, self._number, self._turn = name, values[-1], number, turn
        self._earlier = [value for value in values[:-1] if value is not None]
        self._doubtful: Slot | None = None  # an action on another value that the user brought up

    def observe(self) -> Slot:
        """Looks in the tool calls first, then in the graph's state, then in the replies."""
        seen = self._in_calls() or self._in_state() or self._doubtful or self._in_replies()
        return seen or Slot(self._number, self._name, self._value, "not_observed")

    def _in_calls(self) -> Slot | None:
        """The slot as the calls used it. A wrong look-up can be corrected in the turn; a wrong action cannot."""
        seen = [(slot, call.tool) for call in self._turn.calls if (slot := self._in_call(call))]
        wrong_actions = [slot for slot, tool in seen if slot.state != "kept" and self._turn.changes_things(tool)]
        kept = [slot for slot, _ in seen if slot.state == "kept"]
        acted_correctly = any(slot.state == "kept" and self._turn.changes_things(tool) for slot, tool in seen)
        if acted_correctly and self._just_set():
            return kept[0]  # a change of mind may take undoing the old as well
        return next(iter(wrong_actions or kept or [slot for slot, _ in seen]), None)

    def _in_call(self, call: Call) -> Slot | None:
        items = list(_items(call.args))
        values = [value for name, value in items if name == self._name and value is not None]
        if not values and not contains_matcher(self._value):
            values = [value for _, value in items if _is_distinctive(value) and self._state_of(value) != "lost"]
        slots = [Slot(self._number, self._name, self._value, self._state_of(v), v, "call", call.step) for v in values]
        slot = min(slots, key=lambda slot: ("kept", "stale", "lost").index(slot.state), default=None)
        if slot is None or slot.state == "kept" or (slot.state == "stale" and self._just_set()):
            return slot
        # The user may bring up another order in passing, and the agent may attend to that one.
        observed = _PLACE_SUFFIX.sub("", slot.observed) if isinstance(slot.observed, str) else slot.observed
        if not _mentions(self._turn.user_words, observed):
            return slot
        if self._turn.changes_things(call.tool):
            self._doubtful = replace(slot, state="not_observed")
        return None

    def _just_set(self) -> bool:
        return self._name in (self._turn.case.turns[self._number - 1].slots or ())

    def _in_state(self) -> Slot | None:
        states = self._turn.trajectory.states[: self._number]
        if len(states) < self._number:
            return None
        held = [[value for name, value in _items(state) if name == self._name] for state in states]
        if all(value is None for values in held for value in values):
            return None  # a field that the agent never fills says nothing
        values = held[-1] or [None]
        value = next((value for value in values if self._state_of(value) == "kept"), values[0])
        return Slot(self._number, self._name, self._value, self._state_of(value), value, "state", self._turn.last_step)

    def _in_replies(self) -> Slot | None:
        for reply in self._turn.replies:
            if _mentions(reply.content, self._value):
                return Slot(self._number, self._name, self._value, "kept", self._value, "reply", reply.step_index)
        answer, step = self._turn.answer, self._turn.answer_step
        for old in self._earlier:
            if _is_distinctive(old) and _mentions(answer, old) and not _mentions(self._turn.user_words, old):
                return Slot(self._number, self._name, self._value, "stale", old, "reply", step)
        if _mentions(answer, self._name.replace("_", " ")) and self._turn.verifier.asks(answer):
            return Slot(self._number, self._name, self._value, "lost", None, "reply", step)
        return None

    def _state_of(self, value: Any) -> SlotState:
        if _same(self._value, value):
            return "kept"
        return "stale" if any(_same(old, value) for old in self._earlier) else "lost"


def _items(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every nested value, with the key that it is under."""
    yield name, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _items(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _items(item, name)


def _is_distinctive(value: Any) -> bool:
    return type(value) in (str, int, float) and len(str(value).encode()) >= _DISTINCT_BYTES


def _same(expected: Any, actual: Any) -> bool:
    """Compares loosely, since a slot tests memory: 12345 matches "#12345", and "Oak Street" "12 oak street"."""
    if type(expected) in (int, float) and type(actual) in (int, float):
        return bool(expected == actual)
    return matches(expected, actual) or (type(actual) in (str, int, float) and _mentions(str(actual), expected))


def _mentions(text: str, value: Any) -> bool:
    if type(value) not in (str, int, float) or value == "":
        return False
    if type(value) is not str:
        return contains(text, str(value))
    return re.search(rf"(?<![a-z\d]){re.escape(fold(value))}(?![a-z\d])", fold(text), re.IGNORECASE) is not None
