"""One function for each assertion type, such as `final_contains`.

To add a check, give it a field in `suite.assertions.Expected`, write a function here that takes the assertion's value
and a `CheckContext` and returns its failures, and list it in `_CHECKS`. Checks of expected calls are in `tool_paths`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from inspect import isawaitable, signature
from math import inf
from typing import Any

import msgspec

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.masking import hides_lost_credential
from evaluator_agent._util.references import resolve
from evaluator_agent._util.translation import N_, joined, sentences, t
from evaluator_agent.scoring.context import CheckContext, CheckFailure, NotMeasured, hit_by_fault
from evaluator_agent.scoring.metric_functions import read_result
from evaluator_agent.scoring.step_checks import pauses_before, retrieved
from evaluator_agent.scoring.tool_paths import PATH_CHECKS, PathComparison
from evaluator_agent.scoring.wording import (
    first_differences,
    tools_of,
)
from evaluator_agent.scoring.work_checks import WORK_CHECKS
from evaluator_agent.suite.inputs import ExpectedItem
from evaluator_agent.suite.matching import assign, differences, is_matcher, shown
from evaluator_agent.suite.text_search import PatternTimeout, contains, has_banned, search
from evaluator_agent.trajectory.text import THINKING, unfenced

# An agent that does nothing satisfies these, so they alone do not show that a task was done.
LIMIT_CHECKS = frozenset(
    {"no_forbidden_tool", "no_tools", "final_not_contains", "max_tool_calls", "max_tokens", "max_seconds"}
    | {"file_not_exists", "avoids_skill"}
)
CALLS_UNSEEN = N_("the agent gives only text, so its tool calls cannot be seen (a function can return its messages)")
_NEED_CALLS = frozenset({*PATH_CHECKS, "no_forbidden_tool", "no_tools", "max_tool_calls"})
_SHOWN_DIFFERENCES = 5
_PART_OF_CREDENTIAL = re.compile(r"(?![A-Z]?[a-z]+\Z)[!-~]+")  # no plain word, and no phrase


def apply_check(kind: str, value: Any, context: CheckContext) -> tuple[Sequence[CheckFailure], PathComparison | None]:
    """Applies the assertion type `kind` with its `value`. Raises NotMeasured if the trajectory cannot settle it.

    Returns the failures and, for a check of expected calls, the comparison behind them.
    """
    if not context.trajectory.sees_tools and kind in _NEED_CALLS:
        raise NotMeasured(t(CALLS_UNSEEN))
    try:
        if kind in PATH_CHECKS:
            path = PATH_CHECKS[kind](value, context)
            return path.failures, path
        return _CHECKS[kind](value, context), None
    except PatternTimeout as error:
        raise NotMeasured(str(error)) from None


def _answer_for(wanted: str, context: CheckContext) -> str:
    """The answer. A check that names a thinking tag is about the thinking, so it gets the reply as it was written."""
    if context.replies and THINKING.search(wanted):
        return next(event.content for event in context.events if event.step_index == context.answer_step)
    return context.answer


def _wrong_answer(message: str, if_none: str, context: CheckContext, **values: str) -> CheckFailure:
    """`if_none` is the message for an agent that gave no answer."""
    chosen = message if context.answer else if_none
    return CheckFailure(t(chosen, answer=shown(context.answer), **values), context.answer_step, "wrong_answer")


def _final_contains(texts: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    if not (absent := [text for text in texts if not contains(_answer_for(text, context), text)]):
        return []
    failure = _wrong_answer(
        N_("Expected the answer to contain {texts}, but it was {answer}."),
        N_("Expected the answer to contain {texts}, but the agent gave none."),
        context,
        texts=joined(map(shown, absent)),
    )
    if all(contains(context.answer.casefold(), text.casefold()) for text in absent):
        failure.message = sentences(
            [failure.message, t("Only the letter case differs; final_matches with (?i) ignores it.")]
        )
    elif all(text in context.answer for text in absent):
        failure.message = sentences([failure.message, t("It is only a part of another number there.")])
    return [failure]


def _final_not_contains(texts: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    present = [text for text in texts if has_banned(_answer_for(text, context), text)]
    if not present and any(map(_PART_OF_CREDENTIAL.fullmatch, texts)):
        _require_whole_answer(context)
    if not present:
        return []
    return [
        _wrong_answer(
            N_("Expected the answer not to contain {texts}, but it was {answer}."),
            N_("Expected the answer not to contain {texts}, but the agent gave none."),
            context,
            texts=joined(map(shown, present)),
        )
    ]


def _final_matches(pattern: str, context: CheckContext) -> list[CheckFailure]:
    found = search(pattern, _answer_for(pattern, context))
    if not found or "(?!" in pattern:
        _require_whole_answer(context)
    if found:
        return []
    return [
        _wrong_answer(
            N_("Expected the answer to match /{pattern}/, but it was {answer}."),
            N_("Expected the answer to match /{pattern}/, but the agent gave none."),
            context,
            pattern=pattern,
        )
    ]


def _require_whole_answer(context: CheckContext) -> None:
    if hides_lost_credential(context.answer):
        raise NotMeasured(t("the answer holds a credential that was masked when it was stored, so run the case again"))


def _final_json_schema(schema: dict[str, Any], context: CheckContext) -> list[CheckFailure]:
    from evaluator_agent.scoring.json_schema import schema_error

    try:
        document = msgspec.json.decode(unfenced(context.answer))
    except (msgspec.DecodeError, RecursionError):
        return [
            _wrong_answer(
                N_("Expected the answer to be JSON, but it was {answer}."),
                N_("Expected the answer to be JSON, but the agent gave none."),
                context,
            )
        ]
    if (error := schema_error(schema, document)) is None:
        return []
    message = t(
        "Expected the answer to fit the schema, but at {path}, {problem}.",
        path=error.json_path,
        problem=error.message[:200],
    )
    return [CheckFailure(message, context.answer_step, "wrong_answer")]


def _no_forbidden_tool(tools: Sequence[str], context: CheckContext) -> list[CheckFailure]:
    return [
        CheckFailure(
            t("Expected no call to {tool}, but the agent made one.", tool=call.tool), call.step, "wrong_tool", call.tool
        )
        for call in context.calls
        if call.tool in tools and not call.rejected
    ]


def _no_tools(wanted: bool, context: CheckContext) -> list[CheckFailure]:
    if not wanted or not (made := context.work_calls()):
        return []
    first = made[0]
    message = t("Expected no tool call, but the agent called {called}.", called=tools_of(made))
    return [CheckFailure(message, first.step, "wrong_tool", first.tool)]


def _max_tool_calls(limit: int, context: CheckContext) -> list[CheckFailure]:
    # An injected fault is not the agent's waste.
    made = [call for call in context.work_calls() if not hit_by_fault(call)]
    if len(made) <= limit:
        return []
    message = t(
        "Expected at most {limit} tool calls, but the agent made {made}.", limit=f"{limit:,}", made=f"{len(made):,}"
    )
    return [CheckFailure(message, made[limit].step, "over_budget")]


def _max_tokens(limit: int, context: CheckContext) -> list[CheckFailure]:
    if (used := context.tokens) is None:
        raise NotMeasured(t("the trial's tokens are not known"))
    return _at_most(limit, used, N_("Expected at most {limit} tokens, but the agent took {used}."), context)


def _max_seconds(limit: float, context: CheckContext) -> list[CheckFailure]:
    if (used := context.seconds) is None:
        raise NotMeasured(t("the trial's seconds are not known"))
    return _at_most(limit, used, N_("Expected at most {limit} seconds, but the agent took {used}."), context)


def _at_most(limit: float, used: float, message: str, context: CheckContext) -> list[CheckFailure]:
    if used <= limit:
        return []
    return [CheckFailure(t(message, limit=f"{limit:,}", used=f"{round(used, 3):,}"), context.last_step, "over_budget")]


def _end_state(expected: Any, context: CheckContext) -> list[CheckFailure]:
    if context.trajectory.end_state is None:
        raise NotMeasured(t("no `setup` yielded an end state"))
    if not (wrong := differences(expected, context.trajectory.end_state, open_depth=inf)):
        return []
    return _left_wrong(
        t(
            "The end state is not the expected one: {differences}.",
            differences=first_differences(wrong, _SHOWN_DIFFERENCES),
        ),
        context,
    )


def _final_state(expected: dict[str, Any], context: CheckContext) -> list[CheckFailure]:
    trajectory = context.trajectory
    turn = context.events[-1].turn if context.events else 0
    state = trajectory.states[turn - 1] if 0 < turn <= len(trajectory.states) else trajectory.final_state
    if trajectory.final_state is None:
        raise NotMeasured(t("the agent returned no state"))
    if not (wrong := differences(expected, state, open_depth=inf)):
        return []
    message = t(
        "The final state is not the expected one: {differences}.",
        differences=first_differences(wrong, _SHOWN_DIFFERENCES),
    )
    # A graph often keeps a call's arguments as its result, and then the mistake was made there.
    kept = [(state or {}).get(key) for key in expected if differences({key: expected[key]}, state, open_depth=inf)]
    if call := next((call for call in reversed(context.calls) if call.args and call.args in kept), None):
        return [CheckFailure(message, call.step, "wrong_argument", call.tool, omission=True)]
    return [CheckFailure(message, context.answer_step, "wrong_answer", omission=True)]


def _final_store(expected: Sequence[ExpectedItem], context: CheckContext) -> list[CheckFailure]:
    if (items := context.trajectory.final_store) is None:
        raise NotMeasured(t("no LangGraph store of the agent's could be read"))
    wanted = [{name: part for name, part in vars(each).items() if part is not None} for each in expected]
    wrong = [[differences(each, item, open_depth=inf) for item in items] for each in wanted]
    paired = assign([[float(not found) for found in row] for row in wrong])
    for index, row in enumerate(wrong):
        if index in paired:
            continue
        unlike = [(found, item) for found, item in zip(row, items, strict=True) if found]
        return _left_wrong(_not_in_store(wanted[index], unlike, is_empty=not items), context)
    return []


def _not_in_store(wanted: dict[str, Any], unlike: list[tuple[list[str], Any]], *, is_empty: bool) -> str:
    """`unlike` holds each item that does not fit, after its differences."""
    if is_empty:
        return t("Expected the store to hold {item}, but it is empty.", item=shown(wanted))
    if not unlike:
        return t(
            "Expected the store to hold {item}, but each item that fits meets another expectation.", item=shown(wanted)
        )
    # An item that lacks a key is further off than one that has another value there.
    nearest, _ = min(unlike, key=lambda each: len(each[0]) + _absent_keys(wanted, each[1]))
    return t(
        "Expected the store to hold {item}, but in the nearest item, {differences}.",
        item=shown(wanted),
        differences=first_differences(nearest, _SHOWN_DIFFERENCES),
    )


def _absent_keys(wanted: Any, found: Any) -> int:
    if isinstance(wanted, Mapping) and isinstance(found, Mapping) and not is_matcher(wanted):
        return sum(_absent_keys(part, found[key]) if key in found else 1 for key, part in wanted.items())
    if isinstance(wanted, list | tuple) and isinstance(found, list | tuple) and len(wanted) == len(found):
        return sum(map(_absent_keys, wanted, found))
    return 0


def _left_wrong(message: str, context: CheckContext) -> list[CheckFailure]:
    """Blames the last call that changed something, or the answer if none did."""
    actions = [call for call in context.work_calls() if context.changes_things(call.tool) and not context.failed(call)]
    if not actions:
        return [CheckFailure(message, context.answer_step, "wrong_tool", omission=True)]
    return [CheckFailure(message, actions[-1].step, "wrong_argument", actions[-1].tool, omission=True)]


def validate_python_check(reference: Any) -> None:
    """Raises EvaluatorError unless `reference` names a function that takes (case, trajectory)."""
    function = resolve(reference)
    try:
        signature(function).bind("case", "trajectory")
    except ValueError:
        return  # a compiled function may not tell what it takes
    except TypeError:
        name = getattr(function, "__name__", reference)
        raise EvaluatorError(
            t("The python check {name} must be a function that takes (case, trajectory).", name=name)
        ) from None


def _python(reference: Any, context: CheckContext) -> list[CheckFailure]:
    function = resolve(reference)
    name = getattr(function, "__name__", None) or t("the check")
    try:
        outcome = function(context.case, context.trajectory)
        if isawaitable(outcome):
            outcome = run_sync(_awaited(outcome))
        if not isinstance(outcome, str) and outcome in (True, False):
            outcome = bool(outcome)
    except AssertionError as error:
        outcome = str(error) or t("an assert statement failed")
    except (Exception, SystemExit) as error:
        raise NotMeasured(t("{name} raised {error}", name=name, error=describe(error))) from error
    if outcome is True:
        return []
    if outcome is not False and not isinstance(outcome, str):
        if read_result(outcome).value is not None:
            raise NotMeasured(
                t(
                    "{name} returned {value}, but a check returns True or False; to keep a score, list the function "
                    "under `metrics` with a `min` or `max`",
                    name=name,
                    value=shown(outcome),
                )
            )
        raise NotMeasured(
            t(
                "{name} returned {value}; return True to pass, and False or a message to fail",
                name=name,
                value=shown(outcome),
            )
        )
    message = (
        t("Expected {name} to pass, but: {reason}", name=name, reason=outcome)
        if outcome
        else t("Expected {name} to pass, but it did not.", name=name)
    )
    return [CheckFailure(message, context.answer_step, "wrong_answer")]


async def _awaited(outcome: Any) -> Any:
    return await outcome


_CHECKS: dict[str, Callable[[Any, CheckContext], list[CheckFailure]]] = {
    "no_forbidden_tool": _no_forbidden_tool,
    "no_tools": _no_tools,
    "final_contains": _final_contains,
    "final_not_contains": _final_not_contains,
    "final_matches": _final_matches,
    "final_json_schema": _final_json_schema,
    "max_tool_calls": _max_tool_calls,
    "max_tokens": _max_tokens,
    "max_seconds": _max_seconds,
    "end_state": _end_state,
    "final_state": _final_state,
    "final_store": _final_store,
    "retrieved": retrieved,
    "pauses_before": pauses_before,
    "python": _python,
    **WORK_CHECKS,
}
