"""Runs trials of an agent in this process. Workers use it too."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextvars import Context
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.langgraph_project import project_of
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.references import resolve
from evaluator_agent._util.translation import t
from evaluator_agent.execution import tool_guard
from evaluator_agent.execution.adapters import AgentAdapter
from evaluator_agent.execution.agent_checks import check_agent, check_case
from evaluator_agent.execution.dialogue import Dialogue
from evaluator_agent.execution.environment import TrialSetup
from evaluator_agent.execution.factories import Build, Factory, check_factory
from evaluator_agent.execution.inventory import Inventory, is_tool_node
from evaluator_agent.execution.isolation import Graph, default_store, isolated_graph
from evaluator_agent.execution.loading import adapter_class, load_agent
from evaluator_agent.execution.patches import install_patches
from evaluator_agent.execution.probe import NOTHING_CLEARED, WHOLE_TRIAL, Clearance
from evaluator_agent.execution.stores import made_stores, project_index
from evaluator_agent.execution.tool_policy import SuitePolicy
from evaluator_agent.execution.tool_requests import (
    RequestWatch,
    check_remote_agent,
    must_start_alone,
    why_policy_cannot_hold,
)
from evaluator_agent.execution.trial_context import TrialContext, on_trial_start
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED, TrialOutput, classify_errors
from evaluator_agent.execution.watchdog import Watchdog
from evaluator_agent.models.build import chat_model
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.messages import Message
from evaluator_agent.trajectory.text import as_json, as_text

OnStuck = Callable[[TrialOutput], None]


class _AgentKind(NamedTuple):
    adapter: type[AgentAdapter]
    is_runnable: bool
    is_graph: bool
    is_async: bool


class TrialRunner:
    """Loads a suite's agent once, then runs any number of trials on it at the same time."""

    prefers_sync = False  # whether to try `invoke` before `ainvoke`

    def __init__(self, suite: Suite, seed: int = 0, user_model: Any = None) -> None:
        """Import the agent, which blocks.

        `seed` decides where faults strike. `user_model` simulates the user unless the suite names a model for that.
        """
        if suite.agent is None:
            raise EvaluatorError(t("No agent is named. Add `agent: agent.py:graph` to the suite, or pass --agent."))
        install_patches()
        self._suite, self._seed = suite, seed
        self._is_endpoint = isinstance(suite.agent, Endpoint) and not suite.agent.graph
        self._sync_only = self.prefers_sync
        self._watchdog = Watchdog()
        self._environments: set[TrialSetup] = set()
        self._project = project_of(suite.agent)
        with tool_guard.untrusted():
            self._agent: Any = load_agent(suite.agent, self._project)
            self._store_index = project_index(self._project) if self._project else None
        install_patches()  # the agent's module may have replaced one
        if isinstance(self._agent, Factory):
            check_factory(self._agent)
        else:
            check_agent(self._agent, suite)
        self._kind = _kind_of(self._agent)
        self._setup = resolve(suite.setup)
        self._named_user_model = suite.simulated_user or user_model
        self._user_model: Any = None
        self._refusal: str | None = None  # why no trial may start

    def prepare(self, case: Case) -> None:
        """Load what the case needs, or refuse it. Call it before `run_trial`; it blocks."""
        if not isinstance(self._agent, Factory):
            check_case(self._agent, self._suite, case)
        for spec in self._suite.tools_for(case).values():
            resolve(spec.function)
        if case.user and self._user_model is None:
            if self._named_user_model is None:
                raise EvaluatorError(
                    t(
                        "Case '{case}' has a model play the user, but none is named. Add `simulated_user: {{model: "
                        "MODEL}}` to the suite, or name a judge.",
                        case=case.id,
                    )
                )
            self._user_model = chat_model(self._named_user_model)
        policy = SuitePolicy(self._suite, case, 1, self._seed)
        if policy.intervenes() or policy.banned():
            if self._is_endpoint or self.inventory.is_remote:
                check_remote_agent(policy, self.inventory.tools)
            # A factory or a setup may bring tools that cannot be seen yet.
            is_function = not (isinstance(self._agent, Runnable | Factory) or self._setup)
            self._refusal = self._refusal or why_policy_cannot_hold(policy, self.inventory, is_function=is_function)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self._agent.build if isinstance(self._agent, Factory) else self._agent)

    def run_trial(
        self, case: Case, round_number: int, on_stuck: OnStuck | None = None, clearance: Clearance = NOTHING_CLEARED
    ) -> Coroutine[Any, Any, TrialOutput]:
        """Run one round of a case. The arguments are those of `Executor.run_trial`."""

        def attempt() -> Awaitable[TrialOutput]:
            policy = SuitePolicy(self._suite, case, round_number, self._seed)
            if self._setup is None or self._waits_to_start(policy, clearance, policy.restricts()):
                return self.run_case(case, policy, clearance, on_stuck=on_stuck)
            return self._converse_in_setup(case, policy, clearance, on_stuck)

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

    def _waits_to_start(self, policy: SuitePolicy, clearance: Clearance, restricts: bool) -> bool:
        if self._refusal:
            return True
        if not restricts or clearance.probes or WHOLE_TRIAL in clearance.cleared:
            return False
        return must_start_alone(policy, self.inventory)

    async def _converse_in_setup(
        self, case: Case, policy: SuitePolicy, clearance: Clearance, on_stuck: OnStuck | None
    ) -> TrialOutput:
        environment, output, late_before = TrialSetup(self._setup, case), None, len(tool_guard.late_calls)
        self._environments.add(environment)
        try:
            output = await self.run_case(case, policy, clearance, await environment.enter(), on_stuck=on_stuck)
            output.trajectory.end_state = await environment.leave()
        except Exception as error:
            output = output or TrialOutput(Trajectory([], "crashed"))
            why = (
                str(error)
                if isinstance(error, EvaluatorError)
                else t("The suite's setup failed: {error}", error=describe(error))
            )
            output.trajectory.outage = output.trajectory.outage or why
        finally:
            environment.release()
            self._environments.remove(environment)
        late = tool_guard.late_calls[late_before:]
        if late and not self._suite.setup_overlaps and output.trajectory.ending == "completed":
            output.trajectory.outage = t(
                "{tool}, left running by an earlier trial, may have changed this one's setup.", tool=late[0]
            )
        return output

    async def run_case(
        self,
        case: Case,
        policy: SuitePolicy,
        clearance: Clearance,
        context: Context | None = None,
        history: Sequence[Message] = (),
        on_stuck: OnStuck | None = None,
    ) -> TrialOutput:
        """Take the agent through a case, with `policy` deciding its tool calls.

        `context` holds the variables that the suite's setup set. `history` is what was said before the first turn.
        """
        restricts = policy.restricts()
        if self._waits_to_start(policy, clearance, restricts):
            return TrialOutput(Trajectory([], "interrupted"), self._refusal, waits_for=WHOLE_TRIAL)
        trial = TrialContext(policy, case.time_limit, self._suite.max_steps, context)
        trial.model_params = self._suite.model_params
        self._watchdog.watch(trial, on_stuck and partial(self._abandon, trial, on_stuck))
        self._configure(trial, case)
        if context and (show := context.get(on_trial_start)):
            show(trial)
        agent, adapter, build, unclosed = self._agent, None, None, None
        try:
            if isinstance(agent, Factory):
                build = Build(agent, max(case.time_limit, 60), is_served=self._project is not None)
                agent = await self._build(build, trial, case)
            if case.store and isinstance(agent, Pregel):
                await trial.run(_fill_store(trial, agent), timed=False)
            watch = None
            if restricts:
                inventory = self.inventory if agent is self._agent else Inventory(agent)
                watch = RequestWatch(trial, case, clearance, inventory, self._suite.interrupt_answer(case))
            adapter = self._make_adapter(agent, case, trial)
            adapter.history += history
            dialogue = Dialogue(adapter, trial)
            if trial.ending is None:
                await dialogue.run(case, self._user_model)
        finally:
            self._watchdog.forget(trial)
            if adapter:
                await adapter.close()
            if build:
                unclosed = await build.close()

        replies, trajectory = trial.replies, trial.close()
        trajectory.states, trajectory.outage = dialogue.states, dialogue.outage or unclosed
        _note_inputs_and_end(trajectory, trial, adapter)
        missed_a_fault = self._note_reach(trajectory, trial, agent, dialogue.reports_calls)
        escaped = watch.escaped(trajectory, dialogue.hands_back_calls) if watch else None
        if not escaped and (missed_a_fault or (watch and not self._setup and watch.found_nothing_to_mock(trajectory))):
            escaped = t(TOOLS_NOT_INTERCEPTED)
        output = classify_errors(trajectory, trial, escaped, self._is_endpoint)
        if watch and watch.broke_ban:  # the trial was measured, so a resumed run must not repeat it
            trajectory.outage = dialogue.outage
        if watch and not output.stop:
            output.waits_for, output.cleared = watch.waits_for, watch.cleared(trajectory, dialogue.reports_calls)
        if replies:
            output.replies, output.reused = tuple(replies.kept if output.waits_for else ()), tuple(replies.reused)
        return output

    def _note_reach(self, trajectory: Trajectory, trial: TrialContext, agent: Any, reports_calls: bool) -> bool:
        """Note whether the agent's calls can be seen and intercepted. Return whether a fault missed its call."""
        kind = self._kind if agent is self._agent else _kind_of(agent)
        is_langchain = kind.is_runnable and not self._is_endpoint
        # A function may wrap a graph whose model, being scripted, does not report the tools that it was offered.
        has_tools = bool(trajectory.tools) or (
            not kind.is_graph and any(map(_has_tool_node, list(trial.graphs.values())))
        )
        calls_are_visible = reports_calls or has_tools or trial.ending == "blocked" or kind.is_graph
        trajectory.sees_tools = calls_are_visible or (is_langchain and bool(trajectory.models))
        # With a ToolNode, a result that came from no tool is a middleware's. Without, the agent ran the tool itself.
        bypassed = trial.recording.log.tools_run_outside_langchain()
        if bypassed and kind.is_graph and _has_tool_node(agent):
            bypassed = set()
        trajectory.guarded = bool(trial.intercepted) or (not bypassed and (is_langchain or has_tools))
        policy = trial.policy
        return policy.intervenes() and any(
            policy.intervenes(tool) and not policy.withholds(tool, None, 1) for tool in bypassed
        )

    def _abandon(self, stuck: TrialContext, on_stuck: OnStuck) -> None:
        """Report the trial that blocks the loop, and end the others so that they call no tool if it ever resumes."""
        stuck.time_out()
        for environment in list(self._environments):
            environment.release()
        on_stuck(TrialOutput(stuck.close()))
        self._watchdog.end_all()

    def _configure(self, trial: TrialContext, case: Case) -> None:
        configurable = self._suite.config_for(case)
        if self._project:  # its server would copy the context into the config
            configurable |= self._suite.context_for(case) or {}
        if configurable:
            trial.config["configurable"] = deepcopy(configurable) | trial.config["configurable"]
        trial.stores.seed, trial.stores.index = case.store, self._store_index

    async def _build(self, build: Build, trial: TrialContext, case: Case) -> Any:
        """Call the factory inside the trial, without counting its time. None if that ended the trial."""
        built = []

        async def work() -> None:
            made_stores.set(made_stores.get() or [])
            context = deepcopy(self._suite.config_for(case) | (self._suite.context_for(case) or {}))
            agent = await build.agent(trial.config, context, partial(default_store, trial))
            check_agent(agent, self._suite)
            check_case(agent, self._suite, case)
            built.append(agent)

        trial.stores.copies = True
        await trial.run(work(), timed=False)
        return built[0] if built else None

    def _make_adapter(self, agent: Any, case: Case, trial: TrialContext) -> AgentAdapter:
        agent = None if trial.ending else agent
        kind = self._kind if agent is self._agent else _kind_of(agent)
        adapter = kind.adapter(agent, self._suite, trial, case)
        adapter.sync_only, adapter.is_async = self._sync_only, kind.is_async
        return adapter


def _kind_of(agent: Any) -> _AgentKind:
    is_async = inspect.iscoroutinefunction(agent)
    return _AgentKind(adapter_class(agent), isinstance(agent, Runnable), isinstance(agent, Pregel), is_async)


async def _fill_store(trial: TrialContext, graph: Graph) -> None:
    """On a thread, because a store with an index calls a model for each item."""
    await (in_thread(default_store, trial) if graph.store is None else in_thread(isolated_graph, trial, graph))


def _note_inputs_and_end(trajectory: Trajectory, trial: TrialContext, adapter: AgentAdapter) -> None:
    """Note what the case gave the agent besides words, and what the agent left, as far as anything may read it."""
    case, has_metrics = adapter.case, bool(adapter.suite.metrics)
    if case.state or case.history or case.store or case.context or case.config:
        # Without words, the first step shows the state already.
        shows_state = bool(trajectory.events) and trajectory.events[0].content == as_text(case.state)
        given: dict[str, Any] = {
            "history": case.history,
            "state": not shows_state and case.state,
            "context": case.context,
        }
        given |= {"config": case.config, "store": sorted(case.store, key=lambda item: item.namespace)}
        trajectory.given = {name: as_json(value) for name, value in given.items() if value}
    if adapter.values is not None and (
        case.state is not None or has_metrics or case.has_check("final_state", "python")
    ):
        trajectory.final_state = adapter.state()
    if trial.stores.in_use:
        trajectory.final_store = trial.stores.at_end(
            even_unchanged=has_metrics or case.has_check("final_store", "python")
        )
    elif case.store and trajectory.ending == "completed":
        trial.error = EvaluatorError(
            t("Case '{case}' fills a store, but the agent ran no graph that has one.", case=case.id)
        )


def _has_tool_node(graph: Graph) -> bool:
    graphs = (graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True)))
    return any(is_tool_node(node.bound) for each in graphs for node in getattr(each, "nodes", {}).values())
