"""Looks the judge's quotes up in the trajectory."""

import re

from msgspec import Struct

from evaluator_agent.scoring.judge.reply import Citation
from evaluator_agent.scoring.judge.view import TrajectoryView
from evaluator_agent.trajectory.events import Event

# Models change spacing, emphasis, escapes and the style of quotation marks when they quote.
_DECORATION = r"(?:[\s*_`\"'“”‘’「」]|\\+[nt]?)"
# JSON's punctuation is a word of its own, so that `price:5` is found in `"price": 5`.
_BETWEEN_WORDS = re.compile(rf"{_DECORATION}+|([{{}}\[\],:])")
_ELLIPSIS = re.compile(r"\.{3,}|…+")


class LocatedQuote(Struct):
    """A quote that was found in the trajectory, and the step that holds it."""

    event: Event
    quote: str


def find(quote: str | None, text: str) -> str | None:
    """Returns the quote as the text spells it, or None. An ellipsis in the quote may stand for any words."""
    spans: list[tuple[int, int]] = []
    for piece in _ELLIPSIS.split((quote or "").rstrip(".。")):
        if words := [word for word in _BETWEEN_WORDS.split(piece) if word]:
            pattern = re.compile(f"{_DECORATION}*+".join(map(re.escape, words)), re.IGNORECASE)
            if (match := pattern.search(text, spans[-1][1] if spans else 0)) is None:
                return None
            spans.append(match.span())
    return text[spans[0][0] : spans[-1][1]] if spans else None


def locate(view: TrajectoryView, cited: Citation) -> LocatedQuote | None:
    """Finds the quote in the cited step, as the judge was shown it, as it was recorded, or with its label."""
    if cited.step is None or (event := view.event(cited.step)) is None:
        return None
    shown = view.steps[cited.step]
    texts = (shown.text, event.content, f"{shown.label} {shown.text}")
    found = next(filter(None, (find(cited.quote, text) for text in texts)), None)
    return LocatedQuote(event, found) if found else None


def is_invented(view: TrajectoryView, cited: Citation) -> bool:
    """Whether the judge cited a step or a quote that the trajectory does not have."""
    if cited.step is not None:
        return not (locate(view, cited) if cited.quote else view.event(cited.step))
    texts = [*(f"{part.label} {part.text}" for part in view.parts), *(event.content for event in view.events)]
    return bool(cited.quote) and not any(find(cited.quote, text) for text in texts)
