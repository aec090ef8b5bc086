"""Turns stored trajectories into trial results and trace files, in the main process or in the scoring process."""

from collections.abc import Callable, Mapping, Sequence

from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.results import TrialResult, trial_result
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.reporting.traces import TraceWriter
from evaluator_agent.scoring.verdict import Verdict
from evaluator_agent.store.runs import TRACES, Run
from evaluator_agent.suite.model import Case, Trial
from evaluator_agent.trajectory.events import Trajectory


class ResultMaker:
    def __init__(self, run: Run, masker: Masker) -> None:
        self._run, self._masker = run, masker
        with run.store.translate_errors():
            self._traces = TraceWriter(run.folder / TRACES)

    def make(
        self,
        batch: Sequence[tuple[Trial, Trajectory]],
        cases: Sequence[Case] | Mapping[int, Case],
        decide: Callable[[Trial, Case, Trajectory], Verdict],
        observed: AgentObservations,
    ) -> dict[int, TrialResult]:
        """The results by position. What the trials show of the agent is added to `observed`."""
        for _, trajectory in batch:
            observed.add(trajectory)
        results = {}
        with self._run.store.translate_errors():
            for trial, trajectory in batch:
                trajectory.sees_tools |= observed.sees_tools
                case = cases[trial.case_index]
                verdict = decide(trial, case, trajectory)
                if verdict.findings or verdict.metric_reasons:  # the user's functions may quote anything
                    verdict = self._masker.encode(verdict)[0]
                results[trial.position] = result = trial_result(trial, case, trajectory, verdict)
                result.trace = self._traces.write(trial, case.id, trajectory)
                if trajectory.end_state is not None:
                    result.outputs = self._run.outputs(trial.position)
        return results
