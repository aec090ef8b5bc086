"""Runs a candidate on a recorded turn, answering each of its tool calls from the recording."""

from collections import Counter
from collections.abc import Awaitable, Hashable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.translation import t
from evaluator_agent.execution.adapters import AgentAdapter
from evaluator_agent.execution.factories import Factory
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.runner import TrialRunner
from evaluator_agent.execution.tool_policy import BlockedCall, SuitePolicy, ToolResponse
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.production.exchange import as_messages
from evaluator_agent.production.shadow.interceptability import check_interceptable, refusal
from evaluator_agent.production.shadow.turns import RecordedTurn, call_signature
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.events import Call, Event

UNRECORDED = "Error: the recording has no result for this call."


class ReplayRunner(TrialRunner):
    """Refuses a candidate whose calls cannot be intercepted, also one from a factory, before it gets a message."""

    # Models share their async HTTP client, and using it on a second event loop would break the live agent's.
    prefers_sync = True

    def __init__(self, suite: Suite) -> None:
        if isinstance(suite.agent, Endpoint | Mapping) or str(suite.agent).startswith(("http://", "https://")):
            raise refusal(t("it is an endpoint"))
        super().__init__(suite)
        if not isinstance(self._agent, Factory):
            check_interceptable(self._agent)
        self._cleared: frozenset[str] = frozenset()  # each batch of turns has a new probe

    async def replay(self, turn: RecordedTurn, verifier: Verifier, clearance: Clearance) -> TrialOutput:
        """Give the candidate the turn's user message, after the recorded messages before it."""
        case = Case(id="shadow", task_description=turn.user_text)
        answered = {call.step for call in turn.trajectory.calls if call.result}
        # Providers refuse a history in which a call has no result, or a result no call.
        events = [e for e in turn.history if not e.tool or e.step_index in answered or e.call_step in answered]
        clearance = replace(clearance, cleared=self._cleared | clearance.cleared)

        def attempt() -> Awaitable[TrialOutput]:
            policy = _RecordedPolicy(self._suite, case, turn, verifier)
            return self.run_case(case, policy, clearance, history=as_messages(events))

        output = await self._with_call_fallback(attempt)
        self._cleared |= output.cleared
        return output

    def _make_adapter(self, agent: Any, case: Case, trial: TrialContext) -> AgentAdapter:
        if isinstance(self._agent, Factory) and agent is not None:
            check_interceptable(agent)
        trial.sync_models = True  # for an agent that can only be awaited
        adapter = super()._make_adapter(agent, case, trial)
        if isinstance(trial.policy, _RecordedPolicy) and (data := trial.policy.turn.request_data):
            adapter.history += data.system
            adapter.extra_input, adapter.context = data.state, data.context or adapter.context
            trial.config["configurable"] |= data.configurable
        return adapter


class _RecordedPolicy(SuitePolicy):
    """Answers every call with a recorded result or an error. The suite's mocks, faults and `real_tools` are unused."""

    replays = True

    def __init__(self, suite: Suite, case: Case, turn: RecordedTurn, verifier: Verifier) -> None:
        super().__init__(suite, case, 1, 0)
        self.turn, self._verifier = turn, verifier
        self._times_called: Counter[Hashable] = Counter()

    def decide(self, tool: str, args: dict[str, Any], turn: int) -> ToolResponse | BlockedCall:
        signature = call_signature(tool, args)
        results, nth = _results_of(self.turn.calls, signature), self._times_called[signature]
        self._times_called[signature] += 1
        if nth >= len(results) and not self._verifier.changes_things(tool, self.turn.trajectory):
            # A look-up may be repeated, or made in another turn than the recording's.
            anywhere = _results_of(self.turn.trajectory.own_calls, signature)
            so_far = [result for result in anywhere if result.turn <= self.turn.number]
            results, nth = so_far[-1:] or anywhere, 0
        if nth >= len(results):
            return ToolResponse(error=UNRECORDED)
        result = results[nth]
        if result.status != "ok":
            return ToolResponse(error=result.content or "Error")
        return ToolResponse(result.content, recorded=True)

    def block(self, tool: str, args: dict[str, Any] | None, turn: int) -> None:
        return None

    def withholds(self, tool: str, args: dict[str, Any] | None, turn: int) -> bool:
        return True

    def restricts(self) -> bool:
        return True

    def mocked(self) -> list[str]:
        return []


def _results_of(calls: Iterable[Call], signature: Hashable) -> list[Event]:
    return [call.result for call in calls if call.result and call_signature(call.tool, call.args) == signature]
