"""Runs trials in worker processes, which can be killed when an agent is stuck. This is the parent's side."""

import asyncio
import itertools
import os
import queue
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from time import monotonic, time
from typing import Any

from langsmith import get_current_run_tree
from msgspec import Raw, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.masking import remember_keys
from evaluator_agent._util.process import MAX_TRACE_SECONDS
from evaluator_agent._util.translation import current_language, t
from evaluator_agent.execution.child_process import ChildProcess
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.execution.worker_main import END_OF_TRIALS, TrialRequest, WorkerConfig, WorkerMessage, serve_trials
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.trajectory.events import Ending, Event, Trajectory
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS

# A worker reports a trial that blocks its loop by itself. It is killed only if even its watchdog cannot run.
_GRACE_SECONDS = 3.0
_SIGKILL_EXIT_CODE = -9  # killed from outside, perhaps for lack of memory, so no trial is to blame


def worker_config(suite: Suite, seed: int, user_model: Any) -> bytes:
    """Encode what a worker needs to load the agent. Raises EvaluatorError if the agent is a live object."""
    if suite.agent is not None and not isinstance(suite.agent, str | Endpoint):
        raise EvaluatorError(
            t("A live agent cannot be sent to another process. Name it as file.py:name or module:name.")
        )
    settings = suite.model_dump_json(exclude_unset=True, exclude={"cases"})
    user = user_model.model_dump_json() if isinstance(user_model, ModelSpec) else "null"
    import_path = list(map(str, sys.path))
    return json.encode(WorkerConfig(Raw(settings), seed, Raw(user), os.getcwd(), import_path, current_language()))


class WorkerPool:
    """Each worker runs many trials at once. When one dies, its trials are rerun alone to find the culprit."""

    def __init__(self, config: bytes, count: int) -> None:
        """Blocks until every worker has loaded the agent."""
        self._config = config
        self._started: list[WorkerHandle] = []
        self._workers = [self._start() for _ in range(count)]
        self._spare: list[WorkerHandle] = []  # idle workers for reruns
        self._rerun_slots = asyncio.Semaphore(count)
        try:
            for worker in self._workers:
                worker.ready.result()
        except BaseException:
            self.close()
            raise

    async def run_trial(self, case: Case, round_number: int, on_stuck: object, clearance: Clearance) -> TrialOutput:
        self._workers = [self._start() if worker.retired else worker for worker in self._workers]
        try:
            return await min(self._workers, key=lambda worker: worker.load).run_trial(case, round_number, clearance)
        except WorkerLost as lost:
            if lost.trials == 1 and (lost.stuck or lost.exit_code != _SIGKILL_EXIT_CODE):
                return _lost_trial(case, lost)
            async with self._rerun_slots:
                return replace(await self._run_alone(case, round_number, clearance), replayed=True)

    def close(self) -> None:
        """Kill the workers, once the idle ones have sent their LangSmith traces."""
        wait([worker.finish() for worker in self._started], MAX_TRACE_SECONDS)
        for worker in self._started:
            worker.kill()

    async def _run_alone(self, case: Case, round_number: int, clearance: Clearance) -> TrialOutput:
        self._spare = [worker for worker in self._spare if not worker.retired]
        worker = self._spare.pop() if self._spare else self._start()
        try:
            return await worker.run_trial(case, round_number, clearance)
        except WorkerLost as lost:
            return _lost_trial(case, lost)
        finally:
            self._spare.append(worker)

    def _start(self) -> "WorkerHandle":
        self._started.append(WorkerHandle(self._config))
        return self._started[-1]


class WorkerLost(Exception):
    """A worker died, or was killed for being `stuck`."""

    def __init__(self, stuck: bool, exit_code: int, trials: int) -> None:
        self.stuck, self.exit_code = stuck, exit_code
        self.trials = trials  # how many it had been given since it last was idle


_decode_message = json.Decoder(WorkerMessage).decode


class WorkerHandle:
    """One worker process. A thread writes its requests and another reads its replies."""

    def __init__(self, config: bytes) -> None:
        self.retired = False  # it takes no more trials
        self.ready: Future[None] = Future()  # done once the agent is loaded
        self.ready.set_running_or_notify_cancel()
        self._pending: dict[int, Future[TrialOutput]] = {}
        self._ids = itertools.count()
        self._lock = threading.Lock()
        self._lost: WorkerLost | None = None
        self._stuck = False
        self._trials_since_idle = 0
        self._last_heard = monotonic()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._outbox.put(config + b"\n")
        self._process = ChildProcess(serve_trials, detach=True, forked=True)
        start_thread(self._write_requests)
        self._ended = start_thread(self._read_replies)

    @property
    def load(self) -> int:
        return len(self._pending)

    async def run_trial(self, case: Case, round_number: int, clearance: Clearance) -> TrialOutput:
        """Raises WorkerLost if the process dies, or sends no heartbeat for longer than the trial may take."""
        request = TrialRequest(next(self._ids), Raw(case.model_dump_json(exclude_unset=True)), round_number, clearance)
        if trace := get_current_run_tree():
            request.trace = trace.dotted_order, trace.session_name
        future: Future[TrialOutput] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._lost:
                raise WorkerLost(False, self._lost.exit_code, 0)
            self._trials_since_idle = self._trials_since_idle + 1 if self._pending else 1
            self._pending[request.id] = future
        self._outbox.put(json.encode(request) + b"\n")
        reply, silence_limit = asyncio.wrap_future(future), case.time_limit + _GRACE_SECONDS
        try:
            while not (await asyncio.wait([reply], timeout=silence_limit / 4))[0]:
                if self.ready.done() and monotonic() - self._last_heard > silence_limit:
                    self._stuck = True
                    self.kill()
        finally:
            reply.cancel()
        output = reply.result()
        # What the trial left running can only be stopped with the process.
        self.retired |= output.trajectory.ending == "timeout"
        if self.retired and not self._pending:
            self.kill()
        return output

    def finish(self) -> Future[None]:
        """Ask an idle worker to exit, and kill a busy one. The future is done once it has gone."""
        if self._pending or not self.ready.done():
            self.kill()
        self._outbox.put(END_OF_TRIALS)
        return self._ended

    def kill(self) -> None:
        self.retired = True
        self._process.kill()

    def _write_requests(self) -> None:
        with suppress(OSError), self._process.requests as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                if self._outbox.empty():
                    pipe.flush()

    def _read_replies(self) -> None:
        load_error = None
        with self._process.replies as pipe:
            for line in pipe:
                if not line.endswith(b"\n"):
                    break
                message, self._last_heard = _decode_message(line), monotonic()
                remember_keys(message.keys)
                if message.load_error:
                    load_error = message.load_error
                elif message.id is not None and message.output:
                    self._pending.pop(message.id).set_result(message.output)
                elif not self.ready.done():
                    self.ready.set_result(None)
        self.retired = True
        self._outbox.put(None)
        with self._lock:
            self._lost = lost = WorkerLost(self._stuck, self._process.close(), self._trials_since_idle)
        error: Exception = lost
        if not self.ready.done():
            error = EvaluatorError(
                load_error or t("A worker exited with code {code} while it loaded the agent.", code=lost.exit_code)
            )
            self.ready.set_exception(error)
        while self._pending:
            self._pending.popitem()[1].set_exception(error)


def _lost_trial(case: Case, lost: WorkerLost) -> TrialOutput:
    """The output of a trial that killed or froze its worker, and whose steps were lost with it."""
    ending: Ending = "timeout" if lost.stuck else "crashed"
    reason = STOP_REASONS["blocked_worker" if lost.stuck else "ended_worker"]
    why = reason.format(seconds=f"{case.time_limit:g}", code=lost.exit_code)
    said = case.task_description or next((turn.user for turn in case.turns if turn.user), "")
    events = [Event(0, "user_input", said, None), Event(1, "system_error", why, time())]
    return TrialOutput(Trajectory(events, ending, sees_tools=False))
