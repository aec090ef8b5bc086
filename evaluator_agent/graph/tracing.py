"""With LangSmith tracing on, gives each trial one trace that carries its case, round, run and scores."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from langsmith import RunTree, get_tracing_context, tracing_context
from langsmith.utils import get_tracer_project
from msgspec.structs import asdict

from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Trial


class TrialTraces:
    """The agent's own spans nest under the trial's root, which stays open until the trial is scored.

    Scores go into the root's metadata and outputs. As feedback they would raise the trace's retention and its price.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._open: dict[int, RunTree] = {}
        self._ended: dict[int, datetime] = {}

    async def run_trial(self, work: Callable[[Trial], Awaitable[None]], trial: Trial) -> None:
        case, settings = self._run.suite.cases[trial.case_index], get_tracing_context()
        metadata = {
            "evaluator_run": self._run.id,
            "evaluator_suite": self._run.suite_name,
            "evaluator_case": case.id,
            "evaluator_round": trial.round,
        }
        if candidate := self._run.header.candidate:
            metadata["evaluator_candidate"] = candidate
        root = self._open[trial.position] = RunTree(
            name=trial.id,
            inputs=case.model_dump(mode="json", include={"task_description", "state"}, exclude_none=True),
            extra={"metadata": metadata},
            tags=list(case.ability_tags),
            project_name=settings["project_name"] or get_tracer_project(),
            ls_client=settings["client"],
        )
        root.post()
        try:
            with tracing_context(parent=root):
                await work(trial)
        finally:
            self._ended[trial.position] = datetime.now(UTC)

    def add_scores(self, position: int, result: TrialResult) -> None:
        """End the trial's trace, if this process began one."""
        if root := self._open.pop(position, None):
            judged = {name: score for name, score in asdict(result.scores).items() if score is not None}
            scores = {"status": result.status, **judged, "metrics": result.metrics or {}}
            findings = [finding.message for finding in result.findings]
            root.end(
                outputs={"answer": result.answer, **scores, "findings": findings},
                end_time=self._ended.pop(position, None),
                metadata={f"evaluator_{name}": value for name, value in scores.items()},
            )
            root.patch()

    def close(self) -> None:
        """End the traces of trials that were not scored, or they would show as running for ever."""
        while self._open:
            position, root = self._open.popitem()
            root.end(end_time=self._ended.get(position))
            root.patch()
