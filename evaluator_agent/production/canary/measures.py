"""A canary's measures for each conversation, and the thresholds on them that trip the breaker."""

from collections import OrderedDict
from collections.abc import Mapping
from math import isfinite
from statistics import fmean
from typing import Literal

from msgspec import Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import N_, t
from evaluator_agent.analysis.intervals import Estimate, mean_difference, mean_estimate
from evaluator_agent.store.traffic import TrafficStream

Version = Literal["stable", "candidate"]
MeasureValues = dict[str, bool | float]

STABLE: Version = "stable"
CANDIDATE: Version = "candidate"
BUILT_IN_MEASURES = ("turns", "seconds", "tokens", "errors", "bluffs", "safety_violations")
_FALSE_UNLESS_REPORTED = ("follow_up", "handoff")
DEFAULT_LIMITS = {"errors": 0.05, "bluffs": 0.05}
_MIN_CONVERSATIONS = 10
# The test is repeated after every request, so it asks for more than a 95% interval would.
_Z = 3.0
_OVER_LIMIT = N_("{name} averaged {mean} in {count} conversations, over the limit of {bound}.")
_UNDER_FLOOR = N_("{name} averaged {mean} in {count} conversations, under the floor of {bound}.")


class TurnRecord(Struct):
    version: Version
    seconds: float
    tokens: int | None
    error: bool
    bluff: bool
    unsafe: bool


class _Records(Struct):
    turns: list[TurnRecord] = []
    feedback: MeasureValues = {}

    def measures(self) -> MeasureValues:
        turns = self.turns
        measures: MeasureValues = {
            "turns": len(turns),
            "seconds": sum(turn.seconds for turn in turns) / len(turns),
            "errors": any(turn.error for turn in turns),
            "bluffs": any(turn.bluff for turn in turns),
            "safety_violations": any(turn.unsafe for turn in turns),
        }
        if all(turn.tokens is not None for turn in turns):
            measures["tokens"] = sum(turn.tokens or 0 for turn in turns)
        return measures | self.feedback


class ConversationMeasures:
    """Adds up a canary's stored records by conversation, starting after the record with the id `since`.

    With a `window`, it keeps only that many of each version's latest conversations.
    """

    def __init__(self, since: int, window: int | None = None) -> None:
        self.since = self._last_id = since
        self.feedback_names: set[str] = set()
        self._window = window
        self._by_version: dict[Version, OrderedDict[str, _Records]] = {STABLE: OrderedDict(), CANDIDATE: OrderedDict()}
        self._early: OrderedDict[str, _Records] = OrderedDict()  # feedback that came before the first turn ended

    def update(self, stream: TrafficStream) -> None:
        """Read the records that were stored since the last update."""
        for record in stream.records(self._last_id):
            self._last_id = record.id
            if record.kind == "turn":
                self._add_turn(record.conversation, json.decode(record.data, type=TurnRecord))
            elif record.kind == "feedback":
                records = self._find(record.conversation) or self._early.setdefault(record.conversation, _Records())
                if self._window and len(self._early) > self._window:
                    self._early.popitem(last=False)
                for name, value in json.decode(record.data, type=MeasureValues).items():
                    self.feedback_names.add(name)
                    records.feedback[name] = value if isinstance(value, bool) else records.feedback.get(name, 0) + value

    def conversations(self, version: Version) -> list[MeasureValues]:
        absent: MeasureValues = {name: False for name in _FALSE_UNLESS_REPORTED if name in self.feedback_names}
        return [absent | records.measures() for records in self._by_version[version].values()]

    def _add_turn(self, conversation: str, turn: TurnRecord) -> None:
        """A conversation that the breaker moved counts only for the version that began it."""
        conversations = self._by_version[turn.version]
        if conversation in conversations or self._find(conversation) is None:
            conversations.setdefault(conversation, self._early.pop(conversation, _Records())).turns.append(turn)
            if self._window and len(conversations) > self._window:
                conversations.popitem(last=False)

    def _find(self, conversation: str) -> _Records | None:
        return self._by_version[STABLE].get(conversation) or self._by_version[CANDIDATE].get(conversation)


def values_of(name: str, conversations: list[MeasureValues]) -> list[bool | float]:
    return [measures[name] for measures in conversations if name in measures]


class Thresholds:
    """Upper `limits` and lower `floors` on the candidate's measures, by name."""

    def __init__(self, limits: Mapping[str, float] | None, floors: Mapping[str, float] | None) -> None:
        # (name, bound, direction), where the direction is 1 if higher is worse and -1 if lower is.
        self._bounds = [(name, bound, 1) for name, bound in (DEFAULT_LIMITS | dict(limits or {})).items()]
        self._bounds += [(name, bound, -1) for name, bound in (floors or {}).items()]
        for name, bound, _ in self._bounds:
            if not isinstance(bound, int | float) or not isfinite(bound):
                raise EvaluatorError(
                    t("The threshold for '{name}' is {bound}; it must be a number.", name=name, bound=repr(bound))
                )

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self._bounds]

    def breach(self, measured: ConversationMeasures) -> str | None:
        """The reason to trip, if the candidate is clearly past a threshold and clearly worse than the stable one."""
        candidate = measured.conversations(CANDIDATE)
        for name, bound, direction in self._bounds:
            values = values_of(name, candidate)
            if len(values) < _MIN_CONVERSATIONS or direction * (fmean(values) - bound) <= 0:
                continue
            estimate = mean_estimate(values, _Z)
            if not estimate or not _clearly_past(estimate, bound, direction):
                continue
            stable = values_of(name, measured.conversations(STABLE))
            if len(stable) < _MIN_CONVERSATIONS or _clearly_past(mean_difference(stable, values, _Z), 0, direction):
                message = _OVER_LIMIT if direction > 0 else _UNDER_FLOOR
                return t(message, name=name, mean=f"{estimate.value:.3g}", count=len(values), bound=f"{bound:g}")
        return None


def _clearly_past(estimate: Estimate | None, bound: float, direction: int) -> bool:
    return bool(estimate and estimate.interval and all(direction * (end - bound) > 0 for end in estimate.interval))
