"""One worker process, as its parent sees it. They exchange lines of JSON over its standard input and output."""

import asyncio
import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic

from msgspec import Raw, Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import start_thread
from evaluator_agent.execution.child_process import spares
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.suite.model import Case

HEARTBEAT_SECONDS = 0.25
# A worker gives up a trial that blocks its loop by itself, unless even its watchdog cannot run.
EXTRA_PATIENCE = 3.0


class WorkerConfig(Struct):
    """The first line that a worker reads."""

    settings: Raw  # the suite, without its cases
    seed: int
    user_model: Raw
    folder: str
    import_path: list[str]


class TrialRequest(Struct):
    id: int
    case: Raw
    round: int


class WorkerMessage(Struct, omit_defaults=True):
    """A line that a worker writes. With nothing in it, it says that the worker's event loop is alive."""

    id: int | None = None
    played: TrialOutput | None = None
    refusal: str | None = None


class WorkerLost(Exception):
    def __init__(self, stuck: bool, exit_code: int, trials: int) -> None:
        self.stuck, self.exit_code = stuck, exit_code
        self.trials = trials  # how many it had been given since it last was idle


_read_news = json.Decoder(WorkerMessage).decode


def _spawn() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "evaluator_agent.execution.worker_main"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # so that a kill takes whatever the agent started, too
    )


class WorkerHandle:
    def __init__(self, brief: bytes) -> None:
        self.retired = False  # it takes no more trials
        self.ready: Future[None] = Future()
        self.ready.set_running_or_notify_cancel()
        self._jobs: dict[int, Future[TrialOutput]] = {}
        self._ids = itertools.count()
        self._lock = threading.Lock()
        self._lost: WorkerLost | None = None
        self._stuck = False
        self._busy_with = 0
        self._heard = monotonic()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._outbox.put(brief + b"\n")
        self._process = spares.pop() if spares else _spawn()
        start_thread(self._write)
        start_thread(self._read)

    @property
    def load(self) -> int:
        return len(self._jobs)

    async def run_trial(self, case: Case, round_number: int) -> TrialOutput:
        """Raises WorkerLost if the process dies, or is silent for as long as the trial may take."""
        job = TrialRequest(next(self._ids), Raw(case.model_dump_json(exclude_unset=True)), round_number)
        future: Future[TrialOutput] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._lost:
                raise WorkerLost(False, self._lost.exit_code, 0)
            self._busy_with = self._busy_with + 1 if self._jobs else 1
            self._jobs[job.id] = future
        self._outbox.put(json.encode(job) + b"\n")
        answer, patience = asyncio.wrap_future(future), case.time_limit + EXTRA_PATIENCE
        try:
            while not (await asyncio.wait([answer], timeout=patience / 4))[0]:
                if self.ready.done() and monotonic() - self._heard > patience:
                    self._stuck = True
                    self.kill()
        finally:
            answer.cancel()
        played = answer.result()
        # What the trial left running can only be stopped with the process.
        self.retired |= played.trajectory.ending == "timeout"
        if self.retired and not self._jobs:
            self.kill()
        return played

    def kill(self) -> None:
        self.retired = True
        with self._lock, suppress(ProcessLookupError, PermissionError):
            if self._lost is None:  # after that, the id may be another process's
                self._process.kill()
                if hasattr(os, "killpg"):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                if self._outbox.empty():
                    pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        refusal = None
        with self._process.stdout as pipe:
            for line in pipe:
                if not line.endswith(b"\n"):
                    break
                news, self._heard = _read_news(line), monotonic()
                if news.refusal:
                    refusal = news.refusal
                elif news.id is not None and news.played:
                    self._jobs.pop(news.id).set_result(news.played)
                elif not self.ready.done():
                    self.ready.set_result(None)
        self.kill()
        self._outbox.put(None)
        with self._lock:
            self._lost = lost = WorkerLost(self._stuck, self._process.wait(), self._busy_with)
        error: Exception = lost
        if not self.ready.done():
            error = EvaluatorError(refusal or f"A worker exited with code {lost.exit_code} while it loaded the agent.")
            self.ready.set_exception(error)
        while self._jobs:
            self._jobs.popitem()[1].set_exception(error)
