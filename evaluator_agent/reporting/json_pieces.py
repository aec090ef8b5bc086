"""Encodes a long list as JSON in pieces: whole, it would set the peak memory of a large run."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import json

_ITEMS_IN_PIECE = 500


def list_in_pieces(items: Iterable[object]) -> Iterator[bytes]:
    rest, separator = iter(items), b""
    yield b"["
    while piece := list(islice(rest, _ITEMS_IN_PIECE)):
        yield separator + memoryview(json.encode(piece))[1:-1]
        separator = b","
    yield b"]"
