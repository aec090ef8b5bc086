"""Puts the rows of each conversation in a sheet in order of time, as exports often have the newest first."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from evaluator_agent.trajectory.readers.assembly import epoch_seconds

_YEAR_LAST = re.compile(r"(\d\d?)[./-](\d\d?)[./-]\d\d")
_CHINESE_DATE = re.compile(r"(\d+)年(\d+)月(\d+)日")
_CHINESE_HALF_DAY = re.compile(r"([上下])午 ?([\d:]+)")
# Excel's number for a day in 1954. Anything smaller is a duration or a position.
_FIRST_MOMENT = 20_000
_NO_DATE = datetime(1, 1, 1)


def in_time_order(conversations: Sequence[Sequence[int]], written: Mapping[int, str]) -> list[list[int]]:
    """Sorts each list of rows by the times `written` for them. One whose order they leave in doubt stays as it is."""
    dates = [(int(found[1]), int(found[2])) for text in written.values() if (found := _YEAR_LAST.match(text))]
    day_first = any(first > 12 for first, _ in dates)
    month_first = not dates or any(second > 12 for _, second in dates)
    readings = {day_first, not month_first}  # both, if no date tells
    orders = [_sorted(conversations, {row: _moment(text, each) for row, text in written.items()}) for each in readings]
    both = zip(conversations, orders[0], orders[-1], strict=True)
    return [one if one == other else [*rows] for rows, one, other in both]


def _sorted(conversations: Sequence[Sequence[int]], moments: Mapping[int, float | None]) -> list[list[int]]:
    known = {row: moment for row, moment in moments.items() if moment is not None}
    timed = {rows[0]: known[rows[-1]] - known[rows[0]] for rows in conversations if all(row in known for row in rows)}
    # Excel saves times without their seconds, so a short conversation takes its direction from the others.
    usual = sum((span > 0) - (span < 0) for span in timed.values())
    return [
        sorted(rows[::-1] if (timed[rows[0]] or usual) < 0 else rows, key=known.__getitem__)
        if rows[0] in timed
        else [*rows]
        for rows in conversations
    ]


def _moment(text: str, day_first: bool) -> float | None:
    """A number that grows with time, or None if the text names no day."""
    with suppress(ValueError):
        return number if (number := float(text)) > _FIRST_MOMENT else None
    with suppress(ValueError):
        return epoch_seconds(text)
    from dateutil.parser import parse

    text = _CHINESE_DATE.sub(r"\1-\2-\3 ", text)
    text = _CHINESE_HALF_DAY.sub(lambda found: f"{found[2]} {'AM' if found[1] == '上' else 'PM'}", text)
    with suppress(ValueError, OverflowError):
        parsed = parse(text, default=_NO_DATE, ignoretz=True, dayfirst=day_first and bool(_YEAR_LAST.match(text)))
        return parsed.replace(tzinfo=UTC).timestamp() if parsed.year > _NO_DATE.year else None
    return None
