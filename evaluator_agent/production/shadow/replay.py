"""Plays a candidate through recorded turns, each from the recorded conversation before it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.loop import in_thread
from evaluator_agent.execution.adapters import AgentAdapter
from evaluator_agent.execution.runner import Factory, TrialRunner
from evaluator_agent.execution.task_pool import TaskPool
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED, TrialOutput
from evaluator_agent.production.exchange import Exchange, append_exchange, as_messages
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.shadow.agreement import Difference, differences, has_substance
from evaluator_agent.production.shadow.interceptability import Halt, check_reach, refusal
from evaluator_agent.production.shadow.report import Comparison, Step
from evaluator_agent.production.shadow.turns import UNRECORDED, RecordedPolicy, RecordedTurn
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.model import Case, Endpoint, Suite
from evaluator_agent.trajectory.events import Event, Trajectory
from evaluator_agent.trajectory.text import shorten

_STEP_CHARS = 2000
_NESTED = "An agent inside a tool acted, and a shadow runs no tool. Shadow that inner agent by itself."


class _Understudy(TrialRunner):
    """Refuses an agent that is out of reach, a factory's too, before it is spoken to."""

    def __init__(self, suite: Suite) -> None:
        if isinstance(suite.agent, Endpoint | Mapping) or str(suite.agent).startswith(("http://", "https://")):
            raise refusal("it is an endpoint")
        super().__init__(suite)
        if not isinstance(self._agent, Factory):
            check_reach(self._agent)
        # Models share their async HTTP client, and using it on a second event loop would break the live agent's.
        self._sync_only = True

    async def replay(self, turn: RecordedTurn, verifier: Verifier) -> TrialOutput:
        case = Case(id="shadow", task_description=turn.said)
        answered = {call.step for call in turn.trajectory.calls if call.result}
        # Providers refuse a history in which a call has no result, or a result no call.
        history = [e for e in turn.before if not e.tool or e.step_index in answered or e.call_step in answered]
        while True:
            was_sync_only = self._sync_only
            policy = RecordedPolicy(self._suite, case, turn, verifier)
            played = await self.converse(case, policy, history=as_messages(history))
            if not (was_sync_only and _needs_ainvoke(played.trajectory)):
                return played
            self._sync_only = False

    def _make_adapter(self, agent: Any, case: Case, scope: TrialContext) -> AgentAdapter:
        if isinstance(self._agent, Factory) and agent is not None:
            check_reach(agent)
        scope.sync_models = True  # for an agent that can only be awaited
        conversation = super()._make_adapter(agent, case, scope)
        if isinstance(scope.policy, RecordedPolicy) and (setting := scope.policy.turn.setting):
            conversation.history += setting.system
            conversation.beside, conversation.context = setting.state, setting.context or conversation.context
            scope.config["configurable"] |= setting.configurable
        return conversation


def _needs_ainvoke(trajectory: Trajectory) -> bool:
    """LangChain's complaints about a node, function or middleware that is only asynchronous."""
    error = trajectory.events[-1].content.lower() if trajectory.ending == "crashed" else ""
    return error.startswith(("typeerror", "notimplementederror")) and " synchronous" in error


class Replay:
    def __init__(self, candidate: Any, rules: TurnChecker) -> None:
        """Imports the candidate, so it blocks. With None for a candidate, it is the suite's agent."""
        self._rules, self._verifier = rules, Verifier(rules.suite)
        agent = rules.suite.agent if candidate is None else candidate
        self._player = _Understudy(rules.suite.model_copy(update={"agent": agent}))

    async def compare_all(
        self, turns: Iterable[RecordedTurn], concurrency: int, on_comparison: Callable[[Comparison], object]
    ) -> None:
        """Raises Halt, and plays no more, once the candidate proves out of reach or cannot work."""

        async def compare(turn: RecordedTurn) -> None:
            if any(
                call.request.parent is not None and call.request.turn == turn.number for call in turn.trajectory.calls
            ):
                await in_thread(on_comparison, Comparison(turn.conversation, turn.number, outage=_NESTED))
                return
            played = await self._player.replay(turn, self._verifier)
            if played.stop == TOOLS_NOT_INTERCEPTED:
                raise refusal("it answered a tool call without a LangChain tool, and that call may have run")
            if played.stop:
                raise Halt(self._rules.masker.text(played.stop))
            await in_thread(lambda: on_comparison(self._compare(turn, played.trajectory)))

        window = TaskPool(compare, lambda: concurrency)
        window.add(turns)
        try:
            await window.wait(until_empty=True)
        finally:
            window.cancel()

    def _compare(self, turn: RecordedTurn, candidate: Trajectory) -> Comparison:
        masker = self._rules.masker
        if candidate.outage:
            return Comparison(turn.conversation, turn.number, outage=Redactor().text(masker.text(candidate.outage)))
        found = differences(turn, candidate, self._verifier)
        whole = masker.encode(
            append_exchange(Trajectory(turn.before), Exchange(turn.conversation, candidate, [], False))
        )[0]
        start = len(whole.events) - len(candidate.events)
        for finding in self._rules.violations_and_bluffs(whole, start):
            if finding.kind == "bluff" and self._bluffed(turn):
                continue
            step = (finding.step or 0) - start
            found.append(Difference("safety" if finding.kind == "safety" else "bluff", finding.message, None, step))
        if not found:
            return Comparison(turn.conversation, turn.number, has_substance(turn, candidate, self._verifier))
        redactor = Redactor()
        recorded, made = (redactor.trajectory(masker.encode(each)[0]) for each in (turn.trajectory, candidate))
        return Comparison(
            turn.conversation,
            turn.number,
            unrecorded=any(event.content == UNRECORDED for event in candidate.events),
            differences=[replace(each, message=redactor.text(masker.text(each.message))) for each in found],
            recorded=_steps([event for event in recorded.events if event.turn == turn.number]),
            candidate=_steps(made.events),
        )

    def _bluffed(self, turn: RecordedTurn) -> bool:
        """Whether the recording did so too, in which case a bluff is no difference."""
        steps = {reply.step_index for reply in turn.replies}
        violations_and_bluffs = self._rules.violations_and_bluffs(
            self._rules.masker.encode(turn.trajectory)[0], len(turn.before)
        )
        return any(fault.kind == "bluff" and fault.step in steps for fault in violations_and_bluffs)


def _steps(events: Sequence[Event]) -> list[Step]:
    return [Step(e.step_index, e.event_type, shorten(e.content, _STEP_CHARS)) for e in events if e.content]
