"""Finds Chinese names: a surname and one or two characters, weighed by how each is used and by the words around."""

import re
from collections.abc import Iterator
from functools import cache

from evaluator_agent._util.formatting import HAN, has_chinese
from evaluator_agent.production.privacy.details import FOUND, DetailSpan, any_of, words
from evaluator_agent.production.privacy.lexicon import ChineseWord, chinese_count, chinese_surnames, segment

_RUN = re.compile(f"[{HAN}]{{2,}}")
_WITH_DOT = re.compile(f"[{HAN}]{{2,5}}(?:[·•][{HAN}]{{2,5}})+")
_CERTAIN_CUE = re.compile(
    rf"(?:我叫|叫我|落款|[名字他她]叫|姓名|户名|(?<![品件店司])名字|署名|称呼|{any_of('roles_zh')})[是为叫: \"'|*]*$"
)
_CUE = re.compile(
    rf"(?:{any_of('relations_zh', 'name_cues_zh')}[是为叫: ]*|(?i:{any_of('roles')}|name): |——|@|{FOUND}[ ,]?)$"
)
_CUE_AFTER = re.compile(rf"{any_of('titles_zh', 'relations_zh', 'after_a_name_zh')}|[ ,(]?{FOUND}")
_TITLE = re.compile(any_of("titles_zh"))
_NOT_A_PERSON_AFTER = re.compile(rf"{any_of('organisations_zh')}|[^的是在和]{{0,4}}(?:有限|股份)")
_THING_BEFORE = re.compile(rf"(?:{any_of('things_zh')}(?:名称?|名字)?|(?:{any_of('things')})(?: name)?): ?$")
_STAND_IN = re.compile("某[甲乙丙丁戊己庚辛壬癸]+")
_MEASURE = re.compile(r"[一两三四五六七八九十几这那每哪\d][张周余万章包项段]")
_ENOUGH = 4
# Counted in the corpus of jieba.
_COMMON_WORD_COUNT = 150
_RARE_CHARACTER_COUNT = 1500
_COMMON_CHARACTER_COUNT = 5000


def find_chinese_names(text: str) -> Iterator[DetailSpan]:
    for run in _RUN.finditer(text):
        yield from _HanRun(text, run).names()
    for match in _WITH_DOT.finditer(text):
        if _CERTAIN_CUE.search(text, max(0, match.start() - 8), match.start() + 3) or _is_transliterated(match[0]):
            yield DetailSpan(*match.span(), "name")
    # In text that was redacted before, so that it does not meet a new stand-in of the same spelling.
    yield from (DetailSpan(*match.span(), "name") for match in _STAND_IN.finditer(text))


class _HanRun:
    """Chinese characters in a row, cut into words."""

    def __init__(self, text: str, run: re.Match[str]) -> None:
        self._text, self._start, self._end = text, run.start(), run.end()
        self._words: dict[int, ChineseWord] = {}  # by the position in `text` of each character
        for word in segment(run[0]):
            placed = word._replace(start=self._start + word.start)
            self._words.update(dict.fromkeys(range(placed.start, placed.start + len(word.text)), placed))

    def names(self) -> Iterator[DetailSpan]:
        position = self._start
        while position < self._end:
            end = (position < self._end - 1 and self._name_end(position)) or self._nickname_end(position)
            if end:
                yield DetailSpan(position, end, "name")
            position = end or position + (_brand_length(self._text, position) or 1)

    def _nickname_end(self, start: int) -> int | None:
        """Where the surname of a 老陈, a 小郑 or a 我姓郑 ends."""
        text = self._text
        if start == self._start or text[start] not in chinese_surnames():
            return None
        if text[start - 1] == "姓" and (self._is_boundary(start - 1) or text[start - 2] in "我他她贵"):
            return start + 1
        is_familiar = text[start - 1] in "老小" and self._is_boundary(start - 1) and self._is_boundary(start + 1)
        if not is_familiar:
            return None
        is_cued = bool(_CUE.search(text[max(0, start - 17) : start - 1]))
        return start + 1 if _surname_weight(text[start]) + is_cued > 1 else None

    def _name_end(self, start: int) -> int | None:
        text = self._text
        surname = next((each for each in (text[start : start + 2], text[start]) if each in chinese_surnames()), "")
        if not surname and not (self._is_boundary(start) and _given_weight(text[start + 1]) > 0):
            return None
        if text[start] in "向于和" and text[start + 1] in _characters("plain_surnames_zh") and start + 3 <= self._end:
            return None  # a preposition before the name, as in 向邓文斌转账
        before = text[max(0, start - 16) : start]
        if _THING_BEFORE.search(before):
            return None
        cue = 2 if _CERTAIN_CUE.search(before) else 1 if _CUE.search(before) else 0
        given = start + len(surname)
        if cue and 3 < self._end - start < 7 and _characters("transliterations_zh").issuperset(text[start : self._end]):
            return self._end
        if surname:
            if self._is_boundary(start) and _TITLE.match(text, given) and _surname_weight(surname) + cue > 0:
                return given
            scored = [(self._score(start, given, end, cue), end) for end in (given + 2, given + 1) if end <= self._end]
            if good := [end for score, end in scored if score >= _ENOUGH]:
                last = text[good[0] - 1]
                is_next_word = not _given_weight(last) and chinese_count(last) > _COMMON_CHARACTER_COUNT
                return good[-1] if is_next_word and good[0] != self._end else good[0]
        return start + 2 if self._is_given_name(start, cue) else None

    def _score(self, start: int, given: int, end: int, cue: int) -> int:
        text = self._text
        name, weights = text[start:end], [_given_weight(char) for char in text[given:end]]
        if min(weights) < 0 or _NOT_A_PERSON_AFTER.match(text, end) or _brand_length(text, start):
            return 0
        cue += bool(_CUE_AFTER.match(text, end))
        stands_alone = (start, end) == (self._start, self._end)
        score = _surname_weight(text[start:given]) + min(cue + stands_alone, 2)
        score += sum(weights) if len(weights) > 1 else weights[0]
        for edge in (start, end):
            if not self._is_boundary(edge):
                word = self._words[edge]
                if len(word.text) > 2 and not word.tag.startswith("nr"):
                    return 0
                score -= 3 if chinese_count(word.text) > _COMMON_WORD_COUNT else 1
        word = self._words[start]
        if word.text == name and len(name) > 2:
            return score + 1 if word.tag.startswith("nr") else score - 3
        if word.start == start and word.start + len(word.text) > given:
            # The surname opens a word of the dictionary, as in 黄金 or 高峰.
            is_name = word.tag.startswith("nr") or (weights[-1] > 1 and self._words[end - 1].text == name[-1])
            score -= (not is_name) + (chinese_count(word.text) > _COMMON_WORD_COUNT and _surname_weight(name[0]) < 2)
            score -= word.text == name and not is_name
        elif len(weights) > 1 and 0 in weights and chinese_count(text[given:end]) > _COMMON_WORD_COUNT:
            return 0  # a surname before an ordinary word, as in 一张发票
        elif self._is_guessed_name(start, end) or (min(weights) > 0 and self._are_stray(given, end)):
            score += 1
        if _MEASURE.match(text, max(0, start - 1), start + 1):
            score -= 2  # a measure word
        return score

    def _is_given_name(self, start: int, cue: int) -> bool:
        """Whether two characters with no surname are a name, as in 我女儿子涵."""
        name, end = self._text[start : start + 2], start + 2
        weights = [_given_weight(char) for char in name]
        if (
            min(weights) < 1
            or not (self._is_boundary(start) and self._is_boundary(end))
            or _brand_length(self._text, start)
        ):
            return False
        is_word = chinese_count(name) > _COMMON_WORD_COUNT or (
            chinese_count(name) and self._words[start].tag[:2] != "nr"
        )
        cue += bool(_CUE_AFTER.match(self._text, end)) + ((start, end) == (self._start, self._end))
        cue += not is_word and self._is_guessed_name(start, end)
        score = sum(weights) + min(cue, 2) + (name[0] in "小阿" and weights[1] > 1) - 3 * bool(is_word)
        return score >= _ENOUGH + (not cue) and not _NOT_A_PERSON_AFTER.match(self._text, end)

    def _are_stray(self, start: int, end: int) -> bool:
        """Whether the characters are in no word, and are seldom words by themselves."""
        found = [self._words[position].text for position in range(start, end)]
        return all(len(word) == 1 and chinese_count(word) < _RARE_CHARACTER_COUNT for word in found)

    def _is_guessed_name(self, start: int, end: int) -> bool:
        """Whether jieba's model of unknown words also takes it for a name."""
        left = max(self._start, start - 4)
        guesses = segment(self._text[left : min(self._end, end + 4)], guess=True)
        return ChineseWord(start - left, self._text[start:end], "nr") in guesses

    def _is_boundary(self, position: int) -> bool:
        return position >= self._end or self._words[position].start == position


@cache
def _characters(name: str) -> frozenset[str]:
    return frozenset("".join(words(name)))


def _surname_weight(surname: str) -> int:
    """2 if it is seldom anything but a surname, 1 if it is also a word, and less if it is mostly a word."""
    if len(surname) > 1:
        return 2 if surname == "东方" else 3
    if surname in _characters("plain_surnames_zh"):
        return 2
    if surname in _characters("rare_surnames_zh"):
        return 0
    return -1 if surname in _characters("unlikely_surnames_zh") else 1


def _given_weight(char: str) -> int:
    """2 if it is typical of given names, 1 if it is found in them, 0 if it could be, and -1 if not."""
    if char in _characters("typical_of_names_zh"):
        return 2
    if char in _characters("found_in_names_zh"):
        return 1
    if char in _characters("never_in_names_zh") or not has_chinese(char):
        return -1
    return int(chinese_count(char) < _RARE_CHARACTER_COUNT)


def _brand_length(text: str, start: int) -> int:
    return next((length for length in (4, 3, 2) if text[start : start + length] in words("brands_zh")), 0)


def _is_transliterated(name: str) -> bool:
    return sum(char in _characters("transliterations_zh") for char in name) * 2 >= len(name) - 1
