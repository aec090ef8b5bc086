"""Caches the judge's answers, so that identical prompts cost one call, within a run and across runs."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any, Protocol, TypeVar

import msgspec

from evaluator_agent._util.loop import in_thread

T = TypeVar("T")

_encode = msgspec.json.Encoder(
    enc_hook=lambda value: getattr(value, "__qualname__", repr(value)), order="sorted"
).encode


def digest(*parts: Any) -> str:
    return sha256(_encode(parts)).hexdigest()


class ReplyCache(Protocol):
    """Keeps a model's answers across runs. Its methods may block."""

    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, answer: bytes, /) -> None: ...


class BufferedCache:
    """Serves `stored` to an event loop. Reads that are asked together share a thread, and writes wait for `flush`."""

    def __init__(self, stored: ReplyCache | None) -> None:
        self.stored = stored
        self._wanted: list[str] = []
        self._reading: asyncio.Task[dict[str, bytes | None]] | None = None
        self._unwritten: deque[tuple[str, bytes]] = deque()

    async def get(self, key: str) -> bytes | None:
        if self.stored is None:
            return None
        self._wanted.append(key)
        self._reading = self._reading or asyncio.create_task(self._read(self.stored))
        return (await asyncio.shield(self._reading))[key]

    def put(self, key: str, answer: bytes) -> None:
        if self.stored:
            self._unwritten.append((key, answer))

    def flush(self) -> None:
        """It blocks, and may run on several threads while the loop adds answers."""
        with suppress(IndexError):
            while self.stored:
                self.stored.put(*self._unwritten.popleft())

    async def _read(self, stored: ReplyCache) -> dict[str, bytes | None]:
        keys, self._wanted, self._reading = self._wanted, [], None
        return await in_thread(lambda: {key: stored.get(key) for key in keys})


class SharedAnswers:
    """Keeps one model's answers in memory, and in `cache` if there is one. A failure is never kept."""

    def __init__(self, cache: BufferedCache | None) -> None:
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
        if self._cache and (stored := await self._cache.get(key)):
            return stored
        answer = msgspec.json.encode(await ask())
        if self._cache:
            self._cache.put(key, answer)
        return answer
