"""Runs trials of an agent in this process. Workers use it too."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextvars import Context
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.references import resolve
from evaluator_agent.execution import tool_guard
from evaluator_agent.execution.adapters import AgentAdapter, GraphAdapter, RunnableAdapter, check_agent
from evaluator_agent.execution.dialogue import Dialogue
from evaluator_agent.execution.environment import Environment
from evaluator_agent.execution.isolation import Graph
from evaluator_agent.execution.patches import install_patches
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
    """Loads a suite's agent once, then runs any number of trials on it at the same time."""

    prefers_sync = False  # whether to try `invoke` before `ainvoke`

    def __init__(self, suite: Suite, seed: int = 0, user_model: Any = None) -> None:
        """Import the agent, which blocks.

        `seed` decides where faults strike. `user_model` simulates the user unless the suite names a model for that.
        """
        if suite.agent is None:
            raise EvaluatorError("No agent is named. Add `agent: agent.py:graph` to the suite, or pass --agent.")
        install_patches()
        self._suite, self._seed = suite, seed
        self._is_endpoint = isinstance(suite.agent, Endpoint)
        self._sync_only = self.prefers_sync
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
        """Load what the case needs, or refuse it. Call it before `run_trial`; it blocks."""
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

    def run_trial(
        self, case: Case, round_number: int, on_stuck: OnStuck | None = None
    ) -> Coroutine[Any, Any, TrialOutput]:
        """Run one round of a case. `on_stuck` is described at `Executor.run_trial`."""

        def attempt() -> Awaitable[TrialOutput]:
            policy = SuitePolicy(self._suite, case, round_number, self._seed)
            if self._setup is None:
                return self.run_case(case, policy, on_stuck=on_stuck)
            return self._converse_in_setup(case, policy, on_stuck)

        return self._with_call_fallback(attempt)

    def close(self) -> None:
        """There is nothing to release between trials."""

    async def _with_call_fallback(self, attempt: Callable[[], Awaitable[TrialOutput]]) -> TrialOutput:
        """Run `attempt`. If the agent lacks the preferred call method, switch to the other for good, and retry."""
        used_preferred = self._sync_only == self.prefers_sync
        output = await attempt()
        if used_preferred and output.needs_call == ("ainvoke" if self.prefers_sync else "invoke"):
            self._sync_only = not self.prefers_sync
            return await attempt()
        return output

    async def _converse_in_setup(self, case: Case, policy: SuitePolicy, on_stuck: OnStuck | None) -> TrialOutput:
        environment, output, late_before = Environment(self._setup, case), None, len(tool_guard.late_calls)
        self._environments.add(environment)
        try:
            output = await self.run_case(case, policy, await environment.enter(), on_stuck=on_stuck)
            output.trajectory.end_state = await environment.end_state()
        except Exception as error:
            output = output or TrialOutput(Trajectory([], "crashed"))
            why = str(error) if isinstance(error, EvaluatorError) else f"The suite's setup failed: {describe(error)}"
            output.trajectory.outage = output.trajectory.outage or why
        finally:
            environment.release()
            self._environments.remove(environment)
        late = tool_guard.late_calls[late_before:]
        if late and not self._suite.setup_overlaps and output.trajectory.ending == "completed":
            output.trajectory.outage = (
                f"{late[0]}, left running by an earlier trial, may have changed this one's setup."
            )
        return output

    async def run_case(
        self,
        case: Case,
        policy: SuitePolicy,
        context: Context | None = None,
        history: Sequence[Message] = (),
        on_stuck: OnStuck | None = None,
    ) -> TrialOutput:
        """Take the agent through a case, with `policy` deciding its tool calls.

        `context` holds the variables that the suite's setup set. `history` is what was said before the first turn.
        """
        trial = TrialContext(policy, case.time_limit, self._suite.max_steps, context)
        trial.model_params = self._suite.model_params
        self._watchdog.watch(trial, on_stuck and partial(self._abandon, trial, on_stuck))
        try:
            agent = await self._build(trial) if isinstance(self._agent, Factory) else self._agent
            adapter = self._make_adapter(agent, case, trial)
            adapter.history += history
            dialogue = Dialogue(adapter, trial)
            if trial.ending is None:
                await dialogue.run(case, self._user_model)
        finally:
            self._watchdog.forget(trial)

        trajectory = trial.close()
        trajectory.states, trajectory.outage = dialogue.states, dialogue.outage
        is_langchain = isinstance(agent, Runnable) and not self._is_endpoint
        # A function may wrap a graph whose model, being scripted, does not report the tools that it was offered.
        has_tools = bool(trajectory.tools) or (
            not isinstance(agent, Pregel) and any(map(_has_tool_node, list(trial.graphs.values())))
        )
        calls_are_visible = dialogue.reports_calls or has_tools or isinstance(agent, Pregel)
        trajectory.sees_tools = calls_are_visible or (is_langchain and bool(trajectory.models))
        # With a ToolNode, a result that came from no tool is a middleware's. Without, the agent ran the tool itself.
        bypassed = trial.recording.log.tools_run_outside_langchain()
        if bypassed and isinstance(agent, Pregel) and _has_tool_node(agent):
            bypassed = set()
        trajectory.guarded = trial.guarded or (not bypassed and (is_langchain or has_tools))
        return classify_errors(trajectory, trial, policy, bypassed, self._is_endpoint)

    def _abandon(self, stuck: TrialContext, on_stuck: OnStuck) -> None:
        """Report the trial that blocks the loop, and end the others so that they call no tool if it ever resumes."""
        stuck.time_out()
        for environment in list(self._environments):
            environment.release()
        on_stuck(TrialOutput(stuck.close()))
        self._watchdog.end_all()

    async def _build(self, trial: TrialContext) -> Any:
        """Call the factory inside the trial, without counting its time. None if that ended the trial."""
        built = []

        async def build() -> None:
            try:
                agent = await in_thread(self._agent.build)
                agent = await agent if inspect.isawaitable(agent) else agent
            except Exception as error:
                raise EvaluatorError(f"The agent could not be built: {describe(error)}") from error
            check_agent(agent, self._suite)
            built.append(agent)

        trial.copies_store = True
        await trial.run(build(), timed=False)
        return built[0] if built else None

    def _make_adapter(self, agent: Any, case: Case, trial: TrialContext) -> AgentAdapter:
        if not isinstance(agent, Runnable):
            return AgentAdapter(agent, self._suite, trial)
        adapter: RunnableAdapter
        if isinstance(agent, Pregel):
            adapter = GraphAdapter(agent, self._suite, trial, multi_turn=bool(case.turns or case.user))
        else:
            adapter = RunnableAdapter(agent, self._suite, trial)
        adapter.sync_only = self._sync_only
        return adapter


def _has_tool_node(graph: Graph) -> bool:
    from langgraph.prebuilt import ToolNode

    graphs = (graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True)))
    return any(isinstance(node.bound, ToolNode) for each in graphs for node in getattr(each, "nodes", {}).values())
