"""Remembers a conversation's details, and finds them again where nothing marks them."""

import re
from collections.abc import Iterator

from evaluator_agent.production.privacy.details import DetailKind, DetailSpan, words
from evaluator_agent.production.privacy.labels import is_filled
from evaluator_agent.production.privacy.lexicon import latin_word

_TOKEN = re.compile(r"[A-Za-zÀ-ɏ]+|\d+|\S")
_DIGIT = re.compile(r"\d")
_STATE_AND_POSTCODE = re.compile(r"(?:[a-z]{2} )?(\d{5,6})")
_SHORTEST = {"name": 2, "key": 4}
_SHORTEST_OTHER = 5


class KnownDetails:
    """Details that were found once, indexed by first token so that a search is no slower for having many."""

    def __init__(self) -> None:
        self._kinds: dict[str, DetailKind] = {}
        self._lengths: dict[str, set[int]] = {}
        self._doubtful: set[str] = set()

    def add(self, kind: DetailKind, value: str, *, doubtful: bool = False) -> None:
        value = value.strip().lower()
        if not doubtful:
            self._doubtful.discard(value)
        elif value not in self._kinds:
            self._doubtful.add(value)
        if kind == "address" and (numbered := [part.strip() for part in value.split(",") if _DIGIT.search(part)]):
            # The street and the flat each come back alone. The town is nobody's in particular.
            for part in numbered:
                postcode = _STATE_AND_POSTCODE.fullmatch(part)
                self._add("postcode" if postcode else kind, postcode[1] if postcode else part)
        self._add(kind, value)
        if kind in ("phone", "card"):
            self._add(kind, "".join(_DIGIT.findall(value)))
        for word in value.split() if kind == "name" else ():
            if word not in words("name_particles") and not word.endswith("."):
                self._add(kind, word)

    def find(self, text: str) -> Iterator[DetailSpan]:
        """The text's length must not change when it is lower-cased."""
        lowered = text.lower()
        for token in _TOKEN.finditer(lowered) if self._kinds else ():
            start = token.start()
            for length in self._lengths.get(token[0], ()):
                end = min(start + length, len(text))
                kind = self._kinds.get(lowered[start:end])
                if kind and _ends_token(text, end) and not (kind == "name" and _is_plain_word(text, start, end)):
                    yield DetailSpan(start, end, kind, lowered[start:end] in self._doubtful)

    def _add(self, kind: DetailKind, value: str) -> None:
        if len(value) >= _SHORTEST.get(kind, _SHORTEST_OTHER) and is_filled(value) and (token := _TOKEN.match(value)):
            self._kinds.setdefault(value, kind)
            self._lengths.setdefault(token[0], set()).add(len(value))


def _is_plain_word(text: str, start: int, end: int) -> bool:
    """In small letters, "baker" is a name only inside an id such as ann_baker_12."""
    word = text[start:end]
    if "_" in text[max(0, start - 1) : end + 1] or not word.isascii() or " " in word:
        return False
    is_everyday = word.lower() in words("function_words") or word.lower() in words("everyday")
    if is_everyday and re.match(r" (?:\d|(?:I|you|we|it|the|not)\b)", text[end : end + 5]):
        return True  # "May 5", "Will you"
    return word.islower() and (is_everyday or latin_word(word).ordinary)


def _ends_token(text: str, end: int) -> bool:
    last = _TOKEN.match(text, end - 1, end + 1)
    return last is None or last.end() == end
