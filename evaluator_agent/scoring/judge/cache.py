"""One answer to each question, however many trials ask it and whenever they do."""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any, TypeVar

import msgspec

from evaluator_agent._util.loop import in_thread
from evaluator_agent.store.judge_cache import SqliteJudgeCache

T = TypeVar("T")

_encode = msgspec.json.Encoder(
    enc_hook=lambda value: getattr(value, "__qualname__", repr(value)), order="sorted"
).encode


def digest(*parts: Any) -> str:
    return sha256(_encode(parts)).hexdigest()


class SharedAnswers:
    """One model's answers, in memory and, given a cache, across runs. A failure is never kept."""

    def __init__(self, cache: SqliteJudgeCache | None) -> None:
        self._cache = cache
        self._answers: dict[str, bytes] = {}
        self._asking: dict[str, asyncio.Future[Exception | None]] = {}

    async def get(self, key: str, kind: type[T], ask: Callable[[], Awaitable[T]]) -> T:
        while key not in self._answers:
            # If the first to ask is cancelled, there is neither answer nor failure, and the next asks for itself.
            failure = await (asyncio.shield(self._asking[key]) if key in self._asking else self._lead(key, ask))
            if failure:
                raise failure
        return msgspec.json.decode(self._answers[key], type=kind)

    async def _lead(self, key: str, ask: Callable[[], Awaitable[Any]]) -> Exception | None:
        self._asking[key] = asyncio.get_running_loop().create_future()
        failure = None
        try:
            self._answers[key] = await self._fetch(key, ask)
        except Exception as error:
            failure = error
        finally:
            self._asking.pop(key).set_result(failure)
        return failure

    async def _fetch(self, key: str, ask: Callable[[], Awaitable[Any]]) -> bytes:
        if self._cache and (stored := await in_thread(self._cache.get, key)):
            return stored
        answer = msgspec.json.encode(await ask())
        if self._cache:
            await in_thread(self._cache.put, key, answer)
        return answer
