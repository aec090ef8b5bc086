"""The process that `--workers` starts: it plays the trials that arrive on standard input."""

import asyncio
import gc
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import BinaryIO

from evaluator_agent._util.process import exit_now, gc_paused, prepare_process, reserved_stdout

with gc_paused():
    from msgspec import json
    from pydantic import TypeAdapter

    from evaluator_agent._util.errors import EvaluatorError, describe
    from evaluator_agent._util.loop import start_task
    from evaluator_agent._util.masking import Masker
    from evaluator_agent.execution.child import HEARTBEAT_SECONDS, TrialRequest, WorkerConfig, WorkerMessage
    from evaluator_agent.execution.child_process import Spare, spares
    from evaluator_agent.execution.runner import TrialRunner
    from evaluator_agent.execution.tool_guard import block_stray_calls
    from evaluator_agent.execution.trial_output import TrialOutput, failed_to_run
    from evaluator_agent.suite.model import Case, ModelSpec, Suite


class Worker:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies
        self._masker = Masker()

    def load(self, brief: WorkerConfig) -> None:
        sys.path[:0] = [folder for folder in brief.import_path if folder not in sys.path]
        with suppress(OSError):  # on another machine, the folder may not be there
            os.chdir(brief.folder)
        user_model: ModelSpec | None = TypeAdapter(ModelSpec | None).validate_json(bytes(brief.user_model))
        with gc_paused():
            self._player = TrialRunner(Suite.model_validate_json(bytes(brief.settings)), brief.seed, user_model)
        self._masker = Masker()  # the agent's module may have loaded keys

    def tell(self, news: WorkerMessage) -> None:
        self._replies.write(self._masker.encode(news)[1] + b"\n")
        self._replies.flush()

    async def beat(self) -> None:
        while True:
            self.tell(WorkerMessage())
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def run_trial(self, job: TrialRequest) -> None:
        try:
            case = Case.model_validate_json(bytes(job.case))
            self._player.prepare(case)
            self.tell(WorkerMessage(job.id, await self._player.run_trial(case, job.round, partial(self._die, job))))
        except Exception as error:
            why = str(error) if isinstance(error, EvaluatorError) else f"A worker failed: {describe(error)}"
            self.tell(WorkerMessage(job.id, failed_to_run(why)))

    def _die(self, job: TrialRequest, played: TrialOutput) -> None:
        self.tell(WorkerMessage(job.id, played))
        exit_now(1)


def prefork_workers(count: int) -> None:
    """Call it before any thread starts. Off Linux, system libraries do not survive a fork."""
    if sys.platform == "linux":
        import_module("langchain_openai")  # the slowest import of most agents, and of the judge
        spares.extend(Spare(serve) for _ in range(min(count, os.cpu_count() or 1)))


def serve() -> None:
    gc.enable()  # a fork begins with its parent's collector off
    block_stray_calls()
    jobs = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with reserved_stdout() as stdout:
        worker = Worker(stdout.buffer)
        brief = jobs.readline() or exit_now(0)
        try:
            worker.load(json.decode(brief, type=WorkerConfig))
        except EvaluatorError as error:
            worker.tell(WorkerMessage(refusal=str(error)))
            exit_now(2)
        start_task(worker.beat())
        for line in jobs:
            start_task(worker.run_trial(json.decode(line, type=TrialRequest)))
        exit_now(0)  # the parent has gone


if __name__ == "__main__":
    prepare_process()
    serve()
