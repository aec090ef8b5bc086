"""Classifies the exceptions that a call to a model raises, and words them for the user."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from evaluator_agent._util.errors import describe
from evaluator_agent._util.masking import Masker

_LIBRARIES = ("openai", "anthropic", "langchain_core")
_LANGCHAIN_STATUSES = {
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelNotFoundError": 404,
    "ModelRateLimitError": 429,
    "ModelAPIError": 500,
}
_FATAL_STATUSES = {
    401: "refused the API key (401). Check OPENAI_API_KEY; a base_url in the suite gets its key from api_key_env",
    402: "wants payment (402). Top up the account",
    403: "denied access (403). Check that the key may use this model",
    404: "knows no such model or path (404). Check the model's name, and the base URL, which often ends in /v1",
}
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error"}  # OpenAI's and llama.cpp's
# The last resort, for providers that give no code. The bare word "quota" also stands for a limit by the minute.
_NO_QUOTA_TEXT = re.compile(r"insufficient[_ ](quota|balance)|exceeded your current quota|credit balance|余额不足")
_OVERFLOW_TEXT = re.compile(r"context.(length|size|window)|too long|input length")


class ProviderFailure(Struct, frozen=True):
    """A failure on the provider's side, for which neither the agent nor the request is to blame."""

    message: str  # the cause and the fix
    fatal: bool = False  # a retry cannot help
    unreachable: bool = False  # no connection was made
    rate_limited: bool = False
    timed_out: bool = False
    retry_after: float | None = None  # seconds


class _ErrorBody:
    """What the provider's response says. An exception that carries no response has only `text`."""

    def __init__(self, error: BaseException) -> None:
        body = getattr(error, "body", None)
        fields = body if isinstance(body, dict) else {}
        self.status: int | None = getattr(error, "status_code", None)
        self.codes = {str(fields.get("code")), str(fields.get("type"))}
        self.param = fields.get("param")
        self.text = str(body or error).lower()


def provider_failure(error: BaseException) -> ProviderFailure | None:
    """Finds a provider's failure in an exception or its causes. A tool's own HTTP error is not one."""
    return next(filter(None, map(_classify, _causes(error))), None)


def describe_model_error(error: BaseException) -> str:
    """Words an exception from a model call for the user, with API keys masked."""
    return Masker().text(failure.message if (failure := provider_failure(error)) else describe(error))


def is_context_overflow(error: BaseException) -> bool:
    """Whether the prompt was too long for the model."""
    body = _ErrorBody(error)
    if "ContextOverflowError" in _class_names(error) or body.status == 413 or body.codes & _OVERFLOW_CODES:
        return True
    return bool(_OVERFLOW_TEXT.search(body.text))


def is_temperature_refused(error: BaseException) -> bool:
    body = _ErrorBody(error)
    return body.param == "temperature" if body.param else "temperature" in body.text


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = set(), [error]
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else filter(None, [cause.__cause__])


def _class_names(error: BaseException) -> set[str]:
    """The error's base classes from model libraries. Comparing names spares us from importing those libraries."""
    return {base.__name__ for base in type(error).__mro__ if base.__module__.split(".")[0] in _LIBRARIES}


def _classify(error: BaseException) -> ProviderFailure | None:
    classes = _class_names(error)
    if not classes & {"ModelError", "APIError"}:
        return None
    url = getattr(getattr(error, "request", None), "url", None)
    endpoint = "The model's endpoint" + (f" at {urlsplit(str(url)).netloc.rpartition('@')[2]}" if url else "")
    timed_out = bool(classes & {"ModelTimeoutError", "APITimeoutError"})
    if timed_out or classes & {"ModelConnectionError", "APIConnectionError"}:
        return _connection_failure(error, endpoint, timed_out)
    body, retry_after = _ErrorBody(error), _retry_after(error)
    status = body.status or next((code for name, code in _LANGCHAIN_STATUSES.items() if name in classes), 0)
    said = f"It said: {' '.join(str(error).split())[:300]}"
    if status in _FATAL_STATUSES:
        return ProviderFailure(f"{endpoint} {_FATAL_STATUSES[status]}. {said}", fatal=True)
    if retry_after is None and ("insufficient_quota" in body.codes or _NO_QUOTA_TEXT.search(body.text)):
        return ProviderFailure(f"{endpoint} has no quota left for this key. Top up the account. {said}", fatal=True)
    if status == 429:
        message = f"{endpoint} limits the rate of calls (429). Lower --concurrency, or try later. {said}"
        return ProviderFailure(message, rate_limited=True, retry_after=retry_after)
    if status >= 500 or status == 408:
        return ProviderFailure(f"{endpoint} failed ({status}). Try again later. {said}", retry_after=retry_after)
    return None


def _connection_failure(error: BaseException, endpoint: str, timed_out: bool) -> ProviderFailure:
    causes = {type(cause).__name__ for cause in _causes(error)} - {type(error).__name__}
    if causes & {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"} or not (causes or timed_out):
        message = f"{endpoint} cannot be reached. Check the base URL (OPENAI_BASE_URL), and that the server is up."
        return ProviderFailure(message, unreachable=True)
    what = "timed out" if timed_out else "dropped the connection"
    return ProviderFailure(f"{endpoint} {what}. Lower --concurrency, or try later.", timed_out=timed_out)


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * seconds
    return None
