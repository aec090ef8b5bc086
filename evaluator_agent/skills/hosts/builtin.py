"""The agent that a skill is tried in. Like a real host, it shows a skill's body only once the model opens it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    after_agent,
    before_model,
    dynamic_prompt,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable
from langgraph.runtime import Runtime

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent.models.errors import (
    NoAnswer,
    ProviderFailure,
    describe_model_error,
    is_context_overflow,
    model_failure,
)
from evaluator_agent.models.reply_checks import finish_reason, hit_token_limit, reply_failure
from evaluator_agent.skills.cases import OwnedCase
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.tools import TOOLS, current_workspace
from evaluator_agent.skills.sandbox import WORK_MOUNT, Sandbox
from evaluator_agent.skills.work_files import WorkFiles
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Case

_SYSTEM_PROMPT = (
    "You are a capable assistant. Do what the user asks, with tools where they help. "
    f"Your work folder is {WORK_MOUNT}: save files there. "
    "There is no network."
)
_NO_USER = "Nobody can answer questions, so finish the task on your own."
_SKILLS_GUIDE = (
    "Skills hold instructions for particular tasks. When a task fits a skill's description, call activate_skill "
    "with its name before you start, and follow what it says."
)


@contextmanager
def _as_provider_failure() -> Iterator[None]:
    """The host writes every request, so a refused one is not the skill's doing, unless it filled the context."""
    try:
        yield
    except Exception as error:  # each provider has exceptions of its own
        if (failure := model_failure(error)) is None and is_context_overflow(error):
            raise
        raise NoAnswer(failure or ProviderFailure(describe_model_error(error), refused=True)) from error


def _whole(request: ModelRequest, response: ModelResponse) -> ModelResponse:
    """Raises NoAnswer unless the model read all of the prompt, and all of its reply came back."""
    reply = response.result[0]
    if failure := reply_failure([SystemMessage(request.system_prompt or ""), *request.messages], reply):
        raise NoAnswer(failure)
    if hit_token_limit(finish_reason(reply)):
        message = "The reply was cut off at the model's limit of output tokens. Raise max_tokens with --model-param."
        raise NoAnswer(ProviderFailure(message, refused=True))
    return response


class _SpareTheSkill(AgentMiddleware):
    """Leaves a trial unscored if its model's provider fails."""

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        with _as_provider_failure():
            return _whole(request, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        with _as_provider_failure():
            return _whole(request, await handler(request))


class HostAgent:
    """Builds one run's agent, and the suite `setup` that gives each trial a work folder.

    With `trigger_test`, a trial ends as soon as the model opens the skill that the case belongs to.
    """

    def __init__(
        self, catalog: SkillCatalog, sandbox: Sandbox | None, cases: list[OwnedCase], trigger_test: bool
    ) -> None:
        self._catalog, self._sandbox, self._trigger_test = catalog, sandbox, trigger_test
        self._cases = {owned.case.id: owned for owned in cases}
        # A skill that only the user may open is given to the model, as if the user had opened it.
        self._preloaded = [name for name, skill in catalog.skills.items() if skill.manual_only]
        self._prompt = "\n\n".join(
            filter(None, (_SYSTEM_PROMPT, _catalog_prompt(catalog), *map(catalog.instructions, self._preloaded)))
        )

    def agent(self, model: BaseChatModel, mocks: AgentMiddleware) -> Runnable[Any, Any]:
        @dynamic_prompt
        def prompt(request: ModelRequest) -> str:
            case = current_workspace.get().case
            files = ", ".join(file.target for file in case.files)
            alone = "" if case.user or len(case.turns) > 1 else _NO_USER
            parts = (self._prompt, alone, files and f"The user put these in the work folder: {files}")
            return "\n\n".join(filter(None, parts))

        @before_model(can_jump_to=["end"])
        def stop_once_opened(state: AgentState[Any], runtime: Runtime) -> dict[str, Any] | None:
            return {"jump_to": "end"} if self._opened_target(current_workspace.get()) else None

        @after_agent
        def mark_finished(state: AgentState[Any], runtime: Runtime) -> None:
            current_workspace.get().finished = True

        middleware: list[Any] = [prompt, stop_once_opened, mark_finished] if self._trigger_test else [prompt]
        return create_agent(model, TOOLS, middleware=[*middleware, mocks, _SpareTheSkill()])

    @contextmanager
    def setup(self, case: Case) -> Iterator[Callable[[], dict[str, Any]]]:
        owned = self._cases[case.id]
        with scratch_folder() as folder:
            workspace = Workspace(folder, self._catalog, self._sandbox, case)
            workspace.mark_opened(self._preloaded)
            current_workspace.set(workspace)
            try:
                files = WorkFiles(workspace, owned.skill.folder)
                yield (lambda: self._choice(workspace)) if self._trigger_test else files.end_state
            finally:
                workspace.close()

    def _opened_target(self, workspace: Workspace) -> bool:
        return self._cases[workspace.case.id].skill.name in workspace.opened

    def _choice(self, workspace: Workspace) -> dict[str, Any]:
        if not workspace.finished and not self._opened_target(workspace):
            # Raising leaves the trial unscored, so that a time-out does not count as a missed trigger.
            raise EvaluatorError("The trial ended before the model had opened the skill or answered without it.")
        return {"opened": list(workspace.opened)}


def _catalog_prompt(catalog: SkillCatalog) -> str:
    entries = [
        f"<skill>\n<name>{escape(name, False)}</name>\n"
        f"<description>{escape(skill.description or '', False)}</description>\n"
        f"<location>{escape(catalog.mount_path(name), False)}/{skill.file.name}</location>\n</skill>"
        for name, skill in catalog.skills.items()
        if not skill.manual_only
    ]
    return "\n".join([_SKILLS_GUIDE, "<available_skills>", *entries, "</available_skills>"]) if entries else ""
