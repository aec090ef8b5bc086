"""The words and patterns of every language, merged, so that the rules never ask which language a text is in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import starmap
from typing import NamedTuple

from msgspec import Struct

from evaluator_agent.scoring.verifier.lazy import cached_property
from evaluator_agent.scoring.verifier.lexicon_files import Entries, added_entries, shipped_entries
from evaluator_agent.scoring.verifier.patterns import Pattern, whole_words
from evaluator_agent.scoring.verifier.screens import has_no_chinese, needs_chinese, without_marks

Names = frozenset[str]

# Typographic signs that NFKC leaves alone. « and » are kept free to mark the verb of a claim.
_SIGNS = str.maketrans("’‘“”「」『』«»‑‐−", '\'\'""""""""---')
_REFERENCE = re.compile(r"(?<!\?P)<(\w+)>")
_SPACED_WORD = re.compile("[a-z][a-z]{0,39}")
_NEXT_WORD = re.compile(f" ({_SPACED_WORD.pattern})")
_NOTHING = "x^"  # matches no text
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ROLES = ("lookups", "lookup_nouns", "executors", "query_tools", "soft_verbs", "mental", "filler")


class Meaning(NamedTuple):
    """What a word or a text speaks of, in the lexicon's names. 退款 and `issueRefund` share the action "refund"."""

    actions: Names = frozenset()
    topics: Names = frozenset()
    measures: Names = frozenset()
    roles: Names = frozenset()  # the lists under `words` that hold it
    stems: Names = frozenset()


class Word(Struct, gc=False):
    start: int
    end: int
    meaning: Meaning


def merged(meanings: Iterable[Meaning]) -> Meaning:
    return Meaning(*starmap(frozenset.union, zip(*meanings, strict=True)))


def any_of(words: Iterable[str]) -> str:
    """A regular expression for the longest of the words."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))


def _either(expressions: list[str], chinese: bool) -> str:
    """A group of the expressions, less those that cannot match a text with no Chinese in it."""
    return f"(?:{'|'.join(each for each in expressions if chinese or not needs_chinese(each)) or _NOTHING})"


class Lexicon:
    """Everything is compiled when it is first needed. All methods but `fold` and `fold_name` take folded text."""

    def __init__(self, entries: Entries) -> None:
        self._entries: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for keys, items in entries:
            self._entries[keys] += items
        self.action_names = frozenset(keys[1] for keys in self._entries if keys[0] == "actions")
        self.cue = cache(self._cue)
        self._unmarked_cue = cache(self._unmarked)
        self._source = cache(self._source_of)
        self._format_screen = cache(self._any_format)
        self.formats = cache(self._formats)
        self.names = cache(self._names)
        self.pairs = cache(self._pairs)
        self.fold_name = lru_cache(maxsize=4096)(self._fold_name)
        self._look_up = lru_cache(maxsize=50_000)(self._entry)
        self.stem = lru_cache(maxsize=50_000)(self._stem)

    def fold(self, text: str) -> str:
        """Text as cues expect it: lower case, plain signs, simplified characters, numerals as digits."""
        if not text.isascii():
            text = self._numeral.sub(self._in_digits, unicodedata.normalize("NFKC", text).translate(self._plain))
        return text.lower()

    def _fold_name(self, name: str) -> str:
        """An identifier such as `getOrder_v2` as folded words."""
        return self.fold(_HUMP.sub(" ", name).replace("_", " ").replace("-", " "))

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

    def words(self, text: str) -> list[Word]:
        """The words of a text in order. A known phrase is one word; unknown words of unspaced scripts are skipped."""
        words, end = [], 0
        for match in (_SPACED_WORD if text.isascii() else self._any_word).finditer(text):
            if (start := match.start()) < end:
                continue
            (meaning, phrases), end = self._look_up(match[0]), match.end()
            following = phrases and match[0].isascii() and _NEXT_WORD.match(text, end)
            if phrases and following and (phrase := phrases.get(self.stem(following[1]))):
                meaning, end = phrase, following.end()
            words.append(Word(start, end, meaning))
        return words

    def meaning(self, text: str) -> Meaning:
        return merged([word.meaning for word in self.words(text)])

    def implied(self, actions: Names) -> Names:
        """The actions, and the others that a call for one of them may bring about."""
        return actions.union(*(self._entries.get(("implies", action), ()) for action in actions))

    def states(self, text: str) -> Iterator[tuple[re.Match[str], set[tuple[str, ...]]]]:
        """Each word for a state, with the (group, state) pairs that it can mean."""
        return ((match, self._states[match[0]]) for match in self._state_word.finditer(text))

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

    def _names(self, name: str) -> Names:
        return frozenset(self._entries["words", name])

    def _pairs(self, name: str) -> dict[str, str]:
        return dict(pair.split() for pair in self._entries["words", name])

    def _stem(self, word: str) -> str:
        word = self.pairs("irregular").get(word, word)
        for ending in self._endings if word[-1:].isascii() else ():
            word = ending.sub("", word)
        return word

    def _entry(self, word: str) -> tuple[Meaning, dict[str, Meaning] | None]:
        """What a word means alone, and what the phrases that it begins mean, by their second stem."""
        stem = self.stem(word)
        return self._meanings.get(stem) or Meaning(stems=frozenset({stem})), self._phrases.get(stem)

    @cached_property
    def _endings(self) -> list[re.Pattern[str]]:
        return list(map(re.compile, self._entries["formats", "word_ending"]))

    @cached_property
    def _phrases(self) -> dict[str, dict[str, Meaning]]:
        phrases: dict[str, dict[str, Meaning]] = defaultdict(dict)
        for stems, meaning in self._meanings.items():
            first, space, rest = stems.partition(" ")
            if space:
                phrases[first][rest] = meaning
        return phrases

    @cached_property
    def _meanings(self) -> dict[str, Meaning]:
        found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for (section, name, *_), words in list(self._entries.items()):
            field = "roles" if section == "words" and name in _ROLES else section
            for word in words if field in Meaning._fields else ():
                stem = " ".join(map(self.stem, self.fold(word).split()))
                found[stem][field].add(name)
                found[stem]["stems"].update(() if name == "filler" else (stem,))
        return {stem: Meaning(**{k: frozenset(v) for k, v in fields.items()}) for stem, fields in found.items()}

    @cached_property
    def _any_word(self) -> re.Pattern[str]:
        unspaced = any_of(word for word in self._meanings if not word.isascii())
        return re.compile(rf"{_SPACED_WORD.pattern}|(?=\d?[^\0-\x7f])(?:{unspaced})")

    @cached_property
    def _states(self) -> dict[str, set[tuple[str, ...]]]:
        states = defaultdict(set)
        for keys, words in list(self._entries.items()):
            for word in words if keys[0] == "states" else ():
                states[self.fold(word)].add(keys[1:])
        return states

    @cached_property
    def _state_word(self) -> Pattern:
        plain = list(filter(has_no_chinese, self._states))
        return Pattern(lambda chinese: whole_words(any_of(self._states if chinese else plain)))

    @cached_property
    def _plain(self) -> dict[int, int]:
        pairs = (pair for line in self.names("traditional") for pair in line.split())
        return _SIGNS | {ord(old): ord(new) for old, new in map(tuple, pairs)}

    @cached_property
    def _numeral(self) -> Pattern:
        return self.formats("numeral")[0]

    def _in_digits(self, numeral: re.Match[str]) -> str:
        """Reads a numeral made of digits and place values, such as 三百五十."""
        total, digit, place = 0, 0, 1
        for value in (int(self.pairs("numerals")[character]) for character in numeral[0]):
            if value >= 10_000:
                total, digit, place = (total + digit) * value, 0, value
            elif value >= 10:
                total, digit, place = total + (digit or 1) * value, 0, value
            elif digit:  # digit by digit, as in a year, or a range such as 三五天
                return numeral[0]
            else:
                digit, place = value, place if value else 1
        return str(total + digit * max(place // 10, 1))  # 三百五 is 350


def load_lexicon(paths: Sequence[str]) -> Lexicon:
    """The shipped lexicon with the entries of these files. They are read each time, as they may have been edited."""
    return _lexicon(tuple(entry for path in paths for entry in added_entries(path)))


@lru_cache(maxsize=8)
def _lexicon(added: Entries) -> Lexicon:
    return Lexicon(shipped_entries() + added)
