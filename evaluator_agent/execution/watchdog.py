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
from evaluator_agent._util.translation import chosen_language
from evaluator_agent.execution.trial_context import TrialContext, current_trial

POLL_SECONDS = 0.05
GRACE_SECONDS = 1.0


class Watchdog:
    """Polls the loop from a thread. While one trial blocks it, the deadlines of the others are extended."""

    def __init__(self) -> None:
        self._watched: dict[TrialContext, Callable[[], None] | None] = {}
        self._polling = False

    def watch(self, trial: TrialContext, on_stuck: Callable[[], None] | None) -> None:
        """`on_stuck` is called from another thread if the trial still holds the loop after its time is up."""
        self._watched[trial] = on_stuck
        if not self._polling:
            self._polling = True
            outside_trials = Context()
            outside_trials.run(chosen_language.set, chosen_language.get())
            outside_trials.run(start_thread, self._poll, asyncio.get_running_loop(), threading.get_ident())

    def forget(self, trial: TrialContext) -> None:
        del self._watched[trial]

    def end_all(self) -> None:
        for trial in list(self._watched):
            trial.end("interrupted")

    def _poll(self, loop: asyncio.AbstractEventLoop, thread_id: int) -> None:
        with suppress(RuntimeError):  # the caller's loop has closed
            while True:
                time.sleep(POLL_SECONDS)
                keep_polling: Future[bool] = Future()
                loop.call_soon_threadsafe(self._pong, keep_polling)
                polled_at = time.perf_counter() - POLL_SECONDS
                while not wait([keep_polling], POLL_SECONDS).done:
                    blocked, polled_at = time.perf_counter() - polled_at, time.perf_counter()
                    if loop.is_closed() or self._handle_block(_running_trial(thread_id), blocked):
                        return
                if not keep_polling.result():
                    return

    def _pong(self, keep_polling: Future[bool]) -> None:
        self._polling = bool(self._watched)
        keep_polling.set_result(self._polling)

    def _handle_block(self, culprit: TrialContext | None, blocked: float) -> bool:
        """Credit the other trials with `blocked` seconds. Return whether the culprit was overdue, and reported."""
        watched = self._watched.copy()
        for trial in watched.keys() - {culprit}:
            trial.deadline += blocked
        on_stuck = watched.get(culprit) if culprit and time.perf_counter() > culprit.deadline + GRACE_SECONDS else None
        if on_stuck:
            on_stuck()
        return on_stuck is not None


def _running_trial(thread_id: int) -> TrialContext | None:
    """The trial whose code the loop's thread is running. Python 3.11 has no public way to read a task's context."""
    frame = sys._current_frames().get(thread_id)
    while frame and frame.f_code is not asyncio.Handle._run.__code__:
        frame = frame.f_back
    context: Context | None = frame.f_locals["self"]._context if frame else None
    return context.get(current_trial) if context else None
