"""How much of the time this process was kept waiting for a processor by other work on the machine."""

from contextlib import suppress
from pathlib import Path
from time import monotonic, process_time


class CpuContention:
    """Counts from when it is made."""

    def __init__(self) -> None:
        self._started, self._worked, self._before = monotonic(), process_time(), _waits()

    def share(self) -> float | None:
        """From 0 to 1. None where the system does not tell; Linux does."""
        if not (now := _waits()):
            return None
        waited = sum(seconds - self._before.get(thread, 0) for thread, seconds in now.items())
        # Threads wait side by side, so their waits can add up to more than the time that passed.
        return waited / max(monotonic() - self._started, waited + process_time() - self._worked)


def _waits() -> dict[str, float]:
    """Seconds that each thread has spent ready to run, but not running."""
    waits = {}
    with suppress(OSError):
        for thread in list(Path("/proc/self/task").iterdir()):
            with suppress(OSError):
                waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits
