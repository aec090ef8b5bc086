"""Process-wide settings and exit, for the command line and child processes only. The library changes none of them."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TextIO


def prepare_process() -> None:
    """Write UTF-8 whatever the locale, and collect garbage less often."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Imports and trials allocate much and leave few cycles, so frequent collections only cost time.
    gc.set_threshold(200_000, 20, 20)


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection during heavy imports, then exempt what they created, which is never freed."""
    was_on = gc.isenabled()
    gc.disable()
    yield
    gc.freeze()
    if was_on:
        gc.enable()


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Yield standard output for the result alone. Other writes to it, a child process's too, go to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    try:
        yield reserved
    finally:
        with suppress(BrokenPipeError):
            reserved.close()


def exit_now(code: int) -> NoReturn:
    """Exit without joining the threads that a stuck agent left behind. Exit handlers still run."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)
