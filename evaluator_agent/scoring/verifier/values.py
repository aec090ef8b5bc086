"""Reads the ids, links, numbers, dates and times of a folded text, each in one spelling."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.lexicon import Lexicon
from evaluator_agent.scoring.verifier.patterns import Pattern

S = TypeVar("S")
T = TypeVar("T")

_CACHED_TEXTS = 64
NUMBER = r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,20})?|\d{1,20}(?:\.\d{1,20})?"
EMAIL = re.compile(r"(?<![a-z0-9_.+*-])[a-z0-9_.+*-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{2,63}){1,5}")
LINK = re.compile(r"https?://[!#-&*+\--;=?-Z_a-z~]*[a-z0-9]")
FILE_NAME = re.compile(r"(?<![a-z0-9_.-])[a-z0-9_][a-z0-9_.-]{0,80}\.[a-z][a-z0-9]{1,3}(?![a-z0-9])")
_TOKEN = re.compile(r"[a-z0-9]+(?:[_-][a-z0-9]+)*")
_TOKEN_WITH_DIGIT = re.compile(r"(?<![a-z0-9])(?<![a-z0-9][_-])(?:[a-z]++[_-]?)*[0-9][a-z0-9]*(?:[_-][a-z0-9]+)*")
# Has digits, yet names nothing: a date, a range, a number with its unit, a version, a long phrase.
_NOT_AN_ID = re.compile(
    r"\d{4}-\d\d?(?:-\d\d?(?:t\d+)?)?|\d{1,4}-\d{1,4}(?:-?[a-z]+)?|\d+(?:-[a-z]+)+|\d{1,5}[a-z]+(?:-\d\d?[a-z]+)?"
    r"|[a-z]+-?\d|\d{1,4}|(?:[a-z]+[_-]){3}.*|.*(?:[_-][a-z]+){3}.*"
)
_DECIMAL_POINT = re.compile(r"\d\.$")
has_digit = re.compile(r"\d").search
_DIGITS = re.compile(r"\d+")
_SIGNS_AS_SPACES = re.sub(rb"[^a-z0-9]", b" ", bytes(range(256)))
_PART = re.compile(r"[a-z0-9]+")


class Amount(NamedTuple):
    value: float
    rounding: float  # how far rounding to the digits shown may have moved it
    is_money: bool
    has_unit: bool
    start: int
    text: str


def to_number(digits: str) -> float:
    return float(digits.replace(",", ""))


def ids(text: str) -> list[re.Match[str]]:
    """Email addresses, and tokens with digits that could name something. Links and decimals are passed over."""
    rest = text = _without_links(text)
    found: list[re.Match[str]] = []
    if "@" in text:
        found += EMAIL.finditer(text)
        rest = _blank(EMAIL, text)
    for match in _TOKEN_WITH_DIGIT.finditer(rest) if has_digit(rest) else ():
        token, start = match[0], match.start()
        if len(token) >= 80 or _NOT_AN_ID.fullmatch(token):
            continue
        if not _DECIMAL_POINT.search(text, max(start - 2, 0), start):
            found.append(match)
    return found


def mentions(text: str, value: str) -> bool:
    """Whether the value stands in the text, and not just as a part of a longer word or number."""
    return value in text and re.search(rf"(?<![a-z0-9_]){re.escape(value)}(?![a-z0-9_])", text) is not None


def shape(identifier: str) -> str:
    """What ids of one kind share: `a-1001` and `b-2417` have the same shape."""
    return "@" if "@" in identifier else re.sub("[a-z]", "a", re.sub(r"\d", "0", identifier))


def amounts(text: str, lexicon: Lexicon) -> list[Amount]:
    """The numbers that stand by themselves, outside dates, times, links and ids."""
    found = []
    for match in lexicon.cues_for(text).formats("amount")[0].matches(without_dates(_without_links(text), lexicon)):
        digits, scale = match["digits"], float(lexicon.pairs("scales").get(match["scale"], 1))
        is_money = bool(match["currency"] or match["money"])
        rounding = 0.5001 * scale / 10 ** len(digits.partition(".")[2])
        has_unit = is_money or bool(match["unit"])
        found.append(Amount(to_number(digits) * scale, rounding, is_money, has_unit, match.start(), match[0]))
    return found


def dates(text: str, lexicon: Lexicon) -> set[str]:
    """Each date as month and day: "03-05"."""
    matches = lexicon.formats_in("date", text)
    found = ((int(lexicon.pairs("months").get(match["month"], match["month"])), int(match["day"])) for match in matches)
    return {f"{month:02}-{day:02}" for month, day in found if 1 <= month <= 12 and 1 <= day <= 31}


def day_after(text: str, lexicon: Lexicon) -> str | None:
    """The day after the one date in a text, if that date has a year."""
    with suppress(ValueError, OverflowError):
        [day], [year] = dates(text, lexicon), re.findall(r"(?<!\d)\d{4}(?!\d)", text)
        return f"{date.fromisoformat(f'{year}-{day}') + timedelta(days=1):%m-%d}"
    return None


def times(text: str, lexicon: Lexicon) -> set[str]:
    """Each time of day on the 24-hour clock: "15:00"."""
    found = set()
    for match in lexicon.formats_in("time", text):
        hour, minute = int(match["hour"]), 30 if match.groupdict().get("half") else int(match["minute"] or 0)
        if hour < 12 and lexicon.has("afternoon", text[max(match.start() - 3, 0) : match.end() + 5]):
            hour += 12
        found.add(f"{hour:02}:{minute:02}")
    return found


def without_dates(text: str, lexicon: Lexicon) -> str:
    cues = lexicon.cues_for(text)
    for pattern in (*cues.formats("date"), *cues.formats("time")):
        text = _blank(pattern, text)
    return text


def facts(text: str, lexicon: Lexicon) -> frozenset[str]:
    """The links, addresses, dates, weekdays, times, ids and numbers of a text."""
    found = {*LINK.findall(text), *dates(text, lexicon), *times(text, lexicon)}
    text = without_dates(_without_links(text), lexicon)
    numbers = lexicon.pairs("numbers")
    found |= {f"weekday {lexicon.pairs('weekdays')[day[0]]}" for day in lexicon.matches("weekdays", text)}
    text = lexicon.without("weekdays", text)
    found |= {numbers[word[0]] for word in lexicon.matches("numbers", text)}
    names = {match[0] for match in ids(text) if not match[0].isdigit()}
    text = _TOKEN.sub(lambda token: " " if token[0] in names else token[0], EMAIL.sub(" ", text))
    return frozenset(found | names | {f"{amount.value:.15g}" for amount in amounts(text.replace("#", " "), lexicon)})


def _without_links(text: str) -> str:
    return _blank(LINK, text) if "://" in text else text


def _blank(pattern: re.Pattern[str] | Pattern, text: str) -> str:
    """Keeps the positions of the rest."""
    return pattern.sub(lambda match: " " * len(match[0]), text)


class _LazySet(Generic[S, T]):
    """What `read` finds in a growing list of sources. They are read latest first, and only until the item is found."""

    def __init__(self, sources: list[S], read: Callable[[S], frozenset[T]]) -> None:
        self._sources, self._read = sources, read
        self._items: set[T] = set()
        self._unread: list[S] = []
        self._count = 0

    def __contains__(self, item: T) -> bool:
        self._unread += self._sources[self._count :]
        self._count = len(self._sources)
        while item not in self._items and self._unread:
            self._items |= self._read(self._unread.pop())
        return item in self._items


class ValueIndex(Generic[S]):
    """The ids and numbers in a growing list of sources. Each is read at most once for each kind of question."""

    def __init__(self, sources: list[S], text_of: Callable[[S], str], lexicon: Lexicon) -> None:
        self._sources, self._text_of, self._lexicon = sources, text_of, lexicon

    def _found_by(self, read: Callable[[str, Lexicon], frozenset[T]]) -> _LazySet[S, T]:
        text_of, lexicon = self._text_of, self._lexicon
        return _LazySet(self._sources, lambda source: read(text_of(source), lexicon))

    @cached_property
    def _runs(self) -> _LazySet[S, str]:
        return self._found_by(_runs_in)

    @cached_property
    def _parts(self) -> _LazySet[S, str]:
        return self._found_by(_parts_in)

    @cached_property
    def _words(self) -> _LazySet[S, str]:
        return self._found_by(_words_in)

    @cached_property
    def _numbers(self) -> _LazySet[S, float]:
        return self._found_by(_numbers_in)

    def has_id(self, identifier: str) -> bool:
        """Also when it is shortened, masked, or joined up in another way. A link is known by its last part."""
        parts = _PART.findall(identifier.partition("#")[0] if "/" in identifier else identifier)
        if "/" in identifier:
            return parts[-1] in self._parts
        telling = [part for part in parts if "@" in identifier or not part.isalpha()]
        return "*" in identifier or all(map(self._has_part, telling)) or "".join(parts) in self._parts

    def has_word(self, word: str) -> bool:
        return word in self._parts or word in self._words

    def has_amount(self, amount: Amount) -> bool:
        """Also when it is rounded, or given in hundredths, as cents and percentages are."""
        return any(round(amount.value * factor, 2) in self._numbers for factor in (1, 100, 0.01))

    def _has_part(self, part: str) -> bool:
        if part in self._runs:
            return True
        digits = max(_DIGITS.findall(part), key=len, default="")
        return part in self._parts or (len(digits) > 2 and (digits.lstrip("0") or digits) in self._parts)


# The system prompt is the same in every trial, and several indexes of a trial hold the same result.
@lru_cache(maxsize=_CACHED_TEXTS)
def _runs_in(text: str, lexicon: Lexicon) -> frozenset[str]:
    """Each run of letters and digits. Bytes are several times quicker to split than a pattern is to run."""
    return frozenset(_plain(text, lexicon).encode("ascii", "replace").translate(_SIGNS_AS_SPACES).decode().split())


@lru_cache(maxsize=_CACHED_TEXTS)
def _parts_in(text: str, lexicon: Lexicon) -> frozenset[str]:
    """Those runs, and the ways in which they may be shortened."""
    parts = set(_runs_in(text, lexicon))
    parts.update(digits.lstrip("0") for digits in _DIGITS.findall(_plain(text, lexicon)))
    return frozenset(parts).union(*((part[:7], part[:8], part[-4:]) for part in parts if len(part) > 4))


def _words_in(text: str, lexicon: Lexicon) -> frozenset[str]:
    text = _plain(text, lexicon)
    return frozenset((*re.findall(r"\w+", text), *times(text, lexicon)))


@lru_cache(maxsize=_CACHED_TEXTS)
def _numbers_in(text: str, lexicon: Lexicon) -> frozenset[float]:
    text = _plain(text, lexicon)
    numbers = map(to_number, {*re.findall(NUMBER, text), *re.findall(r"\d{1,20}(?:\.\d{1,20})?", text)})
    return frozenset().union(*((round(each, 2), round(each, 1), round(each), int(each)) for each in numbers))


def _plain(text: str, lexicon: Lexicon) -> str:
    return lexicon.fold(text).replace("\\n", " ")
