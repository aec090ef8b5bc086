"""A personal detail's place in a text, and the word lists that help to find one."""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import yaml

DetailKind = Literal["name", "address", "postcode", "phone", "email", "id_number", "card", "key"]

# Stands for each character of a detail that an earlier search found. A name is often next to one.
FOUND = "\x01"


class DetailSpan(NamedTuple):
    start: int
    end: int
    kind: DetailKind
    doubtful: bool = False  # it stays if the conversation shows it to be the number of an order or an item


@cache
def words(name: str) -> frozenset[str]:
    """A list in words.yaml."""
    return frozenset(word.replace("_", " ") for word in _lists()[name].split())


def any_of(*names: str) -> str:
    """A pattern that matches any word of these lists, the longest first."""
    listed = sorted({word for name in names for word in words(name)}, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re.escape, listed))})"


@cache
def _lists() -> dict[str, str]:
    lists: dict[str, str] = yaml.safe_load(Path(__file__).with_name("words.yaml").read_bytes())
    return lists
