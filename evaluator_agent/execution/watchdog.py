"""Notices a trial that blocks the event loop, as a synchronous call in an `async def` does."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context

from evaluator_agent._util.loop import start_thread
from evaluator_agent.execution.trial_context import TrialContext, current_trial

LOOK_SECONDS = 0.05
GRACE_SECONDS = 1.0


class Watchdog:
    """The time that a trial waits for another is not counted against its limit."""

    def __init__(self) -> None:
        self._watched: dict[TrialContext, Callable[[], None] | None] = {}
        self._patrolling = False

    def watch(self, scope: TrialContext, on_stuck: Callable[[], None] | None) -> None:
        """`on_stuck` is called from another thread if the trial still holds the loop after its time is up."""
        self._watched[scope] = on_stuck
        if not self._patrolling:
            self._patrolling = True
            Context().run(start_thread, self._patrol, asyncio.get_running_loop(), threading.get_ident())

    def forget(self, scope: TrialContext) -> None:
        del self._watched[scope]

    def end_all(self) -> None:
        for scope in list(self._watched):
            scope.end("interrupted")

    def _patrol(self, loop: asyncio.AbstractEventLoop, thread_id: int) -> None:
        with suppress(RuntimeError):  # the caller's loop has closed
            while True:
                time.sleep(LOOK_SECONDS)
                needed: Future[bool] = Future()
                loop.call_soon_threadsafe(self._answer, needed)
                looked = time.perf_counter() - LOOK_SECONDS
                while not wait([needed], LOOK_SECONDS).done:
                    blocked, looked = time.perf_counter() - looked, time.perf_counter()
                    if loop.is_closed() or self._give_up(_running_scope(thread_id), blocked):
                        return
                if not needed.result():
                    return

    def _answer(self, needed: Future[bool]) -> None:
        self._patrolling = bool(self._watched)
        needed.set_result(self._patrolling)

    def _give_up(self, culprit: TrialContext | None, blocked: float) -> bool:
        watched = self._watched.copy()
        for scope in watched.keys() - {culprit}:
            scope.deadline += blocked
        on_stuck = watched.get(culprit) if culprit and time.perf_counter() > culprit.deadline + GRACE_SECONDS else None
        if on_stuck:
            on_stuck()
        return on_stuck is not None


def _running_scope(thread_id: int) -> TrialContext | None:
    """The trial whose callback the loop is in."""
    frame = sys._current_frames().get(thread_id)
    while frame and frame.f_code is not asyncio.Handle._run.__code__:
        frame = frame.f_back
    context: Context | None = frame.f_locals["self"]._context if frame else None
    return context.get(current_trial) if context else None
