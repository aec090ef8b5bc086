"""Caches the judge's answers, so that identical prompts cost one call, within a run and across runs."""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any, TypeVar

import msgspec

from evaluator_agent._util.loop import in_thread
from evaluator_agent.models.batch import ReplyCache

T = TypeVar("T")

_encode = msgspec.json.Encoder(
    enc_hook=lambda value: getattr(value, "__qualname__", repr(value)), order="sorted"
).encode


def digest(*parts: Any) -> str:
    return sha256(_encode(parts)).hexdigest()


class SharedAnswers:
    """Keeps one model's answers in memory, and in `cache` if there is one. A failure is never kept."""

    def __init__(self, cache: ReplyCache | None) -> None:
        self._cache = cache
        self._answers: dict[str, bytes] = {}
        self._pending: dict[str, asyncio.Future[Exception | None]] = {}

    async def get(self, key: str, kind: type[T], ask: Callable[[], Awaitable[T]]) -> T:
        """Returns the answer for `key` as a `kind`. Of concurrent requests for a new key, only one calls `ask`."""
        while key not in self._answers:
            # A cancelled request leaves neither answer nor failure, so the next one in line calls `ask`.
            failure = await (asyncio.shield(self._pending[key]) if key in self._pending else self._fill(key, ask))
            if failure:
                raise failure
        return msgspec.json.decode(self._answers[key], type=kind)

    async def _fill(self, key: str, ask: Callable[[], Awaitable[Any]]) -> Exception | None:
        self._pending[key] = asyncio.get_running_loop().create_future()
        failure = None
        try:
            self._answers[key] = await self._fetch(key, ask)
        except Exception as error:
            failure = error
        finally:
            self._pending.pop(key).set_result(failure)
        return failure

    async def _fetch(self, key: str, ask: Callable[[], Awaitable[Any]]) -> bytes:
        if self._cache and (stored := await in_thread(self._cache.get, key)):
            return stored
        answer = msgspec.json.encode(await ask())
        if self._cache:
            await in_thread(self._cache.put, key, answer)
        return answer
