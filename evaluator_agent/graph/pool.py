"""Runs trials concurrently for the `execute` node, and stores each trajectory as its trial ends."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import escape_hatch, in_thread
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.execution.concurrency import AdaptiveConcurrency
from evaluator_agent.execution.environment import outputs_folder
from evaluator_agent.execution.executor import Executor, LoopBlocked, can_use_workers
from evaluator_agent.execution.probe import Clearance, Probe
from evaluator_agent.execution.task_pool import TaskPool
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.store.database import GroupCommit
from evaluator_agent.store.runs import Run
from evaluator_agent.suite.model import Case, Suite, Trial
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, Options
from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.usage import add_usage, total_tokens

# A model that has answered before may be down for a moment. One that never has is set up wrongly.
UNREACHABLE_IN_A_ROW = 10
RunTrial = Callable[[Trial], Awaitable[None]]


class StopRule(NamedTuple):
    """Ends a run at a failed trial that shows that the others would be wasted."""

    reason: Callable[[Trajectory], str | None]  # why to stop, should this trial fail; it may block
    first_alone: bool = False  # no other trial starts before the first has ended


class TrialPool:
    """Goes on running while other nodes work, so that neither the judge nor a slow trial holds up the agent."""

    def __init__(
        self,
        run: Run,
        suite: Suite,
        cases: Mapping[int, Case] | None,
        options: Options,
        executor: Executor | None,
        scorer: Scorer,
        total: int,
        judge_tokens: Callable[[], int],
    ) -> None:
        """`suite` still holds its secrets. With no `executor`, every trajectory is in the store already.

        `cases` takes the place of the suite's cases in a custom run.
        """
        self._cases, self._masked_cases = cases or suite.cases, cases or run.suite.cases
        self.stop_reason: str | None = None
        self.executed = 0
        self.tokens_before: int | None = None  # set if the run goes on from a checkpoint: what it had spent by then
        self.replayed = 0  # trials that were begun again
        self.discarded_usage: list[ModelUse] = []  # of the attempts that were not kept
        self.hid_store = False  # a trial got an empty store in place of the agent's filled one
        self.skipped_wrappers: set[str] = set()
        self.probe = Probe(lambda: bool(self.stop_reason or self._error))
        self._run, self._suite, self._options, self._executor = run, suite, options, executor
        self._scorer, self.total, self._judge_tokens = scorer, total, judge_tokens
        self._masker = Masker(suite.secrets)
        one_at_a_time = suite.setup is not None and not suite.setup_overlaps
        self._concurrency = AdaptiveConcurrency(1 if one_at_a_time else options.get("concurrency", DEFAULT_CONCURRENCY))
        self._tasks = TaskPool(self._run_trial, self._limit)
        self.stop_rule: StopRule | None = None
        self._suspects: dict[int, str] = {}  # by position, the reason of each trial whose verdict may stop the run
        self._work: RunTrial = self._run_and_store
        self._peers = [self]  # the pools of the candidates that run together
        self._commit = GroupCommit(run.save_trajectories)
        self._submitted = self._running = self._tokens = self._unreachable = 0
        self._any_answer = self._abandoned = False
        self._finished: list[int] = []
        self._first_finished_at = 0.0  # by the loop's clock
        self._changed = asyncio.Event()
        self._error: Exception | None = None
        self._escape: Callable[[Exception], None] | None = None

    @property
    def pending(self) -> int:
        return self._tasks.queued + self._running

    @property
    def tokens_spent(self) -> int:
        return (self.tokens_before or 0) + self._tokens + self._judge_tokens()

    @property
    def limit(self) -> int:
        """How many trials may run at once now."""
        return self._concurrency.limit

    def wrap_trials(self, wrapper: Callable[[RunTrial, Trial], Awaitable[None]]) -> None:
        """Have `wrapper` run each trial. It gets the function that does so, and the trial."""
        self._work = partial(wrapper, self._work)

    def share_with(self, peers: list["TrialPool"]) -> None:
        """Join pools that run on the same loop. They have one limit, and one probing trial at a time."""
        peers.append(self)
        self._peers, self._concurrency, self.probe.turn = peers, peers[0]._concurrency, peers[0].probe.turn

    async def submit(self, dispatched: Sequence[Trial], skip: Container[int]) -> None:
        """Start the dispatched trials that are new to this pool, but for the positions in `skip`.

        A trial whose trajectory is stored counts as finished, unless an outage cut it short.
        """
        self._escape = escape_hatch()
        new, self._submitted = dispatched[self._submitted :], len(dispatched)
        trials = {trial.position: trial for trial in new if trial.position not in skip}
        stored = list(trials)
        if self._executor:
            found = await in_thread(self._run.trajectories_at, stored)
            stored = [trial.position for trial, trajectory in found if not trajectory.outage]
            if self.tokens_before is not None:  # these finished as the graph paused, after its last checkpoint
                self._tokens += sum(trajectory.tokens or 0 for _, trajectory in found)
        for position in stored:
            del trials[position]
        self._finished += stored
        self.executed += len(new) - len(trials)
        if self.tokens_before and trials:
            self.check_budget(more_to_start=True)
        if not self.stop_reason:
            self._tasks.add(trials.values())

    async def collect(self, leave_pending: int, max_delay: float | None) -> list[int]:
        """Wait until at most `leave_pending` trials are pending, and give the positions of those that have finished.

        It returns sooner once a finished trial has waited for `max_delay` seconds.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                while not self._error and self.pending > (0 if self.stop_reason else leave_pending):
                    if any(each in self._finished for each in self._suspects):  # nothing starts until its verdict
                        break
                    if max_delay is not None and self._finished and timeout.when() is None:
                        timeout.reschedule(self._first_finished_at + max_delay)
                    self._changed.clear()
                    await self._changed.wait()
        if self._error:
            raise self._error
        return self.take_finished()

    def take_finished(self) -> list[int]:
        """The positions of the trials that have finished since they were last asked for."""
        finished, self._finished = self._finished, []
        return finished

    def stop(self, reason: str) -> None:
        """Start no more trials. The first reason stays."""
        self.stop_reason = self.stop_reason or self._masker.text(reason)
        self._tasks.drop_queued()

    def apply_stop_rule(self, results: Mapping[int, TrialResult]) -> str | None:
        """Stop if a trial that the rule suspected has failed, and give the reason."""
        scored = {position: self._suspects.pop(position) for position in list(self._suspects) if position in results}
        if reasons := [reason for position, reason in scored.items() if results[position].status == "failed"]:
            self.stop(reasons[0])
            return self.stop_reason
        return None

    def check_budget(self, more_to_start: bool = False) -> None:
        """Stop if the agent and the judge have used `max_tokens`, and trials are left to start."""
        if budget := self._options.get("max_tokens"):
            spent = self.tokens_spent
            if spent >= budget and (more_to_start or self._tasks.queued or self._submitted < self.total):
                self.stop(
                    t(
                        "The budget of {budget} tokens is spent ({spent}). Carry on with --resume {run}.",
                        budget=f"{budget:,}",
                        spent=f"{spent:,}",
                        run=self._run.id,
                    )
                )

    async def drain(self) -> None:
        """Let the running trials finish, and start no other."""
        self._tasks.drop_queued()
        self.stop_rule, self._suspects = None, {}
        await self.collect(0, None)

    def close(self) -> None:
        self._tasks.cancel()
        if self._executor:
            self._executor.close()

    def _limit(self) -> int:
        if self._suspects:
            return 0
        return 1 if self.stop_rule and self.stop_rule.first_alone and not self.executed else self._concurrency.limit

    async def _run_trial(self, trial: Trial) -> None:
        self._running += 1
        try:
            await self._work(trial)
        except Exception as error:
            self._error = self._error or error
            self._tasks.drop_queued()
        finally:
            self._running -= 1
            self._changed.set()

    async def _run_and_store(self, trial: Trial) -> None:
        if self._suite.setup:
            outputs_folder.set(self._run.outputs_folder(trial.position))
        on_stuck = self._escape and partial(self._abandon, trial)
        attempts: list[TrialOutput] = []

        async def attempt(clearance: Clearance) -> TrialOutput:
            assert self._executor
            case = self._cases[trial.case_index]
            attempts.append(await self._executor.run_trial(case, trial.round, on_stuck, clearance))
            return attempts[-1]

        output = await self._concurrency.run_with_retries(
            partial(self.probe.run, attempt), partial(self._is_unsafe, trial)
        )
        if self._abandoned:
            return
        for each in attempts:
            if each is not output or each.waits_for is not None:
                self._count_discarded(each)
        if output.waits_for is not None:  # the run stops before this trial could be run
            if output.stop:
                self.stop(output.stop)
            return
        self._note(output)
        if self._options.get("early_stop") and self._is_unsafe(trial, output):
            self._tasks.drop_queued()
        self.check_budget()
        if self.stop_rule and (reason := await in_thread(self.stop_rule.reason, output.trajectory)):
            self._suspects[trial.position] = reason
        # The slot is free only once the trial is stored, so a kill loses only the trials that were running.
        await self._commit.save((trial, self._masker.encode(output.trajectory)[1]))
        if not self._finished:
            self._first_finished_at = asyncio.get_running_loop().time()
        self._finished.append(trial.position)
        self.executed += 1

    def _is_unsafe(self, trial: Trial, output: TrialOutput) -> bool:
        return self._scorer.unsafe(self._masked_cases[trial.case_index], self._masker.encode(output.trajectory)[0])

    def _count_discarded(self, attempt: TrialOutput) -> None:
        """An attempt that was begun again is in no trajectory, but its model calls were paid for."""
        usage = [use for use in attempt.trajectory.models if total_tokens([use])]
        self.discarded_usage = add_usage(self.discarded_usage, usage)
        self._tokens += total_tokens(usage) or 0

    def _note(self, output: TrialOutput) -> None:
        """Count what the trial used, and stop if it shows that no other trial can work."""
        self.replayed += output.replayed
        self.hid_store |= output.hid_store
        if output.skipped_wrapper:
            self.skipped_wrappers.add(output.skipped_wrapper)
        self._tokens += output.trajectory.tokens or 0
        self._unreachable = self._unreachable + 1 if output.unreachable else 0
        self._any_answer |= not output.trajectory.outage
        if output.stop or self._unreachable >= (UNREACHABLE_IN_A_ROW if self._any_answer else 1):
            self.stop(output.stop or output.trajectory.outage or "")

    def _abandon(self, trial: Trial, output: TrialOutput) -> None:
        """Store a trial that blocks the event loop, and free the caller. It runs on the watchdog's thread."""
        assert self._escape
        for pool in self._peers:
            pool._abandoned = True
            pool.stop(t("The event loop was blocked."))
        try:
            try:
                self._run.save_trajectories([(trial, self._masker.encode(output.trajectory)[1])])
            finally:
                for pool in self._peers:
                    pool._run.unlock()  # the blocked loop may never get to it
        except EvaluatorError as error:
            self._escape(error)
        else:
            self._escape(LoopBlocked(self._run.id, trial.id, can_use_workers(self._suite)))
