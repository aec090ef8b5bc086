"""File locks that end with their process, even if a child that it forked lives on."""

import os
from pathlib import Path
from weakref import WeakSet

from filelock import FileLock

_locks: WeakSet[FileLock] = WeakSet()


def process_lock(path: Path) -> FileLock:
    """A lock that any thread of this process may release."""
    _locks.add(lock := FileLock(path, thread_local=False))
    return lock


def _close_inherited() -> None:
    """A recent filelock has done this already. Closing leaves the parent's lock in place; releasing would not."""
    for lock in _locks:
        if lock.is_locked:
            context = vars(lock)["_context"]
            os.close(context.lock_file_fd)
            context.lock_file_fd = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
