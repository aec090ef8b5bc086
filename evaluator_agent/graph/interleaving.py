"""Makes the runs of several candidates take turns, trial by trial, so that they all meet the same conditions."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from evaluator_agent.graph.pool import TrialPool
from evaluator_agent.store.runs import Run, RunGroup
from evaluator_agent.suite.model import Trial


class Interleaving:
    """Shares one limit of concurrency. A free slot goes to the waiting candidate that has started the fewest trials."""

    def __init__(self, group: RunGroup) -> None:
        self.group = group
        self.runs: dict[str, Run] = {}
        self.ready = {name: asyncio.Event() for name in group.candidates}  # it has loaded, and has a trial to run
        self._pools: list[TrialPool] = []
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {name: deque() for name in group.candidates}
        self._started = dict.fromkeys(group.candidates, 0)
        self._running = 0
        self._is_open = False

    def join(self, run: Run, pool: TrialPool) -> None:
        name = run.header.candidate
        assert name
        self.runs[name] = run
        pool.share_with(self._pools)

        async def in_turn(work: Callable[[Trial], Awaitable[None]], trial: Trial) -> None:
            self._waiting[name].append(turn := asyncio.get_running_loop().create_future())
            self.ready[name].set()
            self._hand_out()
            await turn
            try:
                if not pool.stop_reason:
                    await work(trial)
            finally:
                self._running -= 1
                self._hand_out()

        pool.wrap_trials(in_turn)

    def open(self) -> None:
        """Let trials start. Until then, a candidate that cannot be loaded costs nothing."""
        self._is_open = True
        self._hand_out()

    def _hand_out(self) -> None:
        while self._is_open and (waiting := [name for name, turns in self._waiting.items() if turns]):
            if self._running >= self._pools[0].limit:
                return
            name = min(waiting, key=self._place_in_line)
            if not (turn := self._waiting[name].popleft()).cancelled():
                self._started[name] += 1
                self._running += 1
                turn.set_result(None)

    def _place_in_line(self, name: str) -> tuple[int, int]:
        """Who goes first rotates, as the first may find a cache cold."""
        names, started = self.group.candidates, self._started[name]
        return started, (names.index(name) - started) % len(names)
