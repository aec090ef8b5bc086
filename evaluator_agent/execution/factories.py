"""Builds a trial's agent with a factory, in any form that a LangGraph server accepts."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.store.base import BaseStore
from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import joined, t
from evaluator_agent.execution.environment import HeldContext


class Factory(Struct):
    """An agent that is built anew for each trial; `file.py:build()` in a suite.

    `build` may take the trial's config, a `ServerRuntime`, or both. It may be async, or a context manager.
    """

    build: Any


def is_factory(agent: Any) -> bool:
    """Whether a function asks for a config or a runtime, and so cannot be one that answers messages."""
    if isinstance(agent, Runnable) or not callable(agent):
        return False
    parameters = _parameters(agent)
    return bool(parameters) and all(_is_runtime(each) or _is_config(each) for each in parameters)


def compiled(agent: Any) -> Any:
    return agent.compile() if isinstance(agent, StateGraph) else agent


class Build:
    """One call of a factory. What it opened stays open until `close`."""

    def __init__(self, factory: Factory, timeout: float, *, is_served: bool) -> None:
        """With `is_served`, a parameter that has a default gets the config too, as it does on a server."""
        self._build, self._timeout, self._is_served = factory.build, timeout, is_served
        self._held: HeldContext | None = None

    async def agent(
        self, config: RunnableConfig, context: dict[str, Any] | None, store: Callable[[], BaseStore]
    ) -> Any:
        try:
            arguments = {}
            for parameter in _parameters(self._build):
                if _is_runtime(parameter):
                    arguments[parameter.name] = _server_runtime(await in_thread(store), context)
                elif self._is_served or parameter.default is parameter.empty or _is_config(parameter):
                    arguments[parameter.name] = config | {"configurable": dict(config["configurable"])}
            made = await in_thread(self._build, **arguments)
            if inspect.isawaitable(made) and not isinstance(made, AbstractAsyncContextManager):
                made = await made
            if isinstance(made, AbstractAsyncContextManager | AbstractContextManager):
                self._held = HeldContext(lambda: made, self._timeout)
                await self._held.enter()
                return compiled(self._held.value)
            return compiled(made)
        except Exception as error:
            raise EvaluatorError(t("The agent could not be built: {error}", error=describe(error))) from error

    async def close(self) -> str | None:
        """Leave the factory's context manager. Returns why that failed, if it did."""
        try:
            if self._held:
                await self._held.leave()
        except Exception as error:
            return t("The agent's factory failed to close: {error}", error=describe(error))
        return None


def check_factory(factory: Factory) -> None:
    """Raise EvaluatorError if the factory needs an argument that no trial has."""
    if not callable(factory.build):
        raise EvaluatorError(
            t("The agent is a {kind}, which cannot be called to build one.", kind=type(factory.build).__name__)
        )
    needed = [each.name for each in _parameters(factory.build) if each.default is each.empty and not _is_runtime(each)]
    if len(needed) > 1:
        raise EvaluatorError(
            t(
                "The agent's factory takes {names}. It may take a config, a ServerRuntime, or both.",
                names=joined(needed),
            )
        )


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a compiled function may not tell what it takes
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


# Annotations are read as text, because they are often strings whose names exist only for a type checker.
def _is_runtime(parameter: inspect.Parameter) -> bool:
    return "Runtime" in str(parameter.annotation)


def _is_config(parameter: inspect.Parameter) -> bool:
    is_required = parameter.default is parameter.empty
    return "RunnableConfig" in str(parameter.annotation) or (parameter.name == "config" and is_required)


def _server_runtime(store: BaseStore, context: dict[str, Any] | None) -> Any:
    """Only a factory that names ServerRuntime gets here, so its SDK has this module."""
    from langgraph_sdk.runtime import _ExecutionRuntime

    return _ExecutionRuntime(access_context="threads.create_run", user=None, store=store, context=context)
