"""Classifies the exceptions that a call to a model raises, and words them for the user."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from evaluator_agent._util.errors import describe, request_of
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import N_, sentences, t

_LIBRARIES = ("openai", "anthropic", "groq", "ollama", "google", "langchain_core")
_LIBRARY_ERRORS = {"ModelError", "APIError", "ResponseError"}
_TIMEOUTS = {"ModelTimeoutError", "APITimeoutError", "TimeoutException", "ReadTimeoutError"}
_CONNECTION_ERRORS = {"ModelConnectionError", "APIConnectionError", "TransportError", "ConnectionError"}
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol", "ConnectionRefusedError"}
_WORDING_CHARS = 600  # past this, an error may be quoting the request
_LANGCHAIN_STATUSES = {
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelNotFoundError": 404,
    "ModelRateLimitError": 429,
    "ModelAPIError": 500,
}


class _Sign(Struct):
    """How providers mark one kind of error: by a code or type in the body, or else only by their wording."""

    codes: set[str]
    words: str

    def fits(self, body: "_ErrorBody") -> bool:
        return bool(self.codes & body.codes or re.search(self.words, body.text[:_WORDING_CHARS]))


_OVERFLOW = _Sign(
    {"context_length_exceeded", "exceed_context_size_error"}, r"context.(length|size|window)|too long|input length"
)
_FILTERED = _Sign(
    {"content_filter", "content_policy_violation", "data_inspection_failed", "DataInspectionFailed", "1301"},
    r"content exists risk|inappropriate content|considered high risk|content.(filter|management polic)"
    r"|violating our usage polic|flagged (by|for)|requires moderation|敏感内容",
)
_BAD_KEY = _Sign(
    {"invalid_api_key"},
    r"api[ _-]?key[ _](is )?(not valid|invalid|expired)|(invalid|incorrect|pass a valid) api[ _-]?key",
)
_UNKNOWN_MODEL = _Sign(
    {"model_not_found", "invalid_model", "1211"},
    r"\bmodel( \S+)? (is |was |does )?not (exist|found)|(unknown|invalid|unsupported) model\b|not a valid model"
    r"|supported api model names|has been (decommissioned|retired)|模型不存在",
)
_NO_CREDIT = _Sign(
    {"Arrearage", "1113", "exceeded_current_quota_error", "billing_not_active", "billing_hard_limit_reached"},
    r"insufficient[_ ]balance|credit balance|in good standing|free allocated quota|余额不足|欠费",
)
_REGION = _Sign({"FAILED_PRECONDITION"}, r"location is not supported")
_NO_QUOTA = _Sign({"insufficient_quota"}, r"insufficient[_ ]quota|exceeded your current quota")
# DashScope and Gemini word a limit by the minute as OpenAI words an empty account.
_QUOTA_BY_THE_MINUTE = re.compile(
    r"aliyun|alibabacloud|dashscope|allocated quota|throttling|google|resource_exhausted|per.?min"
)
_QUOTA_BY_THE_DAY = re.compile(r"quotaid\W+\w*perday|limit: 0\b")
# What no retry can fix: its usual status, how other providers mark it, and what to tell the user.
_SET_UP_FAULTS = (
    (
        401,
        _BAD_KEY,
        N_(
            "{endpoint} refused the API key{status}. Check OPENAI_API_KEY; a base_url in the suite gets its key from "
            "api_key_env."
        ),
    ),
    (402, _NO_CREDIT, N_("{endpoint} wants payment{status}. Top up the account.")),
    (403, _REGION, N_("{endpoint} denied access{status}. Check that the key may use this model, from this region.")),
    (
        404,
        _UNKNOWN_MODEL,
        N_(
            "{endpoint} knows no such model or path{status}. Check the model's name, and the base URL, which often "
            "ends in /v1."
        ),
    ),
)


class ProviderFailure(Struct, frozen=True):
    """A failure on the provider's side, for which the agent is not to blame."""

    message: str  # the cause and the fix
    fatal: bool = False  # no request can succeed
    refused: bool = False  # this request cannot succeed, though others may
    prompt_cut: bool = False  # the server left out part of the prompt, and answered the rest
    unreachable: bool = False  # no connection was made
    rate_limited: bool = False
    timed_out: bool = False
    retry_after: float | None = None  # seconds


class NoAnswer(Exception):
    """Carries a provider's failure that was found by other means than `provider_failure`."""

    def __init__(self, failure: ProviderFailure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class _ErrorBody:
    """What the provider's response says. An exception that carries no response has only `text`."""

    def __init__(self, error: BaseException) -> None:
        # For an error that came with status 200, LangChain raises ValueError(body).
        body = getattr(error, "body", None) or next((each for each in error.args if isinstance(each, dict)), None)
        fields = body[0] if isinstance(body, list) else body  # Gemini's is a list
        fields = fields if isinstance(fields, dict) else {}
        fields = fields["error"] if isinstance(fields.get("error"), dict) else fields
        response = getattr(error, "response", None)
        aws = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        statuses = (
            *(getattr(holder, "status_code", None) for holder in (error, response)),
            *(getattr(error, "code", None), fields.get("code"), aws.get("HTTPStatusCode")),
        )
        self.status = next((each for each in statuses if isinstance(each, int) and 400 <= each < 600), 0)
        self.codes = {str(fields.get(name)) for name in ("code", "type", "status")}
        self.param = fields.get("param")
        self.message = " ".join(str(fields.get("message") or body or error).split())
        self.text = str(body or error).lower()


def provider_failure(error: BaseException) -> ProviderFailure | None:
    """Finds a model library's failure in any exception or its causes. A tool's own HTTP error is not one."""
    known = (each for each in _causes(error) if isinstance(each, NoAnswer) or _is_from_model_library(each))
    return next(filter(None, map(_classify, known)), None)


def model_failure(error: BaseException) -> ProviderFailure | None:
    """As `provider_failure`, for an exception that a model call raised. Then any library's HTTP error counts."""
    return provider_failure(error) or next(filter(None, map(_classify, _causes(error))), None)


def describe_model_error(error: BaseException) -> str:
    """Words an exception from a model call for the user, with API keys masked."""
    return Masker().text(failure.message if (failure := model_failure(error)) else describe(error))


def is_context_overflow(error: BaseException) -> bool:
    """Whether the prompt was too long for the model."""
    body = _ErrorBody(error)
    return "ContextOverflowError" in _class_names(error) or body.status == 413 or _OVERFLOW.fits(body)


def is_temperature_refused(error: BaseException) -> bool:
    body = _ErrorBody(error)
    return body.param == "temperature" if body.param else bool(re.search(r"\btemperature\b", body.text))


def needs_responses_api(error: BaseException) -> bool:
    """Whether OpenAI serves this request only through its Responses API."""
    return "v1/responses" in _ErrorBody(error).text


def needs_streaming(error: BaseException) -> bool:
    """Whether the model answers only in a stream, as some of DashScope's do."""
    return bool(re.search(r"only supports? stream|false for non-streaming", _ErrorBody(error).text))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = set(), [error]
    while waiting:
        if id(cause := waiting.pop()) not in seen:
            seen.add(id(cause))
            yield cause
            waiting += cause.exceptions if isinstance(cause, BaseExceptionGroup) else filter(None, [cause.__cause__])


def _class_names(error: BaseException) -> set[str]:
    """Comparing the names of an error's base classes spares us from importing their libraries."""
    return {base.__name__ for base in type(error).__mro__}


def _is_from_model_library(error: BaseException) -> bool:
    bases = type(error).__mro__
    return any(base.__name__ in _LIBRARY_ERRORS and base.__module__.split(".")[0] in _LIBRARIES for base in bases)


def _classify(error: BaseException) -> ProviderFailure | None:
    if isinstance(error, NoAnswer):
        return error.failure
    classes = _class_names(error)
    host = urlsplit(str(getattr(request_of(error), "url", ""))).netloc.rpartition("@")[2]
    endpoint = t("The model's endpoint at {host}", host=host) if host else t("The model's endpoint")
    if classes & (_TIMEOUTS | _CONNECTION_ERRORS):
        return _connection_failure(error, endpoint, timed_out=bool(classes & _TIMEOUTS))
    body, retry_after = _ErrorBody(error), _retry_after(error)
    status = body.status or next((code for name, code in _LANGCHAIN_STATUSES.items() if name in classes), 0)

    def worded(message: str) -> str:
        problem = t(message, endpoint=endpoint, status=t(" ({status})", status=status) if status else "")
        return sentences([problem, t("It said: {reply}", reply=body.message[:300])])

    if "ModelRefusalError" in classes or _FILTERED.fits(body):
        return ProviderFailure(
            worded(N_("{endpoint} refused this content{status}. Another model may take it.")), refused=True
        )
    # A 5xx passes whatever it says, and so does an error that names the time to try again.
    goes_by_sign = status in (0, 400, 422, 429) and retry_after is None
    for usual_status, sign, message in _SET_UP_FAULTS:
        if status == usual_status or (goes_by_sign and sign.fits(body)):
            return ProviderFailure(worded(message), fatal=True)
    if retry_after is None and _NO_QUOTA.fits(body):
        if _QUOTA_BY_THE_DAY.search(body.text):
            return ProviderFailure(
                worded(N_("{endpoint} has no quota left today{status}. Raise it, or resume tomorrow.")), fatal=True
            )
        if not _QUOTA_BY_THE_MINUTE.search(f"{host} {body.text}"):
            return ProviderFailure(
                worded(N_("{endpoint} has no quota left for this key{status}. Top up the account.")), fatal=True
            )
    if status == 429:
        message = worded(N_("{endpoint} limits the rate of calls{status}. Lower --concurrency, or try later."))
        return ProviderFailure(message, rate_limited=True, retry_after=retry_after)
    if status >= 500 or status == 408 or "IncompleteStreamError" in classes:
        return ProviderFailure(worded(N_("{endpoint} failed{status}. Try again later.")), retry_after=retry_after)
    return None


def _connection_failure(error: BaseException, endpoint: str, timed_out: bool) -> ProviderFailure:
    names = {type(cause).__name__ for cause in _causes(error)}
    # A wrapper with no cause, or the ConnectionError of Ollama's client, says only that there was no connection.
    if names & _NEVER_CONNECTED or all(name.endswith("ConnectionError") for name in names):
        message = t(
            "{endpoint} cannot be reached. Check the base URL (OPENAI_BASE_URL), and that the server is up.",
            endpoint=endpoint,
        )
        return ProviderFailure(message, unreachable=True)
    if timed_out:
        return ProviderFailure(
            t("{endpoint} timed out. Lower --concurrency, or try later.", endpoint=endpoint), timed_out=True
        )
    return ProviderFailure(
        t("{endpoint} dropped the connection. Lower --concurrency, or try later.", endpoint=endpoint)
    )


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * seconds
    return None
