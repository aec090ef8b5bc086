"""Applies the tool policy to one tool call: runs the tool, delays it, mocks it or blocks it."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, get_type_hints
from uuid import uuid4

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, ToolException
from pydantic import PydanticUserError, TypeAdapter

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent._util.translation import joined, t
from evaluator_agent.execution.tool_inputs import arguments_of, without_injected
from evaluator_agent.execution.tool_policy import BlockedCall, ToolResponse
from evaluator_agent.execution.trial_context import Admitted, TrialContext, admitted, current_trial, expected_calls
from evaluator_agent.suite.text_search import PatternTimeout

stray_calls: list[str] = []  # the tool of each blocked call that belonged to no trial
late_calls: list[str] = []  # tools that finished after their trial had timed out
_blocks_stray_calls = False
_trusted: ContextVar[bool | None] = ContextVar("evaluator_agent_trusted", default=None)


def block_stray_calls() -> None:
    """Block tool calls that belong to no trial. Only for a process that does nothing but evaluate.

    The suite's own code, such as `setup` and `python` checks, inherits this context and may still call tools.
    """
    global _blocks_stray_calls
    _blocks_stray_calls = True
    _trusted.set(True)


@contextmanager
def untrusted() -> Iterator[None]:
    """Withdraw the exemption of `block_stray_calls`, for instance while the agent's module is imported."""
    token = _trusted.set(False)
    try:
        yield
    finally:
        _trusted.reset(token)


def may_be_guarded() -> bool:
    """Whether the policy may have a say in a tool call from this code: it is in a trial, or is being loaded for one."""
    if current_trial.get() or expected_calls:
        return True
    trusted = _trusted.get()
    return trusted is False or (_blocks_stray_calls and not trusted)


@contextmanager
def trial_of_call(tool: BaseTool, tool_input: Any) -> Iterator[TrialContext | None]:
    """Enter the trial that a call belongs to. None is for the application's own call, which goes on untouched."""
    trial = current_trial.get()
    # A call that is part of some other LangChain run is the application's, however alike it is.
    if expected_calls and (trial.ending if trial else var_child_runnable_config.get() is None):
        args = arguments_of(tool, tool_input)
        for owner, name, asked in list(expected_calls):
            if name == tool.name and (asked is None or asked.items() <= args.items()):
                owner.adopted.add(name)
                tokens = owner.enter()
                try:
                    yield owner
                finally:
                    for token in tokens:
                        token.var.reset(token)
                return
    if trial is None and _blocks_stray_calls and not _trusted.get():
        stray_calls.append(tool.name)
        # A person reads this if the agent is being loaded. Otherwise the agent may.
        with use_language(None if _trusted.get() is False else "en"):
            raise EvaluatorError(describe_stray_call(tool.name))
    yield trial


def describe_stray_call(tool: str) -> str:
    return t(
        "A call to {tool} belonged to no trial, so it was stopped. Call tools only while the agent answers, and hand "
        "work to other threads through a queue.Queue or a thread pool.",
        tool=tool,
    )


@contextmanager
def guarded_call(tool: BaseTool, tool_input: Any, options: dict[str, Any]) -> Iterator[BaseTool]:
    """Give the tool to run for this call: itself, or a mocked or delayed copy. Raises if the call must not run.

    `options` holds the keyword arguments of `BaseTool.run`. A `run_id` is added where the recording needs one.
    """
    with trial_of_call(tool, tool_input) as trial:
        outer = admitted.get()
        # The same call arrives twice where someone's patch of `BaseTool.run` lies between two of ours.
        if trial is None or (outer and outer.tool is tool and outer.input is tool_input):
            yield tool
            return
        chosen = _tool_for_call(trial, tool, tool_input, options)
        token = admitted.set(Admitted(chosen, tool_input, options.get("tool_call_id")))
        try:
            yield chosen
        finally:
            admitted.reset(token)


def _tool_for_call(trial: TrialContext, tool: BaseTool, tool_input: Any, options: dict[str, Any]) -> BaseTool:
    trial.admit_call()
    trial.intercepted.add(tool.name)
    if tool.name not in trial.adopted:
        trial.forget_expected(tool.name)
    recording, args = trial.recording, arguments_of(tool, tool_input)
    with recording.lock:
        trial.policy.inspect(tool)
        try:
            decision = trial.policy.decide(tool.name, args, recording.log.turn)
        except PatternTimeout as error:  # an agent that swallows tool errors must not go on
            trial.refuse(str(error))
        if isinstance(decision, BlockedCall):
            parent = getattr(options.get("callbacks"), "parent_run_id", None)
            trial.block(tool.name, args, decision, options.get("tool_call_id"), parent)
    if decision.runs_tool and (typo := trial.policy.typo_for(tool.name, recording.offered)):
        trial.refuse(
            t(
                "The suite names the tool {typo}, but the agent's is {tool}, which would have run for real. Correct "
                "the name, or list {tool} in real_tools.",
                typo=typo,
                tool=tool.name,
            )
        )
    if decision.runs_tool and not decision.delay:
        return tool
    options["run_id"] = options.get("run_id") or uuid4()
    recording.injected[options["run_id"]] = (decision.fault, bool(decision.error))
    return _delayed(tool, decision.delay) if decision.runs_tool else _mocked(tool, decision, trial)


def _with_body(tool: BaseTool, run: Callable[..., Any], arun: Callable[..., Any], **fields: Any) -> BaseTool:
    """A copy with another body. Validation, callbacks and the shape of the result stay LangChain's own."""
    copy = tool.model_copy(update=fields)
    vars(copy).update(_run=run, _arun=arun)
    return copy


def _delayed(tool: BaseTool, seconds: float) -> BaseTool:
    def check_trial_is_open() -> None:
        if trial := current_trial.get():
            trial.admit_call()

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        time.sleep(seconds)
        check_trial_is_open()
        return tool._run(*args, **kwargs)

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        await asyncio.sleep(seconds)
        check_trial_is_open()
        return await tool._arun(*args, **kwargs)

    return _with_body(tool, run, arun)


def _mocked(tool: BaseTool, response: ToolResponse, trial: TrialContext) -> BaseTool:
    def respond(*args: Any, **kwargs: Any) -> Any:
        if response.error or response.raises:
            raise response.raises or ToolException(response.error)
        if response.function is None:
            return _parse_recorded(tool, response.returns) if response.recorded else response.returns
        signature = inspect.signature(response.function)
        try:
            bound = signature.bind(*args, **_accepted_arguments(signature, without_injected(tool, kwargs)))
        except TypeError as error:
            trial.refuse(
                t(
                    "The mock of {tool} does not fit its arguments ({names}): {error}.",
                    tool=tool.name,
                    names=joined(tool.args),
                    error=error,
                )
            )
        return response.function(*bound.args, **bound.kwargs)

    def run(*args: Any, **kwargs: Any) -> Any:
        if response.delay:
            time.sleep(response.delay)
        result = respond(*args, **kwargs)
        return run_sync(result) if inspect.iscoroutine(result) else result

    async def arun(*args: Any, **kwargs: Any) -> Any:
        await asyncio.sleep(response.delay)
        result = await in_thread(respond, *args, **kwargs) if response.function else respond()
        return await result if inspect.iscoroutine(result) else result

    return _with_body(tool, run, arun, response_format="content", handle_tool_error=True)


def _parse_recorded(tool: BaseTool, text: str) -> Any:
    """Parse a recorded result as the tool's declared return type, which code that invokes the tool expects."""
    body = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    try:
        declared = get_type_hints(body).get("return", Any)
        return text if declared in (Any, str) else TypeAdapter(declared).validate_json(text)
    except (NameError, TypeError, ValueError, PydanticUserError):
        return text


def _accepted_arguments(signature: inspect.Signature, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments that a mock takes; it need not name every parameter of the tool."""
    parameters = signature.parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return kwargs
    return {name: value for name, value in kwargs.items() if name in parameters}
