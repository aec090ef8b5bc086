"""How much more data would settle a breach that noise could explain, if the results stayed as they are."""

from math import ceil, sqrt
from statistics import fmean, median_low, pvariance, variance

from evaluator_agent._util.formatting import counted
from evaluator_agent.analysis.changes import COSTS, Measure, Pair, have_equal_rounds, is_clear_rise, paired_values
from evaluator_agent.analysis.intervals import Z95, paired_rate_difference
from evaluator_agent.analysis.rounds import pass_rate

_MORE_CASES = [1.15**step for step in range(1, 60)]
_MORE_ROUNDS = (2, 3, 5, 10)

Values = list[tuple[float, float]]


def what_would_settle(measure_name: str, pairs: list[Pair]) -> str:
    measure = COSTS.get(measure_name, pass_rate)
    equal_rounds = have_equal_rounds(pairs)

    def is_clear(values: Values, z: float) -> bool:
        if measure_name in COSTS:
            return is_clear_rise(values, z)
        drop = paired_rate_difference(values, z, equal_rounds=equal_rounds)
        return bool(drop and drop.interval and drop.interval[1] < 0)

    values = paired_values(measure, pairs)
    # With k times the cases, an interval is as narrow as today's would be at z / sqrt(k).
    growth = next((k for k in _MORE_CASES if is_clear(values, Z95 / sqrt(k))), None)
    cases = f"About {counted(ceil(len(values) * growth), 'case')} like these" if growth else "More cases"
    rounds = median_low(len(after) for _, after in pairs)
    if rounds == 1:
        return f"{cases} would settle it; 3 rounds may too, if the cases are flaky."
    noise = _round_noise(measure, pairs)
    for k in _MORE_ROUNDS:
        if noise and is_clear(_with_less_noise(values, noise * (1 - 1 / k)), Z95):
            return f"{cases}, or {rounds * k} rounds in both runs, would settle it."
    return f"{cases} would settle it; more rounds would not."


def _round_noise(measure: Measure, pairs: list[Pair]) -> float:
    """The part of the variance of a case's difference that comes from its rounds disagreeing."""
    samples = ([value for trial in side if (value := measure([trial])) is not None] for pair in pairs for side in pair)
    return sum(variance(sample) / len(sample) for sample in samples if len(sample) > 1) / len(pairs)


def _with_less_noise(values: Values, removed: float) -> Values:
    """Each case's difference drawn towards the mean, until their variance is less by `removed`."""
    differences = [after - before for before, after in values]
    mean, spread = fmean(differences), pvariance(differences)
    kept = sqrt(max(1 - removed / spread, 0)) if spread else 1
    return [(before, before + mean + kept * (after - before - mean)) for before, after in values]
