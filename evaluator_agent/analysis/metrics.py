"""Sums up a run's metrics. The case is the unit, as for the pass rate."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import Struct

from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.intervals import Interval, mean_estimate, share_estimate
from evaluator_agent.analysis.results import Rounds, TrialResult, known_mean


class MetricSummary(Struct):
    mean: float | None  # over cases, each with the mean of its rounds
    interval: Interval | None
    trials: int  # that have a value
    missing: int  # that should have one, and do not


def metric_names(results: Sequence[TrialResult]) -> list[str]:
    """Each trial of a run lists all its metrics, so the first one tells."""
    return list(results[0].metrics or ()) if results else []


def trials_by_case(results: Iterable[TrialResult]) -> dict[str, Rounds]:
    """Unscored trials stay, as they may have values. Self-check cases test the environment, not the agent."""
    cases = defaultdict(list)
    for result in results:
        if result.set != "selfcheck":
            cases[result.case_id].append(result)
    return dict(cases)


def metric_value(name: str, trial: TrialResult) -> float | None:
    return trial.metrics.get(name) if trial.metrics else None


def metric_mean(name: str, rounds: Rounds) -> float | None:
    return known_mean(metric_value(name, trial) for trial in rounds)


def summarize_metrics(results: Sequence[TrialResult]) -> dict[str, MetricSummary]:
    names = metric_names(results)
    cases = list(trials_by_case(results).values()) if names else []
    return {name: _summary(name, cases) for name in names}


def _summary(name: str, cases: list[Rounds]) -> MetricSummary:
    trials = [trial for rounds in cases for trial in rounds]
    values = [value for trial in trials if (value := metric_value(name, trial)) is not None]
    means = [mean for mean in map(partial(metric_mean, name), cases) if mean is not None]
    estimate = share_estimate(means) if all(0 <= value <= 1 for value in values) else mean_estimate(means)
    mean, interval = (estimate.value, estimate.interval) if estimate else (None, None)
    return MetricSummary(mean, interval, len(values), len(_why_missing(name, trials)))


def _why_missing(name: str, trials: Iterable[TrialResult]) -> list[str]:
    """A trial to which the metric does not apply has neither a value nor a reason."""
    reasons = (trial.metric_reasons or {} for trial in trials if metric_value(name, trial) is None)
    return [each[name] for each in reasons if name in each]


def metric_notes(results: Sequence[TrialResult]) -> list[str]:
    """For each metric that lacks values, how many and the commonest reason."""
    notes = []
    results = [result for result in results if result.set != "selfcheck"]  # as in the metrics' table
    for name in metric_names(results):
        if reasons := _why_missing(name, results):
            why = Counter(reasons).most_common(1)[0][0]
            lack = t(
                "The metric {name} has no value in {missing} of {total} trials.",
                name=name,
                missing=f"{len(reasons):,}",
                total=f"{len(results):,}",
            )
            notes.append(sentences([lack, why]))
        elif all(metric_value(name, trial) is None for trial in results):
            notes.append(t("The metric {name} applies to none of the cases that ran.", name=name))
    return notes
