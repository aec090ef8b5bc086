"""Plays trials: the unit of work, in this process or in a worker."""

import inspect
from collections.abc import Callable, Sequence
from contextvars import Context
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.references import resolve
from evaluator_agent.execution import isolation, tool_guard
from evaluator_agent.execution.adapters import AgentAdapter, GraphAdapter, RunnableAdapter, check_agent
from evaluator_agent.execution.dialogue import Dialogue
from evaluator_agent.execution.environment import Environment
from evaluator_agent.execution.tool_policy import SuitePolicy
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED, TrialOutput, classify_errors
from evaluator_agent.execution.watchdog import Watchdog
from evaluator_agent.models.build import chat_model, endpoint_model
from evaluator_agent.suite.model import Case, Endpoint, Suite
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.messages import Message

OnStuck = Callable[[TrialOutput], None]


class Factory(Struct):
    """An agent that is built anew for each trial; `file.py:build()` in a suite."""

    build: Any


class TrialRunner:
    def __init__(self, suite: Suite, seed: int = 0, user_model: Any = None) -> None:
        """Imports the agent, so it blocks."""
        if suite.agent is None:
            raise EvaluatorError("No agent is named. Add `agent: agent.py:graph` to the suite, or pass --agent.")
        isolation.install()
        self._suite, self._seed = suite, seed
        self._is_endpoint = isinstance(suite.agent, Endpoint)
        self._sync_only = False
        self._watchdog = Watchdog()
        self._environments: set[Environment] = set()
        with tool_guard.untrusted():
            self._agent: Any = endpoint_model(suite.agent) if self._is_endpoint else resolve(suite.agent)
        if isinstance(suite.agent, str) and suite.agent.endswith("()"):
            self._agent = Factory(self._agent)
        if not isinstance(self._agent, Factory):
            check_agent(self._agent, suite)
        self._setup = resolve(suite.setup)
        self._named_user_model = suite.simulated_user or user_model
        self._user_model: Any = None

    def prepare(self, case: Case) -> None:
        """Load what the case needs, or refuse it. Call it before `play`; it blocks."""
        for spec in self._suite.tools_for(case).values():
            resolve(spec.function)
        if case.user and self._user_model is None:
            if self._named_user_model is None:
                raise EvaluatorError(
                    f"Case '{case.id}' has a model play the user, but none is named. "
                    "Add `simulated_user: {model: MODEL}` to the suite, or name a judge."
                )
            self._user_model = chat_model(self._named_user_model)
        if self._is_endpoint and self._suite.intervenes(case):
            raise EvaluatorError(TOOLS_NOT_INTERCEPTED)

    async def run_trial(self, case: Case, round_number: int, on_stuck: OnStuck | None = None) -> TrialOutput:
        """If the trial blocks the loop past its limit, `on_stuck` gets what it did, on another thread."""
        was_sync_only = self._sync_only
        policy = SuitePolicy(self._suite, case, round_number, self._seed)
        if self._setup is None:
            played = await self.converse(case, policy, on_stuck=on_stuck)
        else:
            played = await self._converse_in_setup(case, policy, on_stuck)
        if not was_sync_only and _needs_invoke(played.trajectory):
            self._sync_only = True
            return await self.run_trial(case, round_number, on_stuck)
        return played

    def close(self) -> None:
        """It holds nothing between trials."""

    async def _converse_in_setup(self, case: Case, policy: SuitePolicy, on_stuck: OnStuck | None) -> TrialOutput:
        environment, played, late_before = Environment(self._setup, case), None, len(tool_guard.late_calls)
        self._environments.add(environment)
        try:
            played = await self.converse(case, policy, await environment.enter(), on_stuck=on_stuck)
            played.trajectory.end_state = await environment.end_state()
        except Exception as error:
            played = played or TrialOutput(Trajectory([], "crashed"))
            why = str(error) if isinstance(error, EvaluatorError) else f"The suite's setup failed: {describe(error)}"
            played.trajectory.outage = played.trajectory.outage or why
        finally:
            environment.release()
            self._environments.remove(environment)
        late = tool_guard.late_calls[late_before:]
        if late and not self._suite.setup_overlaps and played.trajectory.ending == "completed":
            played.trajectory.outage = (
                f"{late[0]}, left running by an earlier trial, may have changed this one's setup."
            )
        return played

    async def converse(
        self,
        case: Case,
        policy: SuitePolicy,
        context: Context | None = None,
        history: Sequence[Message] = (),
        on_stuck: OnStuck | None = None,
    ) -> TrialOutput:
        """`history` is what was said before the case's first turn."""
        scope = TrialContext(policy, case.time_limit, self._suite.max_steps, context)
        scope.model_params = self._suite.model_params
        self._watchdog.watch(scope, on_stuck and partial(self._abandon, scope, on_stuck))
        try:
            agent = await self._build(scope) if isinstance(self._agent, Factory) else self._agent
            conversation = self._make_adapter(agent, case, scope)
            conversation.history += history
            dialogue = Dialogue(conversation, scope)
            if scope.ending is None:
                await dialogue.hold(case, self._user_model)
        finally:
            self._watchdog.forget(scope)

        trajectory = scope.close()
        trajectory.states, trajectory.outage = dialogue.states, dialogue.outage
        is_langchain = isinstance(agent, Runnable) and not self._is_endpoint
        # A function may wrap a graph whose model, being scripted, does not report the tools that it was offered.
        has_tools = bool(trajectory.tools) or (
            not isinstance(agent, Pregel) and any(map(_has_tool_node, list(scope.graphs.values())))
        )
        shown = dialogue.reports_calls or has_tools or isinstance(agent, Pregel)
        trajectory.sees_tools = shown or (is_langchain and bool(trajectory.models))
        # Around a ToolNode, a result that no tool gave is a middleware's. Elsewhere the agent ran something itself.
        bypassed = scope.recording.log.tools_run_outside_langchain()
        if bypassed and isinstance(agent, Pregel) and _has_tool_node(agent):
            bypassed = set()
        trajectory.guarded = scope.guarded or (not bypassed and (is_langchain or has_tools))
        return classify_errors(trajectory, scope, policy, bypassed, self._is_endpoint)

    def _abandon(self, stuck: TrialContext, on_stuck: OnStuck) -> None:
        """Should the loop ever go on, none of its trials calls another tool."""
        stuck.time_out()
        for environment in list(self._environments):
            environment.release()
        on_stuck(TrialOutput(stuck.close()))
        self._watchdog.end_all()

    async def _build(self, scope: TrialContext) -> Any:
        built = []

        async def build() -> None:
            try:
                agent = await in_thread(self._agent.build)
                agent = await agent if inspect.isawaitable(agent) else agent
            except Exception as error:
                raise EvaluatorError(f"The agent could not be built: {describe(error)}") from error
            check_agent(agent, self._suite)
            built.append(agent)

        scope.keeps_store = True
        await scope.run(build(), timed=False)
        return built[0] if built else None

    def _make_adapter(self, agent: Any, case: Case, scope: TrialContext) -> AgentAdapter:
        if not isinstance(agent, Runnable):
            return AgentAdapter(agent, self._suite, scope)
        conversation: RunnableAdapter
        if isinstance(agent, Pregel):
            conversation = GraphAdapter(agent, self._suite, scope, remembers=bool(case.turns or case.user))
        else:
            conversation = RunnableAdapter(agent, self._suite, scope)
        conversation.sync_only = self._sync_only
        return conversation


def _has_tool_node(graph: isolation.Graph) -> bool:
    from langgraph.prebuilt import ToolNode

    graphs = (graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True)))
    return any(isinstance(node.bound, ToolNode) for each in graphs for node in getattr(each, "nodes", {}).values())


def _needs_invoke(trajectory: Trajectory) -> bool:
    """LangChain's complaint about a middleware that has only a synchronous hook."""
    complaint = "NotImplementedError: Asynchronous implementation of"
    return trajectory.ending == "crashed" and any(complaint in event.content for event in trajectory.events[-1:])
