"""Decides how many trials run at once, and with `--concurrency auto` retries those that hit a rate limit."""

import asyncio
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Literal

from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.models.limiter import AdaptiveLimiter

FIRST_LIMIT, HIGHEST_LIMIT = 4, 256
# Past this, more trials at once only queue behind each other, and their time-outs would be blamed on the agent.
TOLERATED_SLOWDOWN = 1.5
RATE_LIMIT_RETRIES = 6


class AdaptiveConcurrency:
    """A fixed limit, or with "auto" one that doubles until trials take 50% longer, and halves at a rate limit."""

    def __init__(self, concurrency: int | Literal["auto"]) -> None:
        self._auto = self._ramping = concurrency == "auto"
        start, ceiling = (FIRST_LIMIT, HIGHEST_LIMIT) if concurrency == "auto" else (concurrency, concurrency)
        self._limiter = AdaptiveLimiter(start, ceiling)
        self._durations: list[float] = []  # of trials that ran under the current limit
        self._first_median: float | None = None

    @property
    def limit(self) -> int:
        return int(self._limiter.limit)

    async def run_with_retries(
        self, run: Callable[[], Awaitable[TrialOutput]], must_keep: Callable[[TrialOutput], bool]
    ) -> TrialOutput:
        """Runs one trial with `run`. A rate-limited attempt is thrown away unless `must_keep` is true of it."""
        if not self._auto:
            return await run()
        for attempt in range(RATE_LIMIT_RETRIES + 1):
            async with self._limiter.slot() as generation:
                output = await run()
                if generation == self._limiter.generation:
                    self._adapt(output)
            output.replayed |= attempt > 0
            if not output.rate_limited or attempt == RATE_LIMIT_RETRIES or must_keep(output):
                break
            await asyncio.sleep(0.25 * 2**attempt)
        return output

    def _adapt(self, output: TrialOutput) -> None:
        overloaded = output.rate_limited
        if not overloaded:
            if not self._ramping:
                return
            self._durations.append(output.trajectory.seconds or 0)
            if len(self._durations) < self.limit:
                return
            typical, self._durations = median(self._durations), []
            self._first_median = self._first_median or typical
            overloaded = typical > self._first_median * TOLERATED_SLOWDOWN + 0.05
        self._ramping = not overloaded and self.limit < HIGHEST_LIMIT
        self._limiter.resize(self.limit // 2 if overloaded else self.limit * 2)
