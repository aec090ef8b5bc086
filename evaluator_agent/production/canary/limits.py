"""Decides whether the candidate has breached a threshold."""

from collections.abc import Mapping
from math import isfinite
from statistics import fmean

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.intervals import Estimate, mean_difference, mean_estimate
from evaluator_agent.production.canary.tally import CANDIDATE, STABLE, Tally, values_of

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
