"""One sitting of a run: the live objects behind the graph's nodes, and the trials on their way through them.

Whatever has finished is in the store, so a session can be lost at any moment and opened again.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import escape_hatch, in_thread
from evaluator_agent._util.masking import Masker
from evaluator_agent.analysis.results import TrialResult, scored_results, trial_result
from evaluator_agent.analysis.summary import AgentObservations
from evaluator_agent.execution.concurrency import AdaptiveConcurrency
from evaluator_agent.execution.executor import Executor, LoopBlocked, can_use_workers
from evaluator_agent.execution.task_pool import TaskPool
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.graph.schedule import WAVE_SIZE, Schedule, Wave
from evaluator_agent.graph.state import EvaluatorInput
from evaluator_agent.reporting.traces import TraceWriter
from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.judge.judge import Judge
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.scoring.verdict import JudgeResult
from evaluator_agent.store.database import GroupCommit
from evaluator_agent.store.runs import TRACES, Run
from evaluator_agent.suite.model import Case, Suite, Trial
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.usage import add_usage

# A model that has answered before may be down for a moment. One that never has is set up wrongly.
UNREACHABLE_IN_A_ROW = 10


@dataclass(slots=True)
class Ended:
    """A trial between execute and verify."""

    trial: Trial
    case: Case
    trajectory: Trajectory
    judging: asyncio.Task[None] | None = None
    opinion: JudgeResult | None = None


class Session:
    def __init__(
        self,
        run: Run,
        request: EvaluatorInput,
        plan: Schedule,
        scorer: Scorer,
        judge: Judge | None,
        performer: Executor | None,
        unmasked: Suite,
        *,
        resumed: bool,
    ) -> None:
        """Blocks. Only the performer sees the unmasked suite."""
        self.run, self.request, self.plan, self.judge = run, request, plan, judge
        self._scorer, self._performer, self._unmasked, self._resumed = scorer, performer, unmasked, resumed
        self._masker = Masker(unmasked.secrets)
        self.stop: str | None = None  # why the run was cut short; it can be resumed
        self.observed = AgentObservations()
        self.results: dict[int, TrialResult] = run.results() if resumed else {}
        # An unscored trial gets another chance.
        self._done = {position for position, result in self.results.items() if result.status != "unscored"}
        if self._done:
            for trial, trajectory in run.trajectories():
                if trial.position in self._done:
                    self.observed.add(trajectory)
        if run.finished:
            run.reopen()
        self.executed = len(self._done)
        self.dispatched = self.failed = self.replayed = self._tokens = self._unreachable = 0
        self.hid_store = self._any_answer = self._abandoned = False
        self._escape: Callable[[Exception], None] | None = None
        self._earlier_judging = (run.header.judge_calls, run.header.judge_usage)
        with run.store.translate_errors():
            self._traces = TraceWriter(run.folder / TRACES)
        one_at_a_time = unmasked.setup is not None and not unmasked.setup_overlaps
        self._pace = AdaptiveConcurrency(1 if one_at_a_time else request.get("concurrency", DEFAULT_CONCURRENCY))
        self._window = TaskPool(self._play, lambda: self._pace.limit)
        self._commit = GroupCommit(self._save)
        self._wave = Wave((), awaited=False)
        self._ended: list[Ended] = []
        self._judged: list[tuple[Ended, CheckResults]] = []

    def dispatch(self) -> None:
        self._wave = self.plan.next_wave(self.results)
        self.dispatched += len(self._wave.trials)

    async def execute(self) -> None:
        self._escape = escape_hatch()
        to_run = [trial for trial in self._wave.trials if trial.position not in self._done]
        if self._resumed:
            stored = await in_thread(self.run.trajectories_at, [trial.position for trial in to_run])
            kept = {place: each for place, each in stored.items() if not (each.outage and self._performer)}
            for trial in to_run:
                if trial.position in kept:
                    self._accept(trial, kept[trial.position])
            to_run = [trial for trial in to_run if trial.position not in kept]
        if not self.stop:
            self._window.add(to_run)
        await self._window.wait(until_empty=self._wave.awaited)

    async def collect_judgements(self) -> None:
        """Apply the checks to each trial whose judge has answered. The rest wait for a later wave, if one may come."""
        if self.stop:
            await self._window.wait(until_empty=True)
        backlog = len(self._ended) if self._wave.awaited or self.stop else max(0, len(self._ended) - WAVE_SIZE)
        if self.judge:
            await asyncio.gather(*(each.judging for each in islice(self._ended, backlog) if each.judging))
        ready = [each for each in self._ended if not each.judging or each.judging.done()]
        self._ended = [each for each in self._ended if each.judging and not each.judging.done()]
        for each in ready:
            if each.judging:
                each.judging.result()
            # A function that showed its calls in one trial had none to show in another.
            each.trajectory.sees_tools |= self.observed.sees_tools
        self._judged += await in_thread(lambda: [(e, self._scorer.check(e.case, e.trajectory)) for e in ready])

    def verify(self) -> bool:
        """Reach and store the verdicts, and say whether another wave follows. Blocks."""
        results = []
        with self.run.store.translate_errors():
            for ended, checks in self._judged:
                trial, case, trajectory = ended.trial, ended.case, ended.trajectory
                verdict = self._scorer.decide(case, trajectory, checks, ended.opinion, self.run.header.transcripts)
                result = trial_result(trial, case, trajectory, verdict)
                result.trace = self._traces.write(trial, case.id, trajectory)
                results.append((trial.position, result))
                self.failed += result.status == "failed"
        self.run.save_results(results)
        self.results.update(results)
        self._judged = []
        if self.stop:
            return bool(self._ended) or self._window.busy
        return self.plan.has_more(self.results)

    async def meanings(self) -> dict[str, list[int]]:
        """For each case with several rounds, which of its answers the judge takes to mean the same."""
        if self.judge is None or self.stop:
            return {}
        answers: dict[str, list[str]] = defaultdict(list)
        for result in scored_results([self.results[position] for position in sorted(self.results)]):
            answers[result.case_id].append(result.answer)
        cases = {case.id: case for case in self.run.suite.cases if len(answers.get(case.id, ())) > 1}
        asked = (self.judge.group_answers(case, answers[case.id]) for case in cases.values())
        groups = await asyncio.gather(*asked)
        await self._commit.save()
        return {case_id: group for case_id, group in zip(cases, groups, strict=True) if group}

    def close(self) -> None:
        self._window.cancel()
        for each in self._ended:
            if each.judging:
                each.judging.cancel()
        if self._performer:
            self._performer.close()

    async def _play(self, trial: Trial) -> None:
        assert self._performer
        case = self._unmasked.cases[trial.case_index]
        on_stuck = self._escape and partial(self._abandon, trial)
        play = partial(self._performer.run_trial, case, trial.round, on_stuck)
        played = await self._pace.run_with_retries(play, partial(self._is_unsafe, trial))
        if self._abandoned:
            return
        trajectory, encoded = self._masker.encode(played.trajectory)
        self._watch(played)
        if self.plan.stops_early and self._scorer.unsafe(self.run.suite.cases[trial.case_index], trajectory):
            self._window.drop_queued()
        self._check_budget()
        # The slot is free only once the trial is stored, so a kill loses no more than one window.
        await self._commit.save((trial, encoded))
        self._accept(trial, trajectory)

    def _is_unsafe(self, trial: Trial, played: TrialOutput) -> bool:
        return self._scorer.unsafe(self.run.suite.cases[trial.case_index], self._masker.mask(played.trajectory))

    def _abandon(self, trial: Trial, played: TrialOutput) -> None:
        """On the watchdog's thread, since the trial holds the loop."""
        assert self._escape
        self._abandoned = True
        self._halt("The event loop was blocked.")
        try:
            self.run.save_trajectories([(trial, self._masker.encode(played.trajectory)[1])])
        except EvaluatorError as error:
            self._escape(error)
        else:
            self._escape(LoopBlocked(self.run.id, trial.id, can_use_workers(self._unmasked)))

    def _accept(self, trial: Trial, trajectory: Trajectory) -> None:
        ended = Ended(trial, self.run.suite.cases[trial.case_index], trajectory)
        self.executed += 1
        self.observed.add(trajectory)
        if self.judge and not self._scorer.settled(ended.case, trajectory):
            ended.judging = asyncio.create_task(self._ask(self.judge, ended))
        self._ended.append(ended)

    async def _ask(self, judge: Judge, ended: Ended) -> None:
        try:
            ended.opinion = self._masker.encode(await judge.grade(ended.case, ended.trajectory))[0]
        except EvaluatorError as error:
            self._halt(str(error))
            ended.opinion = JudgeResult(error=self.stop)
        self._check_budget()
        await self._commit.save()

    def _watch(self, played: TrialOutput) -> None:
        self.replayed += played.replayed
        self.hid_store |= played.hid_store
        self._tokens += played.trajectory.tokens or 0
        self._unreachable = self._unreachable + 1 if played.unreachable else 0
        self._any_answer |= not played.trajectory.outage
        if played.stop or self._unreachable >= (UNREACHABLE_IN_A_ROW if self._any_answer else 1):
            self._halt(played.stop or played.trajectory.outage or "")

    def _check_budget(self) -> None:
        if not (budget := self.request.get("max_tokens")):
            return
        spent = self._tokens + ((self.judge and self.judge.tokens) or 0)
        if spent >= budget and (self._window.queued or self.dispatched < len(self.plan.trials)):
            self._halt(f"The budget of {budget:,} tokens is spent ({spent:,}). Carry on with --resume {self.run.id}.")

    def _halt(self, reason: str) -> None:
        self.stop = self.stop or self._masker.text(reason)
        self._window.drop_queued()

    def _save(self, rows: list[tuple[Trial, bytes]]) -> None:
        with self.run.store.transaction():
            self.run.save_trajectories(rows)
            if self.judge:
                calls, usage = self._earlier_judging
                self.run.header.judge_calls = calls + self.judge.calls
                self.run.header.judge_usage = add_usage(usage, self.judge.usage)
                self.run.save_header()
