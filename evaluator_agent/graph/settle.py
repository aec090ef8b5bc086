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
    baseline, header, budget = resources.baseline, resources.run.header, resources.options.get("extra_trials")
    if header.uneven and header.uneven.extra_trials:
        _rate_retests(resources, header.uneven)
    elif baseline and budget:
        _add_trials(resources, baseline, budget)
    else:
        return
    resources.run.save_header()


def _add_trials(resources: RunResources, baseline: Snapshot, budget: int) -> None:
    header, planned, snapshot = resources.run.header, resources.run.suite.rounds, _snapshot(resources)
    gate = _gate(resources, replace(snapshot, contention=resources.contention.share()))
    if not gate.outcome == gate.changes[0].standing == "inconclusive":
        return
    case_ids = list(dict.fromkeys(trial.case_id for trial in snapshot.trials if trial.set != "selfcheck"))
    shared, added = plan_extra_rounds(pair_cases(baseline, snapshot)[0], case_ids, planned, budget)
    header.extra_trials = resources.schedule.new_trials(added)
    header.uneven = UnevenRounds(planned, shared, extra_trials=len(added)) if added else None
    resources.schedule.order += header.extra_trials
    resources.pool.total += len(added)


def _rate_retests(resources: RunResources, rounds: UnevenRounds) -> None:
    """The correction holds only for the verdicts and baseline that chose the cases, and `score` may have others."""
    pairs = pair_cases(resources.baseline, _snapshot(resources).with_retests())[0] if resources.baseline else {}
    rates = retested_rates(pairs, rounds)
    rounds.retested = rates if resources.run.header.kind == "run" or rates == rounds.retested else {}


def _snapshot(resources: RunResources) -> Snapshot:
    results = [resources.results[position] for position in sorted(resources.results)]
    return take_snapshot(resources.run, results, stopped_early=False, contention=None)


def _gate(resources: RunResources, candidate: Snapshot) -> Gate:
    assert resources.baseline
    return gate_against_baseline(resources.baseline, candidate, waiver=resources.options.get("waive"))
