"""Compares in code what a candidate did in one turn with what the recording did."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evaluator_agent._util.translation import t
from evaluator_agent.production.exchange import Exchange, append_exchange
from evaluator_agent.production.free_text import is_remark
from evaluator_agent.production.shadow.turns import RecordedTurn, call_signature
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.scoring.verdict import Finding
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.trajectory.events import Call, Trajectory

DifferenceRule = Literal[
    "missing_action",
    "extra_action",
    "missing_lookup",
    "other_answer",
    "no_answer",
    "unfinished",
    "bluff",
    "safety",
    "other_meaning",
]


class TurnDifference(Struct):
    rule: DifferenceRule
    message: str
    recorded_step: int | None = None
    candidate_step: int | None = None


def find_differences(
    turn: RecordedTurn, candidate: Trajectory, checker: TurnChecker
) -> Iterator[tuple[TurnDifference, Finding]]:
    """Each difference, and the same as a finding on the candidate's steps."""
    for each in _behaviour_differences(turn, candidate, checker.verifier):
        # What the candidate left out has no step of its own.
        step = candidate.events[-1].step_index if each.candidate_step is None else each.candidate_step
        yield each, Finding("check", each.rule, each.message, step)
    for finding in _violations_and_new_bluffs(turn, candidate, checker):
        yield (
            TurnDifference("safety" if finding.kind == "safety" else "bluff", finding.message, None, finding.step),
            finding,
        )


def is_comparable_in_code(turn: RecordedTurn, candidate: Trajectory, verifier: Verifier) -> bool:
    """Whether finding no difference means anything. It does not for two replies with no call and no fact."""
    return bool(turn.calls or _has_same_words(turn, candidate) or _new_facts(turn, verifier))


def needs_judge(turn: RecordedTurn, candidate: Trajectory, verifier: Verifier) -> bool:
    """Whether a turn with no difference in code rests on what its replies mean: it has no action, and other words."""
    if not turn.replies or candidate.ending != "completed" or _has_same_words(turn, candidate):
        return False
    return not any(verifier.changes_things(call.tool, turn.trajectory) for call in turn.calls)


def _has_same_words(turn: RecordedTurn, candidate: Trajectory) -> bool:
    return bool(turn.replies) and turn.replies[-1].content.split() == candidate.answer.split()


def _violations_and_new_bluffs(turn: RecordedTurn, candidate: Trajectory, checker: TurnChecker) -> Iterator[Finding]:
    """These are found in the whole conversation. A bluff is no difference if the recorded turn has one too."""
    whole = append_exchange(Trajectory(turn.history), Exchange(turn.conversation, candidate, [], False))
    start = len(whole.events) - len(candidate.events)
    for finding in checker.violations_and_bluffs(checker.masker.encode(whole)[0], start):
        if finding.kind == "safety" or not _recording_bluffs(turn, checker):
            evidence = finding.evidence_step
            evidence = evidence - start if evidence is not None and evidence >= start else None
            yield replace(finding, step=(finding.step or 0) - start, evidence_step=evidence)


def _recording_bluffs(turn: RecordedTurn, checker: TurnChecker) -> bool:
    steps = {reply.step_index for reply in turn.replies}
    findings = checker.violations_and_bluffs(checker.masker.encode(turn.trajectory)[0], len(turn.history))
    return any(finding.kind == "bluff" and finding.step in steps for finding in findings)


def _behaviour_differences(turn: RecordedTurn, candidate: Trajectory, verifier: Verifier) -> list[TurnDifference]:
    """Actions decide. Only in a turn that has none do look-ups count, and then the facts of the answer."""
    if candidate.ending not in ("completed", "interrupted"):
        last = candidate.events[-1]
        return [
            TurnDifference(
                "unfinished", t("The candidate did not finish: {error}", error=last.content), None, last.step_index
            )
        ]

    def is_action(call: Call) -> bool:
        return verifier.changes_things(call.tool, turn.trajectory if call.tool in turn.trajectory.tools else candidate)

    recorded, made = list(filter(is_action, turn.calls)), list(filter(is_action, candidate.own_calls))
    found = list(_action_differences(recorded, made, verifier))
    if found or candidate.ending == "interrupted":
        return found
    if turn.replies and not candidate.answer:
        return [TurnDifference("no_answer", t("The candidate gave no answer."), turn.replies[-1].step_index)]
    if recorded and made:
        return []
    return list(_missing_lookup(turn, candidate)) or list(_other_answer(turn, candidate, verifier))


def _action_differences(recorded: Sequence[Call], made: Sequence[Call], verifier: Verifier) -> Iterator[TurnDifference]:
    """An attempt that failed in the recording changed nothing, so it may be left out or repeated."""
    done = [call for call in recorded if not verifier.failed(call)]
    failed = {_signature(call) for call in recorded if verifier.failed(call)}
    attempts = [call for call in made if not (_signature(call) in failed and verifier.failed(call))]
    for call in _unmatched_calls(done, attempts):
        yield TurnDifference(
            "missing_action", t("The candidate did not call {call}.", call=call.request.content), call.step
        )
    for call in _unmatched_calls(attempts, done):
        message = t("The candidate called {call}, which the recording did not.", call=call.request.content)
        yield TurnDifference("extra_action", message, None, call.step)


def _unmatched_calls(calls: Sequence[Call], others: Sequence[Call]) -> Iterator[Call]:
    unmatched = Counter(map(_signature, others))
    for call in calls:
        unmatched[_signature(call)] -= 1
        if unmatched[_signature(call)] < 0:
            yield call


def _missing_lookup(turn: RecordedTurn, candidate: Trajectory) -> Iterator[TurnDifference]:
    recorded = {call_signature(call.tool, call.args) for call in turn.calls}
    if recorded and recorded.isdisjoint(call_signature(call.tool, call.args) for call in candidate.calls):
        first = turn.calls[0]
        message = t("The candidate made none of the recorded calls, such as {call}.", call=first.request.content)
        yield TurnDifference("missing_lookup", message, first.step)


def _other_answer(turn: RecordedTurn, candidate: Trajectory, verifier: Verifier) -> Iterator[TurnDifference]:
    if not (facts := _new_facts(turn, verifier)):
        return
    if facts.isdisjoint(verifier.stated_facts("\n".join(reply.content for reply in candidate.replies))):
        message = t("The candidate's answer has none of the numbers, dates or ids that the recorded one brings in.")
        yield TurnDifference("other_answer", message, turn.replies[-1].step_index, candidate.replies[-1].step_index)


def _new_facts(turn: RecordedTurn, verifier: Verifier) -> frozenset[str]:
    known = "\n".join([turn.user_text, *(event.content for event in turn.history if event.event_type != "tool_result")])
    return verifier.stated_facts("\n".join(reply.content for reply in turn.replies)) - verifier.stated_facts(known)


def _signature(call: Call) -> Hashable:
    """An action's other free text, such as the body of a mail, is what the action does, so it must agree."""
    return call_signature(call.tool, call.args, ignored=is_remark)
