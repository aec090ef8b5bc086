"""Runs queued items with limited concurrency, starting the next as soon as one ends."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class TaskPool(Generic[T]):
    """Awaits `work(item)` for each added item, at most `limit()` at once. `work` handles its own errors.

    Items can be added while others run, so a slow trial of one wave does not hold up the next wave.
    """

    def __init__(self, work: Callable[[T], Awaitable[None]], limit: Callable[[], int]) -> None:
        self._work, self._limit = work, limit
        self._queue: deque[T] = deque()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def queued(self) -> int:
        return len(self._queue)

    def add(self, items: Iterable[T]) -> None:
        self._queue.extend(items)
        self._start_tasks()

    def drop_queued(self) -> None:
        self._queue.clear()

    def cancel(self) -> None:
        self._queue.clear()
        for task in self._tasks:
            task.cancel()

    def _start_tasks(self) -> None:
        for _ in range(min(len(self._queue), self._limit() - len(self._tasks))):
            self._tasks.add(asyncio.create_task(self._drain_queue()))

    async def _drain_queue(self) -> None:
        try:
            while self._queue and len(self._tasks) <= (limit := self._limit()):
                item = self._queue.popleft()
                if len(self._tasks) < limit:
                    self._start_tasks()
                await self._work(item)
        finally:
            self._tasks.discard(asyncio.current_task())
