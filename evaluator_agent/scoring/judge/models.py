"""Builds the judge's models, and works out what identifies each in the cache."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.models.build import (
    TIMEOUT_SECONDS,
    batch_model,
    chat_model,
    is_default_client,
    model_name,
    pin_temperature,
    split_provider,
)
from evaluator_agent.models.params import merge_params
from evaluator_agent.suite.model_specs import JudgeSpec, ModelSpec

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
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
    # Whether equal identities mean equal behaviour. They do not for two scripted models, say.
    cacheable: bool


def build_judge_models(spec: JudgeSpec, override: JudgeChoice, *, for_batch: bool = False) -> list[JudgeModel]:
    """Builds the models that `override` names, or without one the suite's model and panel."""
    if override is None:
        choices: Sequence[Any] = [*filter(None, [spec.model]), *spec.panel]
    else:
        choices = override if isinstance(override, list | tuple) else [override]
    return [_build(choice, spec, for_batch) for choice in choices]


def model_family(name: str) -> str:
    """The well-known family that a model's name belongs to, or else the name's first word."""
    name = name.lower().rpartition("/")[2]
    known = (title for title, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split(r"[\W\d_]", name)[0] or name)


def _build(choice: Any, judge: JudgeSpec, for_batch: bool) -> JudgeModel:
    from langchain_core.globals import get_llm_cache
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable

    if isinstance(choice, str | ModelSpec):
        spec = _with_judge_endpoint(ModelSpec(model=choice) if isinstance(choice, str) else choice, judge)
        timeout = judge.timeout or TIMEOUT_SECONDS
        model = batch_model(spec, timeout=timeout) if for_batch else chat_model(spec, timeout=timeout, retries=0)
        built = _identify(model, spec.model, cacheable=True)
        built.identity += [spec.params] if spec.params else []  # not every provider's class lists its own
        return built
    if for_batch:
        raise EvaluatorError(
            t("Batch files need the judge's name, not a {kind}. Give it as text.", kind=type(choice).__name__)
        )
    if isinstance(choice, BaseChatModel):
        model = pin_temperature(chat_model(choice))
        # LangChain's cache would hand an unreadable reply back for ever.
        if model.cache is not False and (model.cache or get_llm_cache()):
            model = model.model_copy(update={"cache": False})
        return _identify(model, model_name(model), cacheable=_is_plain_provider_model(model))
    if isinstance(choice, Runnable):
        return _identify(choice, model_name(choice), cacheable=False)
    raise EvaluatorError(
        t("A judge is a model's name, a chat model or a list of them, not {kind}.", kind=type(choice).__name__)
    )


def _with_judge_endpoint(spec: ModelSpec, judge: JudgeSpec) -> ModelSpec:
    """A model with no endpoint of its own uses the judge's and its params, unless that serves another provider."""
    if spec.base_url or split_provider(spec.model)[0] != split_provider(judge.model or "")[0]:
        return spec
    key, params = spec.api_key_env or judge.api_key_env, merge_params(judge.params, spec.params)
    return spec.model_copy(update={"base_url": judge.base_url, "api_key_env": key, "params": params})


def _is_plain_provider_model(model: Model) -> bool:
    clients = (getattr(model, field, None) for field in ("http_client", "http_async_client"))
    own_transport = any(client and not is_default_client(client) for client in clients)
    packages = ("langchain_openai.", "langchain_anthropic.", "evaluator_agent.models.")
    return type(model).__module__.startswith(packages) and not own_transport


def _identify(model: Model, name: str, cacheable: bool) -> JudgeModel:
    identity = [type(model).__qualname__, name, getattr(model, "temperature", None)]
    if cacheable:
        client_url = getattr(getattr(model, "root_async_client", None), "base_url", None)
        endpoint = [str(value) for value in (client_url, *(getattr(model, f, None) for f in _ENDPOINT_FIELDS)) if value]
        identity += [endpoint, dict(cast("BaseChatModel", model)._identifying_params)]
    return JudgeModel(model, name, identity, cacheable)
