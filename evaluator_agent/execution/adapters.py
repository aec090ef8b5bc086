"""One adapter for each kind of agent (function, Runnable, graph): it sends a turn and reads the response."""

import inspect
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from typing import Any, NamedTuple, get_origin

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableParallel, RunnablePassthrough, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.pregel import Pregel
from langgraph.types import Command

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.loop import in_thread
from evaluator_agent.execution.isolation import Graph, TrialSaver
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.suite.model import Suite
from evaluator_agent.trajectory.langchain import agent_messages, as_message
from evaluator_agent.trajectory.messages import Message
from evaluator_agent.trajectory.pauses import Interrupt
from evaluator_agent.trajectory.text import as_json, whole_text

MESSAGES = "messages"


class AgentResponse(NamedTuple):
    messages: list[Message]
    reports_calls: bool  # whether tool calls, if there were any, would be among the messages
    interrupts: tuple[Interrupt, ...] = ()  # what the agent stopped to ask


class AgentAdapter:
    """Holds one trial's conversation. This base class serves a function, which gets all messages on each turn."""

    def __init__(self, agent: Any, suite: Suite, trial: TrialContext) -> None:
        self.agent, self.suite, self.trial = agent, suite, trial
        self.history: list[Message] = []
        self.context = suite.context
        self.extra_input: dict[str, Any] = {}  # further keys of a Runnable's input

    async def say(self, text: str) -> AgentResponse:
        self.history.append({"role": "user", "content": text})
        response = self._parse_output(await self._send(text), text)
        self.history += response.messages
        return response

    async def resume(self, replies: dict[str, Any]) -> AgentResponse:
        """Answer the interrupts of the last response, each by its id. Only a graph has any."""
        raise NotImplementedError

    async def state(self) -> dict[str, Any]:
        """The agent's state apart from its messages, as JSON data."""
        return {}

    async def _send(self, text: str) -> Any:
        messages = [dict(message) for message in self.history]
        output = (
            self.agent(messages) if inspect.iscoroutinefunction(self.agent) else await in_thread(self.agent, messages)
        )
        return await output if inspect.isawaitable(output) else output

    def _parse_output(self, output: Any, said: str) -> AgentResponse:
        """Find the agent's new messages in whatever it returned when the user `said` something."""
        key = self.suite.output
        if inspect.isgenerator(output) or inspect.isasyncgen(output):
            raise EvaluatorError("The agent returned a generator. Join its pieces, and return the whole answer.")
        if hasattr(output, "model_fields_set") and (key or hasattr(output, MESSAGES)):
            output = vars(output)
        if isinstance(output, Mapping) and "role" not in output:
            if key and key not in output:
                raise EvaluatorError(f"The agent's output has no key '{key}'.{did_you_mean(key, output)}")
            key = key or next((name for name in (MESSAGES, "output", "answer") if name in output), None)
            if not key and any(value == said for value in output.values()):  # checks would match the user's own words
                raise EvaluatorError(f"Name the key of the agent's answer with `output:`; one of: {', '.join(output)}.")
            structured, output = output.get("structured_response"), output[key] if key else output
            if structured is not None and key == MESSAGES:
                messages = agent_messages(output, said)
                if not messages or messages[-1].get("role") == "tool":
                    messages.append(as_message(whole_text(structured)))
                return AgentResponse(messages, True)
        if isinstance(output, list) and all(map(_is_message, output)):
            return AgentResponse(agent_messages(output, said), True)
        message = as_message(output if _is_message(output) else whole_text(output))
        return AgentResponse([message], bool(message.get("tool_calls")))


def _is_message(item: Any) -> bool:
    if isinstance(item, dict):
        return "role" in item
    if isinstance(item, tuple):
        return len(item) == 2 and item[0] in ("user", "human", "assistant", "ai", "system")
    return hasattr(item, "content") and (hasattr(item, "role") or hasattr(item, "response_metadata"))


class RunnableAdapter(AgentAdapter):
    """Serves a model, a chain or any other Runnable."""

    sync_only = False  # call `invoke` on a thread, not `ainvoke`

    async def _send(self, text: str) -> Any:
        agent_input = self._input(text)
        return await self._invoke(
            self.agent, self.extra_input | agent_input if isinstance(agent_input, dict) else agent_input
        )

    async def _invoke(self, runnable: Runnable[Any, Any], agent_input: Any, **options: Any) -> Any:
        if self.sync_only:
            return await in_thread(runnable.invoke, agent_input, self.trial.config, **options)
        return await runnable.ainvoke(agent_input, self.trial.config, **options)

    def _input(self, text: str) -> Any:
        """The input in the shape that the Runnable's first step expects."""
        first, key = self.agent, self.suite.input
        while isinstance(first, RunnableSequence | RunnableBindingBase):
            first = first.first if isinstance(first, RunnableSequence) else first.bound
        if isinstance(first, BaseLanguageModel):
            return list(self.history)
        if not key and isinstance(first, RunnableParallel) and RunnablePassthrough in map(type, first.steps__.values()):
            return text  # a retrieval chain: {"context": retriever, "question": RunnablePassthrough()}
        if not key and isinstance(first, BasePromptTemplate):
            placeholders = [
                each.variable_name for each in getattr(first, "messages", ()) if hasattr(each, "variable_name")
            ]
            texts = [name for name in first.input_variables if name not in placeholders]
            if len(texts) == 1:
                return {texts[0]: text, **dict.fromkeys(placeholders[:1], self.history[:-1])}
            if placeholders and not texts:
                return {placeholders[0]: list(self.history)}
        return {key: text} if key and key != MESSAGES else {MESSAGES: list(self.history)}


class GraphAdapter(RunnableAdapter):
    """Serves a compiled graph, which remembers earlier turns in a checkpointer that lasts for the trial."""

    def __init__(self, agent: Graph, suite: Suite, trial: TrialContext, *, multi_turn: bool) -> None:
        self._invoke_options: dict[str, Any] = {}
        if multi_turn or agent.interrupt_before_nodes or agent.interrupt_after_nodes:
            if not agent.checkpointer:  # then only the next turn reads a checkpoint
                self._invoke_options = {"durability": "exit"}
            agent = copy(agent)
            agent.checkpointer = TrialSaver()
        super().__init__(agent, suite, trial)
        self._output: dict[str, Any] = {}
        self._said = ""
        self._reported = 0  # how many of this turn's messages were returned before an interrupt

    async def say(self, text: str) -> AgentResponse:
        self._said, self._reported = text, 0
        key = self.suite.input or MESSAGES
        channel = self.agent.channels.get(key)
        agent_input: Any = text
        if key == MESSAGES or (channel and _holds_list(channel.ValueType)):
            # Without a reducer, what is sent replaces the conversation.
            earlier = self._output.get(key, []) if isinstance(channel, LastValue) else []
            agent_input = [*earlier, *convert_to_messages(map(dict, self.history)), HumanMessage(text)]
            self.history.clear()
        takes_list = isinstance(self.agent.channels.get("__root__"), BinaryOperatorAggregate)
        return await self._run_graph(agent_input if takes_list else self.extra_input | {key: agent_input})

    async def resume(self, replies: dict[str, Any]) -> AgentResponse:
        return await self._run_graph(Command(resume=replies) if replies else None)

    async def state(self) -> dict[str, Any]:
        values = (await self.agent.aget_state(self.trial.config)).values
        state: dict[str, Any] = as_json({key: value for key, value in values.items() if key != MESSAGES})
        return state

    async def _run_graph(self, agent_input: Any) -> AgentResponse:
        output = await self._invoke(self.agent, agent_input, context=deepcopy(self.context), **self._invoke_options)
        self._output = output if isinstance(output, dict) else {}
        pending = self._output.pop("__interrupt__", ())
        questions = tuple(Interrupt(each.id, each.value) for each in pending)
        if not questions and (self.agent.interrupt_before_nodes or self.agent.interrupt_after_nodes):
            waiting = (await self.agent.aget_state(self.trial.config)).next
            questions = tuple(Interrupt(None, f"Waiting for approval before {node}.") for node in waiting)
        if questions and (self.suite.output or MESSAGES not in self._output):
            return AgentResponse([], True, questions)
        messages = self._parse_output(output, self._said).messages
        if self.suite.output not in (None, MESSAGES):
            return AgentResponse(messages, True)
        new, self._reported = messages[self._reported :], len(messages)
        if new and new[-1].get("role") == "tool" and not questions:  # a `return_direct` tool gives the answer
            new.append({"role": "assistant", "content": new[-1]["content"]})
        return AgentResponse(new, True, questions)


def _holds_list(value_type: Any) -> bool:
    origin = get_origin(value_type) or value_type
    return isinstance(origin, type) and issubclass(list, origin) and origin is not object


def check_agent(agent: Any, suite: Suite) -> None:
    """Raise EvaluatorError if no adapter can drive the agent, so that no trial fails for that."""
    if isinstance(agent, Pregel):
        keys = [name for name in agent.channels if ":" not in name and not name.startswith("__")]
        for setting, key in (("input", suite.input or MESSAGES), ("output", suite.output)):
            if keys and key and key not in keys:
                raise EvaluatorError(
                    f"The graph's state has no key '{key}'. Name the keys that take the user's words and hold the "
                    f"answer with `input:` and `output:` in the suite; `{setting}:` can be one of: {', '.join(keys)}."
                )
    elif hasattr(agent, "compile") and hasattr(agent, "add_node"):
        raise EvaluatorError("The agent is a graph that is not compiled. Name the result of its .compile().")
    elif not isinstance(agent, Runnable):
        _check_function(agent)


def _check_function(agent: Callable[..., Any]) -> None:
    if not callable(agent):
        raise EvaluatorError(f"The agent is a {type(agent).__name__}. Name a graph, a Runnable or a function.")
    try:
        inspect.signature(agent).bind([])
    except TypeError:
        name = getattr(agent, "__name__", "agent")
        raise EvaluatorError(
            f"The agent {name} must take one argument, the list of messages. If it builds the agent, write {name}()."
        ) from None
