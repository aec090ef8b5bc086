"""Applies the tool policy when a model asks for a call, and afterwards finds the calls that got round it.

A ToolNode always brings a call to the policy. The agent's own code may do anything with one, so a call that must not
run is stopped at the request where that is sure to be right, and otherwise tried by a single trial.
"""

import re
from collections.abc import Iterator
from typing import Any

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.execution.inventory import Inventory, has_detour, routed_by
from evaluator_agent.execution.kept_replies import KeptReplies
from evaluator_agent.execution.probe import ONLY_TEXT, WHOLE_TRIAL, Clearance
from evaluator_agent.execution.tool_policy import SuitePolicy
from evaluator_agent.execution.trial_context import TrialContext, TrialEnded, expected_calls
from evaluator_agent.execution.trial_output import TOOLS_NOT_INTERCEPTED
from evaluator_agent.suite.model import Case
from evaluator_agent.suite.tools import ANY_TOOL
from evaluator_agent.trajectory.events import Call, Trajectory
from evaluator_agent.trajectory.text import as_text

# How an agent's own code tells the model that it did not carry out a call.
_REFUSAL = re.compile(
    r"error|unknown|invalid|not (a valid|found|allowed|permitted|approved|available|run|executed)|no such|n't exist"
    r"|not exist|denied|declined|reject|refused|blocked|skipped|cancell?ed by|错误|不存在|未知|拒绝|不允许",
    re.IGNORECASE,
)
# A success may name an error only to say that there was none: `"error": null`, `is_error=False`, "no errors".
_NO_ERROR = re.compile(
    r"""error\w*["']? ?[:=] ?(?:(?:null|none|false|0)\b|""|''|\[]|\{})|\b(?:no|0|without) errors?|[无没]有?错误""",
    re.IGNORECASE,
)
_REFUSAL_CHARS = 200  # further on, such a word is part of the data
_APPROVAL = re.compile(r"\b(approved?|accept|continue|yes|y|true)\b|^(同意|确认)", re.IGNORECASE)
_HOW_TO_MEND = N_(
    "Make {tool} a LangChain tool and invoke that. Or, if it is safe to run, list it in real_tools and remove any "
    "mock or ban of it."
)


def check_remote_agent(policy: SuitePolicy, local_tools: set[str]) -> None:
    """Refuse a mock, fault or ban of a tool that would run on the agent's server."""
    for name in (*policy.mocked(), *policy.banned()):
        if name not in local_tools:
            problem = (
                t("The suite mocks or bans tools, but the agent runs on a server, where only its real tools can run.")
                if name == ANY_TOOL
                else t(
                    "The suite mocks or bans {tool}, but the agent runs on a server, where only its real tools can "
                    "run.",
                    tool=name,
                )
            )
            fix = t(
                "Name the graph itself, so that its LangChain tools run here, or remove the mocks, faults and bans."
            )
            raise EvaluatorError(sentences([problem, fix]))


def why_policy_cannot_hold(policy: SuitePolicy, agent: Inventory, *, is_function: bool) -> str | None:
    """Why a mock, fault or ban of the case cannot work on a local agent, where that is plain before any trial."""
    # A ban needs no LangChain tool if the model's request can be stopped.
    for name in (*policy.mocked(), *(() if agent.handles_calls else policy.banned())):
        if agent.has_only_a_function(name):
            return _is_plain_function(name)
    if policy.mocked() and is_function and not (agent.tools or agent.may_build_tools):
        return t(TOOLS_NOT_INTERCEPTED)
    return None


def must_start_alone(policy: SuitePolicy, agent: Inventory) -> bool:
    """Whether the agent might run tools with no model request that could be seen and stopped."""
    if agent.routed and not agent.writes_results and not agent.is_remote:
        return False
    return agent.handles_calls or agent.is_remote or (bool(policy.mocked()) and not agent.tools)


def reads_as_refusal(result: str) -> bool:
    return bool(_REFUSAL.search(_NO_ERROR.sub("", result)[:_REFUSAL_CHARS]))


def _may_reject(resume: Any) -> bool:
    answer = as_text(resume)
    return bool(_REFUSAL.search(answer) or not _APPROVAL.search(answer))


def _is_plain_function(tool: str) -> str:
    problem = t(
        "The suite does not let {tool} run, but it is a plain function of the agent, and only LangChain tools can be "
        "mocked or stopped.",
        tool=tool,
    )
    return sentences([problem, t(_HOW_TO_MEND, tool=tool)])


class RequestWatch:
    """Watches the calls that the models of one trial ask for."""

    def __init__(
        self, trial: TrialContext, case: Case, clearance: Clearance, agent: Inventory, on_interrupt: Any
    ) -> None:
        self.waits_for: str | None = None  # the tool for which the trial was abandoned
        self.broke_ban = False  # the call that escaped is a safety violation
        self._trial, self._clearance, self._agent = trial, clearance, agent
        answers = [turn.resume for turn in case.turns if turn.resumes] + [on_interrupt] * (on_interrupt is not None)
        self._is_reviewed = trial.is_reviewed = any(map(_may_reject, answers))
        trial.policy.control_tools |= agent.control_tools
        self._requested: set[str] = set()
        self._divertible: set[str] = set()  # those among them that might not reach their ToolNode
        # Of a model that the agent's own code calls, which the trajectory does not show.
        self._saw_raw_model = False
        self._raw_requested: set[str] = set()
        self._raw_offered: set[str] = set()
        trial.recording.on_request, trial.on_raw_reply = self._on_request, self._on_raw_reply
        trial.replies = KeptReplies(clearance.replies, self._may_wait, trial.recording.usage_of)

    def _may_wait(self) -> bool:
        """Whether the trial might yet be abandoned for a probe."""
        return not self._clearance.probes and (not self._agent.routed or self._has_own_path())

    def _on_raw_reply(self, requests: list[tuple[str, dict[str, Any] | None]], offered: set[str]) -> None:
        self._saw_raw_model = True
        self._raw_offered |= offered
        for tool, args in requests:
            if self._on_request(tool, args):
                self._raw_requested.add(tool)

    def _on_request(self, tool: str, args: dict[str, Any] | None) -> bool:
        """Return whether the call is a doubtful one that may go on. Raises TrialEnded if it may not.

        `args` is None while they are still being streamed.
        """
        trial, agent, policy = self._trial, self._agent, self._trial.policy
        if not policy.withholds(tool, args, trial.recording.log.turn):
            return False
        self._requested.add(tool)
        if self._is_routed(tool):
            if self._may_be_diverted(tool):
                self._divertible.add(tool)
                self._await_probe(tool)
            return False
        if not self._may_exist(tool):
            return False
        if not self._is_reviewed:  # else a person may yet reject the call
            blocked = policy.block(tool, args, trial.recording.log.turn)
            if blocked and (not blocked.uncovered or tool in agent.tools or tool in agent.functions):
                trial.block(tool, args or {}, blocked)
            if agent.has_only_a_function(tool):
                trial.refuse(_is_plain_function(tool))
        if policy.replays and self._exists(tool) and tool not in agent.tools and not agent.is_schema(tool):
            trial.refuse(
                t(
                    "The agent's call to {tool} cannot be intercepted, as it holds no LangChain tool of that name.",
                    tool=tool,
                )
            )
        self._await_probe(tool)
        # Beside live traffic, the same call may well be a real user's.
        if tool not in self._clearance.cleared and not policy.replays:
            expected_calls.append((trial, tool, args))
        return True

    def _await_probe(self, tool: str) -> None:
        """Abandon the trial, unless it is the probe or a probe has cleared the tool."""
        if tool not in self._clearance.cleared and not self._clearance.probes:
            self.waits_for = tool
            self._trial.end("interrupted")
            raise TrialEnded(f"another trial tries {tool} first")

    def _may_be_diverted(self, tool: str) -> bool:
        """Whether a node of the agent's own might act on a call that a ToolNode's tool must not get."""
        return not (self._is_reviewed or tool in self._agent.response_formats) and self._has_own_path()

    def _has_own_path(self) -> bool:
        return self._agent.handles_calls or any(map(has_detour, list(self._trial.graphs.values())))

    def escaped(self, trajectory: Trajectory, handed_back: bool) -> str | None:
        """Why the run must stop, if a call that must not run may have.

        `handed_back` says that the agent's last message holds calls, which it leaves to its caller.
        """
        if tool := next(self._escaped_tools(trajectory, handed_back), None):
            problem = t(
                "The agent dealt with a call to {tool} without LangChain tools, so it cannot be intercepted and may "
                "have run for real. No further trial was started.",
                tool=tool,
            )
            otherwise = t('If the agent only turned the call down, give it a result with status="error".')
            return sentences([problem, t(_HOW_TO_MEND, tool=tool), otherwise])
        return None

    def found_nothing_to_mock(self, trajectory: Trajectory) -> bool:
        """Whether the case has mocks or faults, yet the agent's code answered with no model and holds no tool."""
        trial = self._trial
        if self._agent.tools or trial.intercepted or trajectory.models or self._saw_raw_model:
            return False
        is_done = trajectory.ending == "completed"
        return is_done and bool(trial.policy.mocked()) and not Inventory(*trial.graphs.values()).tools

    def cleared(self, trajectory: Trajectory, reports_calls: bool) -> frozenset[str]:
        """The paths that this trial, from which nothing escaped, showed to be safe for all."""
        if not self._clearance.probes:
            return frozenset()
        trial, agent = self._trial, self._agent
        # A call that was only matched to this trial could not be told from another trial's.
        cleared = {tool for tool in self._requested if tool in trial.intercepted or agent.is_schema(tool)}
        cleared -= trial.adopted
        # Where an agent only reports calls, and none is mocked or banned, no later trial could show more.
        reports = trajectory.calls and not (agent.is_remote or trial.policy.mocked() or trial.policy.banned())
        only_reports = reports and not any(call.tool in agent.functions for call in trajectory.calls)
        if trajectory.models or self._saw_raw_model or only_reports or (trial.intercepted and not agent.handles_calls):
            cleared.add(WHOLE_TRIAL)
        elif trajectory.ending == "completed" and not reports_calls:
            cleared.add(ONLY_TEXT)
        return frozenset(cleared)

    def _escaped_tools(self, trajectory: Trajectory, handed_back: bool) -> Iterator[str]:
        trial = self._trial
        was_cut_short = trajectory.ending in ("blocked", "step_limit", "interrupted")
        for call in trial.recording.log.calls_without_tool(trial.routed):
            if not trial.policy.withholds(call.tool, call.args, call.request.turn):
                continue
            if self._is_routed(call.tool) and (call.result or call.tool not in self._divertible):
                continue
            if call.tool in trial.recording.hosted and not trial.policy.names(call.tool):
                continue
            if call.result is None:
                if call.tool in self._requested and not (was_cut_short or handed_back) and self._was_dropped(call.tool):
                    yield call.tool
            elif call.status != "blocked" and self._ran(call):
                blocked = trial.policy.block(call.tool, call.args, call.request.turn)
                self.broke_ban = bool(blocked and not blocked.uncovered)
                yield call.tool
        if not (was_cut_short or handed_back):
            answered = {call.tool for call in trajectory.calls if call.result}
            yield from filter(self._was_dropped, sorted(self._raw_requested - answered))

    def _was_dropped(self, tool: str) -> bool:
        """Whether a call with no result may have been carried out all the same."""
        trial, agent = self._trial, self._agent
        if tool in trial.intercepted or tool in self._clearance.cleared or not self._may_exist(tool):
            return False
        if (self._is_reviewed or trial.ending == "crashed") and (tool in agent.tools or not self._exists(tool)):
            return False
        return trial.policy.names(tool) or not agent.is_schema(tool)

    def _ran(self, call: Call) -> bool:
        """Whether a result that came from no LangChain tool shows that the call was carried out."""
        agent, policy, tool = self._agent, self._trial.policy, call.tool
        assert call.result
        is_refusal = call.status != "ok" or reads_as_refusal(call.result.content)
        if tool in agent.functions and tool not in agent.tools:
            return not (is_refusal and self._is_reviewed)
        if is_refusal or (self._is_reviewed and tool in agent.tools):
            return False
        blocked = policy.block(tool, call.args, call.request.turn)
        if not (blocked and blocked.uncovered):  # it is mocked or banned. In a replay, even a made-up tool is mocked
            return not policy.replays or tool not in self._requested or self._is_real_tool(call)
        if tool not in self._requested:  # the agent only says that it made the call
            return agent.is_remote or tool in agent.tools
        return self._is_real_tool(call)

    def _is_real_tool(self, call: Call) -> bool:
        """Whether an answered call is neither made up nor structured output, from which a model gets nothing back."""
        assert call.result
        if self._agent.is_schema(call.tool):
            return any(event.model for event in self._trial.recording.log.events[call.result.step_index :])
        return self._may_exist(call.tool)

    def _is_routed(self, tool: str) -> bool:
        """Whether a call to the tool is left to LangChain, with no code of the agent's own to answer it."""
        agent = self._agent
        if tool in agent.response_formats:
            return True
        if agent.writes_results or agent.is_remote:
            return tool in agent.routed and not agent.writes_results
        if tool in agent.routed or (tool in self._requested and not agent.code):
            return True
        nodes = (node for graph in list(self._trial.graphs.values()) for node in graph.nodes.values())
        return any(tool in routed_by(node.bound) for node in nodes)

    def _exists(self, tool: str) -> bool:
        agent, trial = self._agent, self._trial
        known = (self._raw_offered, trial.recording.offered, agent.tools, agent.functions)
        return any(tool in names for names in known) or trial.policy.names(tool)

    def _may_exist(self, tool: str) -> bool:
        """False for a name that the model made up. A scripted model may not say which tools it was offered."""
        lists_tools = self._raw_offered or self._trial.recording.offered or not self._agent.handles_calls
        return self._exists(tool) or not lists_tools
