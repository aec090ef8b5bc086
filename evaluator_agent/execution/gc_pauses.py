"""Adds up the time for which Python's full garbage collections have stopped this process.

In a large process one takes tenths of a second and stops every running trial at once, which the gate would take for
a slower agent.
"""

import gc
from time import perf_counter

_OLDEST_GENERATION = 2


class _GcPauses:
    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0.0, None)  # the total, and when the present pause began
        gc.callbacks.append(self._on_collection)

    @property
    def seconds(self) -> float:
        """Other threads wake before the collector reports its end, so a pause that is still open counts too."""
        total, began = self._state
        return total if began is None else total + perf_counter() - began

    def _on_collection(self, phase: str, details: dict[str, int]) -> None:
        if details["generation"] == _OLDEST_GENERATION:
            self._state = self.seconds, perf_counter() if phase == "start" else None


gc_pauses = _GcPauses()
