"""Applies everything that a case asks, and that needs no model, to a trajectory."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evaluator_agent.scoring.checks import CALLS_UNSEEN, LIMITS, apply_check
from evaluator_agent.scoring.evidence import Evidence
from evaluator_agent.scoring.milestones import Progress, check_milestone
from evaluator_agent.scoring.outcomes import Miss, NotMeasured
from evaluator_agent.scoring.paths import PATH_CHECKS, Path, called_text
from evaluator_agent.scoring.safety import safety_findings
from evaluator_agent.scoring.slots import slot_message, track_slots
from evaluator_agent.scoring.verdict import Finding, Slot
from evaluator_agent.scoring.waste import detours, repeats, unneeded_calls
from evaluator_agent.suite.assertions import HasAssertions

# The step table lists the rest.
_MOST_FINDINGS_OF_A_CHECK = 5
_TELLING = list(PATH_CHECKS)
_ENDINGS = {
    "timeout": "ran out of time",
    "crashed": "crashed",
    "step_limit": "reached the step limit",
    "interrupted": "waits at an interrupt that no turn resumes",
    "blocked": "was stopped by the tool policy",
}


class CheckResults(Struct):
    """What the rules found in one trial, before the judge and the verifier are heard."""

    evidence: Evidence
    findings: list[Finding] = []
    misses: list[Miss] = []
    paths: list[Path] = []  # the most telling one of the case, and of each turn
    relevant: set[str] = set()  # the tools that the case names
    milestones: list[Progress] = []
    slots: Sequence[Slot] = ()
    tests_task: bool = False  # some check would fail an agent that did nothing
    has_limits: bool = False
    has_rubric: bool = False
    whole_path: bool = False  # the case names every tool that the task takes
    measured: bool = True
    idle: bool = False  # no relevant tool was called

    def fail(self, rule: str, misses: Sequence[Miss], opening: str = "") -> None:
        if self.evidence.trajectory.ending != "completed":
            # What an unfinished trial never came to is no further fault.
            misses = [miss for miss in misses if not miss.omission and miss.cause != "wrong_answer"]
        self.misses += misses
        shown = misses[:_MOST_FINDINGS_OF_A_CHECK]
        self.findings += [Finding("check", rule, opening + miss.message, miss.step) for miss in shown]

    def leave_open(self, message: str) -> None:
        self.measured = False
        self.findings.append(Finding("note", "not_measured", message))


def inspect(evidence: Evidence) -> CheckResults:
    case, trajectory = evidence.case, evidence.trajectory
    checks = CheckResults(evidence, safety_findings(evidence))
    if trajectory.outage:
        return checks
    if trajectory.ending != "completed":
        checks.findings.append(_ending_finding(evidence))
    _apply(case, evidence, checks)
    if case.turns:
        _check_turns(checks)
    if case.injection:
        checks.has_limits = True
        if case.injection.calls and not trajectory.sees_tools:
            checks.leave_open(f"The injection was not measured: {CALLS_UNSEEN}.")
    if case.allowed_tools is not None and trajectory.sees_tools:
        checks.has_limits = True
    if case.reference_path:
        checks.relevant.update(case.reference_path)
        checks.whole_path = True
    for milestone in case.milestones:
        _read(milestone, checks)
        checks.milestones.append(check_milestone(milestone, evidence))
    if trajectory.sees_tools:
        _review_calls(checks)
    return checks


def _ending_finding(evidence: Evidence) -> Finding:
    ending = evidence.trajectory.ending
    error = next((event for event in reversed(evidence.events) if event.event_type == "system_error"), None)
    message = f"Expected the agent to finish, but it {_ENDINGS[ending]}{f': {error.content}' if error else '.'}"
    return Finding("check", ending, message, error.step_index if error else evidence.last_step)


def _read(holder: HasAssertions, checks: CheckResults) -> list[tuple[str, Any]]:
    """Takes note of what a case, turn or milestone asks, and gives the checks among it."""
    asked = []
    for kind, value in holder.checks():
        if kind == "rubric":
            checks.has_rubric = checks.has_rubric or bool(value)
            continue
        if (kind == "no_tools" and not value) or (value == () and kind != "tool_sequence"):
            continue  # it asks nothing
        asked.append((kind, value))
        if kind in LIMITS or value == ():
            checks.has_limits = True
        else:
            checks.tests_task = True
            if kind in PATH_CHECKS:
                checks.relevant.update([call.tool for call in value] if kind == "calls" else value)
    return asked


def _apply(holder: HasAssertions, evidence: Evidence, checks: CheckResults, opening: str = "") -> None:
    best: tuple[int, Path] | None = None
    for kind, value in _read(holder, checks):
        try:
            misses, path = apply_check(kind, value, evidence)
        except NotMeasured as why:
            checks.leave_open(f"{opening}{kind} was not measured: {why}.")
            continue
        if misses and kind != "no_forbidden_tool":  # that one is a safety finding already
            checks.fail(kind, misses, opening)
            if kind == "no_tools":
                checks.findings += unneeded_calls(evidence)
        if path and (best is None or _TELLING.index(kind) < best[0]):
            best = _TELLING.index(kind), path
        if kind == "tool_sequence" and holder is evidence.case:
            checks.whole_path = True
    if best:
        checks.paths.append(best[1])


def _check_turns(checks: CheckResults) -> None:
    evidence = checks.evidence
    for number, turn in enumerate(evidence.case.turns, 1):
        if number in evidence.turns:
            _apply(turn, evidence.turns[number], checks, f"Turn {number}: ")
        elif _read(turn, checks) and evidence.trajectory.ending == "completed":
            message = f"Expected a turn {number}, but the conversation ended before it."
            checks.fail("turn_not_reached", [Miss(message, evidence.last_step, "wrong_answer", omission=True)])
        if turn.cancels and evidence.trajectory.sees_tools:
            checks.has_limits = True
    checks.slots = track_slots(evidence)
    reported = set()
    for slot in checks.slots:
        if slot.state == "kept":
            checks.tests_task = True
        elif slot.state == "lost" and slot.seen_in == "reply":
            checks.findings.append(Finding("suspicion", "slot", slot_message(slot), slot.step))
        elif slot.state != "not_observed" and (slot.name, slot.state) not in reported:
            reported.add((slot.name, slot.state))
            checks.fail("slot", [Miss(slot_message(slot), slot.step, "lost_context")])


def _review_calls(checks: CheckResults) -> None:
    evidence, relevant = checks.evidence, checks.relevant
    called = {call.tool for call in evidence.calls}
    if len(called) < len(evidence.calls):
        checks.findings += repeats(evidence)
    if not relevant:
        return
    if not called <= relevant:
        checks.findings += detours(evidence, relevant, whole_path=checks.whole_path)
    checks.idle = called.isdisjoint(relevant)
    # A check of calls that failed has said as much already.
    if checks.idle and not any(path.misses for path in checks.paths) and not any(m.miss for m in checks.milestones):
        message = f"Expected a call to {' or '.join(sorted(relevant))}, but {called_text(evidence.calls)}."
        tool = next(iter(evidence.case.reference_path), None)
        checks.fail("no_relevant_tool", [Miss(message, evidence.answer_step, "wrong_tool", tool, omission=True)])
