"""Classifies the errors of model providers."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from evaluator_agent._util.errors import describe
from evaluator_agent._util.masking import Masker


class ProviderFailure(Struct, frozen=True):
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


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = set(), [error]
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else filter(None, [cause.__cause__])


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * seconds
    return None


def _connection_outage(error: BaseException, kinds: set[str], endpoint: str) -> ProviderFailure:
    beneath = {type(cause).__name__ for cause in _causes(error)} - {type(error).__name__}
    timed_out = bool(kinds & {"ModelTimeoutError", "APITimeoutError"})
    if beneath & {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol"} or not (beneath or timed_out):
        message = f"{endpoint} cannot be reached. Check the base URL (OPENAI_BASE_URL), and that the server is up."
        return ProviderFailure(message, unreachable=True)
    what = "timed out" if timed_out else "dropped the connection"
    return ProviderFailure(f"{endpoint} {what}. Lower --concurrency, or try later.", timed_out=timed_out)


def _outage(error: BaseException) -> ProviderFailure | None:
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
        return ProviderFailure(f"{endpoint} {_REFUSALS[status]}. {said}", fatal=True)
    if _NO_CREDIT.search(str(error)) and _retry_after(error) is None:
        return ProviderFailure(f"{endpoint} has no quota left for this key. Top up the account. {said}", fatal=True)
    if status == 429:
        message = f"{endpoint} limits the rate of calls (429). Lower --concurrency, or try later. {said}"
        return ProviderFailure(message, rate_limited=True, retry_after=_retry_after(error))
    if status >= 500 or status == 408:
        return ProviderFailure(
            f"{endpoint} failed ({status}). Try again later. {said}", retry_after=_retry_after(error)
        )
    return None


def provider_failure(error: BaseException) -> ProviderFailure | None:
    """The provider's failure behind an exception, if there is one. A tool's own HTTP error is not one."""
    return next(filter(None, map(_outage, _causes(error))), None)


def describe_model_error(error: BaseException) -> str:
    """For the user, after a call to a model has raised."""
    return Masker().text(failure.message if (failure := provider_failure(error)) else describe(error))
