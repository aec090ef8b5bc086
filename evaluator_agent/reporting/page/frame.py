"""The page up to its data: markup, style, script, and the outline that the script renders at once."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template

import msgspec

from evaluator_agent._util.formatting import one_line
from evaluator_agent.reporting.outline import Outline

# The scripts are joined into one module, in this order, and share its scope.
SCRIPTS = ("dom", "data", "charts", "overview", "finder", "conversation", "side-by-side", "trial", "main")
STYLES = ("base", "parts", "overview", "charts", "trials", "conversation")


def render_frame(content: Outline, markdown: str) -> bytes:
    """`markdown` is what a viewer that allows no script shows."""
    script = "\n".join(_read(f"script/{name}.js") for name in SCRIPTS)
    style = "\n".join(_read(f"style/{name}.css") for name in STYLES)
    page = Template(_read("frame.html")).substitute(
        title=escape(one_line(content.title, 200)),
        outcome=content.outcome,
        verdict=content.verdict,
        markdown=escape(markdown, quote=False),
        # With no "<" in it, no text can end the script element.
        outline=msgspec.json.encode(content).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
    )
    return page.encode()


def _read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
