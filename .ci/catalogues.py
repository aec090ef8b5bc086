"""Brings the Chinese catalogues up to date with the messages in the source, and lists those still to translate.

    python .ci/catalogues.py [PART...]

A part is a folder of the package, such as `skills`; `page` for the report page's script; or `top` for the modules
beside those folders. Each has one catalogue. A message that another part has translated is copied from there.
"""

import ast
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, pofile

PACKAGE = Path(__file__).parents[1] / "evaluator_agent"
FOLDER = PACKAGE / "locales" / "zh"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# Babel's readers miss a message inside a template, an f-string or another message's values.
SCRIPT_CALL = re.compile(rf"\b(?:t\(\s*({_STRING})|plural\(\s*({_STRING}),\s*({_STRING}))\s*[,)]")
MessageId = str | tuple[str, str]


def part_of(path: Path) -> str:
    folder, *rest = path.relative_to(PACKAGE).parts
    return "page" if path.suffix == ".js" else folder.lstrip("_") if rest else "top"


def messages_in(path: Path) -> Iterator[MessageId]:
    if path.suffix == ".js":
        for text, one, many in SCRIPT_CALL.findall(path.read_text(encoding="utf-8")):
            yield json.loads(text) if text else (json.loads(one), json.loads(many))
        return
    calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        name = getattr(call.func, "id", None)
        texts = [each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        if texts and name in ("t", "N_", "plural"):
            yield (texts[0], texts[1]) if name == "plural" else texts[0]


def source_messages(parts: list[str] | None = None) -> dict[str, list[MessageId]]:
    found: dict[str, list[MessageId]] = {}
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".js") and (not parts or part_of(path) in parts):
            found.setdefault(part_of(path), []).extend(messages_in(path))
    return {part: list(dict.fromkeys(messages)) for part, messages in found.items() if messages}


def translations() -> dict[str, dict[MessageId, str]]:
    """By part. Chinese has one plural form."""
    found = {}
    for path in sorted(FOLDER.glob("*.po")):
        messages = [message for message in pofile.read_po(io.BytesIO(path.read_bytes())) if message.id]
        found[path.stem] = {each.id: each.string[0] if each.pluralizable else each.string for each in messages}
    return found


def write(part: str, texts: dict[MessageId, str]) -> None:
    catalog = Catalog(locale="zh")
    for message, text in texts.items():
        catalog.add(message, text if isinstance(message, str) else (text,)).flags.clear()
    body = io.BytesIO()
    pofile.write_po(body, catalog, width=0, omit_header=True)
    header = 'msgid ""\nmsgstr ""\n"Language: zh\\n"\n"Content-Type: text/plain; charset=utf-8\\n"\n'
    header += '"Plural-Forms: nplurals=1; plural=0;\\n"\n\n'
    (FOLDER / f"{part}.po").write_bytes(header.encode() + body.getvalue().rstrip() + b"\n")


def main() -> None:
    known = translations()
    anywhere = {message: text for texts in known.values() for message, text in texts.items() if text}
    for part, messages in source_messages(sys.argv[1:]).items():
        texts = {each: known.get(part, {}).get(each) or anywhere.get(each, "") for each in messages}
        write(part, texts)
        for message in (message for message, text in texts.items() if not text):
            print(f"{part}: {message!r}")


if __name__ == "__main__":
    main()
