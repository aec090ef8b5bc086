"""Formats figures and users' text for reports and messages."""

import re
from decimal import Decimal

from evaluator_agent._util.labels import ROLES_WITHOUT, WORDS
from evaluator_agent._util.translation import N_, joined, t

LISTED_NAMES = 8
# For a pattern's character class.
HAN = "\u3400-\u9fff"
KANA = "\u3040-\u30ff"
SHADOW_OF = N_("shadow of {files}")  # the name of a replay's run, which is stored in English
_SHADOW_NAME = re.compile(SHADOW_OF.format(files=r"(.+?)(?: and ([\d,]+) more)?"))
_HAS_HAN = re.compile(f"[{HAN}]")

# What a terminal would obey, XML would refuse, or would reorder the text around it.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Escapes control characters, as in `\\x1b`. Line breaks and tabs stay."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 600) -> str:
    line = printable(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit and len(text) <= limit * 4 else f"{line[: limit - 1]}…"


def has_chinese(text: str) -> bool:
    return bool(_HAS_HAN.search(text))


def not_measured() -> str:
    return t("not measured")


def span(low: str, high: str) -> str:
    return t("{low} to {high}", low=low, high=high)


def percent(share: float | None) -> str:
    """A share from 0 to 1 as a percentage, never rounded to 0% or 100%."""
    if share is None:
        return not_measured()
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def percent_range(interval: tuple[float, float] | None) -> str:
    return span(percent(interval[0]), percent(interval[1])) if interval else ""


def change(value: float | None, interval: tuple[float, float] | None, *, relative: bool = False) -> str:
    """A difference between shares, as in `-12.5 points (-20 to -5)`."""
    if value is None:
        return not_measured()
    size = f"{signed(value)}%" if relative else t("{size} points", size=signed(value))
    return with_interval(size, span(*map(signed, interval))) if interval else size


def with_interval(value: str, interval: str) -> str:
    return t("{value} ({interval})", value=value, interval=interval)


def points(share: float) -> str:
    """The size of a change in a share, as in `12.5 points`."""
    return t("{size} points", size=f"{abs(share) * 100:.1f}".removesuffix(".0"))


def signed(share: float) -> str:
    """A change in a share, in percentage points with a sign, as in `-12.5`."""
    return with_sign(share * 100)


def with_sign(value: float) -> str:
    size = number(abs(value))
    return size if size == "0" else f"{'+' if value > 0 else '-'}{size}"


def number(value: float | None) -> str:
    if value is None:
        return not_measured()
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}".removesuffix(".0")


def figure(value: float | None, *, signed: bool = False) -> str:
    """A number of any size, to three significant digits or as a whole number."""
    if value is None:
        return not_measured()
    size = f"{abs(value):,.0f}" if 100 <= abs(value) < 1e15 else f"{round(abs(value), 9):.3g}"
    return size if size == "0" else f"{'-' if value < 0 else '+' * signed}{size}"


def figure_range(interval: tuple[float, float] | None, *, signed: bool = False) -> str:
    return span(figure(interval[0], signed=signed), figure(interval[1], signed=signed)) if interval else ""


def money(amount: float | None) -> str:
    """To three significant digits, with no exponent, as one trial may cost very little."""
    return not_measured() if amount is None else f"{Decimal(f'{amount:.3g}'):,f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return not_measured()
    if abs(seconds) >= 1:
        return t("{count} s", count=number(seconds))
    return t("{count} ms", count=number(seconds * 1000))


def listed(names: list[str], limit: int = LISTED_NAMES) -> str:
    shown = joined(names[:limit])
    return t("{names} and {count} more", names=shown, count=f"{len(names) - limit:,}") if len(names) > limit else shown


def label(name: str) -> str:
    """One of our identifiers, such as `wrong_tool`, in words of the current language. Any other only loses its `_`."""
    words = name.replace("_", " ")
    if words in WORDS:
        return t(words)
    for role in ROLES_WITHOUT:
        if name.startswith(start := role.removesuffix("{skill}")):
            return t(role, skill=name.removeprefix(start))
    return words


def suite_title(name: str) -> str:
    """The name under which runs are stored, for a person. Only one that we made is translated."""
    if not (found := _SHADOW_NAME.fullmatch(name)):
        return name
    files = joined(found[1].split(", "))
    return t(SHADOW_OF, files=t("{names} and {count} more", names=files, count=found[2]) if found[2] else files)


def short_timestamp(timestamp: str) -> str:
    """An ISO 8601 time, to the minute."""
    return timestamp[:16].replace("T", " ")
