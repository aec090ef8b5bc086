"""Digests of a system prompt, which tell an edit from a prompt that only holds the present date or a session's id."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from evaluator_agent.analysis.fingerprints import digest

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?:{'|'.join(_MONTHS)})(?:[a-z]{{0,4}}(?:ary|ber)|ch|il|e|y|ust|t)?\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_PART = "|".join(
    (
        r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?",
        r"(?:\d{4} ?年 ?)?\d\d? ?月(?: ?\d\d? ?[日号])?",
        rf"{_MONTH} +{_DAY}|{_DAY}[ -](?:of )?{_MONTH}|{_MONTH}(?=,? \d{{4}})",
        r"\b(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?\b|(?:星期|周|礼拜)[一二三四五六日天]",
        r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?",
        r"[上下中]午|[早晚]上|凌晨|\d\d?[点时](?:\d\d?分)?(?:\d\d?秒)?",
        r"20\d\d(?:[01]\d[0-3]\d(?:[t_-]?\d{6})?)?(?!\d)|\d{10}(?:\d{3}|\.\d+)?(?!\d)",
    )
)
_ZONE = r"(?: ?(?:z\b|(?-i:[A-Z]{2,3}[TC])\b|[+-]\d\d:?\d\d))*"
_LABEL = (
    r"(?:\b(?:today(?:['’]s)?|it is now|right now|now(?=:)|(?:current|system|local) (?:date|time|day)\w*)|"
    r"^\W{0,3}(?:date|time|日期|时间)(?=\W{0,2}[:：>])|今天|今日|现在|(?:当前|系统|北京)(?=的?(?:日期|时间)))"
    r"(?:\W|\b(?:is|date|and|time|utc)\b|[是为的和]|日期|时间|北京){0,12}?"
)
_GAP = r"(?:[ ,，(（t-]{0,3}| at )"
_MOMENT = rf"(?P<label>{_LABEL})?(?<!\d)(?P<moment>(?:{_PART}){_ZONE}(?:{_GAP}(?:{_PART}){_ZONE})*)"
_UUID = r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
_DAY_SECONDS = 86_400


@lru_cache(maxsize=256)
def prompt_digests(prompt: str, started: str) -> frozenset[str]:
    """The digests of the prompt as it is, and without what changes by itself. Two prompts that share one are the same.

    A date or time is left out if its label says that it is the present, or if it is within a day of `started`.
    Any other, such as a deadline, is part of the prompt.
    """
    now = datetime.fromisoformat(started)

    def without_present(match: re.Match[str]) -> str:
        return f"{match['label'] or ''}<now>" if match["label"] or _is_near(match["moment"], now) else match[0]

    steady = re.sub(_UUID, "<id>", prompt, flags=re.IGNORECASE)
    steady = re.sub(_MOMENT, without_present, steady, flags=re.IGNORECASE | re.MULTILINE)
    return frozenset({digest(prompt), digest(steady)})


def _is_near(moment: str, now: datetime) -> bool:
    """Whether the text names the day of `now` in some time zone. The order of day and month does not matter."""
    written = re.findall(r"\d+", re.sub(r"\d\d?:[\d:.]+", " ", moment))
    numbers = {*map(int, written), *(number for number, name in enumerate(_MONTHS, 1) if name in moment.lower())}
    years = {int(each) for each in written if len(each) == 4 and each.startswith("20")}
    for day in (now + timedelta(days) for days in (-1, 0, 1)):
        if f"{day:%Y%m%d}" in moment or ({day.month, day.day} <= numbers and years <= {day.year}):
            return True
    return any(len(each) >= 10 and abs(int(each[:10]) - now.timestamp()) < _DAY_SECONDS for each in written)
