"""Runs each search for personal details over one text, the surest first."""

import re
from collections.abc import Iterable

from evaluator_agent._util.masking import PLACEHOLDER
from evaluator_agent.production.privacy.addresses import find_addresses
from evaluator_agent.production.privacy.chinese_names import find_chinese_names
from evaluator_agent.production.privacy.details import FOUND, DetailSpan
from evaluator_agent.production.privacy.labels import labelled_fields
from evaluator_agent.production.privacy.latin_names import find_latin_names
from evaluator_agent.production.privacy.numbers import find_emails, find_ids_beside_details, find_numbers

# Full-width forms, odd spaces and dashes, and the one letter that grows when it is lower-cased.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u00a0\u202f\u3000‐‑–İ", "   ---I")
_SPELLED_NUMBER = re.compile("[〇零幺一二三四五六七八九]{8,}")
_NUMERALS = str.maketrans("〇零幺一二三四五六七八九", "001123456789")
_DIGIT = re.compile(r"\d")


def plain(text: str) -> str:
    """The text in the characters that the searches expect. Each keeps its place."""
    if text.isascii():
        return text
    return _SPELLED_NUMBER.sub(lambda number: number[0].translate(_NUMERALS), text.translate(_PLAIN))


def find_details(text: str, label: str, references: set[str]) -> list[DetailSpan]:
    """Finds the details in a text whose credentials are masked already.

    Args:
        text: The text to search.
        label: The words of the key that it stands under, or "".
        references: Numbers that are labelled as an order's or an item's are added to this.
    """
    prefix = f"{label}: " if label else ""
    rest = plain(prefix + text)
    found: list[DetailSpan] = []

    def take(spans: Iterable[DetailSpan]) -> None:
        """Blanks them out, so that no later search finds a name in a street or a phone in a mail address."""
        nonlocal rest
        pieces, done = [], 0
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            if span.end > max(done, len(prefix)):
                if span.start < done:
                    found[-1] = found[-1]._replace(end=span.end)
                else:
                    found.append(span._replace(start=max(span.start, len(prefix))))
                start = max(span.start, done)
                pieces += [rest[done:start], FOUND * (span.end - start)]
                done = span.end
        rest = "".join(pieces) + rest[done:]

    take(DetailSpan(*match.span(), "key") for match in PLACEHOLDER.finditer(rest))
    take(find_emails(rest))
    if _DIGIT.search(rest):
        take(find_numbers(rest.lower(), references))
    take(find_addresses(rest))
    take(DetailSpan(*field) for field in labelled_fields(rest.lower()))
    take(find_latin_names(rest))
    if not rest.isascii():
        take(find_chinese_names(rest))
    take(find_ids_beside_details(rest.lower()))
    return [span._replace(start=span.start - len(prefix), end=span.end - len(prefix)) for span in found]
