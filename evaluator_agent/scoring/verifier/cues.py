"""The lexicon's regular expressions: its cues, which match whole words, and its formats, whose groups are read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial

from evaluator_agent.scoring.verifier.lexicon_files import Entries
from evaluator_agent.scoring.verifier.patterns import Pattern, whole_words
from evaluator_agent.scoring.verifier.screens import needs_chinese, without_marks

_REFERENCE = re.compile(r"(?<!\?P)<(\w+)>")
_NOTHING = "x^"  # matches no text


def any_of(words: Iterable[str]) -> str:
    """A regular expression for the longest of the words."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))


def _either(expressions: list[str], chinese: bool) -> str:
    """A group of the expressions, less those that cannot match a text with no Chinese in it."""
    return f"(?:{'|'.join(each for each in expressions if chinese or not needs_chinese(each)) or _NOTHING})"


class Cues:
    def __init__(self, entries: Entries) -> None:
        self._entries: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for keys, items in entries:
            self._entries[keys] += items
        self.cue = cache(self._cue)
        self._unmarked_cue = cache(self._unmarked)
        self._source = cache(self._source_of)
        self._format_screen = cache(self._any_format)
        self.formats = cache(self._formats)

    def has(self, cue: str, text: str) -> bool:
        return self.cue(cue).is_in(text)

    def may_mark(self, cue: str, text: str) -> bool:
        """If not, the cue matches for no word that is marked with « and » in the text."""
        return self._unmarked_cue(cue).may_be_in(text)

    def formats_in(self, name: str, text: str) -> list[re.Match[str]]:
        """The matches of each format of that name in turn."""
        if not self._format_screen(name).may_be_in(text):
            return []
        return [match for pattern in self.formats(name) for match in pattern.finditer(text)]

    def without(self, cue: str, text: str) -> str:
        return self.cue(cue).sub(" ", text)

    def _expand(self, expression: str, chinese: bool) -> str:
        """Replaces each `<name>` in a regular expression with the cue, or the list of words, of that name."""
        return _REFERENCE.sub(lambda reference: self._source(reference[1], chinese), expression)

    def _source_of(self, name: str, chinese: bool) -> str:
        if cues := self._entries.get(("cues", name)):
            return self._expand(_either(cues, chinese), chinese)
        return _either([any_of(item.split()[0] for item in self._entries["words", name])], chinese)

    def _cue(self, name: str) -> Pattern:
        return Pattern(lambda chinese: whole_words(self._source(name, chinese)))

    def _unmarked(self, name: str) -> Pattern:
        return Pattern(lambda chinese: without_marks(self._source(name, chinese)))

    def _formats(self, name: str) -> list[Pattern]:
        return [Pattern(partial(self._format, expression)) for expression in self._entries["formats", name]]

    def _format(self, expression: str, chinese: bool) -> str:
        return self._expand(expression, chinese) if chinese or not needs_chinese(expression) else _NOTHING

    def _any_format(self, name: str) -> Pattern:
        """Only for screening, since `re` would refuse the repeated names of groups."""
        return Pattern(lambda chinese: "|".join(f"(?:{each.source(chinese)})" for each in self.formats(name)))
