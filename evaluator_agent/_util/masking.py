"""Keeps credentials and a suite's secrets out of everything that is stored, shown or sent to the judge."""

import json
import os
import re
import threading
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from pydantic import BaseModel, SecretStr

from evaluator_agent._util.errors import request_of
from evaluator_agent._util.secret_detection import (
    MIN_KEY_CHARS,
    SecretKind,
    SecretSpan,
    find_by_shape,
    find_secrets,
    is_distinctive,
    is_secret_variable,
    kind_of_field,
)

T = TypeVar("T")

# The letters tell two credentials apart, so that a call with the wrong one does not look right.
PLACEHOLDER = re.compile(r"\[(api key|password) [b-z]{3,8}\]")
_TAG_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstz")
_KEY_HEADER = re.compile(r"authorization|api-?key", re.IGNORECASE)
_MIN_LONG_SECRET_CHARS = 8
_MAX_ORIGINALS = 50_000
_MAX_SEARCHES = 300  # with more secrets than this, one slow pass over a text beats a quick one for each

_lock = threading.RLock()
_keys: frozenset[str] = frozenset()
_environment: dict[Any, Any] = {}
_originals: dict[str, str] = {}  # by placeholder, the oldest first; never written anywhere


def remember_keys(keys: Iterable[str | None]) -> None:
    """Registers API keys, which every Masker in this process then masks, also where they are JSON- or URL-encoded."""
    global _keys
    if new := [key for key in keys if key and len(key) >= MIN_KEY_CHARS and key not in _keys]:
        in_json = [*map(_json_escaped, new), *(json.dumps(key)[1:-1] for key in new)]
        in_urls = (quote(key, "", errors="replace") for key in new)
        with _lock:
            _keys = _keys.union(new, in_json, map(_json_escaped, in_json), in_urls)


def known_keys_in(text: str) -> list[str]:
    """The registered keys and the values of secret variables that occur in the text."""
    global _environment
    # An agent may set a variable at any time. Comparing the raw table is a hundred times faster than reading it.
    table = getattr(os.environ, "_data", os.environ)
    if table != _environment:
        current = dict(table)
        remember_variables((os.fsdecode(name), os.fsdecode(value)) for name, value in current.items())
        _environment = current
    return [key for key in _keys if key in text]


def remember_model_keys(model: object) -> None:
    remember_keys(value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr))


def remember_request_keys(error: BaseException | None) -> None:
    """Registers the keys in the headers of a failed request, since the provider's error may quote them."""
    while error:
        headers = getattr(request_of(error), "headers", {})
        remember_keys(
            value.split()[-1] for name, value in headers.items() if _KEY_HEADER.search(name) and value.strip()
        )
        error = error.__cause__


def untagged(encoded: bytes) -> bytes:
    """The JSON with its placeholders' letters left out, for a digest that a change of key does not change."""
    return PLACEHOLDER.sub(r"[\1]", encoded.decode()).encode()


def hides_lost_credential(text: str) -> bool:
    """Whether the text has a placeholder that another process wrote, so that `unmasked` cannot undo it."""
    return any(found[0] not in _originals for found in PLACEHOLDER.finditer(text))


def unmasked(value: T) -> T | None:
    """A copy with the credentials that this process masked put back, or None if it has none. It is for checks only."""
    if not _originals or not PLACEHOLDER.search(_to_json(value).decode()):
        return None
    return _map_text(value, lambda text, _: PLACEHOLDER.sub(lambda found: _originals.get(found[0], found[0]), text))  # type: ignore[no-any-return]


class Masker:
    """Replaces credentials with `[api key ...]` or `[password ...]`, and each of `secrets` with `[secret N]`.

    Trajectories and the suite that scores them pass through the same masker. So a masked suite's `secrets` are the
    placeholders, and the check for leaks looks for those.
    """

    def __init__(self, secrets: Sequence[str] = ()) -> None:
        with suppress(OSError, ValueError):
            _read_env_file(os.path.abspath(".env"), os.stat(".env").st_mtime_ns)
        numbered = [(f"[secret {number}]", secret) for number, secret in enumerate(secrets, 1)]
        self._secrets = [
            (_secret_pattern(secret), placeholder)
            for placeholder, secret in sorted(numbered, key=lambda pair: -len(pair[1]))
            if secret and secret != placeholder
        ]

    def text(self, text: str) -> str:
        return self.mask(text)

    def mask(self, value: T) -> T:
        """Returns a masked copy of text, JSON, a struct or a pydantic model.

        A credential that one part of it labels is masked in the other parts too.
        """
        found: dict[str, SecretKind] = {}

        @cache  # every event repeats the same keys, kinds and names
        def mask_found(text: str, name: str) -> str:
            text = self._mask_listed(text)
            spans = [*find_secrets(text), *_known_keys(text)]
            if name and not spans and (kind := kind_of_field(name, text)):
                spans.append(SecretSpan(0, len(text), kind))
            if not spans:
                return text
            found.update((text[start:end], kind) for start, end, kind in spans if is_distinctive(text[start:end]))
            return _replace(text, spans)

        value = _map_text(value, mask_found)
        if recurring := _recurring(found, value):
            likely_in = _shortlister(recurring)
            value = _map_text(value, lambda text, _: _replace(text, _occurrences(text, likely_in(text))))
        return value

    def encode(self, value: T) -> tuple[T, bytes]:
        """Returns the masked value and its JSON. A value whose JSON shows nothing to mask is not copied."""
        encoded = _to_json(value)
        text = encoded.decode()
        if known_keys_in(text) or any(find_secrets(text)):
            value = self.mask(value)
        elif self._secrets:
            value = _map_text(value, lambda text, _: self._mask_listed(text))
        else:
            return value, encoded
        return value, _to_json(value)

    def code(self, text: str) -> str:
        """Masks a script or a manual, where what follows `password =` is mostly an expression or an example."""
        return _replace(text, [*find_by_shape(text), *_known_keys(text)])

    def _mask_listed(self, text: str) -> str:
        for pattern, placeholder in self._secrets:
            text = pattern.sub(placeholder, text)
        return text


def _placeholder(secret: str, kind: SecretKind) -> str:
    """The same text in every process. A short secret gets fewer letters, too few to work it out from."""
    tag = sha256(secret.encode(errors="replace")).hexdigest()[: max(3, min(8, len(secret) // 2))]
    placeholder = f"[{kind} {tag.translate(_TAG_LETTERS)}]"
    with _lock:
        _originals.pop(placeholder, None)
        _originals[placeholder] = secret
        if len(_originals) > _MAX_ORIGINALS:
            del _originals[next(iter(_originals))]
    return placeholder


def remember_variables(variables: Iterable[tuple[str, str | None]]) -> None:
    """Registers the credentials among environment variables."""
    for name, value in variables:
        if value and is_secret_variable(name, value):
            remember_keys([value.strip(), *(part.strip() for part in value.split(",") if is_distinctive(part))])
        elif value and "://" in value:
            parts = (value[start:end] for start, end, _ in find_secrets(value))
            remember_keys(part for part in parts if is_distinctive(part))


@lru_cache(maxsize=16)
def _read_env_file(path: str, modified: int) -> None:
    """A settings library may read the file without setting any variable."""
    from dotenv import dotenv_values

    remember_variables(dotenv_values(path).items())


def _recurring(found: dict[str, SecretKind], masked: Any) -> dict[str, SecretKind]:
    """Those of the credentials that the masked value still holds, since nothing labels them there."""
    parts: list[str] = []
    if found:
        _map_text(masked, lambda text, _: parts.append(text) or text)  # type: ignore[func-returns-value]
    whole = "\n".join(parts)
    if len(found) > _MAX_SEARCHES:
        return _shortlister(found)(whole)
    return {secret: kind for secret, kind in found.items() if secret in whole}


def _shortlister(secrets: dict[str, SecretKind]) -> Callable[[str], dict[str, SecretKind]]:
    """A function that gives the secrets which a text may hold, in a time that does not grow with their number."""
    if len(secrets) <= _MAX_SEARCHES:
        return lambda _: secrets
    by_ending: dict[str, dict[str, SecretKind]] = defaultdict(dict)
    for secret, kind in secrets.items():
        by_ending[secret[-MIN_KEY_CHARS:]][secret] = kind

    def likely_in(text: str) -> dict[str, SecretKind]:
        pieces = (text[end - MIN_KEY_CHARS : end] for end in range(MIN_KEY_CHARS, len(text) + 1))
        return {secret: kind for ending in by_ending.keys() & pieces for secret, kind in by_ending[ending].items()}

    return likely_in


def _known_keys(text: str) -> Iterator[SecretSpan]:
    return _occurrences(text, dict.fromkeys(known_keys_in(text), "api key"))


def _occurrences(text: str, secrets: dict[str, SecretKind]) -> Iterator[SecretSpan]:
    for secret, kind in secrets.items():
        start = text.find(secret)
        while start >= 0:
            yield SecretSpan(start, start + len(secret), kind)
            start = text.find(secret, start + len(secret))


def _replace(text: str, spans: Iterable[SecretSpan]) -> str:
    merged: list[SecretSpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.kind)):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    pieces, done = [], 0
    for start, end, kind in merged:
        pieces += [text[done:start], _placeholder(text[start:end], kind)]
        done = end
    return "".join(pieces) + text[done:]


def _map_text(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """Copies the value with `change` applied to each text in it, and to the key that the text stands under."""
    if isinstance(value, str):
        return change(value, name)
    if value is None or type(value) in (int, float, bool):
        return value
    if isinstance(value, dict):
        return {_map_text(key, change): _map_data(item, change, _name_of(key, value)) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_data(item, change, name) for item in value)
    if isinstance(value, msgspec.Struct):
        items = msgspec.structs.asdict(value).items()  # most of an event's are None
        return type(value)(**{field: None if item is None else _map_text(item, change) for field, item in items})
    if isinstance(value, BaseModel) and type(value).__module__.startswith("evaluator_agent.suite"):
        fields = value.model_fields_set
        return value.model_copy(update={field: _map_text(getattr(value, field), change) for field in fields})
    return value


def _map_data(value: Any, change: Callable[[str, str], str], name: str) -> Any:
    """For an item of a list or dict, where a secret may also be stored as a number."""
    if type(value) is int and (changed := change(str(value), "")) != str(value):
        return changed
    return _map_text(value, change, name)


def _name_of(key: Any, record: dict[Any, Any]) -> str:
    """In `{"name": "DB_PASSWORD", "value": ...}`, the value's name is not its key."""
    name = record.get("name", record.get("key")) if key == "value" else key
    return name if isinstance(name, str) else ""


def _json_escaped(text: str) -> str:
    return msgspec.json.encode(text.encode(errors="replace").decode())[1:-1].decode()


def _to_json(value: Any) -> bytes:
    if isinstance(value, BaseModel):
        return value.__pydantic_serializer__.to_json(value, exclude_unset=True)
    return msgspec.json.encode(value)


def _in_any_width(character: str) -> str:
    """A pattern for the character and its full-width or no-break forms."""
    wide = chr(ord(character) + 0xFEE0) if "!" <= character <= "~" else ""
    others = {" ": "\u00a0\u202f\u3000", "-": "\u2010\u2011\u2013"}.get(character, "")
    return f"[{re.escape(character)}{wide}{others}]"


def _secret_pattern(secret: str) -> re.Pattern[str]:
    """Matches a short secret as a whole word, and a long one also when spaced out or URL-, base64- or JSON-encoded."""
    letters = re.sub(r"[\s-]", "", secret)
    if len(letters) < _MIN_LONG_SECRET_CHARS:
        return re.compile(rf"(?<![A-Za-z0-9]){''.join(map(_in_any_width, secret))}(?![A-Za-z0-9])")
    spaced = r"[\s.\-()．－（）\u2010-\u2013\u2212\u00ad\u200b-\u200d\u2060]{0,2}".join(map(_in_any_width, letters))
    encoded = quote(secret), b64encode(secret.encode()).decode().rstrip("="), _json_escaped(secret)
    return re.compile("|".join((re.escape(secret), spaced, *map(re.escape, encoded))), re.IGNORECASE)
