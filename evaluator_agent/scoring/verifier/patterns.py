"""Regular expressions that are screened before they are run, and compiled only if some text gets past the screen."""

import re
import sys
from collections.abc import Callable

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.screens import Screen, no_screen, screen


class Pattern:
    """`may_be_in` is the screen alone, which may say yes wrongly."""

    def __init__(self, source: str, *, screened: bool) -> None:
        self.source = source
        self.may_be_in: Screen = screen(source) if screened else no_screen

    def is_in(self, text: str) -> bool:
        return self.may_be_in(text) and self._compiled.search(text) is not None

    def search(self, text: str, start: int = 0, end: int = sys.maxsize) -> re.Match[str] | None:
        return self._compiled.search(text, start, end) if self.may_be_in(text[:end]) else None

    def opens(self, text: str) -> bool:
        return self.may_be_in(text) and self._compiled.match(text) is not None

    def is_all_of(self, text: str) -> bool:
        return self.may_be_in(text) and self._compiled.fullmatch(text) is not None

    def matches(self, text: str) -> list[re.Match[str]]:
        return list(self._compiled.finditer(text)) if self.may_be_in(text) else []

    def sub(self, replacement: str | Callable[[re.Match[str]], str], text: str) -> str:
        return self._compiled.sub(replacement, text) if self.may_be_in(text) else text

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.source)
