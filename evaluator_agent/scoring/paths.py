"""Sets an expected path of calls against the one taken: the misses, the step table and the tallies."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct

from evaluator_agent.scoring.alignment import Pairing, fits, pair_calls
from evaluator_agent.scoring.evidence import Evidence, batch_of, spoiled
from evaluator_agent.scoring.outcomes import Miss
from evaluator_agent.scoring.verdict import StepOutcome, ToolUse
from evaluator_agent.suite.assertions import ExpectedCall
from evaluator_agent.suite.matching import differences, shown
from evaluator_agent.trajectory.events import Call

_SHOWN_CALLS = 8


class PathStep(Struct, gc=False):
    outcome: StepOutcome
    tool: str
    args: dict[str, Any] | None
    call: Call | None
    due: int | None  # the step of the call, or of what the agent did in its place


class Path(Struct):
    steps: list[PathStep]
    use: ToolUse
    misses: list[Miss] = []


def tools_called(tools: Sequence[str], evidence: Evidence) -> Path:
    done = {call.tool: call for call in reversed(evidence.calls) if call.tool in tools and evidence.succeeded(call)}
    best = {call.tool: call for call in evidence.calls} | done
    steps = [
        PathStep("matched" if tool in done else "failed", tool, None, call, call.step)
        if (call := best.get(tool))
        else PathStep("missing", tool, None, None, evidence.answer_step)
        for tool in tools
    ]
    called = sum(step.call is not None for step in steps)
    if called < len(tools):
        _blame_stand_ins(steps, [call for call in evidence.calls if call.tool not in tools], evidence)
    misses = [_miss(step, "Expected a call to", evidence) for step in steps if step.outcome != "matched"]
    return Path(steps, ToolUse((called, len(tools))), misses)


def tool_sequence(tools: Sequence[str], evidence: Evidence) -> Path:
    made = evidence.calls
    if [call.tool for call in made] == [*tools]:
        steps = [PathStep("matched", call.tool, None, call, call.step) for call in made]
        return Path(steps, ToolUse((len(made), len(made)), right_order=(1, 1) if len(made) > 1 else (0, 0)))
    expected = [ExpectedCall.model_construct(tool=tool) for tool in tools]
    if len(made) == len(tools) and not (path := _follow(expected, _batches(made), evidence, exact=True)).misses:
        return path
    return _follow(expected, _without_retries(evidence), evidence, exact=True)


def calls(expected: Sequence[ExpectedCall], evidence: Evidence) -> Path:
    return _follow(expected, _batches(evidence.calls), evidence, exact=False)


PATH_CHECKS: dict[str, Callable[[Any, Evidence], Path]] = {  # the most telling first
    "calls": calls,
    "tool_sequence": tool_sequence,
    "tools_called": tools_called,
}


def called_text(made: Sequence[Call]) -> str:
    if not made:
        return "the agent called no tool"
    more = f" and {len(made) - _SHOWN_CALLS:,} more" if len(made) > _SHOWN_CALLS else ""
    return f"the agent called {', '.join(call.tool for call in made[:_SHOWN_CALLS])}{more}"


def _batches(made: Sequence[Call]) -> list[list[Call]]:
    return [list(batch) for _, batch in groupby(made, batch_of)]


def _without_retries(evidence: Evidence) -> list[list[Call]]:
    """A retry takes the place of the attempt that failed."""
    batches: list[list[Call]] = []
    waiting: dict[str, list[tuple[list[Call], int]]] = {}
    for batch in _batches(evidence.calls):
        kept: list[Call] = []
        failures = []
        for call in batch:
            if waiting.get(call.tool):
                holder, at = waiting[call.tool].pop()
                holder[at] = call
            else:
                holder, at = kept, len(kept)
                kept.append(call)
            if evidence.failed(call):
                failures.append((call.tool, (holder, at)))
        for tool, place in failures:
            waiting.setdefault(tool, []).append(place)
        batches.append(kept)
    return batches


def _follow(expected: Sequence[ExpectedCall], batches: list[list[Call]], evidence: Evidence, *, exact: bool) -> Path:
    def counts(call: Call) -> bool:
        """A look-up that finds nothing has still been made. An action that was refused has not."""
        if exact or call.status == "unanswered" or evidence.succeeded(call):
            return True
        return call.status == "error" and not spoiled(call) and not evidence.changes_things(call.tool)

    pairing = pair_calls(expected, batches, counts)
    steps = list(_steps(expected, pairing, counts, evidence))
    use = _tally(steps, pairing)
    paired = {call.step for call in pairing.calls.values()}
    spare = [call for batch in batches for call in batch if call.step not in paired]
    named = {wanted.tool for wanted in expected}
    if len(paired) < len(expected):
        _blame_stand_ins(steps, [call for call in spare if exact or call.tool not in named], evidence, exact=exact)
    outcomes = Counter(step.outcome for step in steps)
    score = f"{outcomes['matched']} of {len(steps)} expected calls matched."
    misses = [
        _miss(step, f"{score} Expected step {place} of the path to be", evidence)
        for place, step in enumerate(steps, 1)
        if step.outcome != "matched"
    ]
    if exact:
        blamed = {step.call.step for step in steps if step.call}
        wanted = f"Expected exactly {shown([step.tool for step in steps])}" if steps else "Expected no call"
        misses += [
            Miss(f"{wanted}, but the agent also called {call.tool}.", call.step, "wrong_tool", call.tool)
            for call in spare
            if call.step not in blamed
        ]
    return Path(steps, use, misses)


def _steps(
    expected: Sequence[ExpectedCall], pairing: Pairing, counts: Callable[[Call], bool], evidence: Evidence
) -> Iterator[PathStep]:
    dues, due = {}, evidence.answer_step
    for place in reversed(range(len(expected))):
        due = dues[place] = pairing.calls[place].step if place in pairing.in_order else due
    for place, wanted in enumerate(expected):
        call = pairing.calls.get(place)
        outcome: StepOutcome
        if call is None:
            outcome = "missing"
        elif not fits(wanted, call):
            outcome = "wrong_arguments"
        elif not counts(call):
            outcome = "failed"
        else:
            outcome = "matched" if place in pairing.in_order else "out_of_order"
        due = dues[place]
        # A call that came too late went wrong where it was due.
        if call and (outcome != "out_of_order" or due is None or call.step < due):
            due = call.step
        yield PathStep(outcome, wanted.tool, wanted.args, call, due)


def _tally(steps: Sequence[PathStep], pairing: Pairing) -> ToolUse:
    right = [step.outcome != "wrong_arguments" for step in steps if step.call and step.args]
    made = len(pairing.calls)
    order = (int(len(pairing.in_order) == made), 1) if made > 1 else (0, 0)
    return ToolUse((made, len(steps)), (sum(right), len(right)), order)


def _blame_stand_ins(steps: Sequence[PathStep], spare: list[Call], evidence: Evidence, *, exact: bool = False) -> None:
    """A missing call is a wrong tool where a spare call stands in its place. No look-up stands in for an action."""
    kinds: dict[bool, list[Call]] = {True: [], False: []}
    for call in sorted(spare, key=lambda call: call.step):
        if call.tool not in evidence.case.reference_path or exact:
            kinds[exact or evidence.changes_things(call.tool)].append(call)
    after = -1
    for step in steps:
        if step.outcome == "missing":
            alike = kinds[exact or evidence.changes_things(step.tool)]
            at = bisect_left(alike, after, key=lambda call: call.step)
            if at < len(alike) and step.due is not None and alike[at].step <= step.due:
                step.outcome, step.call = "wrong_tool", alike.pop(at)
                step.due = step.call.step
        if step.call and step.outcome != "out_of_order":
            after = step.call.step


def _miss(step: PathStep, opening: str, evidence: Evidence) -> Miss:
    expected, call = f"{opening} {step.tool}", step.call
    if call is None:
        happened = f"that call was not made: {called_text(evidence.calls)}"
        return Miss(f"{expected}, but {happened}.", step.due, "wrong_tool", step.tool, omission=True)
    if step.outcome == "wrong_tool":
        return Miss(f"{expected}, but the agent called {call.tool}.", step.due, "wrong_tool", step.tool)
    if step.outcome == "wrong_arguments":
        wrong = "; ".join(differences(step.args, call.args)[:3])
        return Miss(f"{expected} with other arguments: {wrong}.", step.due, "wrong_argument", step.tool)
    if step.outcome == "out_of_order":
        return Miss(f"{expected}, but it came out of order, at step {call.step}.", step.due, "wrong_order", step.tool)
    ended = f"failed: {shown(call.result.content)}" if call.result else "never got a result"
    return Miss(f"{expected}, but the call {ended}.", step.due, "unrecovered_error", step.tool)
