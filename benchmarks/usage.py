"""Waits for a process, and measures it together with those that it starts. It needs Linux."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LOOK_SECONDS = 0.25


class Usage(NamedTuple):
    exit_code: int
    cpu_s: float
    peak_mb: float


def wait_for(pid: int) -> Usage:
    """The kernel gives only the largest process's peak memory, so the children's peaks are added to it."""
    ended, most = threading.Event(), [0]

    def watch() -> None:
        while not ended.wait(LOOK_SECONDS):
            most[0] = max(most[0], sum(peaks_of_children(pid)))

    threading.Thread(target=watch).start()
    try:
        _, status, usage = os.wait4(pid, 0)
    finally:
        ended.set()
    peak_kb = usage.ru_maxrss + most[0]
    return Usage(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, peak_kb / 1024)


def peaks_of_children(pid: int) -> list[int]:
    """In kilobytes. Pages that processes share count for each."""
    peaks = []
    for name in os.listdir("/proc"):
        with suppress(OSError):  # it has ended
            status = Path("/proc", name, "status").read_text() if name.isdigit() else ""
            if found := re.search(rf"^PPid:\s+{pid}$.*^VmHWM:\s+(\d+)", status, re.DOTALL | re.MULTILINE):
                peaks.append(int(found[1]))
    return peaks
