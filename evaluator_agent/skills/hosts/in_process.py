"""What the hosts that are LangChain agents share: their model, their prompt, and whose fault a model's error is."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, dynamic_prompt
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from evaluator_agent._util.translation import t
from evaluator_agent.models.build import chat_model, model_name
from evaluator_agent.models.errors import (
    NoAnswer,
    ProviderFailure,
    describe_model_error,
    is_context_overflow,
    model_failure,
)
from evaluator_agent.models.params import Model
from evaluator_agent.models.reply_checks import finish_reason, hit_token_limit, reply_failure
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.base import Host, HostModel, case_instructions
from evaluator_agent.skills.hosts.tools import current_workspace


class InProcessHost(Host[BaseChatModel]):
    def connect(self, model: Model) -> HostModel[BaseChatModel]:
        client = chat_model(model, pinned=False)
        return HostModel(model, model_name(client), client)


def trial_prompt(catalog: SkillCatalog) -> AgentMiddleware[Any, Any]:
    """Adds to the system prompt what the case needs said, and each skill that only the user may open."""
    preloaded = [catalog.instructions(name) for name, skill in catalog.skills.items() if skill.manual_only]

    @dynamic_prompt
    def prompt(request: ModelRequest) -> str:
        return "\n\n".join(
            filter(None, (request.system_prompt, *preloaded, case_instructions(current_workspace.get())))
        )

    return prompt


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
        message = t("The reply was cut off at the model's limit of output tokens. Raise max_tokens with --model-param.")
        raise NoAnswer(ProviderFailure(message, refused=True))
    return response


class SpareTheSkill(AgentMiddleware):
    """Leaves a trial unscored if its model's provider fails."""

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        with _as_provider_failure():
            return _whole(request, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        with _as_provider_failure():
            return _whole(request, await handler(request))
