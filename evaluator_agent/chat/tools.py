"""`evaluator_tools`: wraps the chat's functions as LangChain tools, which get approval before they spend or write."""

import asyncio
import inspect
from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from typing import Any

import msgspec
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.config import get_stream_writer
from pydantic import BaseModel, ConfigDict, ValidationError, create_model, model_validator

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import in_thread, run_sync
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.references import forget_edited_modules
from evaluator_agent._util.translation import N_, current_language, t
from evaluator_agent.chat import production_tools, skill_tools, store_tools, suite_tools
from evaluator_agent.chat.approval import (
    ActionPlan,
    Approve,
    PlanInLanguage,
    can_interrupt,
    is_approval,
    request_approval,
)
from evaluator_agent.chat.language import explicit_language
from evaluator_agent.chat.tool_support import ChatSettings, ChatToolResult, PlannedAction, ProgressWriter
from evaluator_agent.graph.base import detached_context
from evaluator_agent.models.build import model_and_judge
from evaluator_agent.models.params import Model, Params
from evaluator_agent.suite.options import DEFAULT_STORE

_ToolFunction = Callable[..., PlannedAction | ChatToolResult]
_NOBODY_TO_ASK = N_(
    "Nothing was done: nobody can be asked to agree. The program needs a checkpointer, or evaluator_tools(approve=...)."
)

# In the order in which they are offered, each with whether it measures an agent or a skill.
_TOOL_FUNCTIONS: dict[_ToolFunction, bool] = {
    skill_tools.evaluate_skill: True,
    skill_tools.lint_skill: False,
    skill_tools.draft_cases: False,
    suite_tools.run_suite: True,
    store_tools.list_runs: False,
    store_tools.show_report: False,
    store_tools.explain_failure: False,
    suite_tools.score: True,
    suite_tools.audit_suite: True,
    suite_tools.draft_agent_cases: False,
    store_tools.set_baseline: False,
    store_tools.compare_runs: True,
    store_tools.show_trends: False,
    production_tools.mine_logs: False,
    production_tools.shadow: True,
    production_tools.improve: True,
}
MEASURING_TOOLS = frozenset(function.__name__ for function, measures in _TOOL_FUNCTIONS.items() if measures)


def evaluator_tools(
    model: Model | None = None,
    *,
    judge: Model | None = None,
    params: Params | None = None,
    store: str | Path = DEFAULT_STORE,
    approve: Approve = None,
    language: str | None = None,
) -> list[BaseTool]:
    """Return the chat's tools, for any LangChain agent.

    Args:
        model: The model that skills are tried on. It also judges where no other judge is named.
        judge: The judge, in place of each suite's own.
        params: Settings for `model`, and for a judge that is named at the same provider.
        store: The folder where runs are kept.
        approve: True, False or a function of the plan decides whether a tool may spend or write. By default, the tool
            interrupts the calling graph with its plan, or does nothing if that graph has no checkpointer.
        language: Of plans and results, as for `evaluate`. What the model is told about the tools stays in English.
    """
    language = explicit_language(language)
    with use_language(language):
        settings = ChatSettings(*model_and_judge(model, judge, params), store)
    return [_as_tool(function, settings, approve, language) for function in _TOOL_FUNCTIONS]


class _ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value is not None}


def _as_tool(function: _ToolFunction, settings: ChatSettings, approve: Approve, language: str | None) -> BaseTool:
    def prepare(arguments: dict[str, Any]) -> PlannedAction | ChatToolResult:
        result = function(settings, **arguments)
        if isinstance(result, PlannedAction):
            result.plan.language = current_language()
        return result

    async def call(**arguments: Any) -> tuple[str, dict[str, Any]]:
        def plan_in(other_language: str | None) -> ActionPlan | None:
            with use_language(other_language):
                again = prepare(arguments)
            return again.plan if isinstance(again, PlannedAction) else None

        try:
            with use_language(language):
                result = await in_thread(prepare, arguments)
                if isinstance(result, PlannedAction):
                    refusal = await in_thread(_check_approval, result.plan, approve, plan_in)
                    result = refusal or await _run_action(result)
        except EvaluatorError as error:
            result = ChatToolResult(status="error", text=str(error))
        result = (await in_thread(Masker)).mask(result)  # a new masker reads .env
        return result.for_model(), msgspec.to_builtins(result)

    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    return StructuredTool(
        name=function.__name__,
        description=inspect.getdoc(function) or "",
        args_schema=create_model(function.__name__, __base__=_ToolArguments, **fields),
        func=lambda **arguments: run_sync(call(**arguments)),
        coroutine=call,
        response_format="content_and_artifact",
        handle_validation_error=_describe_invalid_arguments,
    )


def _describe_invalid_arguments(error: Any) -> str:
    assert isinstance(error, ValidationError)
    problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return f"Error. Nothing was done, as the arguments are wrong. {problems}."


def _check_approval(plan: ActionPlan, approve: Approve, plan_in: PlanInLanguage) -> ChatToolResult | None:
    """Return None if the plan is approved, and otherwise a result that says why not. Blocks."""
    if approve is not None:
        if (approve(plan) if callable(approve) else approve) is True:
            return None
        why, reply = N_("Nothing was done: the program did not agree."), None
    elif can_interrupt():
        if is_approval(reply := request_approval(plan, plan_in)):
            return None
        why = N_("Nothing was done: the user did not agree, and replied: {reply}")
    else:
        why, reply = _NOBODY_TO_ASK, None
    return ChatToolResult(
        status="not_agreed", text=t(why, reply=reply), brief=f"{why.format(reply=reply)}\n{plan.describe()}"
    )


async def _run_action(action: PlannedAction) -> ChatToolResult:
    # A module may have read a prompt or a setting that was edited since.
    await in_thread(forget_edited_modules, always=True)
    return await asyncio.create_task(action.work(_progress_writer()), context=detached_context())


def _progress_writer() -> ProgressWriter:
    """Writes to the calling graph's "custom" stream, if there is such a graph."""
    try:
        write = get_stream_writer()
    except (KeyError, RuntimeError):
        return lambda progress: None
    caller = copy_context()
    return lambda progress: caller.copy().run(write, progress)
