"""Limits how many calls run at once, and adapts the limit to what a provider will take."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_FAST_GROWTH = 4


class AdaptiveLimiter:
    """A semaphore whose size changes while it is in use.

    Each `resize` starts a new generation. Work that began in an earlier one says nothing about the current limit.
    """

    def __init__(self, start: int, ceiling: int) -> None:
        self.limit: float = min(start, ceiling)
        self.generation = 0
        self._ceiling = ceiling
        self._running = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Waits for a free slot and yields the current generation. Change the limit while holding a slot."""
        while self._running + 1 > self.limit:
            self._waiting.append(waiter := asyncio.get_running_loop().create_future())
            await waiter
        self._running += 1
        try:
            yield self.generation
        finally:
            self._running -= 1
            self._wake_waiters()

    def resize(self, limit: float) -> None:
        self.limit = max(1, min(limit, self._ceiling))
        self.generation += 1

    def grow(self) -> None:
        """Raises the limit after a success: quickly at first, and after any resize by one for each `limit` calls."""
        self.limit = min(self._ceiling, self.limit + (1 / self.limit if self.generation else _FAST_GROWTH))

    def back_off(self, generation: int) -> None:
        """Halves the number of slots in use. A burst of refusals from one generation counts once."""
        if generation == self.generation:
            self.resize(min(self.limit, self._running) / 2)

    def _wake_waiters(self) -> None:
        free = self.limit - self._running
        while self._waiting and free >= 1:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
                free -= 1
