"""Compares each metric with the baseline's, case by case."""

from functools import partial

from evaluator_agent._util.translation import t
from evaluator_agent.analysis.gate_report import MetricChange
from evaluator_agent.analysis.metrics import metric_mean, metric_names, trials_by_case
from evaluator_agent.analysis.paired import compare_means, pair_by_case, z_for
from evaluator_agent.analysis.results import Pair
from evaluator_agent.analysis.snapshot import Snapshot


def unchanged_pairs(baseline: Snapshot, candidate: Snapshot) -> list[Pair]:
    """All trials, scored or not, of the cases that both runs ran unchanged."""
    pairs = pair_by_case(trials_by_case(baseline.trials), trials_by_case(candidate.trials))
    return [pair for case_id, pair in pairs.items() if baseline.conditions.same_case(candidate.conditions, case_id)]


def why_not_comparable(name: str, baseline: Snapshot, candidate: Snapshot) -> str | None:
    old, new = (each.conditions.provenance.metrics.get(name) for each in (baseline, candidate))
    if name not in metric_names(baseline.trials):
        return t("The baseline does not have this metric.")
    return t("Its function, arguments or rubric changed since the baseline.") if old != new else None


def metric_changes(baseline: Snapshot, candidate: Snapshot) -> list[MetricChange]:
    """The intervals allow for how many metrics there are."""
    names = metric_names(candidate.trials)
    pairs = unchanged_pairs(baseline, candidate) if names else []
    changes = []
    for name in names:
        note = why_not_comparable(name, baseline, candidate)
        found = None if note else compare_means(pairs, partial(metric_mean, name), z_for(len(names)))
        if found is None:
            changes.append(MetricChange(name=name, note=note or t("No case has a value in both runs.")))
            continue
        changes.append(
            MetricChange(
                name=name,
                baseline=found.before,
                candidate=found.after,
                change=found.difference,
                interval=found.interval,
                cases=found.cases,
                beyond_noise=found.beyond_noise,
            )
        )
    return changes
