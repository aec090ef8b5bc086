"""`CustomRun`: lets a caller send trials through the graph that it runs and scores in a way of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from evaluator_agent.analysis.report import Report
from evaluator_agent.execution.executor import Executor
from evaluator_agent.graph.scoring import TrialScoring
from evaluator_agent.scoring.judge import Judge
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Case


class CustomTrials(Executor, TrialScoring, Protocol):
    """Runs and scores one trial for each case."""

    judge: Judge | None

    @property
    def cases(self) -> Mapping[int, Case]:
        """The cases by position in the run, with secrets masked."""


@dataclass
class CustomRun:
    """Given as `Context(custom=...)`. Any number of graph calls, from any process, may add trials to one run.

    A call with `trials` and `interrupt_before=["report"]` adds them. A call with `conclude` reports on all the trials.
    """

    run: Run  # made by the caller
    trials: CustomTrials | None = None
    conclude: Callable[[Report], None] | None = None  # sets the outcome, reasons and notes, in place of the gate
