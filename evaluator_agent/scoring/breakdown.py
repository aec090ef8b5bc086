"""Builds a trial's detail: its tallies of tool use, and the table of expected against actual calls."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from msgspec.structs import astuple

from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.recovery import Setback, fault_hits
from evaluator_agent.scoring.verdict import Detail, MilestoneResult, StepOutcome, StepRow, ToolUse
from evaluator_agent.trajectory.events import Call

_RESULT_CHARS = 120
_WASTE: dict[str, StepOutcome] = {"repeat": "repeat", "detour": "detour", "unneeded_call": "unneeded"}


def break_down(
    checks: CheckResults, setbacks: Sequence[Setback], unhandled: int, milestones: list[MilestoneResult]
) -> Detail | None:
    use = _tool_use([path.use for path in checks.paths], len(setbacks), unhandled)
    steps, faults = _step_table(checks, setbacks), fault_hits(checks.evidence)
    if use or steps or faults or milestones or checks.slots:
        return Detail(steps, use, [*checks.slots], milestones, faults)
    return None


def _tool_use(uses: list[ToolUse], errors: int, unhandled: int) -> ToolUse | None:
    if errors:
        uses.append(ToolUse(errors_handled=(errors - unhandled, errors)))
    if len(uses) < 2:
        return uses[0] if uses else None
    by_measure = zip(*map(astuple, uses), strict=True)
    return ToolUse(*((sum(n for n, _ in tallies), sum(of for _, of in tallies)) for tallies in by_measure))


def _step_table(checks: CheckResults, setbacks: Sequence[Setback]) -> list[StepRow]:
    """Empty where it would only repeat the trial's list of calls."""
    expected = [step for path in checks.paths for step in path.steps]
    wasted = {finding.step: _WASTE[finding.rule] for finding in checks.findings if finding.rule in _WASTE}
    if not wasted and not (expected and (checks.misses or setbacks or any(step.args for step in expected))):
        return []
    rows = [
        _row(step.outcome, step.call, step.due, place=place, expected_tool=step.tool, expected_args=step.args)
        for path in checks.paths
        for place, step in enumerate(path.steps, 1)
    ]
    listed = {step.call.step for step in expected if step.call}
    retried = {setback.call.step for setback in setbacks if setback.retried}
    rows += [
        _row(wasted.get(call.step, "retried" if call.step in retried else "extra"), call, call.step)
        for call in checks.evidence.calls
        if call.step not in listed
    ]
    return [row for _, row in sorted(rows, key=itemgetter(0))]


def _row(outcome: StepOutcome, call: Call | None, due: int | None, **expected: Any) -> tuple[float, StepRow]:
    """With its place in the table: a missing call stands just before the step at which it was due."""
    if call is None:
        return (due or 0) - 0.5, StepRow(outcome, **expected)
    row = StepRow(outcome, **expected, step=call.step, tool=call.tool, args=call.args, status=call.status)
    if call.result:
        row.result, row.seconds = call.result.content[:_RESULT_CHARS], call.result.seconds
    return call.step, row
