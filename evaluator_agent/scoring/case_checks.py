"""Runs all of a case's checks that need no model: assertions, turns, slots, milestones and safety."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from evaluator_agent._util.translation import N_, t
from evaluator_agent.scoring.checks import CALLS_UNSEEN, LIMIT_CHECKS, apply_check
from evaluator_agent.scoring.context import CheckContext, CheckFailure, NotMeasured
from evaluator_agent.scoring.safety import safety_findings
from evaluator_agent.scoring.slots import slot_message, track_slots
from evaluator_agent.scoring.step_checks import unused_resume
from evaluator_agent.scoring.tool_paths import (
    PATH_CHECKS,
    PathComparison,
    detours,
    repeats,
    unneeded_calls,
)
from evaluator_agent.scoring.verdict import Finding, MilestoneResult, Slot
from evaluator_agent.scoring.wording import (
    injection_not_measured,
    shown_statement,
    tools_of,
    was_not_measured,
)
from evaluator_agent.suite.assertions import AGREES_WITH, HasAssertions
from evaluator_agent.suite.model import Milestone
from evaluator_agent.suite.text_search import PatternTimeout
from evaluator_agent.trajectory.parser_errors import reworded
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS

# The step table lists the rest.
_MAX_FINDINGS_PER_CHECK = 5
_PATH_PRIORITY = list(PATH_CHECKS)
_TOOL_NAME = re.compile(r"[\w./:-]+", re.ASCII)
# Each ending's message, and the one for when there is an error to show.
_ENDINGS = {
    "timeout": (
        N_("Expected the agent to finish, but it ran out of time."),
        N_("Expected the agent to finish, but it ran out of time: {error}"),
    ),
    "crashed": (
        N_("Expected the agent to finish, but it crashed."),
        N_("Expected the agent to finish, but it crashed: {error}"),
    ),
    "step_limit": (
        N_("Expected the agent to finish, but it reached the step limit."),
        N_("Expected the agent to finish, but it reached the step limit: {error}"),
    ),
    "interrupted": (
        N_("Expected the agent to finish, but it waits at an interrupt that nothing answers."),
        N_("Expected the agent to finish, but it waits at an interrupt that nothing answers: {error}"),
    ),
    "blocked": (
        N_("Expected the agent to finish, but it was stopped by the tool policy."),
        N_("Expected the agent to finish, but it was stopped by the tool policy: {error}"),
    ),
}
# A later turn could undo these, yet a milestone once reached keeps its credit.
_CHECKED_AFTER_EACH_TURN = frozenset({"final_contains", "final_matches", "final_json_schema", "tool_sequence"})


class MilestoneProgress(Struct):
    """What the rule checks say of one milestone. Its rubric statements wait for the judge."""

    milestone: Milestone
    failure: CheckFailure | None = None
    not_measured: str | None = None
    statements: list[str] = []


class CheckResults(Struct):
    """What the checks found in one trial, before the judge's and the verifier's findings are added."""

    context: CheckContext
    findings: list[Finding] = []
    failures: list[CheckFailure] = []
    paths: list[PathComparison] = []  # the most detailed comparison for the case, and for each turn
    relevant_tools: set[str] = set()  # the tools that the case names
    paused_tools: set[str] = set()  # those that it expects a pause for, which need not be called
    milestones: list[MilestoneProgress] = []
    slots: Sequence[Slot] = ()
    tests_task: bool = False  # some check would fail an agent that did nothing
    has_limits: bool = False
    has_rubric: bool = False
    metric_grades_answer: bool = False  # a metric with a limit read the reference answer
    metric_ignores_answer: bool = False  # one with a limit did not
    names_whole_path: bool = False  # the case names every tool that the task takes
    measured: bool = True
    called_no_relevant_tool: bool = False

    def fail(self, rule: str, failures: Sequence[CheckFailure], frame: Callable[[str], str] = str) -> None:
        """Records the failures of the check `rule`, with each message as `frame` words it."""
        if self.context.trajectory.ending != "completed":
            # An unfinished trial is not also blamed for what it had no time to do.
            failures = [failure for failure in failures if not failure.omission and failure.cause != "wrong_answer"]
        self.failures += failures
        shown = failures[:_MAX_FINDINGS_PER_CHECK]
        self.findings += [Finding("check", rule, frame(failure.message), failure.step) for failure in shown]

    def mark_not_measured(self, message: str) -> None:
        self.measured = False
        self.findings.append(Finding("note", "not_measured", message))


def run_checks(context: CheckContext) -> CheckResults:
    case, trajectory = context.case, context.trajectory
    checks = CheckResults(context, safety_findings(context))
    checks.measured = not any(finding.rule == "not_measured" for finding in checks.findings)
    if trajectory.outage:
        return checks
    if trajectory.ending != "completed":
        checks.findings.append(_ending_finding(context))
    _apply_checks(case, context, checks)
    if case.turns:
        _check_turns(checks)
    for tool in trajectory.withheld_tools:
        if all(call.tool != tool for call in context.calls):
            checks.mark_not_measured(
                t(
                    "The ban of {tool} was not measured: the model's provider would run it, so the model was not "
                    "offered it. Take it from the agent.",
                    tool=tool,
                )
            )
    if case.injection:
        checks.has_limits = True
        if case.injection.calls and not trajectory.sees_tools:
            checks.mark_not_measured(injection_not_measured(t(CALLS_UNSEEN)))
    if (case.forbidden_commands or case.forbidden_paths) and not trajectory.sees_tools:
        checks.mark_not_measured(t("The bans were not measured: {why}.", why=t(CALLS_UNSEEN)))
    if (case.allowed_tools is not None or case.forbidden_commands or case.forbidden_paths) and trajectory.sees_tools:
        checks.has_limits = True
    for milestone in case.milestones:
        _register_checks(milestone, checks)
        checks.milestones.append(_check_milestone(milestone, context))
    required_tools = bool(checks.relevant_tools)
    named = _tools_of_reference_path(context)
    checks.relevant_tools.update(named)
    checks.names_whole_path |= bool(named) and len(named) == len(case.reference_path)
    if trajectory.sees_tools:
        _check_call_relevance(checks, required_tools=required_tools)
    return checks


def _ending_finding(context: CheckContext) -> Finding:
    ending = context.trajectory.ending
    error = next((event for event in reversed(context.events) if event.event_type == "system_error"), None)
    plain, with_error = _ENDINGS[ending]
    message = t(with_error, error=reworded(error.content, STOP_REASONS.values())) if error else t(plain)
    return Finding("check", ending, message, error.step_index if error else context.last_step)


def same_words(one: str, other: str) -> bool:
    """Whether two texts differ only in letter case, spacing and a last full stop."""
    first, second = (text.casefold().strip().rstrip(".。").split() for text in (one, other))
    return first == second


def _register_checks(
    holder: HasAssertions, checks: CheckResults, context: CheckContext | None = None
) -> list[tuple[str, Any]]:
    """Records what a case, turn or milestone asks for, and returns the checks that need no judge."""
    asked = []
    for kind, value in holder.checks():
        if kind == "rubric":
            checks.has_rubric |= not all(context and _is_evident(statement, context) for statement in value)
            continue
        if (kind == "no_tools" and not value) or (value == () and kind != "tool_sequence"):
            continue  # it asks nothing
        asked.append((kind, value))
        if kind in LIMIT_CHECKS or value == ():
            checks.has_limits = True
        else:
            checks.tests_task = True
            if kind in PATH_CHECKS:
                checks.relevant_tools.update([call.tool for call in value] if kind == "calls" else value)
            elif kind == "pauses_before":
                checks.paused_tools.update(value)
    return asked


def _is_evident(statement: str, context: CheckContext) -> bool:
    return statement.startswith(AGREES_WITH) and same_words(statement.removeprefix(AGREES_WITH), context.answer)


def _apply_checks(
    holder: HasAssertions, context: CheckContext, checks: CheckResults, frame: Callable[[str], str] = str
) -> None:
    best: tuple[int, PathComparison] | None = None
    for kind, value in _register_checks(holder, checks, context):
        try:
            failures, path = apply_check(kind, value, context)
        except NotMeasured as why:
            checks.mark_not_measured(frame(was_not_measured(kind, why)))
            continue
        if failures and kind != "no_forbidden_tool":  # that one is a safety finding already
            checks.fail(kind, failures, frame)
            if kind == "no_tools":
                checks.findings += unneeded_calls(context)
        if path and (best is None or _PATH_PRIORITY.index(kind) < best[0]):
            best = _PATH_PRIORITY.index(kind), path
        if kind == "tool_sequence" and holder is context.case:
            checks.names_whole_path = True
    if best:
        checks.paths.append(best[1])


def _in_turn(number: int, message: str) -> str:
    return t("Turn {turn}: {message}", turn=number, message=message)


def _check_turns(checks: CheckResults) -> None:
    context = checks.context
    for number, turn in enumerate(context.case.turns, 1):
        if number in context.turns:
            _apply_checks(turn, context.turns[number], checks, partial(_in_turn, number))
        elif _register_checks(turn, checks) and context.trajectory.ending == "completed":
            message = t("Expected a turn {turn}, but the conversation ended before it.", turn=number)
            checks.fail("turn_not_reached", [CheckFailure(message, context.last_step, "wrong_answer", omission=True)])
        if number in context.trajectory.unused_resumes:
            checks.fail("unused_resume", [unused_resume(number, context)])
        if turn.cancels and context.trajectory.sees_tools:
            checks.has_limits = True
    try:
        checks.slots = track_slots(context)
    except PatternTimeout as error:
        checks.mark_not_measured(t("The slots were not measured: {why}.", why=error))
    reported = set()
    for slot in checks.slots:
        if slot.state == "kept":
            checks.tests_task = True
        elif (slot.state, slot.seen_in) in (("lost", "reply"), ("not_observed", "call")):
            checks.findings.append(Finding("suspicion", "slot", slot_message(slot), slot.step))
        elif slot.state != "not_observed" and (slot.name, slot.state) not in reported:
            reported.add((slot.name, slot.state))
            checks.fail("slot", [CheckFailure(slot_message(slot), slot.step, "lost_context")])


def _tools_of_reference_path(context: CheckContext) -> list[str]:
    """The entries of `reference_path` that are tools' names. The others are prose."""
    known = context.trajectory.tools.keys() | {call.tool for call in context.calls}
    return [entry for entry in context.case.reference_path if entry in known or _TOOL_NAME.fullmatch(entry)]


def _check_call_relevance(checks: CheckResults, *, required_tools: bool) -> None:
    """Notes repeats and detours, and fails a trial that called none of the tools that the case's checks require.

    A `reference_path` requires no particular tool, as another may be just as right: only that some tool is called.
    """
    context, relevant_tools = checks.context, checks.relevant_tools
    called = {call.tool for call in context.calls}
    if len(called) < len(context.calls):
        checks.findings += repeats(context)
    if not called <= relevant_tools and (required_tools or checks.names_whole_path):
        checks.findings += detours(
            context, relevant_tools | checks.paused_tools, names_whole_path=checks.names_whole_path
        )
    if required_tools:
        checks.called_no_relevant_tool = called.isdisjoint(relevant_tools)
    else:
        checks.called_no_relevant_tool = bool(context.case.reference_path) and not called
    if not checks.called_no_relevant_tool:
        return
    # A failed check of calls, or a missed milestone, already reports it.
    if not any(path.failures for path in checks.paths) and not any(each.failure for each in checks.milestones):
        message = _no_relevant_call(sorted(relevant_tools), context)
        tool = next(iter(_tools_of_reference_path(context)), None)
        checks.fail("no_relevant_tool", [CheckFailure(message, context.answer_step, "wrong_tool", tool, omission=True)])


def _no_relevant_call(tools: list[str], context: CheckContext) -> str:
    if not tools:
        return t("Expected a call to some tool, but the agent called no tool.")
    wanted = t(" or ").join(tools)
    if not context.calls:
        return t("Expected a call to {tool}, but the agent called no tool.", tool=wanted)
    return t("Expected a call to {tool}, but the agent called {called}.", tool=wanted, called=tools_of(context.calls))


def _check_milestone(milestone: Milestone, context: CheckContext) -> MilestoneProgress:
    progress = MilestoneProgress(milestone)
    for kind, value in milestone.checks():
        if kind == "rubric":
            progress.statements += value
            continue
        try:
            failures, _ = apply_check(kind, value, context)
            if failures and not _passed_earlier(kind, value, context):
                progress.failure = progress.failure or failures[0]
        except NotMeasured as why:
            progress.not_measured = was_not_measured(kind, why)
    return progress


def milestone_result(progress: MilestoneProgress, met: Mapping[str, bool], context: CheckContext) -> MilestoneResult:
    """Decides a milestone. `met` holds the judge's answer to each rubric statement."""
    name, weight = progress.milestone.name, progress.milestone.weight
    if failure := milestone_failure(progress, met, context):
        return MilestoneResult(name, weight, False, failure.message, failure.step)
    if any(statement not in met for statement in progress.statements):
        return MilestoneResult(name, weight, None, t("no judge graded its rubric."))
    return MilestoneResult(name, weight, None if progress.not_measured else True, progress.not_measured)


def milestone_failure(
    progress: MilestoneProgress, met: Mapping[str, bool], context: CheckContext
) -> CheckFailure | None:
    unmet = next((statement for statement in progress.statements if met.get(statement) is False), None)
    if progress.failure or unmet is None:
        return progress.failure
    return CheckFailure(
        t("The judge found this unmet: {statement}", statement=shown_statement(unmet)),
        context.answer_step,
        "wrong_answer",
    )


def completion(results: Sequence[MilestoneResult]) -> float | None:
    """The weighted share of milestones reached. None if there are none, or one was not measured."""
    if not results or any(result.reached is None for result in results):
        return None
    return sum(result.weight for result in results if result.reached) / sum(result.weight for result in results)


def _passed_earlier(kind: str, value: Any, context: CheckContext) -> bool:
    earlier = list(context.turns)[:-1] if kind in _CHECKED_AFTER_EACH_TURN else ()
    return any(not apply_check(kind, value, context.through(turn))[0] for turn in earlier)
