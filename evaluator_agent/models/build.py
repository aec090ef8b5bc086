"""Chat models from their names, and what their providers' failures mean. Importing this loads no model library."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.masking import Masker, remember_keys, remember_keys_of
from evaluator_agent.suite.model import ModelSpec

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

TIMEOUT_SECONDS = 180.0
OPENAI_URL = "https://api.openai.com/v1"
# The OpenAI client insists on a key, even for a server that wants none.
_NO_KEY = "none"
_FIXED_TEMPERATURE = re.compile(r"o\d|gpt-5(?!.*chat)")


def chat_model(
    spec: "str | ModelSpec | BaseChatModel", *, timeout: float = TIMEOUT_SECONDS, retries: int = 2, pinned: bool = True
) -> "BaseChatModel":
    """The model that `spec` names, never answered from LangChain's cache. A model object is returned as it is."""
    if isinstance(spec, str):
        spec = ModelSpec(model=spec)
    if not isinstance(spec, ModelSpec):
        remember_keys_of(spec)
        return spec
    provider, name = split_provider(spec.model)
    if not name:
        raise EvaluatorError(f"'{spec.model}' names no model. Write a model's name, or provider:model.")
    settings: dict[str, Any] = {"timeout": timeout, "max_retries": retries, "cache": False}
    settings |= _openai_access(spec) if provider == "openai" else _provider_access(spec)
    model = _build(provider, name, settings)
    remember_keys_of(model)
    return pin_temperature(model) if pinned else model


def split_provider(model: str) -> tuple[str, str]:
    """Provider and name. A prefix that LangChain does not know is part of the name, as in `qwen2.5:7b`."""
    prefix, colon, name = model.strip().partition(":")
    if colon:
        from langchain.chat_models.base import _BUILTIN_PROVIDERS

        if prefix in _BUILTIN_PROVIDERS:
            return prefix, name
    return "openai", model.strip()


def model_name(model: object) -> str:
    """What a model object calls itself."""
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def pin_temperature(model: "BaseChatModel") -> "BaseChatModel":
    """A copy at temperature 0, unless the model has its own temperature or takes none."""
    takes_one = (model.profile or {}).get("temperature", True) and not _FIXED_TEMPERATURE.match(model_name(model))
    unset = getattr(model, "temperature", 0) is None
    return model.model_copy(update={"temperature": 0}) if takes_one and unset else model


def _build(provider: str, name: str, settings: dict[str, Any]) -> "BaseChatModel":
    try:
        if provider == "openai":
            from langchain_openai import ChatOpenAI
            from openai import DefaultAsyncHttpxClient

            if not os.environ.get("OPENAI_PROXY"):
                # LangChain's own client closes itself on whichever event loop collects it, with a traceback.
                settings["http_async_client"] = DefaultAsyncHttpxClient()
            return ChatOpenAI(model=name, **settings)
        from langchain.chat_models import init_chat_model

        model: BaseChatModel = init_chat_model(name, model_provider=provider, **settings)
        return model
    except ImportError as error:
        raise EvaluatorError(f"The model '{provider}:{name}' needs a package that is missing. {error}") from error
    except Exception as error:  # each provider refuses a missing key or setting with an exception of its own
        raise EvaluatorError(f"The model '{provider}:{name}' cannot be set up. {describe(error)}") from error


def _openai_access(spec: ModelSpec) -> dict[str, str]:
    """OPENAI_API_KEY goes only to the endpoint that the environment pairs it with."""
    usual = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI_URL
    url = (spec.base_url or usual).strip()
    origin = _origin(url)
    if spec.api_key_env:
        key = _named_key(spec.model, spec.api_key_env)
    elif origin == _origin(usual) and os.environ.get("OPENAI_API_KEY", "").strip():
        key = _named_key(spec.model, "OPENAI_API_KEY")
    elif origin == _origin(OPENAI_URL):
        raise EvaluatorError(
            f"The model '{spec.model}' needs a key. Set OPENAI_API_KEY, and OPENAI_BASE_URL if it is not OpenAI's; "
            "or give it a base_url or api_key_env in the suite."
        )
    else:
        key = _NO_KEY
    return {"base_url": url, "api_key": key}


def _provider_access(spec: ModelSpec) -> dict[str, str]:
    access = {"base_url": spec.base_url, "api_key": _NO_KEY} if spec.base_url else {}
    return access | ({"api_key": _named_key(spec.model, spec.api_key_env)} if spec.api_key_env else {})


def _named_key(model: str, variable: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise EvaluatorError(
            f"api_key_env of the model '{model}' takes the name of an environment variable, not a key."
        )
    key = os.environ.get(variable, "").strip()
    if not key:
        raise EvaluatorError(f"The model '{model}' takes its key from {variable}, which is not set. Set it.")
    remember_keys([key])
    if not (key.isascii() and key.isprintable()):
        raise EvaluatorError(f"{variable} holds characters that no API key has. Copy the key again.")
    return key


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname:
            remember_keys([parts.password])
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    raise EvaluatorError(f"'{url}' is not a model endpoint's address. Write it like http://localhost:8000/v1.")


class Outage(Struct, frozen=True):
    """A failure of a model's provider, which says nothing of whoever asked."""

    message: str  # the cause and the fix
    fatal: bool = False  # asking again cannot help
    unreachable: bool = False  # no connection was made
    rate_limited: bool = False
    timed_out: bool = False
    retry_after: float | None = None  # seconds


_SDKS = ("openai", "anthropic")
_STATUS_OF = {
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelNotFoundError": 404,
    "ModelRateLimitError": 429,
    "ModelAPIError": 500,
}
_REFUSALS = {
    401: "refused the API key (401). Check OPENAI_API_KEY; a base_url in the suite gets its key from api_key_env",
    402: "wants payment (402). Top up the account",
    403: "denied access (403). Check that the key may use this model",
    404: "knows no such model or path (404). Check the model's name, and the base URL, which often ends in /v1",
}
# Not the bare word "quota": some providers use it for a limit by the minute.
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance)|exceeded your current quota|credit balance|余额不足", re.I)


def outage(error: BaseException) -> Outage | None:
    """The provider's failure behind an exception, if there is one. A tool's own HTTP error is not one."""
    return next(filter(None, map(_outage, _causes(error))), None)


def why_no_answer(error: BaseException) -> str:
    """For the user, after a call to a model has raised."""
    return Masker().text(failure.message if (failure := outage(error)) else describe(error))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = set(), [error]
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else filter(None, [cause.__cause__])


def _outage(error: BaseException) -> Outage | None:
    # By name, so that no provider's package need be installed or imported.
    kinds = {
        kind.__name__ for kind in type(error).__mro__ if kind.__module__.split(".")[0] in (*_SDKS, "langchain_core")
    }
    if not kinds & {"ModelError", "APIError"}:
        return None
    url = getattr(getattr(error, "request", None), "url", None)
    endpoint = "The model's endpoint" + (f" at {urlsplit(str(url)).netloc.rpartition('@')[2]}" if url else "")
    if kinds & {"ModelTimeoutError", "APITimeoutError", "ModelConnectionError", "APIConnectionError"}:
        return _connection_outage(error, kinds, endpoint)
    status = getattr(error, "status_code", None) or next((_STATUS_OF[k] for k in kinds if k in _STATUS_OF), 0)
    said = f"It said: {' '.join(str(error).split())[:300]}"
    if status in _REFUSALS:
        return Outage(f"{endpoint} {_REFUSALS[status]}. {said}", fatal=True)
    if _NO_CREDIT.search(str(error)) and _retry_after(error) is None:
        return Outage(f"{endpoint} has no quota left for this key. Top up the account. {said}", fatal=True)
    if status == 429:
        message = f"{endpoint} limits the rate of calls (429). Lower --concurrency, or try later. {said}"
        return Outage(message, rate_limited=True, retry_after=_retry_after(error))
    if status >= 500 or status == 408:
        return Outage(f"{endpoint} failed ({status}). Try again later. {said}", retry_after=_retry_after(error))
    return None


def _connection_outage(error: BaseException, kinds: set[str], endpoint: str) -> Outage:
    beneath = {type(cause).__name__ for cause in _causes(error)} - {type(error).__name__}
    timed_out = bool(kinds & {"ModelTimeoutError", "APITimeoutError"})
    if beneath & {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"} or not (beneath or timed_out):
        message = f"{endpoint} cannot be reached. Check the base URL (OPENAI_BASE_URL), and that the server is up."
        return Outage(message, unreachable=True)
    what = "timed out" if timed_out else "dropped the connection"
    return Outage(f"{endpoint} {what}. Lower --concurrency, or try later.", timed_out=timed_out)


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * seconds
    return None
