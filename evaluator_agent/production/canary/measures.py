"""Adds a canary's records up to one set of figures for each conversation."""

from collections import OrderedDict
from collections.abc import Mapping
from math import isfinite
from statistics import fmean
from typing import Literal

from msgspec import Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.intervals import Estimate, mean_difference, mean_estimate
from evaluator_agent.store.traffic import TrafficStream

Version = Literal["stable", "candidate"]
Figures = dict[str, bool | float]

STABLE: Version = "stable"
CANDIDATE: Version = "candidate"
RECORDED = ("turns", "seconds", "tokens", "errors", "bluffs", "safety_violations")
# An application reports these only when they happen.
EVENTS = ("follow_up", "handoff")


class TurnRecord(Struct):
    version: Version
    seconds: float
    tokens: int | None
    error: bool
    bluff: bool
    unsafe: bool


class _Totals(Struct):
    turns: list[TurnRecord] = []
    feedback: Figures = {}

    def figures(self) -> Figures:
        turns = self.turns
        figures: Figures = {
            "turns": len(turns),
            "seconds": sum(turn.seconds for turn in turns) / len(turns),
            "errors": any(turn.error for turn in turns),
            "bluffs": any(turn.bluff for turn in turns),
            "safety_violations": any(turn.unsafe for turn in turns),
        }
        if all(turn.tokens is not None for turn in turns):
            figures["tokens"] = sum(turn.tokens or 0 for turn in turns)
        return figures | self.feedback


class Tally:
    """Reads each record once. With a `window`, it keeps only that many of each version's latest conversations."""

    def __init__(self, since: int, window: int | None = None) -> None:
        self.since = self._read = since
        self.reported: set[str] = set()  # the kinds of feedback that the application has given
        self._window = window
        self._totals: dict[Version, OrderedDict[str, _Totals]] = {STABLE: OrderedDict(), CANDIDATE: OrderedDict()}
        self._early: OrderedDict[str, _Totals] = OrderedDict()  # feedback that came before its first turn had ended

    def update(self, stream: TrafficStream) -> None:
        for record in stream.records(self._read):
            self._read = record.id
            if record.kind == "turn":
                self._add_turn(record.conversation, json.decode(record.data, type=TurnRecord))
            elif record.kind == "feedback":
                totals = self._find(record.conversation) or self._early.setdefault(record.conversation, _Totals())
                if self._window and len(self._early) > self._window:
                    self._early.popitem(last=False)
                for name, value in json.decode(record.data, type=Figures).items():
                    self.reported.add(name)
                    totals.feedback[name] = value if isinstance(value, bool) else totals.feedback.get(name, 0) + value

    def conversations(self, version: Version) -> list[Figures]:
        absent: Figures = {name: False for name in EVENTS if name in self.reported}
        return [absent | totals.figures() for totals in self._totals[version].values()]

    def _add_turn(self, conversation: str, turn: TurnRecord) -> None:
        """A conversation that the breaker moved counts only for the version that began it."""
        own = self._totals[turn.version]
        if conversation in own or self._find(conversation) is None:
            own.setdefault(conversation, self._early.pop(conversation, _Totals())).turns.append(turn)
            if self._window and len(own) > self._window:
                own.popitem(last=False)

    def _find(self, conversation: str) -> _Totals | None:
        return self._totals[STABLE].get(conversation) or self._totals[CANDIDATE].get(conversation)


def values_of(name: str, conversations: list[Figures]) -> list[bool | float]:
    return [figures[name] for figures in conversations if name in figures]


DEFAULT_LIMITS = {"errors": 0.05, "bluffs": 0.05}
FEWEST_CONVERSATIONS = 10
# The test is repeated after every request, so it asks for more than a 95% interval would.
_SURE_Z = 3.0


class Thresholds:
    def __init__(self, limits: Mapping[str, float] | None, floors: Mapping[str, float] | None) -> None:
        # Each with the sign of the direction that is worse.
        self._bounds = [(name, bound, 1) for name, bound in (DEFAULT_LIMITS | dict(limits or {})).items()]
        self._bounds += [(name, bound, -1) for name, bound in (floors or {}).items()]
        for name, bound, _ in self._bounds:
            if not isinstance(bound, int | float) or not isfinite(bound):
                raise EvaluatorError(f"The threshold for '{name}' is {bound!r}; it must be a number.")

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self._bounds]

    def breach(self, tally: Tally) -> str | None:
        """Why the breaker should trip: the candidate is surely past a threshold, and surely the worse version."""
        candidate = tally.conversations(CANDIDATE)
        for name, bound, worse in self._bounds:
            values = values_of(name, candidate)
            if len(values) < FEWEST_CONVERSATIONS or worse * (fmean(values) - bound) <= 0:
                continue
            estimate = mean_estimate(values, _SURE_Z)
            if not estimate or not _surely_past(estimate, bound, worse):
                continue
            stable = values_of(name, tally.conversations(STABLE))
            if len(stable) < FEWEST_CONVERSATIONS or _surely_past(mean_difference(stable, values, _SURE_Z), 0, worse):
                side = "over the limit" if worse > 0 else "under the floor"
                return f"{name} averaged {estimate.value:.3g} in {len(values)} conversations, {side} of {bound:g}."
        return None


def _surely_past(estimate: Estimate | None, bound: float, worse: int) -> bool:
    return bool(estimate and estimate.interval and all(worse * (end - bound) > 0 for end in estimate.interval))
