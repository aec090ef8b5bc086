"""The paired comparison of two runs, case by case. The gate, a skill's lift and `improve` all use it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from math import isclose
from statistics import NormalDist, fmean
from typing import TypeVar

from msgspec import Struct

from evaluator_agent.analysis.intervals import Z95, Interval, mean_estimate, paired_rate_difference

Trials = TypeVar("Trials", bound=Sized)  # the trials of one case in one run


class RateComparison(Struct):
    """A rate in two runs, each as the mean over the cases in which both runs know it."""

    cases: int
    before: float
    after: float
    difference: float  # after minus before
    interval: Interval | None  # of the difference


class MeanComparison(RateComparison):
    """Any measure in two runs."""

    beyond_noise: bool


def z_for(comparisons: int) -> float:
    """The quantile at which this many intervals all hold together 95% of the time (Bonferroni)."""
    return NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1))


def pair_by_case(before: Mapping[str, Trials], after: Mapping[str, Trials]) -> dict[str, tuple[Trials, Trials]]:
    """The trials before and after, for each case id that both runs have."""
    return {case_id: (trials, after[case_id]) for case_id, trials in before.items() if case_id in after}


def compare_rates(
    pairs: Collection[tuple[Trials, Trials]], rate: Callable[[Trials], float | None], z: float = Z95
) -> RateComparison | None:
    """Compares a rate between two runs. Returns None if no case has it in both.

    Args:
        pairs: Each case's trials before and after.
        rate: Gives a share from 0 to 1 for one case's trials, such as `pass_rate`, or None if it is unknown.
        z: The normal quantile that sets the interval's width.
    """
    values = paired_values(pairs, rate)
    if not (estimate := paired_rate_difference(values, z, equal_rounds=have_equal_rounds(pairs))):
        return None
    before, after = map(fmean, zip(*values, strict=True))
    return RateComparison(len(values), before, after, estimate.value, estimate.interval)


def compare_means(
    pairs: Collection[tuple[Trials, Trials]],
    measure: Callable[[Trials], float | None],
    z: float = Z95,
    *,
    may_be_rate: bool = True,
) -> MeanComparison | None:
    """As `compare_rates`, for a measure of any range. If it `may_be_rate` and stays within 0 and 1, it is one."""
    if not (values := paired_values(pairs, measure)):
        return None
    differences = [after - before for before, after in values]
    if may_be_rate and all(0 <= value <= 1 for pair in values for value in pair):
        estimate = paired_rate_difference(values, z, equal_rounds=have_equal_rounds(pairs))
    else:
        estimate = mean_estimate(differences, z)
    assert estimate
    # A few cases can all move the same way by chance, however alike their moves are.
    enough_moved = 0.5 ** sum(not isclose(*pair) for pair in values) <= NormalDist().cdf(-z)
    clear = estimate.interval is not None and not estimate.interval[0] <= 0 <= estimate.interval[1]
    before, after = map(fmean, zip(*values, strict=True))
    return MeanComparison(len(values), before, after, estimate.value, estimate.interval, clear and enough_moved)


def paired_values(
    pairs: Iterable[tuple[Trials, Trials]], measure: Callable[[Trials], float | None]
) -> list[tuple[float, float]]:
    """The measure before and after, for the cases in which both runs know it."""
    values = ((measure(before), measure(after)) for before, after in pairs)
    return [(before, after) for before, after in values if before is not None and after is not None]


def have_equal_rounds(pairs: Iterable[tuple[Sized, Sized]]) -> bool:
    return all(len(before) == len(after) for before, after in pairs)
