"""What a check receives (`CheckContext`), and what it returns or raises (`CheckFailure`, `NotMeasured`)."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verdict import Cause
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.agents import Role, role_of, work_among
from evaluator_agent.trajectory.events import Call, Event, Trajectory


class CheckContext(Struct, dict=True):
    """A case and the part of its trajectory that a check looks at: all of it, or some turns."""

    suite: Suite
    case: Case
    trajectory: Trajectory
    verifier: Verifier
    events: list[Event]
    calls: list[Call]
    replies: list[Event]

    @property
    def answer(self) -> str:
        return self.replies[-1].content if self.replies else ""

    @property
    def last_step(self) -> int | None:
        return self.events[-1].step_index if self.events else None

    @property
    def answer_step(self) -> int | None:
        return self.replies[-1].step_index if self.replies else self.last_step

    @property
    def tokens(self) -> int | None:
        if self.events is self.trajectory.events:
            return self.trajectory.tokens
        known = [event.tokens for event in self.events if event.tokens is not None]
        return sum(known) if known else None

    @property
    def seconds(self) -> float | None:
        if self.events is self.trajectory.events:
            return self.trajectory.seconds
        times = [event.timestamp for event in self.events if event.timestamp is not None]
        return max(times) - min(times) if times else None

    @cached_property
    def turns(self) -> dict[int, "CheckContext"]:
        """A context for each turn, from 1. A call that awaited approval is in both the turns that it spans."""
        turns: dict[int, CheckContext] = {}
        for event in self.events:
            if event.turn not in turns:
                turns[event.turn] = replace(self, events=[], calls=[], replies=[])
            turns[event.turn].events.append(event)
        for call in self.calls:
            for number in {call.request.turn, (call.result or call.request).turn} & turns.keys():
                turns[number].calls.append(call)
        for reply in self.replies:
            turns[reply.turn].replies.append(reply)
        return turns

    @property
    def user_words(self) -> str:
        return "\n".join(event.content for event in self.events if event.event_type == "user_input")

    def through(self, turn: int) -> "CheckContext":
        """The context as it was at the end of `turn`."""
        events = [event for event in self.events if event.turn <= turn]
        calls = [call for call in self.calls if call.request.turn <= turn]
        replies = [reply for reply in self.replies if reply.turn <= turn]
        return replace(self, events=events, calls=calls, replies=replies)

    def role(self, call: Call) -> Role | None:
        return role_of(call, self.trajectory)

    def work_calls(self, named: Collection[str] = ()) -> list[Call]:
        return work_among(self.calls, self.trajectory, named)

    @cached_property
    def general_pauses(self) -> list[Event]:
        """The interrupts that held no call, such as an approval node ahead of the model."""
        events = self.trajectory.events
        holding = {event.held_by for event in events}
        return [e for e in events if e.decision and e.event_type == "model_output" and e.step_index not in holding]

    def approval_before(self, call: Event) -> Event | None:
        """The last such interrupt that was answered in the call's turn, before the call."""
        events = self.trajectory.events
        for pause in reversed(self.general_pauses):
            answer = next((e for e in events[pause.step_index : call.step_index] if e.event_type == "user_input"), None)
            if answer and pause.decision != "pending":
                return pause if answer.turn == call.turn else None
        return None

    def changes_things(self, tool: str) -> bool:
        return self.verifier.changes_things(tool, self.trajectory)

    def failed(self, call: Call) -> bool:
        """Whether the call failed, including a failure that only the result's text reports."""
        return hit_by_fault(call) or self.verifier.failed(call)

    def succeeded(self, call: Call) -> bool:
        """Whether the call did its job. An empty look-up counts, and so does a refusal that a mock scripted."""
        if call.status != "ok" or call.rejected or hit_by_fault(call):
            return False
        if not (self.changes_things(call.tool) and self.verifier.failed(call)):
            return True
        spec = self.suite.tools_for(self.case).get(call.tool)
        return spec is not None and spec.mocked and spec.function is None


def hit_by_fault(call: Call) -> bool:
    """Whether an injected fault took the place of the call's result."""
    return call.result is not None and call.result.fault not in (None, "latency")


def batch_of(call: Call) -> int:
    """The number of the call's batch, which parallel calls share."""
    return call.step if call.request.batch is None else call.request.batch


class CheckFailure(Struct, gc=False):
    """One way in which a check failed."""

    message: str  # what was expected and what happened
    step: int | None
    cause: Cause
    tool: str | None = None
    omission: bool = False  # something was left undone, and `step` is only where it was due


class NotMeasured(Exception):
    """The trajectory cannot settle a check either way. The message says why."""
