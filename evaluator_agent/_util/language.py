"""Sets the language of the messages for the length of one call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import LANGUAGE_VARIABLE, chosen_language, current_language, language_of, t


def resolve_language(name: str | None) -> str:
    """The language that a name stands for. With no name, it is the caller's, or else the environment's."""
    name = name or chosen_language.get() or os.environ.get(LANGUAGE_VARIABLE)
    if not name:
        return current_language()
    if not (language := language_of(str(name))):
        message = t("There is no language '{name}'. Give --lang, `language` or EVALUATOR_LANG as en or zh.", name=name)
        raise EvaluatorError(message)
    return language


@contextmanager
def use_language(name: str | None) -> Iterator[None]:
    """Tasks and our own threads that start inside it inherit the language. Another process must be told."""
    token = chosen_language.set(resolve_language(name))
    try:
        yield
    finally:
        chosen_language.reset(token)
