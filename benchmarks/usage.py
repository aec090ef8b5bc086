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
    """The kernel gives only the largest process's peak memory, so those that live at once are added up here."""
    ended, peaks_kb, others = threading.Event(), list[int](), set[str]()

    def watch() -> None:
        now: dict[str, int] = {}
        while not ended.wait(LOOK_SECONDS):
            before, now = now, peaks_so_far(pid, others)
            # A child that has only just been started still shows its parent's memory.
            peaks_kb.append(sum(peak for name, peak in now.items() if name in before))

    threading.Thread(target=watch).start()
    try:
        _, status, usage = os.wait4(pid, 0)
    finally:
        ended.set()
    peak_mb = max([usage.ru_maxrss, *peaks_kb]) / 1024
    return Usage(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, peak_mb)


def peaks_so_far(pid: int, others: set[str]) -> dict[str, int]:
    """Of the process and its children, in kilobytes. Pages that they share count for each.

    Other processes are added to `others`, since reading them all each time would take CPU from those measured.
    """
    peaks = {}
    for name in set(filter(str.isdigit, os.listdir("/proc"))) - others:
        with suppress(OSError):  # it has ended
            status = Path("/proc", name, "status").read_text()
            if found := re.search(rf"^P?Pid:\s+{pid}$.*^VmHWM:\s+(\d+)", status, re.DOTALL | re.MULTILINE):
                peaks[name] = int(found[1])
            else:
                others.add(name)
    return peaks
