"""Records which words of a reason stand for trials, so that the page can link them without reading the sentence."""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from evaluator_agent._util.formatting import LISTED_NAMES, listed


class Mention(Struct):
    """The characters from `start` to `end` of a message, and the trials that they stand for."""

    start: int
    end: int
    # One `trial`, or those of a `case`, `cases`, a `status` or a kind of `finding`; perhaps of one `run` or several.
    trials: dict[str, str]


Mentions = Mapping[str, list[Mention]]  # by message


def with_figures(
    mentions: dict[str, list[Mention]], word: Callable[..., str], *figures: tuple[str, dict[str, str]]
) -> str:
    """The message that `word` makes of the figures, each given with its trials. It is added to `mentions`."""
    texts = [text for text, _ in figures]
    message, found = word(*texts), []
    for place, (text, trials) in enumerate(figures):
        # A search for the figure could find the same digits in a name or in another figure.
        start = word(*texts[:place], "\0", *texts[place + 1 :]).index("\0")
        found.append(Mention(start, start + len(text), trials))
    mentions[message] = found
    return message


def figure_mention(message: str, figure: str, **trials: str) -> list[Mention]:
    """The first place at which a formatted count, a rate or an id stands by itself in the message."""
    found = re.search(rf"(?<![\w.,#]){re.escape(figure)}(?![.,]?\w)", message, re.ASCII)
    return [Mention(*found.span(), trials)] if found else []


def id_mentions(message: str, key: str, ids: list[str]) -> list[Mention]:
    """The ids that the message shows as `listed(ids)`. `key` is "trial" or "case"."""
    shown = listed(ids)
    start, done, mentions = message.rfind(shown), 0, []
    for each in ids[:LISTED_NAMES] if start >= 0 else ():
        at = shown.index(each, done)
        done = at + len(each)
        mentions.append(Mention(start + at, start + done, {key: each}))
    return mentions


def mentions_in(reason: str, mentions: Mentions, **scope: str) -> list[Mention]:
    """The mentions of the messages that a reason is made of, in order, and with none overlapping another."""
    placed = [
        Mention(at + each.start, at + each.end, scope | each.trials)
        for message, own in mentions.items()
        if (at := reason.find(message)) >= 0
        for each in own
    ]
    kept: list[Mention] = []
    for each in sorted(placed, key=lambda each: each.start):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept
