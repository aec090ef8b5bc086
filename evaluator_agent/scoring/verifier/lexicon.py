"""The words and patterns of every language, merged, so that the rules never ask which language a text is in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import starmap
from typing import NamedTuple

from msgspec import Struct

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.cues import Cues, any_of
from evaluator_agent.scoring.verifier.lexicon_files import Entries, added_entries, shipped_entries
from evaluator_agent.scoring.verifier.patterns import Pattern, whole_words
from evaluator_agent.scoring.verifier.screens import has_no_chinese

Names = frozenset[str]

# Typographic signs that NFKC leaves alone. « and » are kept free to mark the verb of a claim.
_SIGNS = dict(zip("’‘“”「」『』«»‑‐−", '\'\'""""""""---', strict=True))
_SPACED_WORD = re.compile("[a-z][a-z]{0,39}")
_NEXT_WORD = re.compile(f" ({_SPACED_WORD.pattern})")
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


class Lexicon(Cues):
    """Everything is compiled when it is first needed. All methods but `fold` and `fold_name` take folded text."""

    def __init__(self, entries: Entries) -> None:
        super().__init__(entries)
        self.action_names = frozenset(keys[1] for keys in self._entries if keys[0] == "actions")
        self.names = cache(self._names)
        self.pairs = cache(self._pairs)
        self.fold_name = lru_cache(maxsize=4096)(self._fold_name)
        self.implied = lru_cache(maxsize=4096)(self._implied)
        self._look_up = lru_cache(maxsize=50_000)(self._entry)
        self.stem = lru_cache(maxsize=50_000)(self._stem)

    def fold(self, text: str) -> str:
        """Text as cues expect it: lower case, plain signs, simplified characters, numerals as digits."""
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
            text = self._unusual.sub(lambda character: self._plain[character[0]], text)
            text = self._numeral.sub(self._in_digits, text)
        return text.lower()

    def _fold_name(self, name: str) -> str:
        """An identifier such as `getOrder_v2` as folded words."""
        return self.fold(_HUMP.sub(" ", name).replace("_", " ").replace("-", " "))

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

    def _implied(self, actions: Names) -> Names:
        """The actions, and the others that a call for one of them may bring about."""
        return actions.union(*(self._entries.get(("implies", action), ()) for action in actions))

    def states(self, text: str) -> Iterator[tuple[re.Match[str], set[tuple[str, ...]]]]:
        """Each word for a state, with the (group, state) pairs that it can mean."""
        return ((match, self._states[match[0]]) for match in self._state_word.finditer(text))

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
    def sentence_end(self) -> re.Pattern[str]:
        return re.compile(self._entries["formats", "sentence_end"][0])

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
    def _plain(self) -> dict[str, str]:
        pairs = (pair for line in self.names("traditional") for pair in line.split())
        return _SIGNS | {pair[0]: pair[1] for pair in pairs}

    @cached_property
    def _unusual(self) -> re.Pattern[str]:
        """Finding these is quicker than `str.translate`, which looks every character up."""
        return re.compile(f"[{re.escape(''.join(self._plain))}]")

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
