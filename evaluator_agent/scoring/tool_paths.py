"""Compares the tool calls that a case expects with those made, and finds repeats, detours and unneeded calls."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from msgspec import DecodeError, Struct, json

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.scoring.alignment import Pairing, call_matches, pair_calls
from evaluator_agent.scoring.context import CheckContext, CheckFailure, batch_of, hit_by_fault
from evaluator_agent.scoring.path_messages import IN_ANY_ORDER, ON_PATH
from evaluator_agent.scoring.verdict import Cause, Finding, StepOutcome, ToolUse
from evaluator_agent.scoring.wording import (
    first_differences,
    tools_of,
)
from evaluator_agent.suite.assertions import ExpectedCall
from evaluator_agent.suite.matching import differences, hashable, matches, shown
from evaluator_agent.trajectory.events import Call

_SHOWN_DIFFERENCES = 3
_CAUSES: dict[StepOutcome, Cause] = {
    "missing": "wrong_tool",
    "wrong_tool": "wrong_tool",
    "wrong_arguments": "wrong_argument",
    "out_of_order": "wrong_order",
    "failed": "unrecovered_error",
}


class PathStep(Struct, gc=False):
    """One expected call, and the actual call that was paired with it."""

    outcome: StepOutcome
    tool: str
    args: dict[str, Any] | None
    call: Call | None
    due: int | None  # the step at which the call was made, or should have been


class PathComparison(Struct):
    steps: list[PathStep]
    use: ToolUse
    failures: list[CheckFailure] = []


def tools_called(tools: Sequence[str], context: CheckContext) -> PathComparison:
    """Checks that each tool was called successfully, in any order."""
    done = {call.tool: call for call in reversed(context.calls) if call.tool in tools and context.succeeded(call)}
    best = {call.tool: call for call in context.calls} | done
    steps = [
        PathStep("matched" if tool in done else "failed", tool, None, call, call.step)
        if (call := best.get(tool))
        else PathStep("missing", tool, None, None, context.answer_step)
        for tool in tools
    ]
    called = sum(step.call is not None for step in steps)
    if called < len(tools):
        _match_wrong_tools(steps, [call for call in context.work_calls(tools) if call.tool not in tools], context)
    failures = [_step_failure(step, context) for step in steps if step.outcome != "matched"]
    return PathComparison(steps, ToolUse((called, len(tools))), failures)


def tool_sequence(tools: Sequence[str], context: CheckContext) -> PathComparison:
    """Checks that exactly these tools were called, in this order. A retry counts once."""
    made = context.work_calls(tools)
    if [call.tool for call in made] == [*tools]:
        steps = [PathStep("matched", call.tool, None, call, call.step) for call in made]
        return PathComparison(steps, ToolUse((len(made), len(made)), right_order=(1, 1) if len(made) > 1 else (0, 0)))
    expected = [ExpectedCall.model_construct(tool=tool) for tool in tools]
    if len(made) == len(tools) and not (path := _compare_path(expected, _batches(made), context, exact=True)).failures:
        return path
    return _compare_path(expected, _without_retries(made, context), context, exact=True)


def calls(expected: Sequence[ExpectedCall], context: CheckContext) -> PathComparison:
    """Checks that these calls were made, with their arguments and in order. Other calls are allowed."""
    made = context.work_calls([call.tool for call in expected])
    return _compare_path(expected, _batches(made), context, exact=False)


PATH_CHECKS: dict[str, Callable[[Any, CheckContext], PathComparison]] = {  # the most detailed first
    "calls": calls,
    "tool_sequence": tool_sequence,
    "tools_called": tools_called,
}


def _batches(made: Sequence[Call]) -> list[list[Call]]:
    return [list(batch) for _, batch in groupby(made, batch_of)]


def _without_retries(made: Sequence[Call], context: CheckContext) -> list[list[Call]]:
    """The batches of calls, with each retry in place of the attempt that failed."""
    batches: list[list[Call]] = []
    waiting: dict[str, list[tuple[list[Call], int]]] = {}
    for batch in _batches(made):
        kept: list[Call] = []
        failed_calls = []
        for call in batch:
            if waiting.get(call.tool):
                holder, at = waiting[call.tool].pop()
                holder[at] = call
            else:
                holder, at = kept, len(kept)
                kept.append(call)
            if context.failed(call):
                failed_calls.append((call.tool, (holder, at)))
        for tool, place in failed_calls:
            waiting.setdefault(tool, []).append(place)
        batches.append(kept)
    return batches


def _compare_path(
    expected: Sequence[ExpectedCall], batches: list[list[Call]], context: CheckContext, *, exact: bool
) -> PathComparison:
    def is_valid(call: Call) -> bool:
        """A look-up that finds nothing has still been made. An action that was refused has not."""
        if exact or (call.status == "unanswered" and not call.rejected) or context.succeeded(call):
            return True
        return call.status == "error" and not hit_by_fault(call) and not context.changes_things(call.tool)

    pairing = pair_calls(expected, batches, is_valid)
    steps = list(_steps(expected, pairing, is_valid, context))
    use = _tool_use(steps, pairing)
    paired = {call.step for call in pairing.calls.values()}
    unpaired = [call for batch in batches for call in batch if call.step not in paired]
    named = {wanted.tool for wanted in expected}
    if len(paired) < len(expected):
        _match_wrong_tools(steps, [call for call in unpaired if exact or call.tool not in named], context, exact=exact)
    failures = [_step_failure(step, context, place) for place, step in enumerate(steps, 1) if step.outcome != "matched"]
    if failures:
        score = t("{matched} of {total} expected calls matched.", matched=len(steps) - len(failures), total=len(steps))
        for failure in failures:
            failure.message = sentences([score, failure.message])
    if exact:
        paired_steps = {step.call.step for step in steps if step.call}
        failures += [
            CheckFailure(_extra_call(steps, call), call.step, "wrong_tool", call.tool)
            for call in unpaired
            if call.step not in paired_steps
        ]
    return PathComparison(steps, use, failures)


def _steps(
    expected: Sequence[ExpectedCall], pairing: Pairing, is_valid: Callable[[Call], bool], context: CheckContext
) -> Iterator[PathStep]:
    due_steps, due = {}, context.answer_step
    for place in reversed(range(len(expected))):
        due = due_steps[place] = pairing.calls[place].step if place in pairing.in_order else due
    for place, wanted in enumerate(expected):
        call = pairing.calls.get(place)
        outcome: StepOutcome
        if call is None:
            outcome = "missing"
        elif not call_matches(wanted, call):
            outcome = "wrong_arguments"
        elif not is_valid(call):
            outcome = "failed"
        else:
            outcome = "matched" if place in pairing.in_order else "out_of_order"
        due = due_steps[place]
        # A call that came too late went wrong where it was due.
        if call and (outcome != "out_of_order" or due is None or call.step < due):
            due = call.step
        yield PathStep(outcome, wanted.tool, wanted.args, call, due)


def _tool_use(steps: Sequence[PathStep], pairing: Pairing) -> ToolUse:
    right = [step.outcome != "wrong_arguments" for step in steps if step.call and step.args]
    made = len(pairing.calls)
    order = (int(len(pairing.in_order) == made), 1) if made > 1 else (0, 0)
    return ToolUse((made, len(steps)), (sum(right), len(right)), order)


def _match_wrong_tools(
    steps: Sequence[PathStep], unpaired: list[Call], context: CheckContext, *, exact: bool = False
) -> None:
    """Marks a missing call as `wrong_tool` if an unpaired call of its kind (look-up or action) took its place."""
    kinds: dict[bool, list[Call]] = {True: [], False: []}
    for call in sorted(unpaired, key=lambda call: call.step):
        if call.tool not in context.case.reference_path or exact:
            kinds[exact or context.changes_things(call.tool)].append(call)
    after = -1
    for step in steps:
        if step.outcome == "missing":
            alike = kinds[exact or context.changes_things(step.tool)]
            at = bisect_left(alike, after, key=lambda call: call.step)
            if at < len(alike) and step.due is not None and alike[at].step <= step.due:
                step.outcome, step.call = "wrong_tool", alike.pop(at)
                step.due = step.call.step
        if step.call and step.outcome != "out_of_order":
            after = step.call.step


def _extra_call(steps: Sequence[PathStep], call: Call) -> str:
    if not steps:
        return t("Expected no call, but the agent also called {tool}.", tool=call.tool)
    return t(
        "Expected exactly {tools}, but the agent also called {tool}.",
        tools=shown([step.tool for step in steps]),
        tool=call.tool,
    )


def _step_failure(step: PathStep, context: CheckContext, place: int | None = None) -> CheckFailure:
    """`place` is the step's in the expected path, if the order counts."""
    problem, values = _wrong_call(step, step.call) if step.call else _missing_call(step, context)
    message = t((ON_PATH if place else IN_ANY_ORDER)[problem], tool=step.tool, place=place, **values)
    return CheckFailure(message, step.due, _CAUSES[step.outcome], step.tool, omission=step.call is None)


def _wrong_call(step: PathStep, call: Call) -> tuple[str, dict[str, object]]:
    """What is wrong with the call, as a key of the messages, and the values for that message."""
    if step.outcome == "wrong_arguments":
        return step.outcome, {"differences": first_differences(differences(step.args, call.args), _SHOWN_DIFFERENCES)}
    if step.outcome != "failed":
        return step.outcome, {"called": call.tool, "step": call.step}
    if call.rejected:
        return "rejected", {}
    return ("failed", {"result": shown(call.result.content)}) if call.result else ("unanswered", {})


def _missing_call(step: PathStep, context: CheckContext) -> tuple[str, dict[str, object]]:
    """The same for what is missing: any call to the tool, a call with these arguments, or one more such call."""
    own = [call for call in context.calls if call.tool == step.tool]
    if not own:
        return "not_called" if context.calls else "no_calls", {"called": tools_of(context.calls)}
    if fitting := [call for call in own if not step.args or matches(step.args, call.args)]:
        return "too_few", {"steps": listed([t("step {step}", step=call.step) for call in fitting])}
    wrong, nearest = min(((differences(step.args, call.args), call) for call in own), key=lambda each: len(each[0]))
    unlike = first_differences(wrong, _SHOWN_DIFFERENCES)
    return "no_such_arguments", {"args": shown(step.args), "step": nearest.step, "differences": unlike}


def repeats(context: CheckContext) -> Iterator[Finding]:
    """Finds calls that were made again with no error, action or user message in between."""
    seen: dict[tuple[Hashable, int | None], Call] = {}
    by_step = {call.step: call for call in context.calls}
    turn = 1
    for call in context.calls:
        if context.role(call):
            continue
        if call.request.turn != turn:
            seen, turn = {}, call.request.turn
        request = call.tool, hashable(call.args)
        # A call that is handed on carries its caller's out. Only another inside that caller can repeat it.
        key = request, _handed_on_by(call, by_step)
        is_action = context.changes_things(call.tool)
        earlier = seen.get(key)
        # A look-up that gives another result shows that something did change.
        if earlier and (is_action or _content(earlier) == _content(call)):
            message = t(
                "{tool} was called again with the arguments of step {step}, and nothing had changed.",
                tool=call.tool,
                step=earlier.step,
            )
            yield Finding("note", "repeat", message, call.step, evidence_step=earlier.step)
        elif is_action:
            seen = {other: each for other, each in seen.items() if other[0] == request} | {key: call}
        else:
            seen[key] = call
        if call.status == "unanswered" or context.failed(call):
            seen = {}


def _handed_on_by(call: Call, by_step: Mapping[int, Call]) -> int | None:
    """The step of the nearest call around this one that has its tool and arguments."""
    outer = call
    while (step := outer.request.parent) is not None and step < outer.step and step in by_step:
        outer = by_step[step]
        if outer.tool == call.tool and hashable(outer.args) == hashable(call.args):
            return step
    return None


def _schema_steps(context: CheckContext) -> set[int]:
    """The steps at which a model only filled in a schema.

    The tool's arguments are a turn's answer, or it is named as a class is and the agent finished without its result.
    """
    answering: set[str] = set()
    for turn in context.turns.values():
        with suppress(DecodeError, RecursionError):
            answer = json.decode(turn.answer)
            answering.update(call.tool for call in turn.calls if call.args and call.args == answer)
    has_finished = context.trajectory.ending == "completed" and bool(context.trajectory.models)
    return {
        call.step
        for call in context.calls
        if call.tool in answering or (has_finished and call.result is None and call.tool[:1].isupper())
    }


def detours(context: CheckContext, relevant_tools: Collection[str], *, names_whole_path: bool) -> Iterator[Finding]:
    """Finds calls to tools that the case does not name. Trying another tool after a failure is not a detour.

    Unless the case `names_whole_path`, a call that shares a value with the named calls is assumed to serve them.
    """
    values_in_use = None if names_whole_path else _values_in_use(context, relevant_tools)
    schemas = _schema_steps(context)
    failed_turn = None
    for call in context.calls:
        if (context.role(call) or call.step in schemas) and call.tool not in relevant_tools:
            continue
        off_path = call.tool not in relevant_tools and call.request.parent is None and call.request.turn != failed_turn
        if off_path and (values_in_use is None or values_in_use.isdisjoint(_values_of(call, context, _content(call)))):
            yield Finding(
                "note", "detour", t("{tool} is not on the path that the case expects.", tool=call.tool), call.step
            )
        if call.tool in relevant_tools and context.failed(call):
            failed_turn = call.request.turn


def unneeded_calls(context: CheckContext) -> Iterator[Finding]:
    for call in context.work_calls():
        yield Finding(
            "note", "unneeded_call", t("{tool} was called where no tool was needed.", tool=call.tool), call.step
        )


def _values_in_use(context: CheckContext, relevant_tools: Collection[str]) -> set[Hashable]:
    values = (_values_of(call, context) for call in context.calls if call.tool in relevant_tools)
    return set[Hashable](context.verifier.stated_facts(context.answer)).union(*values)


def _values_of(call: Call, context: CheckContext, result: str = "") -> set[Hashable]:
    text = " ".join([*map(str, call.args.values()), result])
    return {*map(hashable, call.args.values()), *context.verifier.stated_facts(text)}


def _content(call: Call) -> str:
    return call.result.content if call.result else ""
