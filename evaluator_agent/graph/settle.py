"""For the `verify` node: ends a run early once it is settled, or extends one that is inconclusive."""

from msgspec.structs import replace

from evaluator_agent.analysis.gate import gate_against_baseline
from evaluator_agent.analysis.gate_report import Gate, UnevenRounds
from evaluator_agent.analysis.settling import plan_extra_rounds, retested_rates
from evaluator_agent.analysis.snapshot import Snapshot, pair_cases
from evaluator_agent.graph.resources import RunResources
from evaluator_agent.store.snapshots import take_snapshot


def passes_early(resources: RunResources, cursor: int) -> bool:
    """Whether the gate passes on the trials up to `cursor`, if the schedule has a look there."""
    rounds = resources.schedule.look_at(cursor)
    # A resumed run may hold later trials, which shows that it has had this look.
    if rounds is None or len(resources.results) != cursor:
        return False
    passed = _gate(resources, replace(_snapshot(resources), stopped_early=True, uneven=rounds)).outcome == "passed"
    resources.run.header.uneven = rounds if passed else None
    resources.run.save_header()
    return passed


def extend_if_inconclusive(resources: RunResources) -> None:
    """Once all planned trials have run: adds extra ones to the schedule, or works out what those have shown."""
    run, baseline, header = resources.run, resources.baseline, resources.run.header
    budget = resources.options.get("extra_trials")
    if baseline is None or not (budget or header.extra_trials):
        return
    snapshot = _snapshot(resources)
    pairs, _ = pair_cases(baseline, snapshot.with_retests())
    if header.extra_trials and header.uneven:
        header.uneven.retested = retested_rates(pairs, header.uneven)
    elif budget and (gate := _gate(resources, snapshot)).outcome == gate.changes[0].standing == "inconclusive":
        case_ids = list(dict.fromkeys(trial.case_id for trial in snapshot.trials if trial.set != "selfcheck"))
        shared, added = plan_extra_rounds(pairs, case_ids, run.suite.rounds, budget)
        header.extra_trials = resources.schedule.new_trials(added)
        header.uneven = UnevenRounds(run.suite.rounds, shared, extra_trials=len(added)) if added else None
        resources.schedule.order += header.extra_trials
        resources.pool.total += len(added)
    run.save_header()


def _snapshot(resources: RunResources) -> Snapshot:
    results = [resources.results[position] for position in sorted(resources.results)]
    return take_snapshot(resources.run, results, stopped_early=False, contention=None)


def _gate(resources: RunResources, candidate: Snapshot) -> Gate:
    assert resources.baseline
    return gate_against_baseline(resources.baseline, candidate, waiver=resources.options.get("waive"))
