"""Measures how long this process waited for a CPU because of other work on the machine."""

from contextlib import suppress
from pathlib import Path
from time import monotonic, process_time


class CpuContention:
    """Measures from the moment it is created."""

    def __init__(self) -> None:
        self._started, self._cpu_before, self._waits_before = monotonic(), process_time(), _wait_seconds()

    def share(self) -> float | None:
        """The share of the time spent waiting, from 0 to 1. None where the system does not report it; Linux does."""
        if not (now := _wait_seconds()):
            return None
        waited = sum(seconds - self._waits_before.get(thread, 0) for thread, seconds in now.items())
        # Threads wait side by side, so their waits can add up to more than the time that passed.
        return waited / max(monotonic() - self._started, waited + process_time() - self._cpu_before)


def _wait_seconds() -> dict[str, float]:
    """Seconds that each thread has spent ready to run, but not running."""
    waits = {}
    with suppress(OSError):
        for thread in list(Path("/proc/self/task").iterdir()):
            with suppress(OSError):
                waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits
