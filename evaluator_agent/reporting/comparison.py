"""Writes the reports that compare runs: those of `compare`, and that of a run with several candidates."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec import Struct, json
from msgspec.structs import replace

from evaluator_agent._util.formatting import label, one_line
from evaluator_agent._util.translation import joined, sentences, t
from evaluator_agent.analysis.candidates import CandidateResult, Entrant, compare_candidates
from evaluator_agent.analysis.gate import check_waiver, gate_against_baseline
from evaluator_agent.analysis.gate_report import Gate, Outcome
from evaluator_agent.analysis.mentions import figure_mention, mentions_in
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import known_mean
from evaluator_agent.analysis.snapshot import Snapshot, refuse_unless_comparable
from evaluator_agent.analysis.summary import cost, summarize
from evaluator_agent.reporting.files import save_report, write_files
from evaluator_agent.reporting.outline import with_colon, with_remark
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import find_baseline, stored_run
from evaluator_agent.store.runs import Run
from evaluator_agent.store.snapshots import take_snapshot
from evaluator_agent.suite.options import as_names
from evaluator_agent.trajectory.events import ModelUse, unique_id
from evaluator_agent.trajectory.usage import model_names

_WORST_FIRST: tuple[Outcome, ...] = ("failed", "not_measured", "inconclusive", "passed")
_TITLE_CHARS = 60


class _Side(Struct):
    """One of the runs that are compared."""

    snapshot: Snapshot
    run: Run | None  # None if it came in a file from another store
    report: Report


def compare_stored(store: Store, base: str, candidates: str | Sequence[str], waive: str | None = None) -> Report:
    """Applies the gate to each candidate against the base, and writes a report with files of its own.

    For one candidate it is that candidate's report. For several it is the base's, with the worst of their outcomes.
    """
    check_waiver(waive)
    sides = [_find_side(store, name) for name in (base, *as_names(candidates))]
    first, *others = sides
    gates = [_gate(first, other, waive) for other in others]
    names = _names(sides)
    outcomes: list[Outcome | None] = [None, *(gate.outcome for gate in gates)]
    if len(gates) == 1:
        shown = others[0]
        report = replace(shown.report, outcome=gates[0].outcome, reasons=gates[0].reasons, gate=gates[0], trend=None)
    else:
        shown, judged = first, list(zip(names[1:], gates, strict=True))
        reasons = [with_colon(with_remark(name, label(gate.outcome)), sentences(gate.reasons)) for name, gate in judged]
        notes = [with_colon(name, flag) for name, gate in judged for flag in gate.flags]
        outcome = min((gate.outcome for gate in gates), key=_WORST_FIRST.index)
        report = replace(first.report, outcome=outcome, reasons=reasons, notes=notes, gate=None, trend=None)
        report.mentions = {
            reason: mentions_in(reason, gate.mentions, run=side.snapshot.run_id)
            for reason, gate, side in zip(reasons, gates, others, strict=True)
        }
    _add_candidates(report, sides, names, outcomes, with_grid=len(gates) > 1)
    # A folder's name has a limit.
    folder = "-".join(side.snapshot.run_id for side in sides)[:200]
    write_files(report, shown.run, store.folder / "comparisons" / folder, store)
    return report


def _find_side(store: Store, reference: str) -> _Side:
    snapshot = find_baseline(store, reference)
    if run := stored_run(store, snapshot):
        return _Side(snapshot, run, run.report())
    summary = summarize(snapshot.trials)
    summary.result_consistency = summary.result_consistency if snapshot.has_text else None
    report = Report(
        run_id=snapshot.run_id,
        outcome="not_measured",  # until the gate decides
        suite=snapshot.suite,
        started=snapshot.started,
        judge=snapshot.conditions.judge,
        summary=summary,
        trials=snapshot.trials,
    )
    return _Side(snapshot, None, report)


def _gate(base: _Side, candidate: _Side, waive: str | None) -> Gate:
    old, new = base.snapshot, candidate.snapshot
    refuse_unless_comparable(old, new.conditions)
    gate = gate_against_baseline(old, new, waiver=waive)
    gate.baseline_run_id = old.run_id if base.run else None
    if old.run_id == new.run_id:
        gate.flags.append(t("Both sides are run {run}, so nothing can differ.", run=new.run_id))
    return gate


def _names(sides: Sequence[_Side]) -> list[str]:
    """A baseline's name, or a run's candidate, or else its id."""
    taken: dict[str, int] = {}
    names = []
    for side in sides:
        name, candidate = side.snapshot.name, side.run and side.run.header.candidate
        names.append(unique_id(candidate if candidate and name == side.snapshot.run_id else name, taken))
    return names


def report_on_group(runs: Sequence[Run], reports: Sequence[Report]) -> Report:
    """Adds the comparison to the report of the first run, the reference, and stores that.

    The outcome is the reference's own. But if another candidate was not measured, it cannot be a pass.
    """
    names = [run.header.candidate or run.id for run in runs]
    sides = [
        _Side(take_snapshot(run, report.trials, stopped_early=False, contention=None), run, report)
        for run, report in zip(runs, reports, strict=True)
    ]
    # A run that had nothing left to resume says so before its stored reasons.
    is_old = all(side.run and side.report.reasons != side.run.report(trials=False).reasons for side in sides)
    reference, *gates = (report.gate or Gate(outcome=report.outcome) for report in reports)
    reasons = [sentences([t("The outcome is that of the reference, {name}.", name=names[0]), *reference.reasons])]
    outcome, mentions = reference.outcome, {}
    for name, gate, report in zip(names[1:], gates, reports[1:], strict=True):
        if gate.outcome == "not_measured":
            outcome = min(outcome, gate.outcome, key=_WORST_FIRST.index)
            reasons.append(sentences([t("The candidate {name} was not measured.", name=name), *gate.reasons]))
            mentions[reasons[-1]] = mentions_in(reasons[-1], gate.mentions, run=report.run_id)
        if unsafe := report.summary.safety_violations:
            count = f"{unsafe:,}"
            reasons.append(
                t("The candidate {name} had a safety violation in {count} of its trials.", name=name, count=count)
            )
            mentions[reasons[-1]] = figure_mention(reasons[-1], count, finding="safety", run=report.run_id)
    if outcome != reference.outcome:
        reasons[0] = sentences([t("The reference, {name}, was measured.", name=names[0]), *reference.reasons])
    report = replace(reports[0], outcome=outcome, reasons=reasons, mentions=mentions)
    _add_candidates(report, sides, names, [gate.outcome for gate in (reference, *gates)], with_grid=True)
    save_report(runs[0], report)
    return replace(report, reasons=[reports[0].reasons[0], *reasons]) if is_old else report


def _add_candidates(
    report: Report, sides: Sequence[_Side], names: list[str], outcomes: Sequence[Outcome | None], *, with_grid: bool
) -> None:
    entrants = [Entrant(name, side.snapshot, _costs(side.run)) for name, side in zip(names, sides, strict=True)]
    report.candidates = [
        CandidateResult(
            name=entrant.name,
            run_id=side.snapshot.run_id,
            summary=side.report.summary,
            outcome=outcome,
            agent=side.run.header.agent if side.run else None,
            models=model_names(side.snapshot.models),
            mean_cost=known_mean(entrant.costs.values()),
        )
        for entrant, side, outcome in zip(entrants, sides, outcomes, strict=True)
    ]
    report.comparison = None
    if not with_grid:
        return
    groups = [side.run and side.run.header.group for side in sides]
    interleaved = all(group and group == groups[0] for group in groups)
    report.comparison = comparison = compare_candidates(entrants, interleaved=interleaved)
    comparison.notes += _caveats(sides, report.candidates, interleaved)
    cases = {case.id: case for side in sides if side.run for case in side.run.suite.cases}
    for row in comparison.grid:
        if case := cases.get(row.case_id):
            row.title = one_line(case.name or case.task_description or "", _TITLE_CHARS) or None


class _Usage(Struct):
    models: list[ModelUse] = []


def _costs(run: Run | None) -> dict[str, float | None]:
    """What the agent's models cost in each trial. Empty if any of them has no price."""
    if run is None or not (prices := run.suite.prices):
        return {}
    decode = json.Decoder(_Usage).decode
    used = {trial_id: models for trial_id, stored in run.trajectory_json() if (models := decode(stored).models)}
    if any(use.name not in prices for models in used.values() for use in models):
        return {}
    return {trial_id: cost(models, prices) for trial_id, models in used.items()}


def _caveats(sides: Sequence[_Side], results: Sequence[CandidateResult], interleaved: bool) -> Iterator[str]:
    if not interleaved:
        yield t("These runs were not interleaved, so their times are shown but not tested.")
    if unpriced := dict.fromkeys(name for each in results if each.mean_cost is None for name in each.models):
        yield t(
            "For a cost, these models must be in the suite's `prices` and report tokens: {models}.",
            models=joined(unpriced),
        )
    for (one, first), (other, second) in combinations(zip(results, sides, strict=True), 2):
        old, new = first.snapshot, second.snapshot
        if old.models and (one.agent, old.models, old.prompts) == (other.agent, new.models, new.prompts):
            yield t(
                "{one} and {other} used the same agent, models, parameters and system prompt. "
                "If they should differ in these, check that the agent reads its config.",
                one=one.name,
                other=other.name,
            )
