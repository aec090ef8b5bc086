"""Lays out help. Click's own layout counts a wide character as one column, and breaks lines only at spaces."""

import re
from collections.abc import Iterable
from unicodedata import east_asian_width

import click

from evaluator_agent._util.translation import t

# A line can end after any word or Chinese character, but punctuation stays with the text that it opens or closes.
_PIECE = re.compile(r"\s*[（“\[]*(?:[^\s（“\u3000-\u9fff\uff00-\uffef]+|\S)[，。、；：？！）”\]]*")


class HelpLayout(click.HelpFormatter):
    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        super().write_usage(prog, args, prefix or t("Usage: "))

    def write_heading(self, heading: str) -> None:
        self.write(" " * self.current_indent + t("{heading}:", heading=heading) + "\n")

    def write_text(self, text: str) -> None:
        for number, paragraph in enumerate(text.split("\n\n")):
            self.write("\n" if number else "")
            self._write_wrapped("", paragraph, self.current_indent)

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = [(" " * self.current_indent + term, text) for term, text in rows]
        indent = min(max(len(term) for term, _ in rows), self.current_indent + col_max) + col_spacing
        for term, text in rows:
            fits = len(term) + col_spacing <= indent
            self.write("" if fits else f"{term}\n")
            self._write_wrapped(term if fits else "", text, indent)

    def _write_wrapped(self, term: str, text: str, indent: int) -> None:
        lines = [""]
        for piece in _PIECE.findall(text):
            if lines[-1] and indent + _width(lines[-1] + piece) > self.width:
                lines.append(piece.lstrip())
            else:
                lines[-1] += piece
        self.write(term.ljust(indent) + f"\n{' ' * indent}".join(lines) + "\n")


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
