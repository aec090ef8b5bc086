"""The one error that users are meant to read."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class EvaluatorError(ValueError):
    """Bad input or set-up. The message names the cause and the fix; the command line prints it and exits with 2."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest known name or else lists a few."""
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
    """Somebody else's exception, without its traceback."""
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
