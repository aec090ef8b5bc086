"""What libraries know of words: names and places from Faker, English from pyspellchecker, Chinese from jieba.

Each is loaded when it is first needed.
"""

import pkgutil
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple
from unicodedata import normalize

from evaluator_agent.production.privacy.details import words

_ENGLISH_LOCALES = ("en_US", "en_GB", "en_NZ")
# Counts in pyspellchecker's corpus, where "john" has 7,000, "grace" 24,000 and "will" six million.
_EVERYDAY_COUNT = 14_000
_COMMON_WORD_COUNT = 2500
_WORD_COUNT = 600
_WORD_ENDING = re.compile(r"...(?:ing|tions?|ally|ely|ments?|ness|ity|able|ive|ous|ated|ized|ware|ase|ics?)$")


class LatinWord(NamedTuple):
    given: bool  # a given name somewhere in the world
    usual_given: bool
    surname: bool
    usual: bool  # a usual given name or surname in English-speaking countries
    listed: bool  # in the dictionary, which has some names and brands too
    ordinary: bool  # a word of the language
    everyday: bool  # much more often a word than a name


class ChineseWord(NamedTuple):
    start: int
    text: str
    tag: str  # jieba's part of speech; "nr" is a name


@lru_cache(maxsize=50_000)
def latin_word(word: str) -> LatinWord:
    key = _plain(word)
    given, surnames, usual_given, usual_surnames = _names()
    counts = _english_counts()
    count = counts.get(key, 0)
    inflects = any(stem + ending in counts for stem in (key, key.rstrip("e")) for ending in ("ing", "ed"))
    inflected = any(key.endswith(end) and counts.get(key.removesuffix(end), 0) > _WORD_COUNT for end in ("s", "ed"))
    everyday = count > _EVERYDAY_COUNT or key in words("everyday")
    is_name = key in given or key in surnames
    ordinary = count > 0 and (inflects or inflected or key + "s" in counts or count > _WORD_COUNT)
    ordinary |= count > 0 and not is_name and bool(_WORD_ENDING.search(key))
    if key in usual_given or key in usual_surnames:
        ordinary = key in words("names_that_are_words")
    elif is_name:
        ordinary = ordinary and count > _WORD_COUNT and (inflects or inflected or key + "s" in counts or len(key) < 4)
        ordinary |= count > _COMMON_WORD_COUNT
    ordinary |= everyday
    return LatinWord(
        key in given,
        key in usual_given,
        key in surnames,
        key in usual_given or key in usual_surnames,
        count > 0,
        ordinary,
        everyday,
    )


def is_place(name: str) -> bool:
    return _plain(name) in _places()


def segment(text: str, *, guess: bool = False) -> list[ChineseWord]:
    """Cuts Chinese into dictionary words and single characters. With `guess`, unknown words are joined too."""
    found, start = [], 0
    for word, tag in _jieba().tag(text, guess):
        found.append(ChineseWord(start, word, tag))
        start += len(word)
    return found


@lru_cache(maxsize=50_000)
def chinese_count(word: str) -> int:
    """How often jieba's corpus has the word."""
    return int(_jieba().suggest_freq(word)) if _jieba().has_word(word) else 0


@cache
def chinese_surnames() -> frozenset[str]:
    return frozenset((*_provider("person.zh_CN").last_names, *_provider("person.zh_TW").last_names)) | words(
        "more_surnames_zh"
    )


@cache
def street_suffixes() -> frozenset[str]:
    locales = ("en_US", "en_AU", "en_NZ")
    return frozenset(suffix.lower() for locale in locales for suffix in _provider(f"address.{locale}").street_suffixes)


@cache
def _names() -> tuple[frozenset[str], ...]:
    """All given names, all surnames, and the usual ones of each."""
    locales = [module.name for module in pkgutil.iter_modules(import_module("faker.providers.person").__path__)]
    given = _listed(locales, "first_names", "first_names_male", "first_names_female", "first_romanized_names")
    surnames = _listed(locales, "last_names", "last_romanized_names")
    usual_given = _listed(_ENGLISH_LOCALES, "first_names") | words("more_given_names")
    return given | usual_given, surnames | words("more_surnames"), usual_given, _listed(_ENGLISH_LOCALES, "last_names")


def _listed(locales: Iterable[str], *attributes: str) -> frozenset[str]:
    lists = [getattr(_provider(f"person.{locale}"), name, ()) for locale in locales for name in attributes]
    return frozenset(_plain(name) for each in lists if isinstance(each, Iterable) for name in each if name < "ɐ")


@cache
def _places() -> frozenset[str]:
    towns = [place[2] for place in _provider("geo").land_coords if _plain(place[2]) not in _names()[0]]
    countries = _provider("date_time").countries
    regions = [*_provider("address.en_US").states, *_provider("address.en_GB").counties]
    names = [*towns, *regions, *(name for country in countries for name in (country.name, country.capital))]
    return frozenset(map(_plain, names)) | words("places")


@cache
def _english_counts() -> dict[str, int]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


@cache
def _jieba() -> Any:
    return import_module("rjieba")


def _provider(name: str) -> Any:
    return import_module(f"faker.providers.{name}").Provider


def _plain(word: str) -> str:
    """In small letters and without accents."""
    return (
        word if word.isascii() else normalize("NFKD", word.replace("’", "'")).encode("ascii", "ignore").decode()
    ).lower()
