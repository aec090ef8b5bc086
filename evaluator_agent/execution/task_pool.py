"""A sliding window: a fixed number of trials at once, each replaced as soon as it ends."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class TaskPool(Generic[T]):
    """It keeps running between waves, so a slow trial of one wave does not hold up the next."""

    def __init__(self, work: Callable[[T], Awaitable[None]], limit: Callable[[], int]) -> None:
        self._work, self._limit = work, limit
        self._queue: deque[T] = deque()
        self._slots: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._error: Exception | None = None

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def busy(self) -> bool:
        return bool(self._slots)

    def add(self, items: Iterable[T]) -> None:
        self._queue.extend(items)
        self._open_slots()

    def drop_queued(self) -> None:
        self._queue.clear()

    async def wait(self, *, until_empty: bool) -> None:
        """Until all work has ended, or else until just enough is queued to keep the slots busy for a while."""
        while self._error is None and (self._slots if until_empty else len(self._queue) > self._limit()):
            self._changed.clear()
            await self._changed.wait()
        if self._error:
            raise self._error

    def cancel(self) -> None:
        self._queue.clear()
        for slot in self._slots:
            slot.cancel()

    def _open_slots(self) -> None:
        for _ in range(min(len(self._queue), self._limit() - len(self._slots))):
            self._slots.add(asyncio.create_task(self._serve()))

    async def _serve(self) -> None:
        try:
            while self._queue and len(self._slots) <= (limit := self._limit()):
                item = self._queue.popleft()
                if len(self._queue) <= limit:
                    self._changed.set()
                if len(self._slots) < limit:
                    self._open_slots()
                await self._work(item)
        except Exception as error:
            self._error = self._error or error
            self._queue.clear()
        finally:
            self._slots.discard(asyncio.current_task())
            self._changed.set()
