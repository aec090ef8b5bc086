"""Finds how many calls at once a provider will take."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

MOST_AT_ONCE = 512
# A wrong key costs only this many calls.
_FIRST_LIMIT = 8
_EARLY_GROWTH = 4


class AdaptiveLimiter:
    """The limit grows fast until the first refusal. Then it halves on a refusal, and gains one for each window."""

    def __init__(self, ceiling: int) -> None:
        self.limit: float = min(_FIRST_LIMIT, ceiling)
        self._ceiling = ceiling
        self._running = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Gives a ticket, for `refused`."""
        while self._running + 1 > self.limit:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        self._running += 1
        try:
            yield self._cuts
        finally:
            self._running -= 1
            self._wake()

    def answered(self) -> None:
        self.limit = min(self._ceiling, self.limit + (1 / self.limit if self._cuts else _EARLY_GROWTH))

    def refused(self, ticket: int) -> None:
        # The calls that were already under way at the last cut say nothing of the new limit.
        if ticket == self._cuts:
            self._cuts += 1
            self.limit = max(1, min(self.limit, self._running) / 2)

    def _wake(self) -> None:
        free = self.limit - self._running
        while self._waiting and free >= 1:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                free -= 1
