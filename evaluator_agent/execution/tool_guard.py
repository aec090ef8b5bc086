"""Puts LangChain's tools under the trial's policy. Outside a trial, they run as they always did."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, get_type_hints
from uuid import uuid4

from langchain_core.tools import BaseTool, ToolException
from pydantic import PydanticUserError, TypeAdapter

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent.execution.tool_policy import BlockedCall, ToolResponse
from evaluator_agent.execution.trial_context import TrialContext, TrialEnded, current_trial
from evaluator_agent.trajectory.recording import tool_arguments

stray_calls: list[str] = []
late_calls: list[str] = []  # tools that finished after their trial had timed out
_strays_are_stopped = False
_trusted: ContextVar[bool] = ContextVar("evaluator_agent_trusted", default=False)


def block_stray_calls() -> None:
    """For a process that does nothing but evaluate: stop each tool call whose thread lost its trial.

    The suite's own code, such as `setup` and `python` checks, inherits this context and may still call tools.
    """
    global _strays_are_stopped
    _strays_are_stopped = True
    _trusted.set(True)


@contextmanager
def untrusted() -> Iterator[None]:
    token = _trusted.set(False)
    try:
        yield
    finally:
        _trusted.reset(token)


def guard_tools() -> None:
    run, arun = BaseTool.run, BaseTool.arun

    @wraps(run)
    def guarded_run(self: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        result = run(_admit(self, tool_input, kwargs), tool_input, *args, **kwargs)
        if (scope := current_trial.get()) and scope.ending == "timeout":
            late_calls.append(self.name)
        return result

    @wraps(arun)
    async def guarded_arun(self: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await arun(_admit(self, tool_input, kwargs), tool_input, *args, **kwargs)

    BaseTool.run, BaseTool.arun = guarded_run, guarded_arun  # type: ignore[method-assign]


def _admit(tool: BaseTool, tool_input: Any, options: dict[str, Any]) -> BaseTool:
    """The tool to run for this call: itself, or a stand-in. Raises if the call must not run."""
    scope = current_trial.get()
    if scope is None:
        if _strays_are_stopped and not _trusted.get():
            stray_calls.append(
                f"A call to {tool.name} belonged to no trial, so it was stopped. Call tools only while the agent "
                "answers, and start threads with contextvars.copy_context().run or a ThreadPoolExecutor."
            )
            raise EvaluatorError(stray_calls[-1])
        return tool
    scope.admit_call()
    scope.guarded = True
    recording = scope.recording
    args = tool_arguments(tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else tool_input)
    with recording.lock:
        decision = scope.policy.decide(tool.name, args, recording.log.turn)
        if isinstance(decision, BlockedCall):
            parent = getattr(options.get("callbacks"), "parent_run_id", None)
            recording.on_tool_stopped(tool.name, args, options.get("tool_call_id"), decision.why, parent)
            if decision.uncovered and scope.ending is None:
                scope.uncovered = tool.name
            scope.end("blocked")
            raise TrialEnded(decision.why)
    if decision.runs_tool and (slip := scope.policy.typo_for(tool.name, recording.offered)):
        scope.refuse(
            f"The suite names the tool {slip}, but the agent's is {tool.name}, which would have run for real. "
            f"Mend the name, or list {tool.name} in real_tools."
        )
    if decision.runs_tool and not decision.delay:
        return tool
    options["run_id"] = options.get("run_id") or uuid4()
    recording.injected[options["run_id"]] = (decision.fault, bool(decision.error))
    return _delayed(tool, decision.delay) if decision.runs_tool else _stand_in(tool, decision, scope)


def _with_body(tool: BaseTool, run: Callable[..., Any], arun: Callable[..., Any], **fields: Any) -> BaseTool:
    """A copy with another body. Validation, callbacks and the shape of the result stay LangChain's own."""
    copy = tool.model_copy(update=fields)
    vars(copy).update(_run=run, _arun=arun)
    return copy


def _delayed(tool: BaseTool, seconds: float) -> BaseTool:
    def admit() -> None:
        if scope := current_trial.get():
            scope.admit_call()

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        time.sleep(seconds)
        admit()
        return tool._run(*args, **kwargs)

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        await asyncio.sleep(seconds)
        admit()
        return await tool._arun(*args, **kwargs)

    return _with_body(tool, run, arun)


def _stand_in(tool: BaseTool, answer: ToolResponse, scope: TrialContext) -> BaseTool:
    def respond(*args: Any, **kwargs: Any) -> Any:
        if answer.error or answer.raises:
            raise answer.raises or ToolException(answer.error)
        if answer.function is None:
            return _as_declared(tool, answer.returns) if answer.recorded else answer.returns
        signature = inspect.signature(answer.function)
        try:
            bound = signature.bind(*args, **_accepted(signature, tool._filter_injected_args(kwargs)))
        except TypeError as error:
            scope.refuse(f"The mock of {tool.name} does not fit its arguments ({', '.join(tool.args)}): {error}.")
        return answer.function(*bound.args, **bound.kwargs)

    def run(*args: Any, **kwargs: Any) -> Any:
        if answer.delay:
            time.sleep(answer.delay)
        result = respond(*args, **kwargs)
        return run_sync(result) if inspect.iscoroutine(result) else result

    async def arun(*args: Any, **kwargs: Any) -> Any:
        await asyncio.sleep(answer.delay)
        result = await in_thread(respond, *args, **kwargs) if answer.function else respond()
        return await result if inspect.iscoroutine(result) else result

    return _with_body(tool, run, arun, response_format="content", handle_tool_error=True)


def _as_declared(tool: BaseTool, text: str) -> Any:
    """Code that invokes a tool expects the type that the tool's function declares."""
    body = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    try:
        declared = get_type_hints(body).get("return", Any)
        return text if declared in (Any, str) else TypeAdapter(declared).validate_json(text)
    except (NameError, TypeError, ValueError, PydanticUserError):
        return text


def _accepted(signature: inspect.Signature, kwargs: dict[str, Any]) -> dict[str, Any]:
    """A mock need not name every parameter of the tool."""
    parameters = signature.parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return kwargs
    return {name: value for name, value in kwargs.items() if name in parameters}
