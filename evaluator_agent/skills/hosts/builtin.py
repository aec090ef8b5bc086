"""The built-in host. Like a real one, it shows a skill's body only once the model opens it."""

import re
from collections.abc import Awaitable, Callable
from html import escape
from typing import Any
from weakref import WeakSet

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from evaluator_agent.execution.trial_context import current_trial
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.in_process import InProcessHost, SpareTheSkill, trial_prompt
from evaluator_agent.skills.hosts.names import STANDARD_TOOLS, our_call
from evaluator_agent.skills.hosts.tools import current_workspace, tools_for
from evaluator_agent.skills.mocks import MockedTools
from evaluator_agent.skills.workspace import Workspace
from evaluator_agent.suite.model import Suite

_ROLE = "You are a capable assistant. Do what the user asks, with tools where they help."
_SKILLS_GUIDE = (
    "Skills hold instructions for particular tasks. When a task fits a skill's description, call activate_skill "
    "with its name before you start, and follow what it says."
)
_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal", re.IGNORECASE)
_NOT_SEEN = "[The provider of this model refused the image, so it cannot be shown.]"


class Builtin(InProcessHost):
    name = "builtin"

    def agent(self, client: BaseChatModel, catalog: SkillCatalog, suite: Suite) -> Any:
        mocks = MockedTools(suite, STANDARD_TOOLS)
        middleware = [trial_prompt(catalog), mocks, _UsualNames(), SpareTheSkill(), _ShowImages()]
        prompt = "\n\n".join(filter(None, (_ROLE, _catalog_prompt(catalog))))
        return create_agent(client, tools_for(catalog), system_prompt=prompt, middleware=middleware)


class _UsualNames(AgentMiddleware):
    """Turns a call to Bash, Read and the like into one to our tool, so that no ban or mock has a way round it."""

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        return self._renamed(handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return self._renamed(await handler(request))

    def _renamed(self, response: ModelResponse) -> ModelResponse:
        reply, trial = response.result[0], current_trial.get()
        assert trial and isinstance(reply, AIMessage)
        for call in reply.tool_calls:
            if (ours := our_call(call["name"], call["args"])) != (call["name"], call["args"]):
                call["name"], call["args"] = ours
                with trial.recording.lock:
                    trial.recording.log.rename(call["id"] or "", *ours)
        return response


class _ShowImages(AgentMiddleware):
    """Shows each viewed image in a message after its tool's result, unless the provider refuses images."""

    def __init__(self) -> None:
        self._refused: WeakSet[Workspace] = WeakSet()  # by trial, as the cause may be one broken image

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        shown = self._with_images(request)
        try:
            return handler(shown)
        except Exception as error:
            self._raise_unless_about_images(error, request, shown)
        return handler(self._with_images(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        shown = self._with_images(request)
        try:
            return await handler(shown)
        except Exception as error:
            self._raise_unless_about_images(error, request, shown)
        return await handler(self._with_images(request))

    def _raise_unless_about_images(self, error: Exception, request: ModelRequest, shown: ModelRequest) -> None:
        if len(shown.messages) == len(request.messages) or not _ABOUT_IMAGES.search(str(error)):
            raise error
        self._refused.add(current_workspace.get())

    def _with_images(self, request: ModelRequest) -> ModelRequest:
        messages: list[AnyMessage] = []
        images: list[Any] = []
        for message, following in zip(request.messages, [*request.messages[1:], None], strict=True):
            if isinstance(message, ToolMessage) and message.artifact and current_workspace.get() in self._refused:
                message = message.model_copy(update={"content": _NOT_SEEN})
            elif isinstance(message, ToolMessage) and message.artifact:
                images.append({"type": "image_url", "image_url": {"url": message.artifact}})
            messages.append(message)
            if images and not isinstance(following, ToolMessage):  # nothing may come between parallel results
                messages.append(HumanMessage(images))
                images = []
        return request.override(messages=messages)


def _catalog_prompt(catalog: SkillCatalog) -> str:
    entries = [
        f"<skill>\n<name>{escape(name, False)}</name>\n"
        f"<description>{escape(skill.description or '', False)}</description>\n"
        f"<location>{escape(catalog.mount_path(name), False)}/{skill.file.name}</location>\n</skill>"
        for name, skill in catalog.skills.items()
        if not skill.manual_only
    ]
    return "\n".join([_SKILLS_GUIDE, "<available_skills>", *entries, "</available_skills>"]) if entries else ""
