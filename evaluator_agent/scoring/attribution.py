"""Gives a failed trial its cause and its first bad step."""

from collections.abc import Sequence
from math import inf

from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.outcomes import Miss
from evaluator_agent.scoring.recovery import Setback
from evaluator_agent.scoring.verdict import Cause, Finding

Blame = tuple[Cause, int | None, str | None]  # the cause, the first bad step and the tool at fault
# A call that is made this often for nothing is a loop, not a slip.
_LOOP_REPEATS = 2


def attribute(checks: CheckResults, setbacks: Sequence[Setback], findings: Sequence[Finding]) -> Blame:
    """Safety first, then how the trial ended, then the earliest thing done wrong, and last what was left undone."""
    tools: dict[int | None, str] = {call.step: call.tool for call in checks.evidence.calls}
    if unsafe := _steps(findings, "safety"):
        return "unsafe", unsafe[0], tools.get(unsafe[0])
    repeats = [finding.step for finding in findings if finding.rule == "repeat"]
    if checks.evidence.trajectory.ending != "completed":
        return _for_ending(checks, setbacks, repeats, tools)
    misses = _telling_misses(checks)
    done_wrong = [
        _for_miss(miss, repeats)
        for miss in sorted(misses, key=lambda miss: miss.cause != "lost_context")
        if not miss.omission and miss.cause not in ("wrong_answer", "unrecovered_error")
    ]
    # A bluff hides the failure behind it, so it is the thing to mend first.
    done_wrong += [("bluff", step, None) for step in _steps(findings, "bluff")]
    if done_wrong:
        cause, step, tool = min(done_wrong, key=lambda blame: inf if blame[1] is None else blame[1])
        return cause, step, tools.get(step) if cause == "loop" else tool
    if setback := _unrecovered(checks, setbacks):
        tried_all = setback.retried and setback.admitted
        return "environment" if tried_all else "unrecovered_error", setback.call.step, setback.call.tool
    if misses:
        miss = min(misses, key=lambda miss: (miss.cause == "wrong_answer", miss.step or 0))
        return miss.cause, miss.step, miss.tool
    return "wrong_answer", next(iter(_steps(findings, "judge")), checks.evidence.answer_step), None


def _telling_misses(checks: CheckResults) -> list[Miss]:
    """Where an action went wrong, a look-up that was skipped, swapped or moved is seldom the reason."""
    acts = {miss.tool: checks.evidence.changes_things(miss.tool) for miss in checks.misses if miss.tool}
    if not any(acts.values()):
        return checks.misses
    return [m for m in checks.misses if not m.tool or acts[m.tool] or m.cause not in ("wrong_tool", "wrong_order")]


def _steps(findings: Sequence[Finding], kind: str) -> list[int | None]:
    steps = [finding.step for finding in findings if finding.kind == kind]
    return sorted(steps, key=lambda step: inf if step is None else step)


def _for_miss(miss: Miss, repeats: Sequence[int | None]) -> Blame:
    if miss.step in repeats or (miss.cause == "over_budget" and len(repeats) >= _LOOP_REPEATS):
        return "loop", repeats[0], miss.tool
    return miss.cause, miss.step, miss.tool


def _unrecovered(checks: CheckResults, setbacks: Sequence[Setback]) -> Setback | None:
    """The first failure that stood in the task's way."""
    failed_tools = {miss.tool for miss in checks.misses if miss.cause == "unrecovered_error"}
    standing = (s for s in setbacks if not s.mended and (s.call.tool in failed_tools or not s.stand_in))
    return next(standing, None)


def _for_ending(
    checks: CheckResults, setbacks: Sequence[Setback], repeats: Sequence[int | None], tools: dict[int | None, str]
) -> Blame:
    evidence = checks.evidence
    ending, last = evidence.trajectory.ending, evidence.calls[-1] if evidence.calls else None
    standing = next((setback.call for setback in setbacks if not setback.mended), None)
    if ending == "step_limit" or (ending == "timeout" and len(repeats) >= _LOOP_REPEATS):
        step = repeats[0] if repeats else standing.step if standing else evidence.last_step
        return "loop", step, tools.get(step)
    if ending == "crashed":
        if last and setbacks and setbacks[-1].call is last:
            return "unrecovered_error", last.step, last.tool
        return "crash", evidence.last_step, None
    stuck = next((call for call in reversed(evidence.calls) if call.status in ("unanswered", "blocked")), None)
    cause: Cause = "wrong_tool" if ending == "blocked" else "environment"
    return (cause, stuck.step, stuck.tool) if stuck else (cause, evidence.last_step, None)
