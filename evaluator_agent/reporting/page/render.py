"""Renders the frame of `report.html`: its markup, style, script and outline. The data follows it."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

import msgspec
from msgspec.structs import asdict

from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.translation import current_language, page_messages, t
from evaluator_agent.analysis.mentions import Mentions, mentions_in
from evaluator_agent.analysis.report import Report, all_mentions
from evaluator_agent.reporting.outline import Cell, Outline, link

# The scripts are joined into one module, in this order, and share its scope.
SCRIPTS = (
    "words",
    "dom",
    "data",
    "text",
    "marks",
    "citations",
    "search",
    "charts",
    "overview",
    "trial-list",
    "conversation",
    "side-by-side",
    "outputs",
    "judge",
    "trial",
    "candidates",
    "main",
)
STYLES = ("base", "parts", "overview", "charts", "trials", "conversation", "text", "candidates")
# The region makes a browser choose the simplified forms of the characters.
_LANGUAGE_TAGS = {"en": "en", "zh": "zh-CN"}


def render_frame(report: Report, content: Outline, markdown: str) -> bytes:
    """The page up to its data. `markdown` is shown by a viewer that allows no script."""
    script = "\n".join(_read(f"script/{name}.js") for name in SCRIPTS)
    style = "\n".join(_read(f"style/{name}.css") for name in STYLES)
    mentions = all_mentions(report)
    outline = asdict(content) | {"reasons": [_linked(reason, mentions) for reason in content.reasons]}
    language, title = current_language(), one_line(content.title, 200)
    page = Template(_read("frame.html")).substitute(
        language=_LANGUAGE_TAGS[language],
        title=escape(title),
        outcome=content.outcome,
        tab_title=escape(t("{name}: {text}", name=content.verdict, text=title)),
        no_script=escape(t("Charts and trials need JavaScript. This is the summary, as in report.md.")),
        markdown=escape(markdown, quote=False),
        outline=_inert_json(outline),
        messages=_inert_json(page_messages(language)),
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
    )
    return page.encode()


def _linked(reason: str, mentions: Mentions) -> list[Cell]:
    """The reason in pieces, of which those that stand for trials are links."""
    pieces, done = [], 0
    for each in mentions_in(reason, mentions):
        pieces += [Cell(reason[done : each.start]), Cell(reason[each.start : each.end], link(**each.trials))]
        done = each.end
    return [*pieces, Cell(reason[done:])]


def _inert_json(value: object) -> str:
    """With no "<" in it, no text can end the script element."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
