"""`--lang`, which is read before click parses the line, so that help and usage errors are in that language too."""

from collections.abc import Sequence
from itertools import takewhile

import click

from evaluator_agent._util.translation import N_


def language_option() -> click.Option:
    """Lets click accept the option and list it. `language_in` gives its value."""
    text = N_("The language of messages and reports.  [default: EVALUATOR_LANG, or the locale's]")
    return click.Option(["--lang"], metavar="zh|en", expose_value=False, help=text)


def language_in(arguments: Sequence[str]) -> str | None:
    """The value of the last `--lang`, wherever it stands."""
    language, words = None, takewhile(lambda word: word != "--", arguments)
    for word in words:
        name, has_value, value = word.partition("=")
        if name == "--lang":
            language = value if has_value else next(words, language)
    return language
