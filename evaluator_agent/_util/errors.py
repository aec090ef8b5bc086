"""The exception for bad input or set-up, and helpers that word its messages."""

import errno
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from evaluator_agent._util.translation import N_, joined, t

_MAX_BODY_CHARS = 500
_OS_REASONS: dict[int | None, str] = {
    errno.ENOENT: N_("No such file or directory"),
    errno.EACCES: N_("Permission denied"),
    errno.EPERM: N_("Operation not permitted"),
    errno.EEXIST: N_("File exists"),
    errno.EISDIR: N_("Is a directory"),
    errno.ENOTDIR: N_("Not a directory"),
    errno.ENOSPC: N_("No space left on device"),
    errno.EROFS: N_("Read-only file system"),
    errno.ENAMETOOLONG: N_("File name too long"),
}


class EvaluatorError(ValueError):
    """Bad input or set-up. The message names the cause and the fix; the command line prints it and exits with 2."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggests the known name nearest to `name`, or lists a few. It is to be added straight to a sentence."""
    by_lowercase = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lowercase, n=1):
        return t(" Did you mean '{name}'?", name=by_lowercase[nearest[0]])
    options = sorted(by_lowercase.values())
    return t(" Known: {names}.", names=joined([*options[:12], *["..."] * (len(options) > 12)])) if options else ""


def refuse_unknown_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise EvaluatorError(t("There is no option '{name}'.", name=name) + did_you_mean(name, known))


def os_reason(error: OSError) -> str:
    """The system's reason for an error, which Python gives in English whatever the locale."""
    return t(_OS_REASONS[error.errno]) if error.errno in _OS_REASONS else error.strerror or str(error)


def unreadable(path: object, error: OSError) -> EvaluatorError:
    return EvaluatorError(t("{path} cannot be read: {reason}.", path=path, reason=os_reason(error)))


def request_of(error: BaseException) -> object:
    """The HTTP request that an exception carries, or None."""
    try:
        return getattr(error, "request", None)
    except RuntimeError:  # httpx's way to say that there is none
        return None


def describe(error: BaseException) -> str:
    """An exception's type and message, without its traceback."""
    text = str(error) or str(getattr(error, "message", ""))  # as in an older LangGraph SDK
    # The OpenAI client words only a body of OpenAI's own shape, and Gemini's is a list.
    if text.removeprefix("Error code: ").isdecimal() and (body := getattr(error, "body", None)):
        text += f" - {str(body)[:_MAX_BODY_CHARS]}"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
