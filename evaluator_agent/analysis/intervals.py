"""95% intervals. Rounds of one case are related, so the case is the unit throughout.

Rates need only the standard library. Means take Student's t from SciPy, which is imported when first needed.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import fsum, hypot, sqrt
from statistics import NormalDist, fmean

from msgspec import Struct

Interval = tuple[float, float]
Count = tuple[int, int]  # passed, scored

Z95 = NormalDist().inv_cdf(0.975)
_BISECTIONS = 40
_RARE_EVENTS = 3


class Estimate(Struct, frozen=True):
    value: float
    interval: Interval | None  # None: too little data to tell how far off the value may be


def rate_interval(counts: Iterable[tuple[float, int]], z: float = Z95) -> Interval | None:
    """The interval of the pooled pass rate. With one round it is Wilson's, widened near 0% and 100%."""
    scored = Counter(count for count in counts if count[1])
    if not scored:
        return None
    trials = sum(rounds * cases for (_, rounds), cases in scored.items())
    # Cases with more rounds weigh more, and so count as fewer cases (Kish).
    scale = trials / sum(rounds**2 * cases for (_, rounds), cases in scored.items())
    rates: dict[float, float] = {}
    for (passed, rounds), cases in scored.items():
        rates[passed / rounds] = rates.get(passed / rounds, 0) + cases * rounds * scale
    return _interval_of_rates(rates, z)


def share_estimate(shares: Sequence[float]) -> Estimate | None:
    """The mean of independent values from 0 to 1. Even if they are all alike, the interval has an honest width."""
    return Estimate(fmean(shares), _interval_of_rates(Counter(shares))) if shares else None


def _interval_of_rates(rates: Mapping[float, float], z: float = Z95) -> Interval:
    return _lowest_rate(rates, z), 1 - _lowest_rate({1 - rate: cases for rate, cases in rates.items()}, z)


def paired_rate_difference(
    pairs: Iterable[tuple[float, float]], z: float = Z95, *, equal_rounds: bool = False
) -> Estimate | None:
    """After minus before, from each case's two rates. With one round it is Tango's interval.

    To compare two runs, use `paired.compare_rates`, which works out `equal_rounds`: whether each case has as many
    rounds before as after. If so, noise is symmetric, and many small moves in one direction can show a change.
    """
    differences = Counter(after - before for before, after in pairs)
    if not differences:
        return None

    def lowest(cases_by_value: Mapping[float, float]) -> float:
        if equal_rounds and (low := _lowest_mean(cases_by_value, -max(map(abs, cases_by_value)), z)) > 0:
            return low
        return _lowest_mean(cases_by_value, -1, z)

    mirrored = {-difference: cases for difference, cases in differences.items()}
    return Estimate(_mean(differences), (lowest(differences), -lowest(mirrored)))


def rate_difference(before: Count, after: Count, z: float = Z95) -> Estimate | None:
    """After minus before, for two independent groups of independent trials (Newcombe's interval)."""
    if not before[1] or not after[1]:
        return None
    return _newcombe_difference(before[0] / before[1], _wilson(*before, z), after[0] / after[1], _wilson(*after, z))


def case_rate_difference(before: Sequence[Count], after: Sequence[Count]) -> Estimate | None:
    """After minus before, for two different sets of cases."""
    old, new = rate_interval(before), rate_interval(after)
    return _newcombe_difference(pooled_rate(before), old, pooled_rate(after), new) if old and new else None


def pooled_rate(counts: Sequence[Count]) -> float:
    return sum(passed for passed, _ in counts) / sum(scored for _, scored in counts)


def mean_estimate(values: Sequence[float], z: float = Z95) -> Estimate | None:
    """The mean of independent values. For a paired difference, pass each case's difference."""
    if not values:
        return None
    return _t_estimate(fmean(values), _variance_of_mean(values), len(values) - 1, z)


def mean_difference(before: Sequence[float], after: Sequence[float], z: float = Z95) -> Estimate | None:
    """After minus before, for two independent groups (Welch's interval)."""
    if not before or not after:
        return None
    difference = fmean(after) - fmean(before)
    if min(len(before), len(after)) < 2:
        return Estimate(difference, None)
    old, new = _variance_of_mean(before), _variance_of_mean(after)
    spread = old**2 / (len(before) - 1) + new**2 / (len(after) - 1)
    return _t_estimate(difference, old + new, (old + new) ** 2 / spread if spread else 1, z)


def paired_relative_change(pairs: Sequence[tuple[float, float]], z: float = Z95) -> Estimate | None:
    """Total after / total before - 1, from each case's two means. None where there was nothing before."""
    if not pairs or not (base := fmean(before for before, _ in pairs)):
        return None
    ratio = fmean(after for _, after in pairs) / base
    residuals = [(after - ratio * before) / base for before, after in pairs]
    return _t_estimate(ratio - 1, _variance_of_mean(residuals), len(pairs) - 1, z)


def _variance_of_mean(values: Sequence[float]) -> float:
    mean = fmean(values)
    return fsum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1) / len(values)


def _t_estimate(value: float, variance: float, degrees_of_freedom: float, z: float) -> Estimate:
    if not degrees_of_freedom:
        return Estimate(value, None)
    from scipy.special import stdtrit

    margin = float(stdtrit(degrees_of_freedom, NormalDist().cdf(z))) * sqrt(variance)
    return Estimate(value, (value - margin, value + margin))


def _newcombe_difference(old: float, around_old: Interval, new: float, around_new: Interval) -> Estimate:
    below = hypot(new - around_new[0], around_old[1] - old)
    above = hypot(around_new[1] - new, old - around_old[0])
    return Estimate(new - old, (new - old - below, new - old + above))


def _wilson(passed: int, scored: int, z: float) -> Interval:
    failed = scored - passed
    return _lowest_mean({1: passed, 0: failed}, 0, z), 1 - _lowest_mean({1: failed, 0: passed}, 0, z)


def _mean(cases_by_value: Mapping[float, float]) -> float:
    return fsum(value * cases for value, cases in cases_by_value.items()) / fsum(cases_by_value.values())


def _lowest_rate(cases_by_rate: Mapping[float, float], z: float) -> float:
    low = _lowest_mean(cases_by_rate, 0, z)
    events = max(fsum(cases for rate, cases in cases_by_rate.items() if rate), 1)
    if events > _RARE_EVENTS:
        return low
    # A score interval reads too much into one to three events, so these get a Poisson bound (Byar's formula).
    share = (1 - 1 / (9 * events) - NormalDist().inv_cdf(0.95) / (3 * sqrt(events))) ** 3
    return min(low, _mean(cases_by_rate) * share)


def _lowest_mean(cases_by_value: Mapping[float, float], floor: float, z: float) -> float:
    """The lowest mean that a score test cannot reject, for values that cannot go under `floor`.

    Each mean is tested with the variance of the likeliest distribution that has it, which may hold cases at the floor
    that the sample missed. So a sample with no spread, such as ten cases that all passed, still gets an honest width.
    """
    observed, total = _mean(cases_by_value), fsum(cases_by_value.values())

    def rejected(mean: float) -> bool:
        # That distribution weighs each value by 1 / (1 + tilt * (value - mean)), and its squared score is
        # total * tilt * (observed - mean). Is more tilt needed than would make the score z?
        tilt = z**2 / (total * (observed - mean))
        return tilt * (mean - floor) < 1 and (
            sum(cases * (value - mean) / (1 + tilt * (value - mean)) for value, cases in cases_by_value.items()) > 0
        )

    low, high = float(floor), observed
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if middle < observed and rejected(middle):
            low = middle
        else:
            high = middle
    return low


# Pocock's boundary: over the 20 interim checks of early stopping, an unchanged agent crosses it with probability 2.5%.
BOUNDARY_Z = 2.672
