"""Renders `report.md`, short enough for a pull request comment, with users' text escaped."""

import re
from collections.abc import Iterator

from evaluator_agent._util.formatting import label, one_line
from evaluator_agent._util.translation import N_, t
from evaluator_agent.reporting.outline import (
    Block,
    Bullets,
    Chart,
    Dimensions,
    Facts,
    Failures,
    Outline,
    Paragraph,
    Plot,
    Section,
    Table,
    also_note,
    and_more,
    more_rows_note,
    row_limit,
    with_colon,
    with_commas,
)
from evaluator_agent.reporting.text_plot import plot_lines

MAX_ROWS = 20
MAX_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters
MAX_BULLETS = 12
MAX_LINE_CHARS = 900
_TOO_LONG = N_("Too long to show here: see report.html.")
MARKS = {"passed": "✅", "failed": "❌", "inconclusive": "⚠️", "not_measured": "⚠️"}

# A backslash does not stop GitHub from linking an address, a mention or an issue number, but a code span does.
_WORD = re.compile(r"([\w.+\-/:@#?=%~]+)", re.ASCII)
_LINKED = re.compile(r"://|www\.|@|#\d|gh-\d|:[a-z_+-][\w+-]*:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&#96;"})


def render_markdown(content: Outline) -> str:
    parts = [
        f"# {MARKS[content.outcome]} {with_colon(content.verdict, escape(content.title))}",
        escape(content.about),
        _bullets(content.reasons),
    ]
    room = MAX_BYTES - sum(len(part.encode()) for part in parts)
    for section in content.sections:
        text = _section(section)
        if len(text.encode()) > room:
            text = f"## {escape(section.title)}\n\n{t(_TOO_LONG)}"
        room -= len(text.encode())
        parts.append(text)
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(text: str, limit: int = 600) -> str:
    pieces = _WORD.split(one_line(text, limit))
    escaped, plain = "", ""
    for piece in pieces:
        if _LINKED.search(piece):
            escaped, plain = f"{escaped}{_escape_markup(plain)}`{piece}`", ""
        else:
            plain += piece
    return escaped + _escape_markup(plain)


def _escape_markup(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _line(text: str) -> str:
    """Escapes text that starts a line, where it could also start a list or a heading."""
    return _BLOCK_START.sub(r"\1\\\2", escape(text, MAX_LINE_CHARS))


def _section(section: Section) -> str:
    body = "\n\n".join(part for block in section.blocks for part in _block(block))
    if body and section.detail:
        return f"<details><summary>{escape(section.title)}</summary>\n\n{body}\n\n</details>"
    return body and f"## {escape(section.title)}\n\n{body}"


def _block(block: Block) -> Iterator[str]:
    limit = row_limit(block, MAX_ROWS)
    match block:
        case Paragraph():
            yield _line(block.text)
        case Bullets():
            yield _bullets(block.items)
        case Facts(title, items) | Chart("line", title, items):
            facts = " · ".join(escape(f"{name} {cell.text}") for name, cell in items)
            yield f"{_lead_in(escape(title))} {facts}"
        case Plot():
            drawing, key = plot_lines(block)
            yield "\n".join(["```text", *drawing, "```"])
            yield _bullets(key)
        case Dimensions():
            yield _dimensions(block)
        case Table():
            yield _table(block.columns, [[cell.text for cell in cells] for cells in block.rows[:limit]])
        case Failures():
            yield "\n".join(_failures(block))
    if isinstance(block, Table | Failures) and (more := more_rows_note(block, limit)):
        yield f"… {more}"


def _lead_in(title: str) -> str:
    return f"**{with_colon(title, '').rstrip()}**"


def _bullets(items: list[str]) -> str:
    more = [f"… {and_more(len(items) - MAX_BULLETS)}"] if len(items) > MAX_BULLETS else []
    return "\n".join(f"- {_line(item)}" for item in items[:MAX_BULLETS] + more)


def _dimensions(block: Dimensions) -> str:
    columns = [t("Dimension"), t("Result"), t("Details"), t("Against the baseline")]
    width = 4 if any(each.changes for each in block.items) else 3
    rows = [
        [
            each.name,
            each.figure.text,
            " · ".join(filter(None, [each.meaning, *each.details])),
            t("; ").join(change.text for change in each.changes),
        ][:width]
        for each in block.items
    ]
    return _table(columns[:width], rows)


def _table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [map(escape, columns), ["---"] * len(columns), *(map(escape, cells) for cells in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _failures(block: Failures) -> Iterator[str]:
    for failure in block.items[:MAX_ROWS]:
        yield f"- {_line(' · '.join(filter(None, [failure.trial.text, failure.summary])))}"
        for point in failure.points:
            quote = f" “{escape(point.quote)}”" if point.quote and point.quote not in point.message else ""
            yield f"  - {_lead_in(with_commas([label(point.kind), point.place.text]))} {escape(point.message)}{quote}"
        if also := also_note(failure):
            yield f"  - {escape(also)}"
