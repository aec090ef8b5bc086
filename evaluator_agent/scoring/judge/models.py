"""Which models sit as the judge, and what identifies each."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.models.build import TIMEOUT_SECONDS, chat_model, model_name, pin_temperature, split_provider
from evaluator_agent.suite.model import JudgeSpec, ModelSpec

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

Model: TypeAlias = "Runnable[Any, Any]"
JudgeChoice: TypeAlias = "str | ModelSpec | Model | Sequence[str | ModelSpec | Model] | None"

_ENDPOINT_FIELDS = ("openai_api_base", "azure_endpoint", "deployment_name", "anthropic_api_url", "base_url", "api_base")
_FAMILIES = {
    "GPT": r"gpt|\bo\d\b",
    "Claude": "claude",
    "Gemini": "gemini|gemma",
    "DeepSeek": "deepseek",
    "Qwen": "qwen|qwq",
    "Llama": r"(?<!o)llama",
    "Mistral": "[a-z]+[sx]tral",
    "GLM": "glm",
    "Kimi": "kimi|moonshot",
}


class JudgeModel(Struct):
    model: Model
    name: str
    identity: list[Any]  # class, name, endpoint and sampling parameters
    # Whether the identity says everything about it. Two scripted models, say, can differ in what it does not show.
    known: bool
    temperature: float | None


def choose_members(spec: JudgeSpec, override: JudgeChoice) -> list[JudgeModel]:
    """The override if there is one, else the suite's model and panel."""
    if override is None:
        choices: Sequence[Any] = [*filter(None, [spec.model]), *spec.panel]
    else:
        choices = override if isinstance(override, list | tuple) else [override]
    return [_member(choice, spec) for choice in choices]


def family(name: str) -> str:
    """A well-known family, or else the first word of the name."""
    name = name.lower().rpartition("/")[2]
    known = (title for title, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split(r"[\W\d_]", name)[0] or name)


def _member(choice: Any, judge: JudgeSpec) -> JudgeModel:
    from langchain_core.globals import get_llm_cache
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable

    if isinstance(choice, str | ModelSpec):
        spec = _at_endpoint(ModelSpec(model=choice) if isinstance(choice, str) else choice, judge)
        model = chat_model(spec, timeout=judge.timeout or TIMEOUT_SECONDS, retries=0)
        return _described(model, spec.model, known=True)
    if isinstance(choice, BaseChatModel):
        model = pin_temperature(chat_model(choice))
        # LangChain's cache would hand an unreadable reply back for ever.
        if model.cache is not False and (model.cache or get_llm_cache()):
            model = model.model_copy(update={"cache": False})
        return _described(model, model_name(model), known=_is_plain_provider_model(model))
    if isinstance(choice, Runnable):
        return _described(choice, model_name(choice), known=False)
    raise EvaluatorError(f"A judge is a model's name, a chat model or a list of them, not {type(choice).__name__}.")


def _at_endpoint(spec: ModelSpec, judge: JudgeSpec) -> ModelSpec:
    """A model with no endpoint of its own uses the judge's, unless that serves another provider."""
    if spec.base_url or split_provider(spec.model)[0] != split_provider(judge.model or "")[0]:
        return spec
    return spec.model_copy(update={"base_url": judge.base_url, "api_key_env": spec.api_key_env or judge.api_key_env})


def _is_plain_provider_model(model: Model) -> bool:
    package = type(model).__module__.split(".")[0]
    own_transport = any(getattr(model, field, None) for field in ("http_client", "http_async_client"))
    return package in ("langchain_openai", "langchain_anthropic") and not own_transport


def _described(model: Model, name: str, known: bool) -> JudgeModel:
    temperature = getattr(model, "temperature", None)
    identity = [type(model).__qualname__, name, temperature]
    if known:
        client_url = getattr(getattr(model, "root_async_client", None), "base_url", None)
        endpoint = [str(value) for value in (client_url, *(getattr(model, f, None) for f in _ENDPOINT_FIELDS)) if value]
        identity += [endpoint, getattr(model, "_identifying_params", None)]
    return JudgeModel(model, name, identity, known, temperature)
