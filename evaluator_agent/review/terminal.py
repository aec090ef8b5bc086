"""Asks a rater for scores in the terminal."""

import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from evaluator_agent._util.formatting import printable
from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.reporting.wrapping import print_prose
from evaluator_agent.review.items import SCALE, Item
from evaluator_agent.review.ratings import NOT_RATED, Entry, RatingRecorder, parse_score

_QUESTION = N_("Correctness 1-5, or all three scores as in 4 5 3; then a note if you like (s skips, q stops): ")


def ask_for_ratings(console: Console, recorder: RatingRecorder, items: Iterable[Item], count: int, rater: str) -> None:
    """Shows each of the `count` items, and stores `rater`'s score at once, so that stopping loses nothing."""
    print_prose(console, printable(sentences([t("Rating as {rater}.", rater=rater), t(SCALE)])))
    for number, item in enumerate(items, 1):
        console.print("\n" + t("Item {number} of {count}", number=number, count=count), style="bold")
        print_prose(console, printable("\n".join(filter(None, [item.expected, item.trajectory]))))
        (score, *others), note = _read_answer(console)
        if score == "q":
            return
        if score != "s":
            recorder.record([Entry(t("The terminal"), item.item, rater, score, note, *others)])


def _read_answer(console: Console) -> tuple[list[str], str]:
    """One score or three, or else s or q, and the note."""
    while True:
        print_prose(console, Text(t(_QUESTION), "bold"), end="")
        line = sys.stdin.buffer.readline().decode(errors="replace")
        if not line:
            console.print()
        first, *note = (line or "q").split(maxsplit=1) or [""]
        more = "".join(note).split(maxsplit=2)
        only_scores = all(word in NOT_RATED or parse_score(word) for word in more[:2])
        if first.lower() in ("s", "q") or (parse_score(first) and not (more and only_scores)):
            return [first.lower()], "".join(note)
        if parse_score(first) and len(more) > 1:  # two scores alone would not say which is missing
            return [first, *more[:2]], "".join(more[2:])
