"""The live state of one trial: its recording, tool policy, limits and ending."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from contextvars import Context, ContextVar, Token, copy_context
from pathlib import Path
from random import Random
from time import perf_counter
from traceback import walk_tb
from typing import Any, NamedTuple, NoReturn, TypeVar
from uuid import UUID

from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphRecursionError

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.references import is_users_file
from evaluator_agent.execution.gc_pauses import gc_pauses
from evaluator_agent.execution.kept_replies import KeptReplies
from evaluator_agent.execution.stores import TrialStores
from evaluator_agent.execution.tool_inputs import arguments_of
from evaluator_agent.execution.tool_policy import BlockedCall, SuitePolicy
from evaluator_agent.trajectory.events import Ending, ModelUse, Trajectory
from evaluator_agent.trajectory.recording import Recording
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS
from evaluator_agent.trajectory.text import as_text
from evaluator_agent.trajectory.usage import usage_of_reply

T = TypeVar("T")

# A loop that the agent wrote by hand has no recursion limit, so each turn's model and tool calls are counted too.
CALLS_PER_STEP = 10

current_trial: ContextVar["TrialContext | None"] = ContextVar("evaluator_agent_trial", default=None)
current_recording: ContextVar[Recording | None] = ContextVar("evaluator_agent_recording", default=None)
admitted: ContextVar["Admitted | None"] = ContextVar("evaluator_agent_admitted", default=None)
# A suite's setup may set this, to be shown its trial before the agent starts.
on_trial_start: ContextVar[Callable[["TrialContext"], None] | None] = ContextVar("on_trial_start", default=None)

# Calls that a probing trial's model asked for. By these, a thread that knows of no trial is matched to it.
expected_calls: list[tuple["TrialContext", str, dict[str, Any] | None]] = []


# uuid4 makes a system call, at which each trial would hand the interpreter over to the thread that scores.
_random = Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


def _new_thread_id() -> str:
    """A random UUID's text."""
    digits = _random.randbytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


class Admitted(NamedTuple):
    """The call that the tool policy let run in this context."""

    tool: BaseTool
    input: Any
    call_id: str | None


class TrialEnded(Exception):
    """Raised inside an agent that goes on after its trial has ended."""


class WatchedRecording(Recording):
    """Passes on each call that a model asks for, before the agent gets the reply."""

    on_request: Callable[[str, dict[str, Any]], object] | None = None
    hosted: frozenset[str] = frozenset()  # tools that the model's provider ran

    def is_calling_model(self) -> bool:
        return bool(self._model_calls)

    def usage_of(self, run_id: UUID | None, reply: Any) -> ModelUse:
        """The usage of a reply to a model call that is under way. With no id, it is the latest call."""
        with self.lock:
            call = self._model_calls[run_id or next(reversed(self._model_calls))]
        return usage_of_reply(call.name, call.params, reply.usage_metadata)

    def running_tool(self, run_id: UUID | None) -> str | None:
        running = self._tool_calls.get(run_id) if run_id else None
        return running[0].tool if running else None

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        # Before langchain-core 1.2, a callback is not told the call's id, and may be given injected arguments.
        if "tool_call_id" not in kwargs and (call := admitted.get()) and call.tool.name == serialized["name"]:
            kwargs |= {"tool_call_id": call.call_id, "inputs": arguments_of(call.tool, call.input)}
        super().on_tool_start(serialized, input_str, **kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        with self.lock:
            known = len(self.log.events)
            super().on_llm_end(response, run_id=run_id, **kwargs)
            if self.on_request is None:
                return
            new = self.log.events[known:]
            answered = {event.call_step for event in new}
            self.hosted |= {event.tool for event in new if event.tool and event.event_type == "tool_result"}
            try:
                for event in new:
                    if event.event_type == "tool_call" and event.step_index not in answered:
                        self.on_request(event.tool or "", event.args or {})
            except TrialEnded:
                self.raise_error = True
                raise


# LangChain warns of every error that a callback raises, even one that it is told to pass on.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: f"{TrialEnded.__name__}(" not in record.getMessage()
)


class TrialContext:
    """The agent's code runs with this as `current_trial`, which is how the patches find the trial.

    Create it on the event loop. `end` may be called from any thread.
    """

    sync_models = False  # even an awaited model uses its synchronous client
    is_reviewed = False  # the case may reject a call for which the agent pauses
    error: BaseException | None = None
    uncovered: str | None = None  # a called tool that the suite neither mocks nor allows
    skipped_wrapper: str | None = None  # a ToolNode's wrapper that a call was kept from

    def __init__(self, policy: SuitePolicy, seconds: float, max_steps: int, context: Context | None = None) -> None:
        self.policy = policy
        self.recording = WatchedRecording()
        self.recording.control_tools = policy.control_tools
        self.model_params: dict[str, Any] = {}
        self.stores = TrialStores()
        self.ending: Ending | None = None
        self.intercepted: set[str] = set()  # tools whose calls reached the policy
        self.adopted: set[str] = set()  # those among them that were matched by `expected_calls`
        self.routed: set[str] = set()  # the ids of the calls that a ToolNode took
        self.borrowed: dict[tuple[int, int], object] = {}  # what the trial took from queues, by the ids of both
        self.on_raw_reply: Callable[[Any, Any], None] | None = None
        self.replies: KeptReplies | None = None
        self.before_call: Callable[[], None] | None = None  # it may end the trial
        self.graphs: dict[int, Any] = {}  # those that the agent used, by id
        self.seconds = self._ended_at = self._paused_at_end = 0.0
        self.deadline, self._time_left = perf_counter() + seconds, seconds
        self.replacements: dict[int, tuple[object, Any]] = {}  # the agent's savers and stores, to this trial's own
        self._waiters: list[Future[Any]] = []
        self.config: RunnableConfig = {"recursion_limit": max_steps, "configurable": {"thread_id": _new_thread_id()}}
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

    def enter(self) -> list[Token[Any]]:
        """Bring another thread into the trial, with the variables that its setup set. The tokens undo that."""
        variables: dict[ContextVar[Any], Any] = dict(self._context.copy())
        variables |= {current_trial: self, current_recording: self.recording, var_child_runnable_config: self.config}
        return [variable.set(value) for variable, value in variables.items()]

    async def run(self, work: Coroutine[Any, Any, None], *, timed: bool = True) -> bool:
        """Run some of the agent's work under the time limit, and return whether the trial can go on.

        Stuck work is abandoned. With `timed` off, the time taken is not charged to the trial.
        """
        self._work_done = self._loop.create_future()
        started, paused, self._calls = perf_counter(), gc_pauses.seconds, 0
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
            if self._ended_at < started:
                self._note_end()
            self.seconds += max(self._ended_at - started - (self._paused_at_end - paused), 0)
            self._time_left = self.deadline - perf_counter()
        return self.ending is None

    def _note_end(self) -> None:
        self._ended_at, self._paused_at_end = perf_counter(), gc_pauses.seconds

    async def _run_and_catch(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
            self._note_end()
            if self._ended_at > self.deadline:  # it blocked the loop, so the timer could not fire
                self.time_out()
        except GraphRecursionError:
            self.end_at_step_limit()
        except BaseException as error:
            if self.ending is None:
                self.error = error
                self.end("crashed", describe(error) + _user_location(error))
        self._wake()

    def admit_call(self) -> None:
        """Count a model or tool call that is about to be made. Raises TrialEnded if the trial is over."""
        self._calls += 1
        if self.before_call:
            self.before_call()
        if self._calls > self._max_steps * CALLS_PER_STEP:
            self.end_at_step_limit()
        self.raise_if_ended()

    def run_until_ended(self, job: Callable[[], T]) -> T:
        """Run `job` on a daemon thread, and wait for it only while the trial lasts."""
        ended: Future[Any] = Future()
        with self.recording.lock:
            self.raise_if_ended()
            self._waiters.append(ended)
        running = start_thread(job)
        wait([running, ended], return_when=FIRST_COMPLETED)
        if not running.done():
            self.raise_if_ended()
        return running.result()

    def raise_if_ended(self) -> None:
        if self.ending:
            raise TrialEnded(f"the trial has ended ({self.ending})")

    def end(self, ending: Ending, why: str | None = None) -> None:
        """End the trial, and record `why` as an error. Only the first call counts.

        Models read a trajectory's steps, so a scored trial's `why` is in English.
        """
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
        """End the trial, and with it the run, over a mistake in the suite. `why` is for a person, not for the agent."""
        self.error = self.error or EvaluatorError(why)
        self.end("blocked", why)
        raise TrialEnded(f"the trial has ended ({self.ending})")

    def block(
        self, tool: str, args: dict[str, Any], blocked: BlockedCall, call_id: str | None = None, parent: Any = None
    ) -> NoReturn:
        """Record a call that the policy stops, and end the trial."""
        with self.recording.lock:
            self.recording.on_tool_stopped(tool, args, call_id, blocked.why, parent)
            if blocked.uncovered and self.ending is None:
                self.uncovered = tool
            self.end("blocked")
        raise TrialEnded(blocked.why)

    def forget_expected(self, tool: str | None = None) -> None:
        """Take this trial's calls to the tool, or to any, out of `expected_calls`."""
        for entry in list(expected_calls):
            if entry[0] is self and tool in (None, entry[1]):
                with suppress(ValueError):  # another thread was first
                    expected_calls.remove(entry)

    def close(self) -> Trajectory:
        self.end("completed")
        # The old context refers to this object, and a cycle for each trial would keep the collector busy.
        self._context = Context()
        self.on_raw_reply = self.before_call = self.replies = self.recording.on_request = None
        self.forget_expected()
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
        self.end("timeout", STOP_REASONS["timeout"].format(seconds=f"{self._time_limit:g}"))

    def end_at_step_limit(self) -> None:
        self.end("step_limit", STOP_REASONS["step_limit"].format(limit=self._max_steps))


def _user_location(error: BaseException) -> str:
    """The last line of the user's own code on the way to the error."""
    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    return next((f" (at {Path(file).name}:{line})" for file, line in reversed(places) if is_users_file(file)), "")
