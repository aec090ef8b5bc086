"""Regular expressions that are screened before they are run, and compiled only if some text gets past the screen."""

import re
import sys
from collections.abc import Callable, Iterator

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.screens import Screen, has_no_chinese, screen

_NOT_INSIDE_A_WORD = "(?!(?<=[a-z])[a-z])"


def whole_words(expression: str) -> str:
    return f"{_NOT_INSIDE_A_WORD}(?:{expression}){_NOT_INSIDE_A_WORD}"


class Pattern:
    """`source(False)` is the expression for a text with no Chinese in it, and `source(True)` for any other.

    Only the first is screened. The second makes so large an automaton that a run seldom earns back its building.
    """

    def __init__(self, source: Callable[[bool], str]) -> None:
        self.source = source

    def may_be_in(self, text: str) -> bool:
        """The screen alone, which may say yes wrongly."""
        return self._screen(text) if text.isascii() or has_no_chinese(text) else True

    def is_in(self, text: str) -> bool:
        if text.isascii() or has_no_chinese(text):
            return self._screen(text) and self._plain.search(text) is not None
        return self._full.search(text) is not None

    def search(self, text: str, start: int = 0, end: int = sys.maxsize) -> re.Match[str] | None:
        return pattern.search(text, start, end) if (pattern := self._for(text[:end])) else None

    def opens(self, text: str) -> bool:
        return bool((pattern := self._for(text)) and pattern.match(text))

    def is_all_of(self, text: str) -> bool:
        return bool((pattern := self._for(text)) and pattern.fullmatch(text))

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return pattern.finditer(text) if (pattern := self._for(text)) else iter(())

    def sub(self, replacement: str | Callable[[re.Match[str]], str], text: str) -> str:
        return pattern.sub(replacement, text) if (pattern := self._for(text)) else text

    def _for(self, text: str) -> re.Pattern[str] | None:
        if text.isascii() or has_no_chinese(text):
            return self._plain if self._screen(text) else None
        return self._full

    @cached_property
    def _screen(self) -> Screen:
        return screen(self.source(False))

    @cached_property
    def _plain(self) -> re.Pattern[str]:
        return re.compile(self.source(False))

    @cached_property
    def _full(self) -> re.Pattern[str]:
        return re.compile(self.source(True))
