"""Refuses an agent that cannot be driven, or a case that does not fit it, so that no trial fails for that."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langgraph.channels import LastValue
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from pydantic import BaseModel

from evaluator_agent._util.errors import EvaluatorError, describe, did_you_mean
from evaluator_agent._util.translation import joined, sentences, t
from evaluator_agent.execution.agent_output import MESSAGES
from evaluator_agent.execution.isolation import Graph
from evaluator_agent.suite.model import Case, Suite


def is_remote_graph(agent: Any) -> bool:
    return isinstance(agent, PregelProtocol) and not isinstance(agent, Pregel)


def check_agent(agent: Any, suite: Suite) -> None:
    """Raise EvaluatorError if no adapter can drive the agent."""
    if isinstance(agent, Pregel):
        _check_key("input", suite.input, input_keys(agent))
        _check_key("output", suite.output, state_keys(agent))
    elif is_remote_graph(agent) and agent.client is None:
        raise EvaluatorError(t("The RemoteGraph has no async client. Give it a `url`, or a `client`."))
    elif hasattr(agent, "compile") and hasattr(agent, "add_node"):
        raise EvaluatorError(t("The agent is a graph that is not compiled. Name the result of its .compile()."))
    elif not isinstance(agent, Runnable):
        _check_function(agent)


def check_case(agent: Any, suite: Suite, case: Case) -> None:
    """Raise EvaluatorError if the case gives the agent something that it cannot take, or too little."""
    if suite.setup is None and (case.files or case.skills or case.should_trigger is not None):
        raise EvaluatorError(
            t(
                "Case '{case}' has `files`, `skills` or `should_trigger`, which are for a skill's cases. Run it with "
                "`skill DIR --cases FILE`, or send files to an agent with `attachments`.",
                case=case.id,
            )
        )
    if isinstance(agent, Pregel):
        _check_graph_input(agent, suite, case)
    elif is_remote_graph(agent):
        if case.store or case.has_check("final_store"):
            raise EvaluatorError(
                t(
                    "Case '{case}' fills or checks the store, but on a server all trials and users share one. Name "
                    "the graph itself, as with `agent: langgraph.json`, so that each trial has its own.",
                    case=case.id,
                )
            )
    elif case.state is not None and (isinstance(agent, BaseLanguageModel) or not isinstance(agent, Runnable)):
        raise EvaluatorError(
            t(
                "Case '{case}' has a `state`, but the agent takes only messages. Name a graph, or a Runnable that "
                "takes a mapping, such as RunnableLambda(function).",
                case=case.id,
            )
        )


def state_keys(graph: Graph) -> list[str]:
    return [name for name in graph.channels if ":" not in name and not name.startswith("__")]


def input_keys(graph: Graph) -> list[str]:
    """The keys that a graph reads from its input. It drops any other without a word."""
    builder: Any = getattr(graph, "builder", None)
    return [key for key in state_keys(graph) if not builder or key in builder.schemas[builder.input_schema]]


def required_keys(graph: Graph) -> list[str]:
    """The input keys that have neither a default nor a reducer."""
    needed = schema_fields(getattr(getattr(graph, "builder", None), "input_schema", None))
    return [key for key in input_keys(graph) if needed.get(key) and type(graph.channels[key]) is LastValue]


def schema_fields(schema: Any) -> dict[str, bool]:
    """Each field of a dataclass, pydantic model or TypedDict, and whether building one fails without it."""
    if is_dataclass(schema):
        return {each.name: each.default is each.default_factory is MISSING for each in fields(schema) if each.init}
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {name: each.is_required() for name, each in schema.model_fields.items()}
    return dict.fromkeys(getattr(schema, "__annotations__", ()), False)


def graph_context(graph: Graph, context: dict[str, Any] | None, configurable: Mapping[str, Any]) -> Any:
    """The graph's runtime context. As on a server, `configurable` fills its fields, and defaults do the rest."""
    schema: Any = graph.context_schema
    if schema is None:
        return context
    known = schema_fields(schema)
    values = {name: configurable[name] for name in known if name in configurable} | (context or {})
    if not (is_dataclass(schema) or hasattr(schema, "model_fields")):
        return values
    if context is None and any(needed and name not in values for name, needed in known.items()):
        return None  # the graph may well run without one
    try:
        return schema(**values)
    except Exception as error:
        raise EvaluatorError(
            t(
                "The `context` does not fit the graph's, whose fields are {names}: {error}",
                names=joined(known),
                error=describe(error),
            )
        ) from None


def _check_key(setting: str, key: str | None, keys: list[str]) -> None:
    if keys and key and key not in keys:
        problem = (
            t("The graph's input has no key '{key}'.", key=key)
            if setting == "input"
            else t("The graph's state has no key '{key}'.", key=key)
        )
        fix = t(
            "Name the keys that take the user's words and hold the answer with `input:` and `output:` in the suite, "
            "or give each case a `state` in place of words; `{setting}:` can be one of: {keys}.",
            setting=setting,
            keys=joined(keys),
        )
        raise EvaluatorError(sentences([problem, fix]))


def _check_graph_input(graph: Graph, suite: Suite, case: Case) -> None:
    if not (keys := input_keys(graph)):
        return
    given = set(case.state or ())
    if unknown := sorted(given.difference(keys)):
        raise EvaluatorError(
            t("Case '{case}' has '{key}' in its `state`, which the graph does not take.", case=case.id, key=unknown[0])
            + did_you_mean(unknown[0], keys)
        )
    if case.task_description or case.user or case.attachments or case.history or any(turn.user for turn in case.turns):
        _check_key("input", suite.input or MESSAGES, keys)
        given.add(suite.input or MESSAGES)
    if missing := [key for key in required_keys(graph) if key not in given]:
        raise EvaluatorError(
            t(
                "The graph's input needs {names}. Add that to the `state` of '{case}'.",
                names=joined(missing),
                case=case.id,
            )
        )


def _check_function(agent: Callable[..., Any]) -> None:
    if not callable(agent):
        raise EvaluatorError(
            t("The agent is a {kind}. Name a graph, a Runnable or a function.", kind=type(agent).__name__)
        )
    try:
        inspect.signature(agent).bind([])
    except TypeError:
        name = getattr(agent, "__name__", "agent")
        raise EvaluatorError(
            t(
                "The agent {name} must take one argument, the list of messages. If it builds the agent, write "
                "{name}().",
                name=name,
            )
        ) from None
