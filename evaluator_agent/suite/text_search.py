"""Finds a text or a user's pattern in another text, as a reader would: characters that look alike are the same."""

import re
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite import numbers
from evaluator_agent.trajectory.parser_errors import reworded

if TYPE_CHECKING:
    import regex

PATTERN_SECONDS = 1
# NFKC leaves these alone: hyphens and the minus sign, curly quotes, and characters that take no space.
_LOOK_ALIKES = str.maketrans("‐‑‒–−‘’“”", "-----''\"\"", "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff")
# Powers, fractions and circled digits stay, or 10² would read as 102.
_NOT_NUMERALS = re.compile("[^²³¹¼-¾\u2070-\u209f\u2150-\u215f\u2460-\u24ff]+")
_EMPHASIS = re.compile(r"(?<!\d)\*\*|\*\*(?!\d)|`")
_DOTTED_START = re.compile(r"\d\.\d+\.?\Z")
_DECIMAL_COMMA = re.compile(r"\d,\d\d\Z")
_LONG_NUMBER = re.compile(r"\d{8}")
_NON_ASCII_IN_PATTERN = re.compile(r"\\[\x00-\x7f]|\\?([^\x00-\x7f])")
_CODE_POINT = re.compile(r"\\[xuUN]")
# Marks that show whether digits are grouped, and that folding would turn into a plain comma or space.
_GROUPING_SPACE = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_CLAUSE_COMMA = re.compile("(?<![０-９])，|，(?![０-９])")
_PATTERN_PROBLEMS = (
    N_("missing ), unterminated subpattern"),
    N_("unbalanced parenthesis"),
    N_("unterminated character set"),
    N_("nothing to repeat"),
    N_("multiple repeat"),
    N_("bad escape (end of pattern)"),
    N_("bad escape {text}"),
    N_("bad character range {text}"),
    N_("unknown extension {text}"),
    N_("look-behind requires fixed-width pattern"),
    N_("global flags not at the start of the expression"),
)


class PatternTimeout(EvaluatorError):
    """A user's regular expression ran out of time, so whether it matches is unknown."""


def fold(text: str) -> str:
    """The text with full-width, no-break and other look-alike characters in their plain form."""
    if text.isascii():
        return text
    return _NOT_NUMERALS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text).translate(_LOOK_ALIKES)


def contains(text: str, wanted: str) -> bool:
    """Whether `wanted` is in `text`. A number is found in any usual spelling, and never inside another."""
    if not any(map(str.isalnum, wanted)):
        return wanted in text  # a check for a mark is about that very mark
    if _contains(text, wanted):
        return True
    return _EMPHASIS.search(text) is not None and _contains(_EMPHASIS.sub("", text), wanted)


def has_banned(text: str, banned: str) -> bool:
    """Like `contains`, but a long number is an id, which a prefix such as a country's code does not hide."""
    return contains(text, banned) or (_LONG_NUMBER.search(banned) is not None and fold(banned) in fold(text))


def _contains(text: str, wanted: str) -> bool:
    if not (readings := _readings_for(wanted)):
        return fold(wanted) in fold(text)
    # A version or an address is found by its first parts: 3.11 in 3.11.4.
    if _DOTTED_START.search(wanted) and re.search(rf"(?<![\d.]){re.escape(wanted.rstrip('.'))}\.\d", fold(text)):
        return True
    return any(marked in _mark_numbers(text, reading) for reading, marked in readings)


@lru_cache(maxsize=4096)
def _readings_for(wanted: str) -> list[tuple[numbers.Reading, str]]:
    marked = [(reading, _mark_numbers(wanted, reading)) for reading in numbers.readings_for(fold(wanted))]
    if "." in fold(wanted) and marked:  # only the text that is searched may show that 3.10 is a version
        marked.append(("apart", numbers.mark(fold(wanted), "apart", as_versions=True)))
    if _DECIMAL_COMMA.search(wanted):  # a comma is read as a decimal one only before a euro sign
        marked.append(("apart", _mark_numbers(f"{wanted}€", "apart").removesuffix("€")))
    return marked


def _mark_numbers(text: str, reading: numbers.Reading) -> str:
    if not text.isascii():
        text = fold(_CLAUSE_COMMA.sub(numbers.CLAUSE_COMMA, _GROUPING_SPACE.sub(",", text)))
    return numbers.mark(text, reading)


def search(pattern: str, text: str) -> bool:
    """Whether a user's regular expression is found in the text. Raises PatternTimeout."""
    compiled, folds = compile_pattern(pattern)
    try:
        return compiled.search(fold(text) if folds else text, timeout=PATTERN_SECONDS) is not None
    except TimeoutError:
        raise PatternTimeout(
            t(
                "the pattern /{pattern}/ was stopped after {seconds} s; rewrite it without nested or overlapping "
                "repeats",
                pattern=pattern,
                seconds=PATTERN_SECONDS,
            )
        ) from None


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> tuple["regex.Pattern[str]", bool]:
    """The compiled pattern, and whether it applies to folded text. Raises ValueError if it is not valid.

    A pattern that names a code point, such as \\u00a0, is about the very characters.
    """
    import regex  # unlike `re`, it takes a time limit

    folds = not _CODE_POINT.search(pattern)
    source = _NON_ASCII_IN_PATTERN.sub(_fold_literal, unicodedata.normalize("NFC", pattern)) if folds else pattern
    try:
        re.compile(pattern)  # the syntax is Python's
        return regex.compile(source), folds
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(_pattern_problem(error)) from None


def _pattern_problem(error: Exception) -> str:
    if not isinstance(error, re.error) or error.pos is None:
        return reworded(str(error), _PATTERN_PROBLEMS)
    return t("{problem} at position {position}", problem=reworded(error.msg, _PATTERN_PROBLEMS), position=error.pos)


def _fold_literal(match: re.Match[str]) -> str:
    return re.escape(fold(match[1])) or match[0] if match[1] else match[0]
