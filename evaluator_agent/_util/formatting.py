"""Formats figures and users' text for reports and messages."""

import re
from decimal import Decimal

UNKNOWN = "not measured"
LISTED_NAMES = 8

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


def percent(share: float | None) -> str:
    """A share from 0 to 1 as a percentage, never rounded to 0% or 100%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def percent_range(interval: tuple[float, float] | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else ""


def change(value: float | None, interval: tuple[float, float] | None, unit: str = " points") -> str:
    """A difference between shares, as in `-12.5 points (-20 to -5)`."""
    if value is None:
        return UNKNOWN
    spread = f" ({signed(interval[0])} to {signed(interval[1])})" if interval else ""
    return f"{signed(value)}{unit}{spread}"


def points(share: float) -> str:
    """The size of a change in a share, as in `12.5 points`."""
    return f"{abs(share) * 100:.1f}".removesuffix(".0") + " points"


def signed(share: float) -> str:
    """A change in a share, in percentage points with a sign, as in `-12.5`."""
    return with_sign(share * 100)


def with_sign(value: float) -> str:
    size = number(abs(value))
    return size if size == "0" else f"{'+' if value > 0 else '-'}{size}"


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}".removesuffix(".0")


def figure(value: float | None, *, signed: bool = False) -> str:
    """A number of any size, to three significant digits or as a whole number."""
    if value is None:
        return UNKNOWN
    size = f"{abs(value):,.0f}" if 100 <= abs(value) < 1e15 else f"{round(abs(value), 9):.3g}"
    return size if size == "0" else f"{'-' if value < 0 else '+' * signed}{size}"


def figure_range(interval: tuple[float, float] | None, *, signed: bool = False) -> str:
    return f"{figure(interval[0], signed=signed)} to {figure(interval[1], signed=signed)}" if interval else ""


def money(amount: float | None) -> str:
    """To three significant digits, with no exponent, as one trial may cost very little."""
    return UNKNOWN if amount is None else f"{Decimal(f'{amount:.3g}'):,f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    return f"{number(seconds)} s" if abs(seconds) >= 1 else f"{number(seconds * 1000)} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plural(count: int, one: str, many: str, **values: object) -> str:
    """The whole message that fits the count, with `{count}` and the other placeholders filled in."""
    return (one if count == 1 else many).format(count=f"{count:,}", **values)


def listed(names: list[str], limit: int = LISTED_NAMES) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def label(name: str) -> str:
    """Turns an identifier such as `wrong_tool` into words."""
    return name.replace("_", " ")


def short_timestamp(timestamp: str) -> str:
    """An ISO 8601 time, to the minute."""
    return timestamp[:16].replace("T", " ")
