"""`TrialScoring`: what the `judge` and `verify` nodes ask about a trial, and its form for a suite's cases."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from evaluator_agent.scoring.judge import Judge
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.verdict import Finding, JudgeResult, Verdict
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.usage import add_usage


class TrialScoring(Protocol):
    """How a run's trials are scored. All but `grade` may be called on a worker thread, and again for the same trial."""

    @property
    def cases(self) -> Sequence[Case] | Mapping[int, Case]:
        """The cases by `Trial.case_index`, with secrets masked."""

    def questions(self, case: Case, trajectory: Trajectory) -> list[Finding] | None:
        """The suspicions for the judge to settle, or None if the judge cannot change the trial's verdict."""

    async def grade(self, judge: Judge, case: Case, trajectory: Trajectory, suspicions: list[Finding]) -> JudgeResult:
        """Ask the judge about a trial."""

    def save_judge_use(self, judge: Judge) -> None:
        """Store what the judge has used so far. It is called in the transaction that stores the judge's results."""

    def decide(self, case: Case, trajectory: Trajectory, judge_result: JudgeResult | None) -> Verdict:
        """Reach a trial's verdict."""


class SuiteScoring:
    """Scores trials by what the suite expects of them."""

    def __init__(self, run: Run, scorer: Scorer) -> None:
        self.cases = run.suite.cases
        self._run, self._scorer = run, scorer
        self._earlier_calls, self._earlier_usage = run.header.judge_calls, run.header.judge_usage  # of a resumed run

    def questions(self, case: Case, trajectory: Trajectory) -> list[Finding] | None:
        return None if self._scorer.needs_no_judge(case, trajectory) else self._scorer.suspicions(case, trajectory)

    async def grade(self, judge: Judge, case: Case, trajectory: Trajectory, suspicions: list[Finding]) -> JudgeResult:
        return await judge.grade(case, trajectory, suspicions, self._run.images_folder)

    def save_judge_use(self, judge: Judge) -> None:
        header = self._run.header
        header.judge_calls = self._earlier_calls + judge.calls
        header.judge_usage = add_usage(self._earlier_usage, judge.usage)
        self._run.save_header()

    def decide(self, case: Case, trajectory: Trajectory, judge_result: JudgeResult | None) -> Verdict:
        checks = self._scorer.check(case, trajectory)
        return self._scorer.decide(case, trajectory, checks, judge_result, self._run.header.transcripts)
