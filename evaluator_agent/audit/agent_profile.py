"""Finds an agent's system prompt and tools, with no real tool run and no request sent to its model."""

from contextlib import suppress
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langchain_core.utils.function_calling import convert_to_openai_tool
from msgspec import Struct

from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.translation import t
from evaluator_agent.audit.coverage import expected_tools, recent_runs
from evaluator_agent.execution.inventory import Inventory
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.runner import TrialRunner
from evaluator_agent.execution.trial_context import TrialEnded, current_trial
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.agents import role_by_name
from evaluator_agent.trajectory.hosted import hosted_tool_name
from evaluator_agent.trajectory.text import message_text

_MAX_TRAJECTORIES_READ = 200
_MAX_EXAMPLE_CHARS = 400
_PROBE_SECONDS = 60
_MODEL_BUILDERS = {"init_chat_model", "create_agent", "create_react_agent", "create_deep_agent"}


class ToolProfile(Struct, omit_defaults=True):
    description: str = ""
    parameters: dict[str, Any] | None = None  # a JSON Schema
    example_result: str = ""  # from a stored run
    mockable: bool = False
    steers: bool = False  # a hand-off or the like, which a mock would break


class AgentProfile(Struct):
    prompts: list[str] = []
    tools: dict[str, ToolProfile] = {}
    offered: set[str] = set()  # the tools of the first request; others may be a sub-agent's, or unused
    notes: list[str] = []

    def add_prompt(self, prompt: str) -> None:
        if prompt.strip() and not any(prompt in known for known in self.prompts):
            self.prompts.append(prompt)


class _FirstRequest(BaseCallbackHandler):
    """Reads the agent's first request to a model, and ends the trial before it is sent."""

    raise_error = True

    def __init__(self, profile: AgentProfile, user_text: str) -> None:
        self.profile, self.user_text, self.seen = profile, user_text, False

    def on_llm_start(self, serialized: Any, prompts: list[str], **kwargs: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], **kwargs)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.seen = True
        # A chain may put its instructions around the user's words.
        for message in [each for each in messages[0] if isinstance(each, SystemMessage)] or messages[0][-1:]:
            if (text := message_text(message.content)) != self.user_text:
                self.profile.add_prompt(text)
        if not (kwargs.get("options") or {}).get("ls_structured_output_format"):
            for tool in (kwargs.get("invocation_params") or {}).get("tools") or ():
                if isinstance(tool, dict) and not hosted_tool_name(tool):
                    _add_tool(self.profile, tool)
                    self.profile.offered.add((tool.get("function") or tool).get("name", ""))
        if trial := current_trial.get():
            trial.end("blocked")
        raise TrialEnded("only the agent's first request was wanted")


_first_request: ContextVar[_FirstRequest | None] = ContextVar("evaluator_agent_first_request", default=None)
register_configure_hook(_first_request, inheritable=True)


def runner_without_real_tools(suite: Suite) -> TrialRunner:
    """Imports the agent. Only the suite's mocks may answer its calls."""
    return TrialRunner(suite.model_copy(update={"real_tools": (), "faults": ()}))


def read_profile(suite: Suite, runner: TrialRunner, store: str | Path) -> AgentProfile:
    """Joins what the agent's objects, its first request, the suite and the suite's latest run in `store` show."""
    profile, inventory = AgentProfile(), runner.inventory
    for part in inventory.parts:
        if isinstance(part, BaseTool) and part.name in inventory.tools:
            profile.tools[part.name] = ToolProfile(part.description, mockable=True)
            with suppress(Exception):  # an argument's type may have no JSON Schema
                _add_tool(profile, convert_to_openai_tool(part))
    if _can_be_stopped(suite, inventory):
        _read_first_request(suite, runner, profile)
    else:
        profile.notes.append(
            t("The agent was not started, as it may act outside LangChain, where nothing can stop it.")
        )
    for part in inventory.parts:  # those of sub-agents too
        if isinstance(part, SystemMessage):
            profile.add_prompt(message_text(part.content))
    _read_latest_run(suite, store, profile)
    for name in sorted(expected_tools(suite) | set(() if suite.real_tools == "all" else suite.real_tools)):
        profile.tools.setdefault(name, ToolProfile())
    for name, spec in (*suite.tools.items(), *(item for case in suite.cases for item in (case.tools or {}).items())):
        tool = profile.tools.setdefault(name, ToolProfile())
        tool.description, tool.mockable = tool.description or spec.description or "", tool.mockable or spec.mocked
    for name in inventory.response_formats:
        profile.tools.pop(name, None)
    for name, tool in profile.tools.items():
        tool.steers = name in inventory.control_tools or bool(role_by_name(name))
        tool.mockable = tool.mockable and not (tool.steers or inventory.is_remote)
    return profile


def _add_tool(profile: AgentProfile, offered: dict[str, Any]) -> None:
    definition = offered.get("function") or offered
    if isinstance(name := definition.get("name"), str):
        schema = definition.get("parameters") or definition.get("input_schema")
        profile.tools[name] = ToolProfile(definition.get("description") or "", schema, mockable=True)


def _can_be_stopped(suite: Suite, inventory: Inventory) -> bool:
    """Whether the agent goes through LangChain to reach its model and its tools."""
    if isinstance(suite.agent, Endpoint) or inventory.is_remote or inventory.has_raw_client:
        return False
    types = (part if isinstance(part, type) else type(part) for part in inventory.parts)
    has_model = any(BaseLanguageModel in each.__mro__ for each in types)
    return has_model or bool(inventory.routed or inventory.words & _MODEL_BUILDERS)


def _read_first_request(suite: Suite, runner: TrialRunner, profile: AgentProfile) -> None:
    # An existing case has the state and the context that the agent needs.
    usable = (
        case for case in suite.cases if case.set != "holdout" and (case.task_description or case.turns or case.state)
    )
    case = next(usable, None) or Case(id="first-request", task_description="Hello.")
    case = case.model_copy(update={"turns": case.turns[:1], "faults": (), "timeout": _PROBE_SECONDS})
    reader = _FirstRequest(profile, (case.turns[0].user if case.turns else case.task_description) or "")
    runner.prepare(case)

    async def start() -> str | None:
        _first_request.set(reader)
        output = await runner.run_trial(case, 1, clearance=Clearance(probes=True))
        errors = (event.content for event in output.trajectory.events if event.event_type == "system_error")
        return output.stop or output.trajectory.outage or next(errors, None)

    problem = run_sync(start())
    if problem and not reader.seen:
        profile.notes.append(
            t("The agent stopped before it asked its model: {problem}", problem=one_line(problem, 300))
        )


def _read_latest_run(suite: Suite, store: str | Path, profile: AgentProfile) -> None:
    for run in recent_runs(store, suite)[:1]:
        if run.header.options.get("release"):  # what holdout cases showed must not shape the others
            return
        for _, trajectory in islice(run.trajectories(), _MAX_TRAJECTORIES_READ):
            if not profile.prompts:
                profile.add_prompt(trajectory.system_prompt)
            is_described = any(tool.parameters for tool in profile.tools.values())
            for name, description in trajectory.tools.items():
                if not is_described:  # else the run may only show a tool that has since been removed
                    profile.tools.setdefault(name, ToolProfile(description, mockable=bool(trajectory.guarded)))
            for call in trajectory.own_calls:
                tool = (
                    profile.tools.get(call.tool) if is_described else profile.tools.setdefault(call.tool, ToolProfile())
                )
                if tool and call.result and call.status == "ok" and not call.result.fault:
                    tool.example_result = tool.example_result or one_line(call.result.content, _MAX_EXAMPLE_CHARS)
