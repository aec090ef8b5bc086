"""Builds a chat model from its name, and decides which API key its endpoint may get."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit
from weakref import WeakSet

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.masking import remember_keys, remember_model_keys
from evaluator_agent._util.translation import t
from evaluator_agent.models.params import Model, Params, merge_params, with_params
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model_specs import ModelSpec

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import Runnable

    from evaluator_agent.models.openai_chat import ChatOpenAI

TIMEOUT_SECONDS = 180.0
OPENAI_URL = "https://api.openai.com/v1"
# The OpenAI client insists on a key, even for a server that wants none.
_NO_KEY = "none"
_NO_TEMPERATURE_MODELS = re.compile(r"o\d|gpt-5(?!.*chat)")
# These would change which model is asked, or where its key goes.
_NOT_PARAMS = {
    *("model", "model_name", "messages", "base_url", "api_key"),
    *("openai_api_base", "openai_api_key", "api_base", "anthropic_api_url", "azure_endpoint"),
}
_default_clients: WeakSet[object] = WeakSet()


def chat_model(
    spec: Model, *, timeout: float = TIMEOUT_SECONDS, retries: int = 2, pinned: bool = True
) -> "BaseChatModel":
    """Builds the model that `spec` names, with LangChain's cache off. A model object is returned as it is.

    `timeout` (seconds) and `retries` go to the provider's client. `pinned` applies `pin_temperature`, unless
    the spec's `params` name a temperature.
    """
    if isinstance(spec, str):
        spec = ModelSpec(model=spec)
    if not isinstance(spec, ModelSpec):
        remember_model_keys(spec)
        return spec
    provider, name = split_provider(spec.model)
    if not name:
        raise EvaluatorError(t("'{model}' names no model. Write a model's name, or provider:model.", model=spec.model))
    settings: dict[str, Any] = {"timeout": timeout, "max_retries": retries, "cache": False}
    settings |= model_access(spec)
    model = _build(provider, name, settings, spec.params)
    remember_model_keys(model)
    return pin_temperature(model) if pinned and "temperature" not in spec.params else model


def model_and_judge(model: Any, judge: Any, params: Params | None) -> tuple[Any, Any]:
    """Gives `params` to the model, and to a judge that is named at the same provider."""
    model = with_params(model, params)
    if params and isinstance(judge, str) and split_provider(judge)[0] == split_provider(model.model)[0]:
        judge = with_params(judge, params)
    return model, judge


def batch_model(spec: ModelSpec, *, timeout: float = TIMEOUT_SECONDS) -> "BaseChatModel":
    """Builds the model as `chat_model` would, but with no key: it only gives its name and settings to batch files."""
    provider, name = split_provider(spec.model)
    if provider != "openai" or not name:
        raise EvaluatorError(
            t(
                "Batch files are in OpenAI's format, so '{model}' cannot judge by them. Give the model's name as the "
                "server that runs the batch knows it, with no provider.",
                model=spec.model,
            )
        )
    settings = {"timeout": timeout, "max_retries": 0, "cache": False, "api_key": _NO_KEY}
    model = _build(provider, name, settings | {"base_url": (spec.base_url or _default_url()).strip()}, spec.params)
    return model if "temperature" in spec.params else pin_temperature(model)


def batch_params(model: object) -> dict[str, Any]:
    """The settings that a `batch_model` puts into the body of each request."""
    return cast("ChatOpenAI", model).body_params()


def endpoint_model(endpoint: Endpoint) -> "BaseChatModel":
    """Builds the client for an agent behind an OpenAI-compatible endpoint."""
    assert endpoint.model
    url = endpoint.url.rstrip("/").removesuffix("/chat/completions")
    access = _openai_access(ModelSpec(model=endpoint.model, base_url=url, api_key_env=endpoint.api_key_env))
    # A retry could repeat what the agent did behind the endpoint.
    settings = {**access, "max_retries": 0, "use_responses_api": False}
    return _build(
        "openai", endpoint.model, settings | ({"streaming": True} if endpoint.stream else {}), endpoint.params
    )


def model_access(spec: ModelSpec) -> dict[str, str]:
    """The `base_url` and `api_key` of a model. One that is left out is the provider's own default."""
    return _openai_access(spec) if split_provider(spec.model)[0] == "openai" else _provider_access(spec)


def split_provider(model: str) -> tuple[str, str]:
    """Splits `provider:name`. A prefix that LangChain does not know is part of the name, as in `qwen2.5:7b`."""
    prefix, colon, name = model.strip().partition(":")
    if colon:
        from langchain.chat_models.base import _parse_model

        with suppress(ValueError):
            if _parse_model(f"{prefix}:", None) == ("", prefix):
                return prefix, name
    return "openai", model.strip()


def model_name(model: object) -> str:
    """The name that a model object gives itself, or else the name of its class."""
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def pin_temperature(model: "BaseChatModel") -> "BaseChatModel":
    """Returns a copy at temperature 0, unless the model has its own temperature or takes none."""
    profile = getattr(model, "profile", None) or {}  # new in langchain-core 1.1
    accepted = profile.get("temperature", True) and not _NO_TEMPERATURE_MODELS.match(model_name(model))
    unset = getattr(model, "temperature", 0) is None
    return model.model_copy(update={"temperature": 0}) if accepted and unset else model


def without_streaming(model: "Runnable[Any, Any]") -> "Runnable[Any, Any]":
    """Returns a copy that a streaming callback cannot switch to the streaming API, which may report no usage."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables.base import RunnableBindingBase

    if isinstance(model, RunnableBindingBase):  # what `bind`, `with_config` and `with_retry` return
        return model.model_copy(update={"bound": without_streaming(model.bound)})
    # Some models answer only in a stream, so one that was told to stream still does.
    if isinstance(model, BaseChatModel) and not getattr(model, "streaming", False):
        return model.model_copy(update={"disable_streaming": True})
    return model


def is_default_client(client: object) -> bool:
    """Whether `chat_model` made this HTTP client, so that it hides no transport of the user's."""
    return client in _default_clients


def _build(provider: str, name: str, settings: dict[str, Any], params: Params) -> "BaseChatModel":
    if refused := sorted(_NOT_PARAMS.intersection(params)):
        raise EvaluatorError(
            t(
                "The params of the model '{name}' cannot hold {param}. Name a model, its endpoint and its key with "
                "`model`, `base_url` and `api_key_env`.",
                name=name,
                param=refused[0],
            )
        )
    try:
        if provider == "openai":
            from evaluator_agent.models.openai_chat import ChatOpenAI, http_clients

            if not os.environ.get("OPENAI_PROXY"):
                settings |= (clients := http_clients())
                _default_clients.update(clients.values())
                if "http_socket_options" in ChatOpenAI.model_fields:
                    settings["http_socket_options"] = ()  # with any, it warns that HTTPS_PROXY is ignored
            return ChatOpenAI(model=name, **settings | _as_fields(ChatOpenAI, params))
        from langchain.chat_models import init_chat_model

        model: BaseChatModel = init_chat_model(name, model_provider=provider, **{**settings, **params})
        return model
    except ImportError as error:
        raise EvaluatorError(
            t(
                "The model '{provider}:{name}' needs a package that is missing. {error}",
                provider=provider,
                name=name,
                error=error,
            )
        ) from error
    except Exception as error:  # each provider refuses a missing key or setting with an exception of its own
        raise EvaluatorError(
            t(
                "The model '{provider}:{name}' cannot be set up. {error}",
                provider=provider,
                name=name,
                error=describe(error),
            )
        ) from error


def _as_fields(client: "type[BaseChatModel]", params: Params) -> dict[str, Any]:
    """The params as fields of the OpenAI client. One that it has no field for goes into the request's body."""
    known = {*client.model_fields, *(field.alias for field in client.model_fields.values())}
    params = {"streaming" if name == "stream" else name: value for name, value in params.items()}
    unknown = {name: value for name, value in params.items() if name not in known}
    fields = {name: value for name, value in params.items() if name in known}
    return merge_params(fields, {"extra_body": unknown}) if unknown else fields


def _default_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI_URL


def _openai_access(spec: ModelSpec) -> dict[str, str]:
    """The URL and key to use. OPENAI_API_KEY goes only to the scheme, host and port that the environment names."""
    default_url = _default_url()
    url = (spec.base_url or default_url).strip()
    origin = _origin(url)
    if spec.api_key_env:
        key = _key_from_env(spec.model, spec.api_key_env)
    elif origin == _origin(default_url) and os.environ.get("OPENAI_API_KEY", "").strip():
        key = _key_from_env(spec.model, "OPENAI_API_KEY")
    elif origin == _origin(OPENAI_URL):
        raise EvaluatorError(
            t(
                "The model '{model}' needs a key. Set OPENAI_API_KEY, and OPENAI_BASE_URL if it is not OpenAI's; or "
                "give it a base_url or api_key_env in the suite.",
                model=spec.model,
            )
        )
    else:
        key = _NO_KEY
    return {"base_url": url, "api_key": key}


def _provider_access(spec: ModelSpec) -> dict[str, str]:
    access = {"base_url": spec.base_url, "api_key": _NO_KEY} if spec.base_url else {}
    return access | ({"api_key": _key_from_env(spec.model, spec.api_key_env)} if spec.api_key_env else {})


def _key_from_env(model: str, variable: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise EvaluatorError(
            t("api_key_env of the model '{model}' takes the name of an environment variable, not a key.", model=model)
        )
    key = os.environ.get(variable, "").strip()
    if not key:
        raise EvaluatorError(
            t(
                "The model '{model}' takes its key from {variable}, which is not set. Set it.",
                model=model,
                variable=variable,
            )
        )
    remember_keys([key])
    if not (key.isascii() and key.isprintable()):
        raise EvaluatorError(
            t("{variable} holds characters that no API key has. Copy the key again.", variable=variable)
        )
    return key


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname:
            remember_keys([parts.password])
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    raise EvaluatorError(
        t("'{url}' is not a model endpoint's address. Write it like http://localhost:8000/v1.", url=url)
    )
