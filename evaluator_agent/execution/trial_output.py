"""What one trial produced, and whether its error is the fault of the agent, the suite or the model's provider."""

import re
import sqlite3
from contextlib import closing
from functools import cache
from traceback import walk_tb
from typing import Literal

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.masking import remember_request_keys
from evaluator_agent._util.translation import N_, t
from evaluator_agent.execution import tool_guard
from evaluator_agent.execution.kept_replies import KeptReply
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.errors import is_temperature_refused, model_failure, provider_failure
from evaluator_agent.models.reply_checks import failure_in_replies
from evaluator_agent.trajectory.events import ModelUse, Trajectory

CallMethod = Literal["invoke", "ainvoke"]

TOOLS_NOT_INTERCEPTED = N_(
    "The suite relies on mocks or faults, but the agent was not seen to act through LangChain tools, so none was "
    "applied. Give it LangChain tools and select a case that calls one, or remove the mocks and faults."
)
_TEMPERATURE_REFUSED = N_("The agent's model refuses the temperature in the suite's `model_params`. Remove it there.")
_SQLITE_WRONG_THREAD = N_(
    "The agent uses a SQLite connection that was opened on another thread, and trials run on several. Open it with "
    "check_same_thread=False, or inside the function that uses it."
)
# The library functions that refuse an agent which is only sync or only async, and the call that would work.
_MIDDLEWARE_DEFAULTS: dict[str, CallMethod] = {
    "AgentMiddleware.awrap_model_call": "invoke",
    "AgentMiddleware.awrap_tool_call": "invoke",
    "AgentMiddleware.wrap_model_call": "ainvoke",
    "AgentMiddleware.wrap_tool_call": "ainvoke",
}
_SYNC_FUNCTION_CALLERS = ("RunnableCallable.invoke", "RunnableLambda.invoke", "RunnableLambda.transform")


class Outage(Exception):
    """The way to the agent failed, so the trial says nothing of it. Other trials may still work."""


class TrialOutput(Struct, omit_defaults=True):
    trajectory: Trajectory
    stop: str | None = None  # why the run should stop
    unreachable: bool = False  # the agent's model could not be reached
    rate_limited: bool = False
    replayed: bool = False  # an earlier attempt was abandoned part way
    hid_store: bool = False  # the agent's own store held items, and the trial's did not
    needs_call: CallMethod | None = None  # the agent crashed because it only supports this method
    waits_for: str | None = None  # the trial was abandoned before a call to this tool, which one trial must try first
    replies: tuple[KeptReply, ...] = ()  # what its models had said by then
    reused: tuple[ModelUse, ...] = ()  # the usage of the replies that it took over from the attempt before
    cleared: frozenset[str] = frozenset()  # what a probing trial showed to be safe
    skipped_wrapper: str | None = None  # a ToolNode's wrapper that a call was kept from


def failed_to_run(why: str) -> TrialOutput:
    """An unscored trial that stops the run."""
    return TrialOutput(Trajectory([], "crashed", outage=why), stop=why)


def classify_errors(trajectory: Trajectory, trial: TrialContext, escaped: str | None, is_endpoint: bool) -> TrialOutput:
    """Leave a finished trial unscored, or stop the run, for errors that are not the agent's.

    `escaped` tells of a call that got round the tool policy. `is_endpoint` says that the agent is a URL.
    """
    output = TrialOutput(trajectory, hid_store=trial.stores.hid_items, skipped_wrapper=trial.skipped_wrapper)
    if trial.error and isinstance(trial.error, NotImplementedError | TypeError):
        output.needs_call = _needed_call(trial.error)
    model_error = trial.recording.model_error
    error = trial.error or model_error
    if escaped:
        output.stop = escaped
    elif trial.uncovered:
        output.stop = trial.policy.explain_uncovered([trial.uncovered, *trajectory.tools])
    elif tool_guard.stray_calls:
        output.stop = tool_guard.describe_stray_call(tool_guard.stray_calls[0])
    elif isinstance(error, EvaluatorError):
        output.stop = str(error)
    elif isinstance(error, Outage):
        trajectory.outage = str(error)
    elif isinstance(error, sqlite3.ProgrammingError) and _without_numbers(error) == _sqlite_thread_error():
        output.stop = t(_SQLITE_WRONG_THREAD)
    elif failure := (
        (error and provider_failure(error))
        or (model_error and model_failure(model_error))
        or failure_in_replies(trial.recording.replies, is_endpoint)
    ):
        remember_request_keys(error)
        output.unreachable, output.rate_limited = failure.unreachable, failure.rate_limited
        # An endpoint is the agent, so its server errors are the agent's crashes.
        if not is_endpoint or failure.fatal or failure.unreachable or failure.rate_limited or failure.refused:
            trajectory.outage = t("The agent's model gave no answer: {error}", error=failure.message)
            output.stop = trajectory.outage if failure.fatal else None
    elif model_error and "temperature" in trial.model_params and is_temperature_refused(model_error):
        output.stop = t(_TEMPERATURE_REFUSED)
    trajectory.outage = output.stop or trajectory.outage
    return output


def _needed_call(error: Exception) -> CallMethod | None:
    """LangChain raises plain built-in errors for a missing sync or async path, so go by where they were raised."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    function = frame.f_code.co_qualname
    if function in _SYNC_FUNCTION_CALLERS:
        return None if getattr(frame.f_locals["self"], "func", None) else "ainvoke"
    return _MIDDLEWARE_DEFAULTS.get(function)


@cache
def _sqlite_thread_error() -> str:
    """sqlite3 gives this error no type or code of its own, so provoke one to compare with."""
    with closing(sqlite3.connect(":memory:")) as connection:
        return _without_numbers(start_thread(connection.cursor).exception())


def _without_numbers(error: BaseException | None) -> str:
    return re.sub(r"\d+", "", str(error))
