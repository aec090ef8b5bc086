"""The inside of a `--workers` process, and the lines of JSON that it exchanges with its parent."""

import asyncio
import os
import sys
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module
from typing import BinaryIO

from langsmith import tracing_context
from msgspec import Raw, Struct, json
from pydantic import TypeAdapter

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import start_task
from evaluator_agent._util.masking import Masker, known_keys_in
from evaluator_agent._util.process import exit_now, gc_paused, send_traces
from evaluator_agent._util.translation import chosen_language, t
from evaluator_agent.execution.child_process import prefork
from evaluator_agent.execution.probe import Clearance
from evaluator_agent.execution.runner import TrialRunner
from evaluator_agent.execution.tool_guard import block_stray_calls
from evaluator_agent.execution.trial_output import TrialOutput, failed_to_run
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.model_specs import ModelSpec

HEARTBEAT_SECONDS = 0.25
END_OF_TRIALS = b"\n"  # the last line that a worker reads


class WorkerConfig(Struct):
    """The first line that a worker reads."""

    settings: Raw  # the suite, without its cases
    seed: int
    user_model: Raw
    folder: str
    import_path: list[str]
    language: str


class TrialRequest(Struct):
    """Each further line that a worker reads."""

    id: int
    case: Raw
    round: int
    clearance: Clearance
    trace: tuple[str, str | None] | None = None  # the trial's LangSmith trace, and its project


class WorkerMessage(Struct, omit_defaults=True):
    """A line that a worker writes. An empty one is a heartbeat: the worker's event loop is alive."""

    id: int | None = None
    output: TrialOutput | None = None
    load_error: str | None = None
    keys: list[str] = []  # those in `output` that only this process may know of, for the parent to mask


class _Worker:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies

    def load(self, config: WorkerConfig) -> None:
        sys.path[:0] = [folder for folder in config.import_path if folder not in sys.path]
        with suppress(OSError):  # on another machine, the folder may not be there
            os.chdir(config.folder)
        user_model: ModelSpec | None = TypeAdapter(ModelSpec | None).validate_json(bytes(config.user_model))
        with gc_paused():
            self._runner = TrialRunner(Suite.model_validate_json(bytes(config.settings)), config.seed, user_model)

    def send(self, message: WorkerMessage) -> None:
        line = json.encode(message)
        message.keys = known_keys_in(line.decode())
        self._replies.write((json.encode(message) if message.keys else line) + b"\n")
        self._replies.flush()

    async def send_heartbeats(self) -> None:
        while True:
            self.send(WorkerMessage())
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def run_trial(self, request: TrialRequest) -> None:
        try:
            case = Case.model_validate_json(bytes(request.case))
            self._runner.prepare(case)
            on_stuck = partial(self._report_and_exit, request)
            parent, project = request.trace or (None, None)
            with tracing_context(parent=parent, project_name=project) if parent else nullcontext():
                output = await self._runner.run_trial(case, request.round, on_stuck, request.clearance)
            self.send(WorkerMessage(request.id, output))
        except Exception as error:
            why = (
                str(error)
                if isinstance(error, EvaluatorError)
                else t("A worker failed: {error}", error=describe(error))
            )
            self.send(WorkerMessage(request.id, failed_to_run(why)))

    def _report_and_exit(self, request: TrialRequest, output: TrialOutput) -> None:
        self.send(WorkerMessage(request.id, output))
        exit_now(1)


def prefork_workers(count: int) -> None:
    """On Linux, fork up to `count` workers in advance. Call it before any thread starts."""
    if sys.platform == "linux":
        import_module("langchain_openai")  # the slowest import of most agents, and of the judge
        prefork(min(count, os.cpu_count() or 1))


def serve_trials(requests: BinaryIO, replies: BinaryIO) -> None:
    """Load the agent, then run each requested trial, until the parent closes the pipe or dies."""
    block_stray_calls()
    worker, config = _Worker(replies), json.decode(requests.readline(), type=WorkerConfig)
    chosen_language.set(config.language)  # for as long as this process lives
    try:
        worker.load(config)
    except EvaluatorError as error:
        worker.send(WorkerMessage(load_error=Masker().text(str(error))))
        exit_now(2)
    start_task(worker.send_heartbeats())
    for line in requests:
        if line == END_OF_TRIALS:
            send_traces()
            os._exit(0)  # the agent's exit handlers might hang, and the parent is waiting
        start_task(worker.run_trial(json.decode(line, type=TrialRequest)))
