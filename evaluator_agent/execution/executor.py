"""Chooses where a run's trials execute: in this process, in worker processes or on a Dask cluster."""

from collections.abc import Sequence
from typing import Any, Protocol

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import t
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.runner import OnStuck, TrialRunner
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.options import Options


class Executor(Protocol):
    async def run_trial(
        self, case: Case, round_number: int, on_stuck: OnStuck | None, clearance: Clearance
    ) -> TrialOutput:
        """Run one round of a case, as far as `clearance` lets it go.

        If the trial blocks this process's event loop past its time limit, `on_stuck` is called on another thread
        with what it did so far.
        """

    def close(self) -> None: ...


class LoopBlocked(EvaluatorError):
    """A trial blocks the event loop past its limit. It is stored as timed out, and the run can be resumed."""

    def __init__(self, run_id: str, trial_id: str, can_use_workers: bool) -> None:
        super().__init__(
            t(
                "Trial {trial} blocks the event loop with a synchronous call in an `async def`. Carry on in a child "
                'process, with {{"resume": "{run}", "workers": 1}}.',
                trial=trial_id,
                run=run_id,
            )
        )
        self.run_id, self.can_use_workers = run_id, can_use_workers


def can_use_workers(suite: Suite) -> bool:
    """Whether the agent, setup and mocks are all references, which another process can import."""
    specs = (spec for tools in (suite.tools, *(case.tools or {} for case in suite.cases)) for spec in tools.values())
    named = (suite.agent, suite.setup, *(spec.function for spec in specs))
    return all(each is None or isinstance(each, str) for each in named)


def make_executor(suite: Suite, selected: Sequence[int], options: Options, user_model: Any) -> Executor:
    """The executor that `options` ask for. Blocks until the agent is loaded.

    `selected` holds the indexes of the cases that will run. `user_model` simulates users if the suite names no model.
    """
    if "workers" in options or "scheduler" in options:
        from evaluator_agent.execution.workers import WorkerPool, worker_config

        config = worker_config(suite, options.get("seed", 0), user_model)
        if "scheduler" not in options:
            return WorkerPool(config, options["workers"])
        from evaluator_agent.execution.dask_executor import DaskExecutor

        return DaskExecutor(config, options["scheduler"])
    runner = TrialRunner(suite, options.get("seed", 0), user_model)
    for index in selected:
        runner.prepare(suite.cases[index])
    return runner
