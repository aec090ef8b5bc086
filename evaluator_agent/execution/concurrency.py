"""How many trials run at once."""

import asyncio
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Literal

from evaluator_agent.execution.trial_output import TrialOutput

FIRST_LIMIT = 4
HIGHEST_LIMIT = 256
# Past this, more trials at once only queue behind each other, and their time-outs would be blamed on the agent.
TOLERATED_SLOWDOWN = 1.5
RATE_LIMIT_RETRIES = 6


class AdaptiveConcurrency:
    """A fixed limit, or with "auto" one that doubles until trials slow down, and halves at a rate limit."""

    def __init__(self, concurrency: int | Literal["auto"]) -> None:
        self._adapts = self._ramping = concurrency == "auto"
        self.limit = FIRST_LIMIT if concurrency == "auto" else concurrency
        self._level = 0  # counts changes, so that a trial speaks only for the limit that it began under
        self._seconds: list[float] = []
        self._unloaded_seconds: float | None = None
        self._running = 0

    async def run_with_retries(
        self, play: Callable[[], Awaitable[TrialOutput]], must_keep: Callable[[TrialOutput], bool]
    ) -> TrialOutput:
        if not self._adapts:
            return await play()
        for attempt in range(RATE_LIMIT_RETRIES + 1):
            while self._running >= self.limit:
                await asyncio.sleep(0.05)
            level = self._level
            self._running += 1
            try:
                played = await play()
            finally:
                self._running -= 1
            if level == self._level:
                self._observe(played)
            played.replayed |= attempt > 0
            if not played.rate_limited or attempt == RATE_LIMIT_RETRIES or must_keep(played):
                break
            await asyncio.sleep(0.25 * 2**attempt)
        return played

    def _observe(self, played: TrialOutput) -> None:
        if played.rate_limited:
            self._settle_lower()
        elif self._ramping:
            self._seconds.append(played.trajectory.seconds or 0)
            if len(self._seconds) < self.limit:
                return
            typical = median(self._seconds)
            self._unloaded_seconds = self._unloaded_seconds or typical
            if typical > self._unloaded_seconds * TOLERATED_SLOWDOWN + 0.05:
                self._settle_lower()
            elif self.limit < HIGHEST_LIMIT:
                self._change(self.limit * 2)
            else:
                self._ramping = False

    def _settle_lower(self) -> None:
        self._ramping = False
        self._change(max(1, self.limit // 2))

    def _change(self, limit: int) -> None:
        self.limit, self._level, self._seconds = limit, self._level + 1, []
