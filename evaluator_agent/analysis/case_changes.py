"""The cases that broke, were fixed or turned flaky, and where their paths part."""

from itertools import zip_longest

from evaluator_agent._util.formatting import listed
from evaluator_agent.analysis.comparability import Pairs
from evaluator_agent.analysis.gate_report import CaseChange
from evaluator_agent.analysis.results import ToolCall, TrialResult
from evaluator_agent.analysis.rounds import Rounds, pass_rate, passes
from evaluator_agent.scoring.verdict import FAILING_KINDS


def case_changes(pairs: Pairs, *, with_args: bool) -> tuple[list[CaseChange], list[CaseChange], list[CaseChange]]:
    """Broken, fixed and flaky. A case that was flaky and still is has not changed."""
    broken: list[CaseChange] = []
    fixed: list[CaseChange] = []
    flaky: list[CaseChange] = []
    for case_id, (before, after) in pairs.items():
        old, new = pass_rate(before), pass_rate(after)
        if old != new and (new in (0, 1) or old in (0, 1)):
            group = fixed if new > old else flaky if new else broken
            group.append(_case_change(case_id, before, after, new > old, with_args))
    return broken, fixed, flaky


def _case_change(case_id: str, before: Rounds, after: Rounds, improved: bool, with_args: bool) -> CaseChange:
    old = next(trial for trial in before if (trial.status == "passed") != improved)
    new = next(trial for trial in after if (trial.status == "passed") == improved)
    old_step, new_step, parting = _parting(old, new, with_args)
    return CaseChange(
        case_id=case_id,
        baseline=passes(before),
        candidate=passes(after),
        baseline_trial=old.id,
        candidate_trial=new.id,
        baseline_step=old_step,
        candidate_step=new_step,
        parting=parting,
    )


def _parting(old: TrialResult, new: TrialResult, with_args: bool) -> tuple[int | None, int | None, str]:
    for was, now in zip_longest(_path(old), _path(new)):
        if was is None:
            return None, now.step, f"Step {now.step}: calls {now.tool}, where the baseline made no more calls."
        if now is None:
            return was.step, None, f"Makes no more calls, where the baseline called {was.tool} at step {was.step}."
        if was.tool != now.tool:
            return was.step, now.step, f"Step {now.step}: calls {now.tool}, where the baseline called {was.tool}."
        if with_args and was.args != now.args:
            names = [name for name in was.args | now.args if was.args.get(name, ...) != now.args.get(name, ...)]
            return was.step, now.step, f"Step {now.step}: calls {now.tool} with another {listed(names)}."
        if was.status != now.status:
            return was.step, now.step, f"Step {now.step}: {now.tool} ends {now.status}, not {was.status}."
    failed = new if new.status == "failed" else old
    rules = list(dict.fromkeys(finding.rule for finding in failed.findings if finding.kind in FAILING_KINDS))
    paths = "The paths are the same" if old.sees_tools and new.sees_tools else "Tool calls cannot be seen"
    return None, None, f"{paths}; {'it now fails' if failed is new else 'the baseline failed'} on {listed(rules)}."


def _path(trial: TrialResult) -> list[ToolCall]:
    """Parallel calls have no order, so they are given one."""
    return [call for batch in trial.batches() for call in sorted(batch, key=lambda call: (call.tool, str(call.args)))]
