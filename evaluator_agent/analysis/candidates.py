"""Compares candidates with their reference: a grid of cases, and which differences are beyond noise."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean, median
from typing import Literal, NamedTuple

from msgspec import Struct

from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.intervals import Interval
from evaluator_agent.analysis.metrics import metric_mean, metric_names, metric_value, trials_by_case
from evaluator_agent.analysis.paired import compare_means, pair_by_case, z_for
from evaluator_agent.analysis.results import Rounds, TrialResult, known_mean, passes, scored_results
from evaluator_agent.analysis.snapshot import Snapshot
from evaluator_agent.analysis.summary import Summary

MAX_GRID_CASES = 200
MeasureKind = Literal["pass_rate", "metric", "tokens", "cost", "seconds"]


class CandidateResult(Struct, kw_only=True):
    name: str
    run_id: str
    summary: Summary
    outcome: Outcome | None = None  # by its own gate; None for the base of `compare`
    agent: str | None = None
    models: list[str] = []
    mean_cost: float | None = None  # of the agent alone, for one trial


class Difference(Struct, kw_only=True):
    """One measure of a candidate minus the reference's, over the cases in which both know it."""

    candidate: str
    kind: MeasureKind
    metric: str | None = None
    cases: int
    reference: float
    value: float
    difference: float
    interval: Interval | None
    beyond_noise: bool


class GridCell(Struct):
    """One case under one candidate. The figures are means over its rounds."""

    passed: int
    scored: int
    metrics: dict[str, float | None]
    tokens: float | None
    cost: float | None
    seconds: float | None


class GridRow(Struct):
    case_id: str
    cells: list[GridCell | None]  # in the order of the candidates; None where one did not run the case
    title: str | None = None  # the case's name, or else its question


class CandidateComparison(Struct):
    differences: list[Difference]  # their intervals all hold together 95% of the time
    grid: list[GridRow]  # the cases on which the candidates differ most come first
    left_out: int  # cases that the grid does not list
    notes: list[str] = []


class Entrant(NamedTuple):
    """What the comparison needs to know of one candidate."""

    name: str
    snapshot: Snapshot
    costs: Mapping[str, float | None]  # by trial id


class _Measure(NamedTuple):
    kind: MeasureKind
    of_trial: Callable[[Entrant, TrialResult], float | None]
    metric: str | None = None


def compare_candidates(entrants: Sequence[Entrant], *, interleaved: bool) -> CandidateComparison:
    """The first entrant is the reference. Time is tested only if the runs were `interleaved`."""
    reference, *others = entrants
    asked = [
        (other, measure, pairs)
        for other in others
        for measure in _measures(reference.snapshot, other.snapshot, interleaved)
        if (pairs := _pairs(reference, other, measure))
    ]
    z, differences = z_for(len(asked)), []
    for other, measure, pairs in asked:
        # A cold start or a busy moment slows single rounds a lot.
        of_case = median if measure.kind == "seconds" else fmean
        found = compare_means(pairs, of_case, z, may_be_rate=measure.kind in ("pass_rate", "metric"))
        assert found
        differences.append(
            Difference(
                candidate=other.name,
                kind=measure.kind,
                metric=measure.metric,
                cases=found.cases,
                reference=found.before,
                value=found.after,
                difference=found.difference,
                interval=found.interval,
                beyond_noise=found.beyond_noise,
            )
        )
    return CandidateComparison(differences, *_grid(entrants))


def _measures(reference: Snapshot, other: Snapshot, interleaved: bool) -> list[_Measure]:
    def metric(name: str, _: Entrant, trial: TrialResult) -> float | None:
        return metric_value(name, trial)

    old, new = (each.conditions.provenance.metrics for each in (reference, other))
    names = [name for name in metric_names(reference.trials) if old.get(name) == new.get(name)]
    return [
        _Measure("pass_rate", lambda _, trial: trial.status == "passed" if scored_results([trial]) else None),
        *(_Measure("metric", partial(metric, name), name) for name in names),
        _Measure("tokens", lambda _, trial: trial.tokens),
        _Measure("cost", lambda entrant, trial: entrant.costs.get(trial.id)),
        *([_Measure("seconds", lambda _, trial: trial.seconds)] if interleaved else []),
    ]


def _pairs(reference: Entrant, other: Entrant, measure: _Measure) -> list[tuple[list[float], list[float]]]:
    """The measure's values in both runs, for each case that is the same in both."""

    def values(entrant: Entrant) -> dict[str, list[float]]:
        cases = trials_by_case(entrant.snapshot.trials).items()
        known = {case: [v for t in rounds if (v := measure.of_trial(entrant, t)) is not None] for case, rounds in cases}
        return {case: found for case, found in known.items() if found}

    old, new = reference.snapshot.conditions, other.snapshot.conditions
    paired = pair_by_case(values(reference), values(other))
    return [pair for case, pair in paired.items() if old.same_case(new, case)]


def _grid(entrants: Sequence[Entrant]) -> tuple[list[GridRow], int]:
    by_case = [trials_by_case(each.snapshot.trials) for each in entrants]
    rows = [
        GridRow(
            case, [_cell(each, own[case]) if case in own else None for each, own in zip(entrants, by_case, strict=True)]
        )
        for case in dict.fromkeys(case for own in by_case for case in own)
    ]
    rows.sort(key=_interest)
    return rows[:MAX_GRID_CASES], max(len(rows) - MAX_GRID_CASES, 0)


def _cell(entrant: Entrant, rounds: Rounds) -> GridCell:
    return GridCell(
        *passes(scored_results(rounds)),
        metrics={name: metric_mean(name, rounds) for name in metric_names(rounds)},
        tokens=known_mean(trial.tokens for trial in rounds),
        cost=known_mean(entrant.costs.get(trial.id) for trial in rounds),
        seconds=known_mean(trial.seconds for trial in rounds),
    )


def _interest(row: GridRow) -> tuple[float, float]:
    """Cases that part the candidates come first, then those that all fail."""
    rates = [cell.passed / cell.scored for cell in row.cells if cell and cell.scored] or [0]
    return min(rates) - max(rates), max(rates)
