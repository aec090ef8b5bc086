"""A recorded turn, and the policy that answers a candidate's calls from it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from evaluator_agent.execution.tool_policy import BlockedCall, SuitePolicy, ToolResponse
from evaluator_agent.production.exchange import RequestData
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.matching import hashable
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.events import Call, Event, Trajectory

UNRECORDED = "Error: the recording has no result for this call."
# No two agents word these alike.
_FREE_TEXT = frozenset({"reason", "summary", "note", "notes", "comment", "description", "thought", "message"})


class RecordedTurn(Struct):
    """Steps are those of the whole conversation."""

    conversation: str
    trajectory: Trajectory
    number: int
    said: str
    before: list[Event]
    calls: list[Call]
    replies: list[Event]
    setting: RequestData | None = None


def recorded_turns(conversation: str, trajectory: Trajectory) -> list[RecordedTurn]:
    """The turns in which the user spoke and got a response."""
    said: dict[int, list[Event]] = {}
    for event in trajectory.events:
        if event.event_type == "user_input":
            said.setdefault(event.turn, []).append(event)
    turns = (
        RecordedTurn(
            conversation,
            trajectory,
            number,
            "\n".join(event.content for event in inputs),
            trajectory.events[: inputs[0].step_index],
            [call for call in trajectory.own_calls if call.request.turn == number],
            [reply for reply in trajectory.replies if reply.turn == number and reply.content],
        )
        for number, inputs in said.items()
    )
    return [turn for turn in turns if turn.calls or turn.replies]


def signature(tool: str, args: dict[str, Any]) -> Hashable:
    """Shared by calls that do the same, whatever their spacing, letter case, free text, or 7 for "7"."""
    return tool, hashable(_plain({name: value for name, value in args.items() if name not in _FREE_TEXT}))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(str(value).casefold().split())


class RecordedPolicy(SuitePolicy):
    """Every call gets a recorded result or an error. The suite's mocks, faults and `real_tools` play no part."""

    def __init__(self, suite: Suite, case: Case, turn: RecordedTurn, verifier: Verifier) -> None:
        super().__init__(suite, case, 1, 0)
        self.turn, self._verifier = turn, verifier
        self._made: Counter[Hashable] = Counter()

    def decide(self, tool: str, args: dict[str, Any], turn: int) -> ToolResponse | BlockedCall:
        wanted = signature(tool, args)
        self._made[wanted] += 1
        results = _results(self.turn.calls, wanted)
        nth = self._made[wanted] - 1
        if nth >= len(results) and not self._verifier.changes_things(tool, self.turn.trajectory):
            # A look-up may be repeated, or made in another turn than the recording's.
            anywhere = _results(self.turn.trajectory.own_calls, wanted)
            so_far = [result for result in anywhere if result.turn <= self.turn.number]
            results, nth = so_far[-1:] or anywhere, 0
        if nth >= len(results):
            return ToolResponse(error=UNRECORDED)
        result = results[nth]
        if result.status != "ok":
            return ToolResponse(error=result.content or "Error")
        return ToolResponse(result.content, recorded=True)

    def intervenes(self, tool: str) -> bool:
        return True


def _results(calls: Iterable[Call], wanted: Hashable) -> Sequence[Event]:
    return [call.result for call in calls if call.result and signature(call.tool, call.args) == wanted]
