"""Work that a live request hands over and never waits for."""

import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar
from weakref import WeakSet

from evaluator_agent._util.errors import describe
from evaluator_agent._util.loop import THREAD_NAME
from evaluator_agent._util.masking import Masker

T = TypeVar("T")

EXIT_SECONDS = 5
_IDLE_SECONDS = 10

_log = logging.getLogger("evaluator_agent")
_log.addHandler(logging.NullHandler())


def warn(what: str, error: BaseException) -> str:
    """Log a failure that must not reach a live request, and give the message."""
    message = Masker().text(f"{what}: {describe(error)}")
    _log.warning(message)
    return message


class BackgroundQueue(Generic[T]):
    """A bounded queue, whose items a daemon thread works off in batches. It inherits no context from any request."""

    def __init__(self, work: Callable[[list[T]], None], capacity: int, *, flush_at_exit: bool = True) -> None:
        self.flush_at_exit = flush_at_exit
        self.lost = 0  # items that met a full queue or a failure
        self.problem: str | None = None  # why the last batch failed, if it did
        self._work, self._capacity = work, capacity
        self.clear()
        _queues.add(self)

    def clear(self) -> None:
        self._items: deque[T] = deque()
        self._changed = threading.Condition()
        self._unfinished = 0
        self._served = False

    def put(self, item: T) -> None:
        with self._changed:
            if self._unfinished >= self._capacity:
                self.lost += 1
                return
            self._items.append(item)
            self._unfinished += 1
            self._changed.notify_all()
            if not self._served:
                threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True).start()
                self._served = True

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the queue to empty, and say whether it did."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._unfinished, timeout)

    def _serve(self) -> None:
        while batch := self._take():
            failed = 0
            try:
                self._work(batch)
                self.problem = None
            except Exception as error:
                failed, self.problem = len(batch), warn("Live traffic was not recorded", error)
            with self._changed:
                self.lost += failed
                self._unfinished -= len(batch)
                self._changed.notify_all()

    def _take(self) -> list[T]:
        with self._changed:
            self._served = bool(self._changed.wait_for(lambda: self._items, _IDLE_SECONDS))
            batch = list(self._items)
            self._items.clear()
            return batch


_queues: WeakSet[BackgroundQueue] = WeakSet()  # type: ignore[type-arg]


@atexit.register
def _flush_all() -> None:
    deadline = monotonic() + EXIT_SECONDS
    for queue in list(_queues):
        if queue.flush_at_exit:
            queue.flush(deadline - monotonic())


def _clear_all() -> None:
    """A server's forked worker has none of its parent's threads, and must not repeat its parent's items."""
    for queue in _queues:
        queue.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_clear_all)
