"""Wraps Chinese in the terminal. rich breaks only at spaces, so it would move a whole clause to the next line."""

import re
from typing import Any

from rich.cells import cell_len
from rich.console import Console, Group
from rich.containers import Lines
from rich.text import Text

from evaluator_agent._util.formatting import HAN, has_chinese

_OPENING = "（《「【"
_CLOSING = "，。、；：？！）》」】"
# No line starts with a closing mark or ends with an opening one, and a number stays with its unit.
_BREAK = re.compile(
    rf"""(?<=\s)(?=\S)(?!(?<=\d\s)[{HAN}])
    | (?<=[{HAN}”])(?=[{HAN}“])
    | (?<=[{_CLOSING}])(?=[^{_CLOSING}”\s])
    | (?<=[^{_OPENING}“])(?=[{_OPENING}])""",
    re.VERBOSE,
)


class Prose(Text):
    """Text that also breaks between Chinese characters."""

    def blank_copy(self, plain: str = "") -> Text:
        """`join` builds on this, so what it returns wraps in the same way."""
        return Prose(plain, self.style)

    def wrap(self, console: Console, width: int, **options: Any) -> Lines:
        if options.get("no_wrap") or not has_chinese(self.plain):
            return super().wrap(console, width, **options)
        lines = Lines()
        for paragraph in self.split(allow_blank=True):
            for line in paragraph.divide(_line_starts(paragraph.plain, width)):
                lines.extend(Text.wrap(line, console, width, **options))  # which folds a word that is too long
        return lines


def print_prose(console: Console, *parts: str | Text, end: str = "\n") -> None:
    """`console.print` copies a bare text into a plain `Text`, but leaves a group as it is."""
    console.print(Group(Prose.assemble(*parts, end=end)))


def _line_starts(text: str, width: int) -> list[int]:
    starts, at, used = [], 0, 0
    for piece in _BREAK.split(text):
        if used and used + cell_len(piece.rstrip()) > width:
            starts.append(at)
            used = 0
        at, used = at + len(piece), used + cell_len(piece)
    return starts
