"""Varied text for the benchmark's users, tools, agents and judge, since no real model repeats itself.

The choices are seeded, so every harness meets the same text.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

_QUESTIONS = (
    "Where is my order {order}?",
    "Hi, could you tell me what happened to order {order}?",
    "I'm still waiting for my parcel. Any news on {order}?",
    "When will I get order {order}?",
    "Can you track {order}?",
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_CARRIERS = ("DHL", "UPS", "FedEx", "Royal Mail")
_OPENINGS = (
    "",
    "Good news!",
    "Thanks for waiting.",
    "I checked your order.",
    "Sure, happy to help.",
    "I looked that up for you.",
    "Here is the latest.",
    "Sorry for the wait.",
)
_FACTS = (
    "Order {order} has shipped and arrives on {day}.",
    "Your order {order} shipped with {carrier} and should arrive on {day}.",
    "{carrier} has your parcel P-{order}: it has shipped and is due on {day}.",
    "Order {order} ({items} items) has shipped, and delivery is expected on {day}.",
    "The parcel for {order} is marked as shipped. You can expect it on {day}.",
    "Your {items} items have shipped with {carrier}, arriving {day}.",
    "The status of order {order} is shipped, with delivery on {day} by {carrier}.",
    "It has shipped! Parcel P-{order} should reach you on {day}.",
)
_CLOSINGS = (
    "",
    "Anything else?",
    "Let me know if you need anything else.",
    "Is there anything else I can help you with?",
    "Have a nice day!",
    "Thank you for shopping with us.",
    "Feel free to ask if it does not turn up.",
)
_REASONS = (
    ("The agent", "It", "The assistant"),
    ("looked up the order,", "found the order,", "began with the order's record,", "fetched the right record,"),
    ("checked its shipment", "tracked the parcel", "asked for the tracking", "read what the tools returned"),
    ("and answered from the results.", "and reported that faithfully.", "and replied with no needless step."),
)
_times_answered: Counter[str] = Counter()


def _pick(seed: str, *choices: Sequence[str]) -> list[str]:
    """One of each, by a hash. A generator seeded for each reply would cost more than the rest of the plain agent."""
    number, picked = zlib.crc32(seed.encode()), []
    for options in choices:
        number, index = divmod(number, len(options))
        picked.append(options[index])
    return picked


def question(i: int) -> str:
    """It ends with the order's id."""
    return _pick(f"question {i}", _QUESTIONS)[0].format(order=f"A{i}")


def order_in(question: str) -> str:
    return question.split()[-1].rstrip("?")


def record(order: str) -> dict[str, str]:
    """What the shop knows of an order."""
    items, day, carrier = _pick(order, "23456", _DAYS, _CARRIERS)
    return {"order": order, "items": items, "day": day, "carrier": carrier}


def answer(order: str) -> str:
    """A true answer, in other words each time that it is asked for."""
    _times_answered[order] += 1
    parts = _pick(f"answer {_times_answered[order]} for {order}", _OPENINGS, _FACTS, _CLOSINGS)
    return " ".join(filter(None, parts)).format_map(record(order))


def reason(number: int) -> str:
    """The judge's reason for its nth verdict."""
    return " ".join(_pick(f"reason {number}", *_REASONS))
