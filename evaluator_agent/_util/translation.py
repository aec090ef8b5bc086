"""Gives each message for a person in the current language, from the gettext catalogues in `locales/`.

What a model or the agent reads does not pass through here, so the language never changes a run's outcome.
"""

import gettext
import io
import locale
import os
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from pathlib import Path

LANGUAGES = ("en", "zh")
LANGUAGE_VARIABLE = "EVALUATOR_LANG"
LOCALES = Path(__file__).parents[1] / "locales"
_PAGE_CATALOGUE = "page.po"  # for the script of the report's page, whose labels may differ from those in Python

chosen_language: ContextVar[str | None] = ContextVar("evaluator_agent_language", default=None)


def current_language() -> str:
    """The language that was chosen, or else the environment's."""
    return chosen_language.get() or language_of(os.environ.get(LANGUAGE_VARIABLE) or _locale_name()) or "en"


@cache
def language_of(name: str) -> str | None:
    """Reads `zh`, `zh-CN`, `zh_CN.UTF-8`, and Windows' `Chinese (Simplified)_China`."""
    name = name.strip().lower()
    if name.startswith("chinese"):
        return "zh"
    code = name.replace("-", "_").replace(".", "_").partition("_")[0]
    return code if code in LANGUAGES else None


def _locale_name() -> str:
    named = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    return next(named, None) or (os.name == "nt" and locale.getlocale()[0]) or ""


@cache
def catalogue(language: str) -> gettext.NullTranslations:
    """A language's catalogues as one. They are compiled here, so that no built copy can go stale."""
    if language == "en":
        return gettext.NullTranslations()
    from babel.messages import Catalog, mofile, pofile

    merged = Catalog(locale=language, fuzzy=False)
    for path in sorted((LOCALES / language).glob("*.po")):
        if path.name == _PAGE_CATALOGUE:
            continue
        for message in pofile.read_po(io.BytesIO(path.read_bytes())):
            if message.id:
                merged[message.id] = message
    compiled = io.BytesIO()
    mofile.write_mo(compiled, merged)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


@cache
def page_messages(language: str) -> tuple[tuple[str, str], ...]:
    """Each message of the page's script with its translation. Chinese has one form for singular and plural."""
    if language == "en":
        return ()
    from babel.messages import pofile

    pairs: list[tuple[str, str]] = []
    for message in pofile.read_po(io.BytesIO((LOCALES / language / _PAGE_CATALOGUE).read_bytes())):
        forms = [message.id] if isinstance(message.id, str) else message.id
        text = message.string[0] if isinstance(message.string, tuple | list) else message.string
        pairs += [(form, text) for form in forms if form and text]
    return tuple(pairs)


def t(message: str, /, **values: object) -> str:
    """A whole sentence or label, translated, with its named placeholders filled in."""
    return catalogue(current_language()).gettext(message).format(**values)


def plural(count: int, one: str, many: str, /, **values: object) -> str:
    """`t` for the message that fits the count, which fills `{count}`."""
    return catalogue(current_language()).ngettext(one, many, count).format(count=f"{count:,}", **values)


def N_(message: str) -> str:
    """Marks a message in a constant, which is made before the language is known. Pass it to `t` where it is shown."""
    return message


def sentences(parts: Iterable[str]) -> str:
    """Joins the sentences that are not empty. Chinese puts no space between them."""
    text = ""
    for part in filter(None, parts):
        text += part if not text or text.endswith(("。", "？", "！", "：", "；")) else f" {part}"
    return text


def joined(items: Iterable[str]) -> str:
    """A list of names within a sentence."""
    return ("、" if current_language() == "zh" else ", ").join(items)
