"""Keeps API keys and a suite's secrets out of everything that is stored, shown or sent to the judge."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from pydantic import BaseModel, SecretStr

T = TypeVar("T")

KEY_MASK = "[api key]"
_KEY_VARIABLE = re.compile(r"API_?KEY|_TOKEN$|SECRET_(ACCESS_)?KEY$", re.IGNORECASE)
_KEY_HEADER = re.compile(r"authorization|api-?key", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"]{1,200}:)[^\s/@\"]{1,500}@")
_KEY_SHAPE = re.compile(r"(?<![A-Za-z0-9-])sk-(?=[\w-]*\d)[\w-]{20,}", re.ASCII)
# Anything shorter is a dummy such as "none", and masking it would garble ordinary words.
_MIN_KEY_CHARS = 8
_MIN_LONG_SECRET_CHARS = 8

_keys: frozenset[str] = frozenset()


def remember_keys(keys: Iterable[str | None]) -> None:
    """Registers API keys, which every Masker in this process then masks."""
    global _keys
    _keys = _keys.union(key for key in keys if key and len(key) >= _MIN_KEY_CHARS)


def remember_model_keys(model: object) -> None:
    remember_keys(value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr))


def remember_request_keys(error: BaseException | None) -> None:
    """Registers the keys in the headers of a failed request, since the provider's error may quote them."""
    while error:
        headers = getattr(getattr(error, "request", None), "headers", {})
        remember_keys(
            value.split()[-1] for name, value in headers.items() if _KEY_HEADER.search(name) and value.strip()
        )
        error = error.__cause__


class Masker:
    """Replaces API keys with `[api key]`, and each of `secrets` with `[secret N]` however it is spaced or encoded.

    Trajectories and the suite that scores them pass through the same masker. So a masked suite's `secrets` are the
    placeholders, and the check for leaks looks for those.
    """

    def __init__(self, secrets: Sequence[str] = ()) -> None:
        remember_keys(value for name, value in os.environ.items() if _KEY_VARIABLE.search(name))
        numbered = [(f"[secret {number}]", secret) for number, secret in enumerate(secrets, 1)]
        self._secrets = [
            (_secret_pattern(secret), placeholder)
            for placeholder, secret in sorted(numbered, key=lambda pair: -len(pair[1]))
            if secret and secret != placeholder
        ]

    def text(self, text: str) -> str:
        for pattern, placeholder in self._secrets:
            text = pattern.sub(placeholder, text)
        for key in _keys:
            text = text.replace(key, KEY_MASK)
        if "@" in text:
            text = _URL_PASSWORD.sub(r"\1[password]@", text)
        return _KEY_SHAPE.sub(KEY_MASK, text) if "sk-" in text else text

    def mask(self, value: T) -> T:
        """Returns a masked copy of text, JSON, a struct or a pydantic model."""
        return self._mask(value)  # type: ignore[no-any-return]

    def encode(self, value: T) -> tuple[T, bytes]:
        """Returns the masked value and its JSON. A value whose JSON shows nothing to mask is not copied."""
        encoded = _to_json(value)
        suspect = b"sk-" in encoded or (b"://" in encoded and _URL_PASSWORD.search(encoded.decode()))
        if self._secrets or suspect or any(key.encode(errors="replace") in encoded for key in _keys):
            value = self.mask(value)
            encoded = _to_json(value)
        return value, encoded

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._mask(key): self._mask_data(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._mask_data, value))
        if isinstance(value, msgspec.Struct):
            return type(value)(**{name: self._mask(getattr(value, name)) for name in value.__struct_fields__})
        if isinstance(value, BaseModel) and type(value).__module__.startswith("evaluator_agent.suite"):
            return value.model_copy(update={name: self._mask(getattr(value, name)) for name in value.model_fields_set})
        return value

    def _mask_data(self, value: Any) -> Any:
        """Masks an item of a list or dict, where a secret may also be stored as a number."""
        if type(value) is int and (masked := self.text(str(value))) != str(value):
            return masked
        return self._mask(value)


def _to_json(value: Any) -> bytes:
    if isinstance(value, BaseModel):
        return value.__pydantic_serializer__.to_json(value, exclude_unset=True)
    return msgspec.json.encode(value)


def _secret_pattern(secret: str) -> re.Pattern[str]:
    """Matches a short secret as a whole word, and a long one also when spaced out or URL-, base64- or JSON-encoded."""
    letters = re.sub(r"[\s-]", "", secret)
    if len(letters) < _MIN_LONG_SECRET_CHARS:
        return re.compile(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])")
    spaced = r"[\s.\-()\u200b]{0,2}".join(map(re.escape, letters))
    encoded = (
        quote(secret),
        b64encode(secret.encode()).decode().rstrip("="),
        msgspec.json.encode(secret)[1:-1].decode(),
    )
    return re.compile("|".join((re.escape(secret), spaced, *map(re.escape, encoded))), re.IGNORECASE)
