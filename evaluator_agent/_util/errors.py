"""The exception for bad input or set-up, and helpers that word its messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class EvaluatorError(ValueError):
    """Bad input or set-up. The message names the cause and the fix; the command line prints it and exits with 2."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggests the known name nearest to `name`, or lists a few. The sentence starts with a space."""
    by_lowercase = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lowercase, n=1):
        return f" Did you mean '{by_lowercase[nearest[0]]}'?"
    options = sorted(by_lowercase.values())
    return f" Known: {', '.join(options[:12])}{', ...' if len(options) > 12 else ''}." if options else ""


def refuse_unknown_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise EvaluatorError(f"There is no option '{name}'.{did_you_mean(name, known)}")


def describe(error: BaseException) -> str:
    """An exception's type and message, without its traceback."""
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
