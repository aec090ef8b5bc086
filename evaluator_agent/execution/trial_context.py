"""The live state of one trial: its recording, tool policy, limits and ending."""

import asyncio
import itertools
import os
import secrets
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from pathlib import Path
from time import perf_counter
from traceback import walk_tb
from typing import Any, NoReturn, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphRecursionError

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.references import is_users_file
from evaluator_agent.execution.tool_policy import SuitePolicy
from evaluator_agent.trajectory.events import Ending, Trajectory
from evaluator_agent.trajectory.recording import Recording
from evaluator_agent.trajectory.text import as_text

T = TypeVar("T")

# A loop that the agent wrote by hand has no recursion limit, so its model and tool calls are counted too.
CALLS_PER_STEP = 10

current_trial: ContextVar["TrialContext | None"] = ContextVar("evaluator_agent_trial", default=None)
current_recording: ContextVar[Recording | None] = ContextVar("evaluator_agent_recording", default=None)

_THREAD_ID_PREFIX, _thread_numbers = secrets.token_hex(6), itertools.count()


class TrialEnded(Exception):
    """Raised inside an agent that goes on after its trial has ended."""


class TrialContext:
    """The agent's code runs with this as `current_trial`, which is how the patches find the trial.

    Create it on the event loop. `end` may be called from any thread.
    """

    def __init__(self, policy: SuitePolicy, seconds: float, max_steps: int, context: Context | None = None) -> None:
        self.policy = policy
        self.recording = Recording()
        self.model_params: dict[str, Any] = {}
        self.copies_store = False  # whether the trial's store starts with the items in the agent's own
        self.hid_store = False  # the agent's own store held items that were not copied
        self.sync_models = False  # even an awaited model uses its synchronous client
        self.ending: Ending | None = None
        self.error: BaseException | None = None
        self.uncovered: str | None = None  # a called tool that the suite neither mocks nor allows
        self.guarded = False  # whether any tool call reached the policy
        self.graphs: dict[int, Any] = {}  # those that the agent used, by id
        self.seconds = self._ended_at = 0.0
        self.deadline, self._time_left = perf_counter() + seconds, seconds
        self.replacements: dict[int, tuple[object, Any]] = {}  # the agent's savers and stores, to this trial's own
        self._waiters: list[Future[Any]] = []
        thread_id = f"{_THREAD_ID_PREFIX}-{os.getpid()}-{next(_thread_numbers)}"
        self.config: RunnableConfig = {"recursion_limit": max_steps, "configurable": {"thread_id": thread_id}}
        self._time_limit, self._max_steps, self._calls = seconds, max_steps, 0
        self._loop = asyncio.get_running_loop()
        self._work_done: asyncio.Future[None] | None = None
        # A copy keeps the caller's tracing settings. Only the evaluator's own config must not get through.
        self._context = copy_context() if context is None else context.copy()
        self._context.run(self._enter)

    def _enter(self) -> None:
        current_trial.set(self)
        current_recording.set(self.recording)
        var_child_runnable_config.set(self.config)

    async def run(self, work: Coroutine[Any, Any, None], *, timed: bool = True) -> bool:
        """Run some of the agent's work under the time limit, and return whether the trial can go on.

        Stuck work is abandoned. With `timed` off, the time taken is not charged to the trial.
        """
        self._work_done = self._loop.create_future()
        started = perf_counter()
        self.deadline = started + self._time_left
        task = self._loop.create_task(self._run_and_catch(work), context=self._context)
        self._timer = self._loop.call_later(self._time_left, self._check_time)
        try:
            await self._work_done
        except asyncio.CancelledError:
            self.end("interrupted")
            raise
        finally:
            self._timer.cancel()
            task.cancel()
        if timed:
            ended = self._ended_at if self._ended_at > started else perf_counter()
            self.seconds += ended - started
            self._time_left = self.deadline - perf_counter()
        return self.ending is None

    async def _run_and_catch(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
            self._ended_at = perf_counter()
            if self._ended_at > self.deadline:  # it blocked the loop, so the timer could not fire
                self.time_out()
        except GraphRecursionError:
            self._end_at_step_limit()
        except BaseException as error:
            if self.ending is None:
                self.error = error
                self.end("crashed", describe(error) + _user_location(error))
        self._wake()

    def admit_call(self) -> None:
        """Count a model or tool call that is about to be made. Raises TrialEnded if the trial is over."""
        self._calls += 1
        if self._calls > self._max_steps * CALLS_PER_STEP:
            self._end_at_step_limit()
        self._raise_if_ended()

    def run_until_ended(self, job: Callable[[], T]) -> T:
        """Run `job` on a daemon thread, and wait for it only while the trial lasts."""
        ended: Future[Any] = Future()
        with self.recording.lock:
            self._raise_if_ended()
            self._waiters.append(ended)
        running = start_thread(job)
        wait([running, ended], return_when=FIRST_COMPLETED)
        if not running.done():
            self._raise_if_ended()
        return running.result()

    def _raise_if_ended(self) -> None:
        if self.ending:
            raise TrialEnded(f"the trial has ended ({self.ending})")

    def end(self, ending: Ending, why: str | None = None) -> None:
        """End the trial, and record `why` as an error. Only the first call counts."""
        with self.recording.lock:
            if self.ending:
                return
            self.ending = ending
            self.recording.open = False
            if why:
                self.recording.log.add("system_error", as_text(why))
            for waiter in self._waiters:
                waiter.set_result(None)
        if self._work_done and not self._work_done.done():
            with suppress(RuntimeError):  # the caller's loop has closed
                self._loop.call_soon_threadsafe(self._wake)

    def refuse(self, why: str) -> NoReturn:
        """End the trial, and with it the run, over a mistake in the suite."""
        self.error = self.error or EvaluatorError(why)
        self.end("blocked", why)
        raise TrialEnded(why)

    def close(self) -> Trajectory:
        self.end("completed")
        # The old context refers to this object, and a cycle for each trial would keep the collector busy.
        self._context = Context()
        trajectory = self.recording.close(self.ending or "completed")
        trajectory.seconds = round(self.seconds, 6)
        return trajectory

    def _wake(self) -> None:
        if self._work_done and not self._work_done.done():
            self._work_done.set_result(None)

    def _check_time(self) -> None:
        """Time out, unless the watchdog has moved the deadline."""
        if (left := self.deadline - perf_counter()) > 0:
            self._timer = self._loop.call_later(left, self._check_time)
        else:
            self.time_out()

    def time_out(self) -> None:
        self.end("timeout", f"The agent did not finish within its limit of {self._time_limit:g} s.")

    def _end_at_step_limit(self) -> None:
        self.end("step_limit", f"The agent did not finish within max_steps ({self._max_steps}); it may be in a loop.")


def _user_location(error: BaseException) -> str:
    """The last line of the user's own code on the way to the error."""
    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    return next((f" (at {Path(file).name}:{line})" for file, line in reversed(places) if is_users_file(file)), "")
