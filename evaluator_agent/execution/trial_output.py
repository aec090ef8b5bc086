"""Tells what the agent did from what happened to it."""

import sqlite3

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import remember_request_keys
from evaluator_agent.execution import tool_guard
from evaluator_agent.execution.tool_policy import SuitePolicy
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.errors import provider_failure
from evaluator_agent.trajectory.events import Trajectory

TOOLS_NOT_INTERCEPTED = (
    "The suite relies on mocks or faults, but the agent was not seen to act through LangChain tools, so none was "
    "applied. Give it LangChain tools and select a case that calls one, or remove the mocks and faults."
)
_ONE_THREAD = (
    "The agent uses a SQLite connection that was opened on another thread, and trials run on several. "
    "Open it with check_same_thread=False, or inside the function that uses it."
)


class TrialOutput(Struct, omit_defaults=True):
    trajectory: Trajectory
    stop: str | None = None  # why no further trial is worth running
    unreachable: bool = False
    rate_limited: bool = False
    replayed: bool = False  # an earlier attempt was given up part way
    hid_store: bool = False  # the agent's own store held items, and the trial's did not


def failed_to_run(why: str) -> TrialOutput:
    return TrialOutput(Trajectory([], "crashed", outage=why), stop=why)


def classify_errors(
    trajectory: Trajectory, scope: TrialContext, policy: SuitePolicy, bypassed: set[str], is_endpoint: bool
) -> TrialOutput:
    """`bypassed` holds the tools that the agent ran without LangChain."""
    played = TrialOutput(trajectory, hid_store=scope.hid_store)
    error = scope.error or scope.recording.model_error
    if scope.uncovered:
        played.stop = policy.explain_uncovered([scope.uncovered, *trajectory.tools])
    elif tool_guard.stray_calls:
        played.stop = tool_guard.stray_calls[0]
    elif isinstance(error, EvaluatorError):
        played.stop = str(error)
    elif isinstance(error, sqlite3.ProgrammingError) and "same thread" in str(error):
        played.stop = _ONE_THREAD
    elif any(map(policy.intervenes, bypassed)):
        played.stop = TOOLS_NOT_INTERCEPTED
    elif error and (problem := provider_failure(error)):
        remember_request_keys(error)
        played.unreachable, played.rate_limited = problem.unreachable, problem.rate_limited
        # An endpoint is the agent, so its server errors are the agent's crashes.
        if not is_endpoint or problem.fatal or problem.unreachable or problem.rate_limited:
            trajectory.outage = f"The agent's model gave no answer: {problem.message}"
            played.stop = trajectory.outage if problem.fatal else None
    trajectory.outage = played.stop or trajectory.outage
    return played
