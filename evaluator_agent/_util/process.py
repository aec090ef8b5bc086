"""Process-wide settings and exit, for the command line and child processes only. The library changes none of them."""

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from time import monotonic
from typing import NoReturn, TextIO

from evaluator_agent._util.translation import t

MAX_TRACE_SECONDS = 60
_TRACE_STALL_SECONDS = 5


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


def send_traces() -> None:
    """Wait for LangSmith's client to send what it holds, for as long as it gets on. Call it before `exit_now`."""
    if "langsmith.client" not in sys.modules:
        return
    from langchain_core.tracers.langchain import get_client, wait_for_all_tracers

    sender = threading.Thread(target=wait_for_all_tracers, daemon=True)
    sender.start()
    sender.join(0.1)
    deadline, unsent = monotonic() + MAX_TRACE_SECONDS, inf
    while sender.is_alive():
        before, unsent = unsent, getattr(get_client().tracing_queue, "unfinished_tasks", 0)
        if unsent >= before or monotonic() > deadline:
            print(t("Some traces were not sent: LangSmith did not take them in time."), file=sys.stderr, flush=True)
            return
        sender.join(_TRACE_STALL_SECONDS)


def exit_now(code: int) -> NoReturn:
    """Exit without joining the threads that a stuck agent left behind. Exit handlers still run."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)
