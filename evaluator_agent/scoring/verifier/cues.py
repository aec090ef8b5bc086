"""The lexicon's regular expressions: its cues, which match whole words, and its formats, whose groups are read."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, partial

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.patterns import Pattern
from evaluator_agent.scoring.verifier.screens import needs_chinese, without_marks

_REFERENCE = re.compile(r"(?<!\?P)<(\w+)>")
_NOT_INSIDE_A_WORD = "(?!(?<=[a-z])[a-z])"
_NOTHING = "x^"  # matches no text


def any_of(words: Iterable[str]) -> str:
    """A regular expression for the longest of the words."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))


class Cues:
    """Without `chinese` they are quicker to build and to run, but right only for a text with no Chinese in it."""

    def __init__(
        self, entries: Mapping[tuple[str, ...], list[str]], states: Iterable[str], *, chinese: bool, screened: bool
    ) -> None:
        self._entries, self._states, self._chinese = entries, states, chinese
        self._pattern = partial(Pattern, screened=screened)
        self._source = cache(self._source_of)
        self.cue = cache(self._cue)
        self.unmarked = cache(self._unmarked)
        self.formats = cache(self._formats)
        self.any_format = cache(self._any_format)

    @cached_property
    def state_word(self) -> Pattern:
        return self._whole_words(any_of(word for word in self._states if self._can_match(word)))

    def _cue(self, name: str) -> Pattern:
        return self._whole_words(self._source(name))

    def _unmarked(self, name: str) -> Pattern:
        """Only for screening: if it is not in a text, the cue matches for no word of it that is marked with « and »."""
        return self._pattern(without_marks(self._source(name)))

    def _formats(self, name: str) -> list[Pattern]:
        return [self._pattern(source) for source in self._format_sources(name)]

    def _any_format(self, name: str) -> Pattern:
        """Only for screening, since `re` would refuse the repeated names of groups."""
        return self._pattern("|".join(f"(?:{source})" for source in self._format_sources(name)))

    def _format_sources(self, name: str) -> list[str]:
        return [self._expand(each) if self._can_match(each) else _NOTHING for each in self._entries["formats", name]]

    def _source_of(self, name: str) -> str:
        words = self._entries.get(("words", name), ())
        choices = self._entries.get(("cues", name)) or [any_of(item.split()[0] for item in words)]
        return self._expand(f"(?:{'|'.join(filter(self._can_match, choices)) or _NOTHING})")

    def _expand(self, expression: str) -> str:
        """Replaces each `<name>` in a regular expression with the cue, or the list of words, of that name."""
        return _REFERENCE.sub(lambda reference: self._source(reference[1]), expression)

    def _can_match(self, expression: str) -> bool:
        return self._chinese or not needs_chinese(expression)

    def _whole_words(self, expression: str) -> Pattern:
        return self._pattern(f"{_NOT_INSIDE_A_WORD}(?:{expression}){_NOT_INSIDE_A_WORD}")
