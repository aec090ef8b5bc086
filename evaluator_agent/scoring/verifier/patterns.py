"""Regular expressions that are screened before they are run, and compiled only if some text gets past the screen."""

import re
import sys
from collections.abc import Callable, Iterator

from evaluator_agent.scoring.verifier.lazy import cached_property
from evaluator_agent.scoring.verifier.screens import Screen, has_no_chinese, screen

_NOT_INSIDE_A_WORD = "(?!(?<=[a-z])[a-z])"


def whole_words(expression: str) -> str:
    return f"{_NOT_INSIDE_A_WORD}(?:{expression}){_NOT_INSIDE_A_WORD}"


class _Version:
    def __init__(self, source: Callable[[bool], str], *, chinese: bool) -> None:
        self._source, self._chinese = source, chinese

    @cached_property
    def screen(self) -> Screen:
        return screen(self._source(self._chinese), valid_text=not self._chinese)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source(self._chinese))


class Pattern:
    """`source(False)` is the expression for a text with no Chinese in it, and `source(True)` for any other."""

    def __init__(self, source: Callable[[bool], str]) -> None:
        self.source = source
        self._plain, self._full = _Version(source, chinese=False), _Version(source, chinese=True)

    def may_be_in(self, text: str) -> bool:
        """The screen alone, which may say yes wrongly."""
        return (self._plain if text.isascii() or has_no_chinese(text) else self._full).screen(text)

    def is_in(self, text: str) -> bool:
        version = self._plain if text.isascii() or has_no_chinese(text) else self._full
        return version.screen(text) and version.pattern.search(text) is not None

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
        version = self._plain if text.isascii() or has_no_chinese(text) else self._full
        return version.pattern if version.screen(text) else None
