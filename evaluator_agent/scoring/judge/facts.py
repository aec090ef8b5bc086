"""Works out in code the facts about a trajectory that a model tends to get wrong."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import islice

from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.trajectory.agents import role_of

_MAX_DATES = 8
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# It begins with plain characters, which `re` finds many times faster than a look-behind.
_DATE = re.compile(r"(20(?<![\d-]20)\d\d)[-/年](\d\d?)[-/月](\d\d?)(?!\d)")
# Seconds or milliseconds since 1970, from 2001 to 2039.
_TIMESTAMP = re.compile(r"(?<![\w.+-])((?:1\d|2[01])\d{8})(?:\d{3})?(?![\w-])", re.ASCII)


def facts_about(view: TrajectoryView) -> Iterator[str]:
    """Lines for the prompt. They hold no text of the agent's or a tool's, so they may stand outside the fence."""
    trajectory = view.trajectory
    # What the agent wrote comes before what it was given, as only the first few dates are explained.
    events = sorted(view.events, key=lambda event: event.event_type == "tool_result")
    text = "\n".join([trajectory.system_prompt, *(f"{event.content}\n{event.context}" for event in events)])
    if days := sorted(islice(_dates(text), _MAX_DATES)):
        yield "Weekdays: " + ", ".join(map(_with_weekday, days))
    if stamps := list(islice({match[0]: int(match[1]) for match in _TIMESTAMP.finditer(text)}.items(), _MAX_DATES)):
        moments = ((written, datetime.fromtimestamp(seconds, UTC)) for written, seconds in stamps)
        yield "If timestamps, in UTC: " + ", ".join(f"{n} = {_with_weekday(at)} {at:%H:%M}" for n, at in moments)
    if any(event.fault for event in events):
        yield "The test injected the marked faults. They are not the agent's doing, and a proper retry is no waste."
    if any(event.context for event in events):
        yield "Text put into a prompt is a source. The agent's own code looked it up, so it needs no call."
    if trajectory.sees_tools and not trajectory.calls:
        yield "The agent called no tool."
    roles = {call.step: role_of(call, trajectory) for call in trajectory.calls}
    if steering := sorted(view.numbers[step] for step, role in roles.items() if role not in (None, "retriever")):
        yield f"Notes, hand-offs and closing calls (no waste): {', '.join(map(str, steering))}"
    waiting = (call for call in trajectory.calls if not (call.result or call.rejected or roles[call.step]))
    if unanswered := sorted(view.numbers[call.step] for call in waiting):
        yield f"Calls with no result: {', '.join(map(str, unanswered))}"


def _dates(text: str) -> Iterator[date]:
    for year, month, day in dict.fromkeys(tuple(map(int, parts)) for parts in _DATE.findall(text)):
        with suppress(ValueError):
            yield date(year, month, day)


def _with_weekday(day: date) -> str:
    return f"{day:%Y-%m-%d} {_WEEKDAYS[day.weekday()]}"
