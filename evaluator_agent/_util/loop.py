"""Runs async code from sync code on one shared event loop, and blocking code on daemon threads."""

import asyncio
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_IDLE_SECONDS = 10
THREAD_NAME = "evaluator-agent"


class DaemonThreadPool(ThreadPoolExecutor):
    """Starts a thread whenever none is idle, so stuck work neither fills the pool nor gets joined at exit.

    It is a ThreadPoolExecutor only because an event loop accepts nothing else as its default.
    """

    def __init__(self) -> None:
        super().__init__()
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, partial(contextvars.copy_context().run, fn, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name=THREAD_NAME, daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            try:
                _run_job(*self._jobs.get(timeout=_IDLE_SECONDS))
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return
            else:
                self._idle.release()


def _run_job(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except StopIteration as error:  # an asyncio future cannot hold one
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)


_threads = DaemonThreadPool()
_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()
_escape: contextvars.ContextVar[Future[Any] | None] = contextvars.ContextVar("evaluator_agent_escape", default=None)


def start_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Run blocking work on a daemon thread, in a copy of this context."""
    return _threads.submit(function, *args, **kwargs)


def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """`start_thread`, for a coroutine to await."""
    return asyncio.wrap_future(start_thread(function, *args, **kwargs))


def start_task(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run a coroutine on the shared loop. One loop serves every call, as HTTP clients stay tied to their first."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_default_executor(_threads)
            threading.Thread(target=_serve, args=[_loop], name=f"{THREAD_NAME}-loop", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that calls sys.exit() unwinds the loop. Whoever awaits the task still gets the error.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def run_sync(work: Coroutine[Any, Any, T], escape: Future[Any] | None = None) -> T:
    """Wait for a coroutine from synchronous code, whether or not this thread runs a loop of its own.

    Calls that share one `escape` are all ended by the `escape_hatch` of any of them.
    """
    if threading.current_thread().name == f"{THREAD_NAME}-loop":
        # Waiting here for the shared loop would wait for ever.
        return start_thread(asyncio.run, work).result()
    escape = escape or Future()
    token = _escape.set(escape)
    future = start_task(work)
    _escape.reset(token)
    try:
        wait([future, escape], return_when=FIRST_COMPLETED)
        return future.result() if future.done() else escape.result()
    finally:
        future.cancel()


def escape_hatch() -> Callable[[Exception], None] | None:
    """Under `run_sync`: a function by which any thread can abandon a blocked loop, and raise in the waiting caller."""
    escape, blocked = _escape.get(), asyncio.get_running_loop()

    def leave(error: Exception) -> None:
        global _loop
        with _starting:
            _loop = None if _loop is blocked else _loop
        assert escape
        escape.set_exception(error)

    return leave if escape and blocked is _loop else None


def _forget_threads() -> None:
    """A forked child has none of its parent's threads."""
    global _threads, _loop, _starting
    _threads, _loop, _starting = DaemonThreadPool(), None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
