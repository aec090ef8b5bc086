"""A background queue, so that a live request never waits for storing or scoring."""

import atexit
import logging
import multiprocessing.util
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar
from weakref import WeakSet

from evaluator_agent._util.errors import describe
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import THREAD_NAME
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import current_language, plural, t

T = TypeVar("T")

EXIT_SECONDS = 5  # how long an exiting process waits for a queue that gets no further
_BATCH_SIZE = 100
_IDLE_SECONDS = 10

_log = logging.getLogger("evaluator_agent")
_log.addHandler(logging.NullHandler())


def log_failure(what: str, error: BaseException) -> str:
    """Log an error that must not reach a live request, with API keys masked. Returns the message."""
    message = Masker().text(t("{name}: {text}", name=what, text=describe(error)))
    _log.warning(message)
    return message


class BackgroundQueue(Generic[T]):
    """A bounded queue whose items a daemon thread passes to `process` in batches.

    The thread inherits no context variable from any request, and ends when the queue has been idle for a while. It
    speaks the language in which the queue was made.
    """

    def __init__(self, process: Callable[[list[T]], None], capacity: int, *, flush_at_exit: bool = True) -> None:
        self._flush_at_exit, self._language = flush_at_exit, current_language()
        self.last_error: str | None = None  # why the last batch failed, if it did
        self._process, self._capacity = process, capacity
        self.clear()
        _queues.add(self)

    def clear(self) -> None:
        self.lost = 0  # items dropped because the queue was full or `process` raised
        self._items: deque[T] = deque()
        self._changed = threading.Condition()
        self._unfinished = 0
        self._has_thread = False

    def put(self, item: T) -> None:
        with self._changed:
            if self._unfinished >= self._capacity:
                self.lost += 1
                return
            self._items.append(item)
            self._unfinished += 1
            self._changed.notify_all()
            if not self._has_thread:
                _flush_when_child_exits(os.getpid())
                threading.Thread(target=self._run, name=THREAD_NAME, daemon=True).start()
                self._has_thread = True

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every item is processed. Returns False if `timeout` seconds pass first."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._unfinished, timeout)

    def count_lost(self, items: int) -> None:
        with self._changed:
            self.lost += items

    def finish(self) -> None:
        """At exit: wait for as long as items are being processed, then warn of any that are lost."""
        left = self._capacity + 1
        while self._flush_at_exit and self._unfinished < left:
            left = self._unfinished
            self.flush(EXIT_SECONDS)
        if lost := self.lost + self._unfinished:
            _queues.discard(self)
            with use_language(self._language):
                message = plural(
                    lost,
                    "evaluator-agent did not store {count} record of live traffic.",
                    "evaluator-agent did not store {count} records of live traffic.",
                )
            warnings.warn(message, RuntimeWarning, 1)

    def _run(self) -> None:
        while batch := self._next_batch():
            failed = 0
            with use_language(self._language):
                try:
                    self._process(batch)
                    self.last_error = None
                except Exception as error:
                    failed, self.last_error = len(batch), log_failure(t("Live traffic was not recorded"), error)
            with self._changed:
                self.lost += failed
                self._unfinished -= len(batch)
                self._changed.notify_all()

    def _next_batch(self) -> list[T]:
        with self._changed:
            self._has_thread = bool(self._changed.wait_for(lambda: self._items, _IDLE_SECONDS))
            return [self._items.popleft() for _ in range(min(len(self._items), _BATCH_SIZE))]


_queues: WeakSet[BackgroundQueue] = WeakSet()  # type: ignore[type-arg]


@atexit.register
def _flush_all() -> None:
    for queue in list(_queues):
        queue.finish()


@cache
def _flush_when_child_exits(process_id: int) -> None:
    """A child that `multiprocessing` forked runs no `atexit` handler."""
    multiprocessing.util.Finalize(None, _flush_all, exitpriority=0)


def _clear_all() -> None:
    """Empty the queues after a fork: the child has no thread for them, and the parent will process their items."""
    for queue in _queues:
        queue.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_clear_all)
