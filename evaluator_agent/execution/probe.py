"""Lets one trial at a time try a path on which a tool might escape the policy, until that path is shown to hold."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from evaluator_agent.execution.kept_replies import KeptReply
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.trajectory.usage import subtract_usage

# Stands in place of a tool's name for the path of a whole trial, whose tool calls may show only when it is over.
WHOLE_TRIAL = ""
# Among what a probe cleared, it says that the agent returned only text. After a few such, no probe would show more.
ONLY_TEXT = " "
_MAX_TEXT_PROBES = 3


class Clearance(Struct, frozen=True, omit_defaults=True):
    """How far a trial may go. At any other doubtful call it is abandoned, and waits for its turn to probe."""

    cleared: frozenset[str] = frozenset()  # tools whose calls were seen to reach the policy
    probes: bool = False  # it is the one trial that may try any path
    replies: tuple[KeptReply, ...] = ()  # those of its abandoned attempt, which it need not ask for again


NOTHING_CLEARED = Clearance()
Attempt = Callable[[Clearance], Awaitable[TrialOutput]]


class Probe:
    """Shared by the trials of a run, in whichever processes they execute."""

    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        self.trials = 0  # how many ran as the probe
        self._text_probes = 0
        self._clearance = NOTHING_CLEARED
        self.turn = asyncio.Lock()
        self._is_stopped, self._found_fault = is_stopped, False

    async def run(self, attempt: Attempt) -> TrialOutput:
        """Run a trial with `attempt`. If the run stops before its turn, the output's `waits_for` is still set."""
        output, replayed = await attempt(self._clearance), False
        while output.waits_for is not None and not output.stop:
            replayed |= any(call.status == "ok" for call in output.trajectory.calls)
            async with self.turn:
                if self._found_fault or self._is_stopped():
                    return output
                if output.waits_for not in self._clearance.cleared:
                    output = await self._begin_again(attempt, output, probes=True)
                    self._text_probes += ONLY_TEXT in output.cleared
                    shows_no_more = {WHOLE_TRIAL} if self._text_probes >= _MAX_TEXT_PROBES else set()
                    self._clearance = Clearance(self._clearance.cleared | output.cleared | shows_no_more)
                    self._found_fault = bool(output.stop)
                    self.trials += 1
                    break
            output = await self._begin_again(attempt, output, probes=False)
        output.replayed |= replayed
        return output

    async def _begin_again(self, attempt: Attempt, abandoned: TrialOutput, *, probes: bool) -> TrialOutput:
        output = await attempt(Clearance(self._clearance.cleared, probes, abandoned.replies))
        # A reply was paid for once, and counts in the last attempt that used it.
        abandoned.trajectory.models = subtract_usage(abandoned.trajectory.models, output.reused)
        return output
