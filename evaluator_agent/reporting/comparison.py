"""Applies the gate to two stored runs or baselines, and writes the report of `compare`."""

from msgspec.structs import replace

from evaluator_agent.analysis.gate import check_waiver, gate_against_baseline
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.snapshot import refuse_unless_comparable
from evaluator_agent.analysis.summary import summarize
from evaluator_agent.reporting.files import write_files
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import find_baseline, stored_run


def compare_stored(store: Store, base: str, candidate: str, waive: str | None = None) -> Report:
    """The candidate's report, with the gate's outcome and files of its own."""
    check_waiver(waive)
    old, new = find_baseline(store, base), find_baseline(store, candidate)
    refuse_unless_comparable(old, new.conditions)
    gate = gate_against_baseline(old, new, waiver=waive)
    gate.baseline_run_id = old.run_id if stored_run(store, old) else None
    if old.run_id == new.run_id:
        gate.flags.append(f"Both sides are run {new.run_id}, so nothing can differ.")
    if run := stored_run(store, new):
        report = run.report()
    else:
        summary = summarize(new.trials)
        summary.result_consistency = summary.result_consistency if new.has_text else None
        report = Report(
            run_id=new.run_id,
            outcome=gate.outcome,
            suite=new.suite,
            started=new.started,
            judge=new.conditions.judge,
            summary=summary,
            trials=new.trials,
        )
    report = replace(report, outcome=gate.outcome, reasons=gate.reasons, gate=gate, trend=None)
    write_files(report, run, store.folder / "comparisons" / f"{old.run_id}-{new.run_id}")
    return report
