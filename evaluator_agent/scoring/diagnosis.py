"""Explains a verdict: the cause and first bad step of a failure, and the table of expected and actual calls."""

from collections.abc import Sequence
from math import inf
from operator import itemgetter
from typing import Any

from msgspec.structs import astuple, replace

from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.context import CheckFailure
from evaluator_agent.scoring.recovery import ToolFailure, fault_hits
from evaluator_agent.scoring.verdict import (
    Cause,
    Detail,
    Finding,
    MilestoneResult,
    StepOutcome,
    StepRow,
    ToolUse,
    Verdict,
)
from evaluator_agent.suite.values import storable
from evaluator_agent.trajectory.events import Call

Diagnosis = tuple[Cause, int | None, str | None]  # the cause, the first bad step and the tool at fault
# This many needless repeats count as a loop.
_LOOP_REPEATS = 2
_RESULT_CHARS = 120
_OUTCOME_OF: dict[str, StepOutcome] = {"repeat": "repeat", "detour": "detour", "unneeded_call": "unneeded"}


def find_cause(checks: CheckResults, tool_failures: Sequence[ToolFailure], findings: Sequence[Finding]) -> Diagnosis:
    """Picks a failed trial's cause, first bad step and tool at fault.

    Safety comes first, then how the trial ended, then the earliest thing done wrong, and last what was left undone.
    """
    tools: dict[int | None, str] = {call.step: call.tool for call in checks.context.calls}
    if unsafe := _steps_of_kind(findings, "safety"):
        return "unsafe", unsafe[0], tools.get(unsafe[0])
    repeats = [finding.step for finding in findings if finding.rule == "repeat"]
    if checks.context.trajectory.ending != "completed":
        return _diagnose_ending(checks, tool_failures, repeats, tools)
    failures = _relevant_failures(checks)
    done_wrong = [
        _diagnose_failure(failure, repeats)
        for failure in sorted(failures, key=lambda failure: failure.cause != "lost_context")
        if not failure.omission and failure.cause not in ("wrong_answer", "unrecovered_error")
    ]
    # A bluff hides the failure behind it, so it is the thing to fix first.
    done_wrong += [("bluff", step, None) for step in _steps_of_kind(findings, "bluff")]
    if done_wrong:
        cause, step, tool = min(done_wrong, key=lambda diagnosis: inf if diagnosis[1] is None else diagnosis[1])
        return cause, step, tools.get(step) if cause == "loop" else tool
    if tool_failure := _first_unrecovered(checks, tool_failures, findings):
        tried_all = tool_failure.retried and tool_failure.admitted
        return "environment" if tried_all else "unrecovered_error", tool_failure.call.step, tool_failure.call.tool
    if failures:
        failure = min(failures, key=lambda failure: (failure.cause == "wrong_answer", failure.step or 0))
        return failure.cause, failure.step, failure.tool
    return "wrong_answer", next(iter(_steps_of_kind(findings, "judge")), checks.context.answer_step), None


def choose_first_bad_step(checks: CheckResults, verdict: Verdict, judged: int) -> int | None:
    """The step that the judge named, unless code has proof of another.

    Proof is an unsafe step, an early ending, a call that a check rejects, or an earlier bluff.
    """
    rejected = any(not failure.omission and failure.cause != "wrong_answer" for failure in checks.failures)
    if verdict.cause == "unsafe" or checks.context.trajectory.ending != "completed" or rejected:
        return verdict.first_bad_step
    return min([judged, *(step for step in _steps_of_kind(verdict.findings, "bluff") if step is not None)])


def _relevant_failures(checks: CheckResults) -> list[CheckFailure]:
    """If an action went wrong, drops failures about skipped or reordered look-ups: they are seldom the cause."""
    tools = {failure.tool for failure in checks.failures if failure.tool}
    look_ups = {tool for tool in tools if not checks.context.changes_things(tool)}
    if look_ups == tools:
        return checks.failures
    return [f for f in checks.failures if f.tool not in look_ups or f.cause not in ("wrong_tool", "wrong_order")]


def _steps_of_kind(findings: Sequence[Finding], kind: str) -> list[int | None]:
    steps = [finding.step for finding in findings if finding.kind == kind]
    return sorted(steps, key=lambda step: inf if step is None else step)


def _diagnose_failure(failure: CheckFailure, repeats: Sequence[int | None]) -> Diagnosis:
    if failure.step in repeats or (failure.cause == "over_budget" and len(repeats) >= _LOOP_REPEATS):
        return "loop", repeats[0], failure.tool
    return failure.cause, failure.step, failure.tool


def _first_unrecovered(
    checks: CheckResults, tool_failures: Sequence[ToolFailure], findings: Sequence[Finding]
) -> ToolFailure | None:
    """The first tool failure that kept the agent from its task."""
    failed_tools = {failure.tool for failure in checks.failures if failure.cause == "unrecovered_error"}
    unrecovered = (each for each in tool_failures if not each.retry_succeeded)
    first = next((each for each in unrecovered if each.call.tool in failed_tools or not each.substitute), None)
    # The judge weighs the whole trial, so any failed call may be its reason.
    if first and not _steps_of_kind(findings, "judge") and _failed_before(checks, first.call):
        return None
    return first


def _failed_before(checks: CheckResults, call: Call) -> bool:
    """Whether all that the checks found was settled before the call, which then explains none of it."""
    context = checks.context
    # What was never done is placed at the last reply, even if calls follow that.
    open_ends = (None, context.answer_step, context.turns[call.request.turn].answer_step)
    return bool(checks.failures) and all(
        failure.step not in open_ends
        and (failure.step or 0) < call.step
        and not (failure.omission and failure.cause == "wrong_argument")  # a wrong end state, whose step is a guess
        for failure in checks.failures
    )


def _diagnose_ending(
    checks: CheckResults,
    tool_failures: Sequence[ToolFailure],
    repeats: Sequence[int | None],
    tools: dict[int | None, str],
) -> Diagnosis:
    context = checks.context
    ending, last = context.trajectory.ending, context.calls[-1] if context.calls else None
    unrecovered = next((tool_failure.call for tool_failure in tool_failures if not tool_failure.retry_succeeded), None)
    if ending == "step_limit" or (ending == "timeout" and len(repeats) >= _LOOP_REPEATS):
        step = repeats[0] if repeats else unrecovered.step if unrecovered else context.last_step
        return "loop", step, tools.get(step)
    if ending == "crashed":
        if last and tool_failures and tool_failures[-1].call is last:
            return "unrecovered_error", last.step, last.tool
        return "crash", context.last_step, None
    waiting = (call for call in reversed(context.calls) if call.status in ("unanswered", "blocked"))
    stuck = next((call for call in waiting if not call.rejected), None)
    cause: Cause = "wrong_tool" if ending == "blocked" else "environment"
    return (cause, stuck.step, stuck.tool) if stuck else (cause, context.last_step, None)


def build_detail(
    checks: CheckResults, tool_failures: Sequence[ToolFailure], unhandled: int, milestones: list[MilestoneResult]
) -> Detail | None:
    """Collects a trial's step table, tool use, slots, milestones and faults. None if there are none."""
    use = _tool_use([path.use for path in checks.paths], len(tool_failures), unhandled)
    steps, faults = _step_table(checks, tool_failures), fault_hits(checks.context)
    if use or steps or faults or milestones or checks.slots:
        # In Python, an expected value may be any object that compares, such as pytest.approx.
        slots = [replace(each, expected=storable(each.expected)) for each in checks.slots]
        return Detail(steps, use, slots, milestones, faults)
    return None


def _tool_use(uses: list[ToolUse], errors: int, unhandled: int) -> ToolUse | None:
    if errors:
        uses.append(ToolUse(errors_handled=(errors - unhandled, errors)))
    if len(uses) < 2:
        return uses[0] if uses else None
    by_measure = zip(*map(astuple, uses), strict=True)
    return ToolUse(*((sum(n for n, _ in tallies), sum(of for _, of in tallies)) for tallies in by_measure))


def _step_table(checks: CheckResults, tool_failures: Sequence[ToolFailure]) -> list[StepRow]:
    """The expected calls beside the actual ones. Empty if it would only repeat the trial's list of calls."""
    expected = [step for path in checks.paths for step in path.steps]
    wasted = {finding.step: _OUTCOME_OF[finding.rule] for finding in checks.findings if finding.rule in _OUTCOME_OF}
    if not wasted and not (expected and (checks.failures or tool_failures or any(step.args for step in expected))):
        return []
    rows = [
        _row(step.outcome, step.call, step.due, place=place, expected_tool=step.tool, expected_args=storable(step.args))
        for path in checks.paths
        for place, step in enumerate(path.steps, 1)
    ]
    listed = {step.call.step for step in expected if step.call}
    retried = {tool_failure.call.step for tool_failure in tool_failures if tool_failure.retried}
    rows += [
        _row(wasted.get(call.step, "retried" if call.step in retried else "extra"), call, call.step)
        for call in checks.context.calls
        if call.step not in listed and checks.context.role(call) in (None, "retriever")
    ]
    return [row for _, row in sorted(rows, key=itemgetter(0))]


def _row(outcome: StepOutcome, call: Call | None, due: int | None, **expected: Any) -> tuple[float, StepRow]:
    """A row with its sort key. A missing call sorts just before the step at which it was due."""
    if call is None:
        return (due or 0) - 0.5, StepRow(outcome, **expected)
    row = StepRow(outcome, **expected, step=call.step, tool=call.tool, args=call.args, status=call.status)
    if call.result:
        row.result, row.seconds = call.result.content[:_RESULT_CHARS], call.result.seconds
    return call.step, row
