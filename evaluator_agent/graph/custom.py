"""`CustomRun`: lets a caller send trials through the graph that it runs and scores in a way of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from evaluator_agent.analysis.report import Report
from evaluator_agent.execution.executor import Executor
from evaluator_agent.scoring.judge import Judge
from evaluator_agent.scoring.verdict import JudgeResult, Verdict
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory


class CustomTrials(Executor, Protocol):
    """One trial for each case. `execute` calls `run_trial`, `judge` calls `grade`, and `verify` calls `decide`."""

    cases: Mapping[int, Case]  # by position in the run, with secrets masked
    judge: Judge | None  # the caller adds its calls to the run's header

    async def grade(self, judge: Judge, case: Case, trajectory: Trajectory) -> JudgeResult | None:
        """Ask the judge about a trial, or return None if it has nothing to add."""

    def decide(self, case: Case, trajectory: Trajectory, judge_result: JudgeResult | None) -> Verdict:
        """Reach a trial's verdict. It is called on a worker thread, and may be called again for the same trial."""


@dataclass
class CustomRun:
    """Given as `Context(custom=...)`. Any number of graph calls, from any process, may add trials to one run.

    A call with `interrupt_before=["report"]` only adds trials. The report covers all the trials in the store.
    """

    run: Run  # made by the caller
    trials: CustomTrials | None = None
    conclude: Callable[[Report], None] | None = None  # sets the outcome, reasons and notes, in place of the gate
