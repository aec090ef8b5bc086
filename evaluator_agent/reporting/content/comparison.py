"""What the gate found beyond its reasons: flags, a waiver, and the cases that changed."""

from evaluator_agent._util.formatting import counted, listed
from evaluator_agent.analysis.gate_report import CaseChange, Gate
from evaluator_agent.reporting.outline import Cell, Section, Tone, bullets, link, row, table

BASELINE = "baseline"  # what the page calls the baseline's run


def sections(gate: Gate | None) -> list[Section]:
    if gate is None:
        return []
    remarks = [*gate.flags, *(f"Waived ({gate.waiver}): {breach}" for breach in gate.waived)]
    remarks += [f"Left out, {each.reason}: {listed(each.case_ids)}." for each in gate.left_out]
    if gate.baseline is None:
        return [Section("Worth a look", bullets(remarks))]
    groups: list[tuple[str, Tone, list[CaseChange]]] = [
        ("broke", "bad", gate.broken),
        ("turned flaky", "warn", gate.flaky),
        ("fixed", "good", gate.fixed),
    ]
    counts = ", ".join(f"{len(cases):,} {name}" for name, _, cases in groups if cases) or "none broke or was fixed"
    commit = f" (commit {gate.baseline_commit[:10]})" if gate.baseline_commit else ""
    rows = [_changed_case(case, Cell(name, tone=tone)) for name, tone, cases in groups for case in cases]
    blocks = [
        *bullets([f"{counted(gate.cases, 'case')} compared{commit}: {counts}.", *remarks]),
        *table(["Case", "Change", "Passed", "Where the paths part"], rows),
    ]
    return [Section(f"Against the baseline {gate.baseline}", blocks, wide=True)]


def _changed_case(case: CaseChange, kind: Cell) -> list[Cell]:
    both = link(trial=case.candidate_trial, beside=f"{BASELINE}:{case.baseline_trial}")
    passed = " → ".join(f"{passed}/{scored}" for passed, scored in (case.baseline, case.candidate))
    return row(Cell(case.case_id, both), kind, passed, case.parting)
