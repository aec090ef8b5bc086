"""The process that `--workers` starts: it plays the trials that arrive on standard input."""

import asyncio
import gc
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import BinaryIO

from evaluator_agent._util.process import leave, loading, prepare_process, reserved_stdout

with loading():
    from msgspec import json
    from pydantic import TypeAdapter

    from evaluator_agent._util.errors import EvaluatorError, describe
    from evaluator_agent._util.loop import start_task
    from evaluator_agent._util.masking import Masker
    from evaluator_agent.execution.blame import Played, unplayable
    from evaluator_agent.execution.child import HEARTBEAT_SECONDS, Brief, Job, News
    from evaluator_agent.execution.guard import stop_stray_calls
    from evaluator_agent.execution.player import Player
    from evaluator_agent.execution.spares import Spare, spares
    from evaluator_agent.suite.model import Case, ModelSpec, Suite


class Worker:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies
        self._masker = Masker()

    def load(self, brief: Brief) -> None:
        sys.path[:0] = [folder for folder in brief.import_path if folder not in sys.path]
        with suppress(OSError):  # on another machine, the folder may not be there
            os.chdir(brief.folder)
        user_model: ModelSpec | None = TypeAdapter(ModelSpec | None).validate_json(bytes(brief.user_model))
        with loading():
            self._player = Player(Suite.model_validate_json(bytes(brief.settings)), brief.seed, user_model)
        self._masker = Masker()  # the agent's module may have loaded keys

    def tell(self, news: News) -> None:
        self._replies.write(self._masker.encode(news)[1] + b"\n")
        self._replies.flush()

    async def beat(self) -> None:
        while True:
            self.tell(News())
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def play(self, job: Job) -> None:
        try:
            case = Case.model_validate_json(bytes(job.case))
            self._player.prepare(case)
            self.tell(News(job.id, await self._player.play(case, job.round, partial(self._die, job))))
        except Exception as error:
            why = str(error) if isinstance(error, EvaluatorError) else f"A worker failed: {describe(error)}"
            self.tell(News(job.id, unplayable(why)))

    def _die(self, job: Job, played: Played) -> None:
        self.tell(News(job.id, played))
        leave(1)


def fork_workers(count: int) -> None:
    """Call it before any thread starts. Off Linux, system libraries do not survive a fork."""
    if sys.platform == "linux":
        import_module("langchain_openai")  # the slowest import of most agents, and of the judge
        spares.extend(Spare(serve) for _ in range(min(count, os.cpu_count() or 1)))


def serve() -> None:
    gc.enable()  # a fork begins with its parent's collector off
    stop_stray_calls()
    jobs = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with reserved_stdout() as stdout:
        worker = Worker(stdout.buffer)
        brief = jobs.readline() or leave(0)
        try:
            worker.load(json.decode(brief, type=Brief))
        except EvaluatorError as error:
            worker.tell(News(refusal=str(error)))
            leave(2)
        start_task(worker.beat())
        for line in jobs:
            start_task(worker.play(json.decode(line, type=Job)))
        leave(0)  # the parent has gone


if __name__ == "__main__":
    prepare_process()
    serve()
