"""Plays trials in child processes, which can be killed when an agent is stuck."""

import asyncio
import os
import sys
from time import time
from typing import Any

from msgspec import Raw, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.execution.child import WorkerConfig, WorkerHandle, WorkerLost
from evaluator_agent.execution.trial_output import TrialOutput
from evaluator_agent.suite.model import Case, Endpoint, ModelSpec, Suite
from evaluator_agent.trajectory.events import Ending, Event, Trajectory

_KILLED = 9  # from outside, perhaps for want of memory


def worker_config(suite: Suite, seed: int, user_model: Any) -> bytes:
    if suite.agent is not None and not isinstance(suite.agent, str | Endpoint):
        raise EvaluatorError("A live agent cannot be sent to another process. Name it as file.py:name or module:name.")
    settings = suite.model_dump_json(exclude_unset=True, exclude={"cases"})
    user = user_model.model_dump_json() if isinstance(user_model, ModelSpec) else "null"
    return json.encode(WorkerConfig(Raw(settings), seed, Raw(user), os.getcwd(), list(map(str, sys.path))))


class WorkerPool:
    """Each child plays many trials at once. When one is lost, its trials are played again alone to find the culprit."""

    def __init__(self, brief: bytes, count: int) -> None:
        """Blocks until every child has loaded the agent."""
        self._brief = brief
        self._started: list[WorkerHandle] = []
        self._children = [self._start() for _ in range(count)]
        self._spare: list[WorkerHandle] = []
        self._alone = asyncio.Semaphore(count)
        try:
            for child in self._children:
                child.ready.result()
        except BaseException:
            self.close()
            raise

    async def run_trial(self, case: Case, round_number: int, on_stuck: object = None) -> TrialOutput:
        self._children = [self._start() if child.retired else child for child in self._children]
        try:
            return await min(self._children, key=lambda child: child.load).run_trial(case, round_number)
        except WorkerLost as lost:
            if lost.trials == 1 and (lost.stuck or lost.exit_code != -_KILLED):
                return _lost(case, lost)
            async with self._alone:
                return replace(await self._play_alone(case, round_number), replayed=True)

    def close(self) -> None:
        for child in self._started:
            child.kill()

    async def _play_alone(self, case: Case, round_number: int) -> TrialOutput:
        self._spare = [child for child in self._spare if not child.retired]
        child = self._spare.pop() if self._spare else self._start()
        try:
            return await child.run_trial(case, round_number)
        except WorkerLost as lost:
            return _lost(case, lost)
        finally:
            self._spare.append(child)

    def _start(self) -> WorkerHandle:
        self._started.append(WorkerHandle(self._brief))
        return self._started[-1]


def _lost(case: Case, lost: WorkerLost) -> TrialOutput:
    """The steps in between died with the process."""
    ending: Ending = "timeout" if lost.stuck else "crashed"
    did = (
        f"blocked its process for over {case.time_limit:g} s"
        if lost.stuck
        else f"ended its process with exit code {lost.exit_code}"
    )
    why = f"The agent {did}, so its steps are lost."
    said = case.task_description or next((turn.user for turn in case.turns if turn.user), "")
    events = [Event(0, "user_input", said, None), Event(1, "system_error", why, time())]
    return TrialOutput(Trajectory(events, ending, sees_tools=False))
