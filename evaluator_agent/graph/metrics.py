"""The part of the `verify` node that only a suite with metrics needs."""

import asyncio
from collections.abc import Mapping

from evaluator_agent._util.loop import in_thread
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.scoring.metrics import MetricSet
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.verdict import JudgeResult, Measurement, Verdict
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Trial
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, Options
from evaluator_agent.trajectory.events import Trajectory


class MetricScoring:
    """Calls the metrics of a batch at once, as they may wait for models, and then reaches verdicts with them."""

    def __init__(self, run: Run, scorer: Scorer, metrics: MetricSet, options: Options) -> None:
        self._run, self._scorer, self._metrics = run, scorer, metrics
        self._at_once = at_once if isinstance(at_once := options.get("concurrency"), int) else DEFAULT_CONCURRENCY
        self._measured: dict[int, dict[str, Measurement]] = {}

    async def measure(self, positions: list[int], sees_tools: bool) -> None:
        """Measure these trials. `sees_tools` says whether an earlier trial showed the agent's calls."""
        batch = await in_thread(self._run.trajectories_at, positions)
        sees_tools = sees_tools or any(trajectory.sees_tools for _, trajectory in batch)
        waiting, self._measured = iter(batch), {}

        async def work() -> None:
            for trial, trajectory in waiting:
                trajectory.sees_tools = sees_tools
                case = self._run.suite.cases[trial.case_index]
                self._measured[trial.position] = await self._metrics.measure(case, trajectory)

        await asyncio.gather(*(work() for _ in range(min(self._at_once, len(batch)))))

    def decide(
        self, trial: Trial, trajectory: Trajectory, opinion: JudgeResult | None, stored: Mapping[int, TrialResult]
    ) -> Verdict:
        """A trial that is scored again keeps the values that it has in `stored`, so no metric is paid for twice."""
        case = self._run.suite.cases[trial.case_index]
        if (measured := self._measured.get(trial.position)) is None:
            earlier = stored[trial.position]
            reasons = earlier.metric_reasons or {}
            measured = {name: Measurement(v, reasons.get(name, "")) for name, v in (earlier.metrics or {}).items()}
        checks = self._scorer.check(case, trajectory)
        values = self._metrics.apply(checks, measured, opinion)
        verdict = self._scorer.decide(case, trajectory, checks, opinion, self._run.header.transcripts)
        verdict.metrics, verdict.metric_reasons = values
        return verdict
