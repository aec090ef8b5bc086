"""The words and patterns of every language, merged, so that the rules never ask which language a text is in."""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, filterfalse, starmap
from typing import NamedTuple

from msgspec import Struct

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.cues import Cues, any_of
from evaluator_agent.scoring.verifier.lexicon_files import Entries, added_entries, shipped_entries
from evaluator_agent.scoring.verifier.screens import has_no_chinese, is_valid

Names = frozenset[str]

# Screens for Chinese are large, and take about this many texts to earn back their building.
SCREEN_CHINESE_AFTER = 50_000

# Typographic signs that NFKC leaves alone. « and » are kept free to mark the verb of a claim.
_SIGNS = dict(zip("’‘“”「」『』«»‑‐−", '\'\'""""""""---', strict=True))
_LETTERS = "[a-z][a-z]{0,39}"
_SPACED_WORD = re.compile(f"({_LETTERS})")
_NEXT_WORD = re.compile(f" ({_LETTERS})")
_WORD_GROUPS = 16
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


class Lexicon:
    """Everything is compiled when it is first needed. All methods but `fold` and `fold_name` take folded text."""

    def __init__(self, entries: Entries) -> None:
        self._entries: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._states: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for keys, items in entries:
            self._entries[keys] += items
        self._plain_cues = Cues(self._entries, self._states, chinese=False, screened=True)
        self._screened_cues = Cues(self._entries, self._states, chinese=True, screened=True)
        self._all_cues = Cues(self._entries, self._states, chinese=True, screened=False)
        self._chinese_texts = 0
        self.action_names = frozenset(keys[1] for keys in self._entries if keys[0] == "actions")
        self.names = cache(self._names)
        self.pairs = cache(self._pairs)
        self.fold_name = lru_cache(maxsize=4096)(self._fold_name)
        self.implied = lru_cache(maxsize=4096)(self._implied)
        self.causes = lru_cache(maxsize=4096)(self._causes)
        self.name_has = lru_cache(maxsize=4096)(self.has)  # for the names of tools and fields, which recur
        self.stem = lru_cache(maxsize=50_000)(self._stem)
        self._alone = lru_cache(maxsize=50_000)(self._meaning_alone)
        for keys, words in entries:
            for word in words if keys[0] == "states" else ():
                self._states[self.fold(word)].add(keys[1:])

    def cues_for(self, text: str) -> Cues:
        """The quickest cues that are right for the text, and so for any part of it."""
        if text.isascii() or has_no_chinese(text):
            return self._plain_cues
        self._chinese_texts += 1
        return self._screened_cues if self._chinese_texts > SCREEN_CHINESE_AFTER and is_valid(text) else self._all_cues

    def has(self, cue: str, text: str) -> bool:
        return self.cues_for(text).cue(cue).is_in(text)

    def opens(self, cue: str, text: str) -> bool:
        return self.cues_for(text).cue(cue).opens(text)

    def is_all_of(self, cue: str, text: str) -> bool:
        return self.cues_for(text).cue(cue).is_all_of(text)

    def search(self, cue: str, text: str, start: int = 0, end: int = sys.maxsize) -> re.Match[str] | None:
        return self.cues_for(text).cue(cue).search(text, start, end)

    def matches(self, cue: str, text: str) -> list[re.Match[str]]:
        return self.cues_for(text).cue(cue).matches(text)

    def without(self, cue: str, text: str) -> str:
        return self.cues_for(text).cue(cue).sub(" ", text)

    def formats_in(self, name: str, text: str) -> list[re.Match[str]]:
        """The matches of each format of that name in turn."""
        cues = self.cues_for(text)
        if not cues.any_format(name).may_be_in(text):
            return []
        return [match for pattern in cues.formats(name) for match in pattern.matches(text)]

    def fold(self, text: str) -> str:
        """Text as cues expect it: lower case, plain signs, simplified characters, numerals as digits."""
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text)
            text = self._unusual.sub(lambda character: self._plain[character[0]], text)
            text = self.cues_for(text).formats("numeral")[0].sub(self._in_digits, text)
        return text.lower()

    def _fold_name(self, name: str) -> str:
        """An identifier such as `getOrder_v2` as folded words."""
        return self.fold(_HUMP.sub(" ", name).replace("_", " ").replace("-", " "))

    def words(self, text: str) -> list[Word]:
        """The words of a text in order. A known phrase is one word; unknown words of unspaced scripts are skipped."""
        parts = (_SPACED_WORD if text.isascii() else self._any_word).split(text)  # every second one is a word
        written, ends = parts[1::2], list(accumulate(map(len, parts)))
        meanings = list(filter(None, map(self._alone, written)))
        if len(meanings) < len(written):
            return self._with_phrases(zip(ends[::2], ends[1::2], strict=False), text)
        return list(map(Word, ends[::2], ends[1::2], meanings))

    def meaning(self, text: str) -> Meaning:
        return merged(self.meanings(text))

    def meanings(self, text: str) -> list[Meaning]:
        """What `words` gives, without working out where each stands."""
        written = (_SPACED_WORD if text.isascii() else self._any_word).findall(text)
        meanings = list(filter(None, map(self._alone, written)))
        return meanings if len(meanings) == len(written) else [word.meaning for word in self.words(text)]

    def _with_phrases(self, spans: Iterable[tuple[int, int]], text: str) -> list[Word]:
        words: list[Word] = []
        for start, end in spans:
            if not words or start >= words[-1].end:
                meaning = self._alone(text[start:end])
                words.append(Word(start, end, meaning) if meaning else self._phrase_at(start, end, text))
        return words

    def _phrase_at(self, start: int, end: int, text: str) -> Word:
        stem, following = self.stem(text[start:end]), _NEXT_WORD.match(text, end)
        if following and (phrase := self._phrases[stem].get(self.stem(following[1]))):
            return Word(start, following.end(), phrase)
        return Word(start, end, self._meaning_of(stem))

    def _implied(self, actions: Names) -> Names:
        """The actions, and the others that a call for one of them may bring about."""
        return actions.union(*(self._entries.get(("implies", action), ()) for action in actions))

    def _causes(self, actions: Names) -> Names:
        """The actions for which a call may bring about one of these."""
        return frozenset(cause for cause in self.action_names if actions & self.implied(frozenset({cause})))

    def states(self, text: str) -> list[tuple[re.Match[str], set[tuple[str, ...]]]]:
        """Each word for a state, with the (group, state) pairs that it can mean."""
        return [(match, self._states[match[0]]) for match in self.cues_for(text).state_word.matches(text)]

    def _names(self, name: str) -> Names:
        return frozenset(self._entries["words", name])

    def _pairs(self, name: str) -> dict[str, str]:
        return dict(pair.split() for pair in self._entries["words", name])

    def _stem(self, word: str) -> str:
        word = self.pairs("irregular").get(word, word)
        for ending in self._endings if word[-1:].isascii() else ():
            word = ending.sub("", word)
        return word

    def _meaning_of(self, stem: str) -> Meaning:
        return self._meanings.get(stem) or Meaning(stems=frozenset({stem}))

    def _meaning_alone(self, word: str) -> Meaning | None:
        """None if that depends on the next word."""
        stem = self.stem(word)
        return None if stem in self._phrases and word.isascii() else self._meaning_of(stem)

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
        """`re` tries alternatives one by one, so the words are in groups that it can skip by their first letters."""
        groups = defaultdict(list)
        for word in filterfalse(str.isascii, self._meanings):
            groups[ord(word[0]) % _WORD_GROUPS].append(word)
        unspaced = "|".join(
            f"(?=[{re.escape(''.join({word[0] for word in group}))}])(?:{any_of(group)})" for group in groups.values()
        )
        return re.compile(rf"({_LETTERS}|(?=\d?[^\0-\x7f])(?:{unspaced}))")

    @cached_property
    def _plain(self) -> dict[str, str]:
        pairs = (pair for line in self.names("traditional") for pair in line.split())
        return _SIGNS | {pair[0]: pair[1] for pair in pairs}

    @cached_property
    def _unusual(self) -> re.Pattern[str]:
        """Finding these is quicker than `str.translate`, which looks every character up."""
        return re.compile(f"[{re.escape(''.join(self._plain))}]")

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
