"""Commits rows in groups, so that storing each trial as it ends costs little."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from evaluator_agent._util.loop import in_thread

T = TypeVar("T")


class GroupCommit(Generic[T]):
    """Rows that arrive during a write go together in the next one."""

    def __init__(self, write: Callable[[list[T]], None]) -> None:
        self._write = write
        self._rows: list[T] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._writer: asyncio.Task[None] | None = None

    def save(self, *rows: T) -> asyncio.Future[None]:
        """Done once the rows are committed."""
        self._rows += rows
        self._waiting.append(asyncio.get_running_loop().create_future())
        self._writer = self._writer or asyncio.create_task(self._drain())
        return self._waiting[-1]

    async def _drain(self) -> None:
        while self._waiting:
            rows, waiting, self._rows, self._waiting = self._rows, self._waiting, [], []
            (error,) = await asyncio.gather(in_thread(self._write, rows), return_exceptions=True)
            for waiter in waiting:
                if waiter.cancelled():
                    continue
                if error:
                    waiter.set_exception(error)
                else:
                    waiter.set_result(None)
        self._writer = None
