"""Runs queued items with limited concurrency, starting the next as soon as one ends."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class TaskPool(Generic[T]):
    """Awaits `work(item)` for each added item, at most `limit()` at once. The first error drops the queue.

    Items can be added while others run, so a slow trial of one wave does not hold up the next wave.
    """

    def __init__(self, work: Callable[[T], Awaitable[None]], limit: Callable[[], int]) -> None:
        self._work, self._limit = work, limit
        self._queue: deque[T] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._error: Exception | None = None

    @property
    def queued(self) -> int:
        return len(self._queue)

    def add(self, items: Iterable[T]) -> None:
        self._queue.extend(items)
        self._start_tasks()

    def drop_queued(self) -> None:
        self._queue.clear()

    async def wait(self, *, until_empty: bool) -> None:
        """Wait until all work has ended, or else until at most `limit()` items are queued. Raises the first error."""
        while self._error is None and (self._tasks if until_empty else len(self._queue) > self._limit()):
            self._changed.clear()
            await self._changed.wait()
        if self._error:
            raise self._error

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
                if len(self._queue) <= limit:
                    self._changed.set()
                if len(self._tasks) < limit:
                    self._start_tasks()
                await self._work(item)
        except Exception as error:
            self._error = self._error or error
            self._queue.clear()
        finally:
            self._tasks.discard(asyncio.current_task())
            self._changed.set()
