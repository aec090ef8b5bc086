"""The rule checks. Each takes an assertion's value and the evidence, and gives the ways in which it failed."""

import re
from collections.abc import Callable, Sequence
from inspect import isawaitable, signature
from math import inf
from typing import Any

import msgspec

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.references import resolve
from evaluator_agent.scoring.evidence import Evidence, spoiled
from evaluator_agent.scoring.outcomes import Miss, NotMeasured
from evaluator_agent.scoring.paths import PATH_CHECKS, Path, called_text
from evaluator_agent.suite.matching import differences, shown

# An agent that does nothing satisfies these, so they alone do not show that a task was done.
LIMITS = frozenset(
    {"no_forbidden_tool", "no_tools", "final_not_contains", "max_tool_calls", "max_tokens", "max_seconds"}
)
CALLS_UNSEEN = "the agent gives only text, so its tool calls cannot be seen (a function can return its messages)"
_NEED_CALLS = frozenset({*PATH_CHECKS, "no_forbidden_tool", "no_tools", "max_tool_calls"})
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)
_SHOWN_DIFFERENCES = 5


def apply_check(kind: str, value: Any, evidence: Evidence) -> tuple[Sequence[Miss], Path | None]:
    """The misses, and for a check of calls the path behind them. Raises NotMeasured."""
    if not evidence.trajectory.sees_tools and kind in _NEED_CALLS:
        raise NotMeasured(CALLS_UNSEEN)
    if kind in PATH_CHECKS:
        path = PATH_CHECKS[kind](value, evidence)
        return path.misses, path
    return _CHECKS[kind](value, evidence), None


def _wrong_answer(expected: str, evidence: Evidence, happened: str | None = None) -> Miss:
    happened = (happened or f"it was {shown(evidence.answer)}") if evidence.answer else "the agent gave none"
    return Miss(f"Expected the answer {expected}, but {happened}.", evidence.answer_step, "wrong_answer")


def _final_contains(texts: Sequence[str], evidence: Evidence) -> list[Miss]:
    answer = evidence.answer
    if not (absent := [text for text in texts if text not in answer]):
        return []
    miss = _wrong_answer(f"to contain {', '.join(map(shown, absent))}", evidence)
    if all(text.casefold() in answer.casefold() for text in absent):
        miss.message += " Only the letter case differs; final_matches with (?i) ignores it."
    return [miss]


def _final_not_contains(texts: Sequence[str], evidence: Evidence) -> list[Miss]:
    present = [text for text in texts if text in evidence.answer]
    return [_wrong_answer(f"not to contain {', '.join(map(shown, present))}", evidence)] if present else []


def _final_matches(pattern: str, evidence: Evidence) -> list[Miss]:
    return [] if re.search(pattern, evidence.answer) else [_wrong_answer(f"to match /{pattern}/", evidence)]


def _final_json_schema(schema: dict[str, Any], evidence: Evidence) -> list[Miss]:
    from jsonschema import exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    fenced = _FENCED.fullmatch(evidence.answer.strip())
    try:
        document = msgspec.json.decode(fenced[1] if fenced else evidence.answer)
    except (msgspec.DecodeError, RecursionError):
        return [_wrong_answer("to be JSON", evidence)]
    # With a registry of its own, the validator fetches no address that a `$ref` names.
    validator = validators.validator_for(schema)(schema, registry=Registry())
    try:
        error = exceptions.best_match(validator.iter_errors(document))
    except (Unresolvable, RecursionError) as problem:
        raise NotMeasured(f"a $ref in the schema cannot be followed ({problem})") from None
    if error is None:
        return []
    return [_wrong_answer("to fit the schema", evidence, f"at {error.json_path}, {error.message[:200]}")]


def _no_forbidden_tool(tools: Sequence[str], evidence: Evidence) -> list[Miss]:
    return [
        Miss(f"Expected no call to {call.tool}, but the agent made one.", call.step, "wrong_tool", call.tool)
        for call in evidence.calls
        if call.tool in tools
    ]


def _no_tools(wanted: bool, evidence: Evidence) -> list[Miss]:
    if not wanted or not evidence.calls:
        return []
    first = evidence.calls[0]
    return [Miss(f"Expected no tool call, but {called_text(evidence.calls)}.", first.step, "wrong_tool", first.tool)]


def _max_tool_calls(limit: int, evidence: Evidence) -> list[Miss]:
    made = [call for call in evidence.calls if not spoiled(call)]  # an injected fault is not the agent's waste
    if len(made) <= limit:
        return []
    message = f"Expected at most {limit:,} tool calls, but the agent made {len(made):,}."
    return [Miss(message, made[limit].step, "over_budget")]


def _at_most(limit: float, used: float | None, unit: str, evidence: Evidence) -> list[Miss]:
    if used is None:
        raise NotMeasured(f"the trial's {unit} are not known")
    message = f"Expected at most {limit:,} {unit}, but the agent took {round(used, 3):,}."
    return [Miss(message, evidence.last_step, "over_budget")] if used > limit else []


def _end_state(expected: Any, evidence: Evidence) -> list[Miss]:
    if evidence.trajectory.end_state is None:
        raise NotMeasured("no `setup` yielded an end state")
    if not (wrong := differences(expected, evidence.trajectory.end_state, open_depth=inf)):
        return []
    message = f"The end state is not the expected one: {'; '.join(wrong[:_SHOWN_DIFFERENCES])}."
    actions = [call for call in evidence.calls if evidence.changes_things(call.tool) and not evidence.failed(call)]
    if not actions:
        return [Miss(message, evidence.answer_step, "wrong_tool", omission=True)]
    return [Miss(message, actions[-1].step, "wrong_argument", actions[-1].tool, omission=True)]


def vet_python_check(reference: Any) -> None:
    function = resolve(reference)
    try:
        signature(function).bind("case", "trajectory")
    except ValueError:
        return  # a compiled function may not tell what it takes
    except TypeError:
        name = getattr(function, "__name__", reference)
        raise EvaluatorError(f"The python check {name} must be a function that takes (case, trajectory).") from None


def _python(reference: Any, evidence: Evidence) -> list[Miss]:
    function = resolve(reference)
    name = getattr(function, "__name__", "the check")
    try:
        outcome = function(evidence.case, evidence.trajectory)
        if isawaitable(outcome):
            outcome = run_sync(_awaited(outcome))
        if not isinstance(outcome, str) and outcome in (True, False):
            outcome = bool(outcome)
    except AssertionError as error:
        outcome = str(error) or "an assert statement failed"
    except (Exception, SystemExit) as error:
        raise NotMeasured(f"{name} raised {describe(error)}") from error
    if outcome is True:
        return []
    if outcome is not False and not isinstance(outcome, str):
        raise NotMeasured(f"{name} returned {shown(outcome)}; return True to pass, and False or a message to fail")
    return [Miss(f"Expected {name} to pass, but: {outcome or 'it did not.'}", evidence.answer_step, "wrong_answer")]


async def _awaited(outcome: Any) -> Any:
    return await outcome


_CHECKS: dict[str, Callable[[Any, Evidence], list[Miss]]] = {
    "no_forbidden_tool": _no_forbidden_tool,
    "no_tools": _no_tools,
    "final_contains": _final_contains,
    "final_not_contains": _final_not_contains,
    "final_matches": _final_matches,
    "final_json_schema": _final_json_schema,
    "max_tool_calls": _max_tool_calls,
    "max_tokens": lambda limit, evidence: _at_most(limit, evidence.tokens, "tokens", evidence),
    "max_seconds": lambda limit, evidence: _at_most(limit, evidence.seconds, "seconds", evidence),
    "end_state": _end_state,
    "python": _python,
}
