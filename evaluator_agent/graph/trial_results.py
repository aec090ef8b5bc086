"""Turns stored trajectories into trial results and trace files, in the main process or in the scoring process."""

import os
from collections.abc import Callable, Sequence

from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.results import TrialResult, trial_result
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.reporting.traces import TraceWriter
from evaluator_agent.scoring.verdict import Verdict
from evaluator_agent.store.runs import TRACES, Run
from evaluator_agent.suite.model import Case, Trial
from evaluator_agent.trajectory.events import Trajectory

Finished = tuple[Trial, Case, Trajectory]


class ResultMaker:
    def __init__(self, run: Run, masker: Masker) -> None:
        self._run, self._masker = run, masker
        self.folder = run.folder  # as results name it, which holds until a trial changes the working folder
        self._trace_prefix = os.path.join(self.folder, TRACES, "")
        with run.store.translate_errors():
            self._traces = TraceWriter(self.folder.absolute() / TRACES)

    def make(
        self, batch: Sequence[Finished], decide: Callable[[Sequence[Finished]], list[Verdict]], seen: AgentObservations
    ) -> dict[int, TrialResult]:
        """The results by position. What the trials show of the agent is added to `seen`."""
        for _, _, trajectory in batch:
            seen.add(trajectory)
        for _, _, trajectory in batch:
            trajectory.sees_tools |= seen.sees_tools
        results = {}
        with self._run.store.translate_errors():
            for (trial, case, trajectory), verdict in zip(batch, decide(batch), strict=True):
                if verdict.findings or verdict.metric_reasons:  # the user's functions may quote anything
                    verdict = self._masker.encode(verdict)[0]
                results[trial.position] = trial_result(trial, case, trajectory, verdict)
            # In a loop of their own, since writing a file empties the processor's caches.
            for (trial, case, trajectory), result in zip(batch, results.values(), strict=True):
                result.trace = self._trace_prefix + self._traces.write(trial, case.id, trajectory)
                if trajectory.end_state is not None:
                    result.outputs = self._run.outputs(trial.position)
        return results
