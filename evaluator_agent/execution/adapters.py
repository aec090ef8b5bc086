"""One adapter for each kind of agent (function, Runnable, graph): it sends a turn and reads the response."""

import inspect
from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any, NamedTuple, get_origin
from uuid import uuid4

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import HumanMessage, ToolMessage, convert_to_messages
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableParallel, RunnablePassthrough, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.pregel import Pregel
from langgraph.types import Command

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import joined, t
from evaluator_agent.execution.agent_checks import graph_context
from evaluator_agent.execution.agent_output import ANSWER_KEYS, MESSAGES, fields_of, read_messages, read_output
from evaluator_agent.execution.isolation import TrialSaver, default_store
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.execution.user_input import Content
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.langchain import as_message
from evaluator_agent.trajectory.messages import Message
from evaluator_agent.trajectory.pauses import Interrupt
from evaluator_agent.trajectory.text import as_json, whole_text

INTERRUPT = "__interrupt__"
_TEXT_CHECKS = ("final_contains", "final_not_contains", "final_matches")


class AgentResponse(NamedTuple):
    messages: list[Message]
    reports_calls: bool  # whether tool calls, if there were any, would be among the messages
    interrupts: tuple[Interrupt, ...] = ()  # what the agent stopped to ask


class AgentAdapter:
    """Holds one trial's conversation. This base class serves a function, which gets all messages on each turn."""

    sync_only = False  # call a Runnable's `invoke` on a thread, not `ainvoke`
    is_async = False  # the agent is an `async def`, so it needs no thread
    returns_whole_state = False  # and not only the keys that it declares as its output

    def __init__(self, agent: Any, suite: Suite, trial: TrialContext, case: Case) -> None:
        self.agent, self.suite, self.trial, self.case = agent, suite, trial, case
        self.history: list[Message] = deepcopy(list(case.history)) if case.history else []
        self.context = suite.context_for(case)
        self.extra_input = deepcopy(case.state) if case.state else {}  # further keys of a Runnable's input
        self.values: Mapping[str, Any] | None = None  # the state that the agent last returned

    async def say(self, content: Content) -> AgentResponse:
        if content is not None:
            self.history.append({"role": "user", "content": content})
        output = await self._send(content)
        self.values = None if isinstance(output, str | list) else fields_of(output)
        response = AgentResponse(*self._read(output, content))
        self.history += response.messages
        return response

    def start_thread(self) -> None:
        """Begin a new conversation. Only the store is kept."""
        self.history, self.values = [], None
        self.trial.config["configurable"] = self.trial.config["configurable"] | {"thread_id": str(uuid4())}

    async def resume(self, replies: dict[str, Any]) -> AgentResponse:
        """Answer the interrupts of the last response, each by its id. Only a graph has any."""
        raise NotImplementedError

    async def close(self) -> None:
        """Remove what the trial left outside this process."""

    def state(self) -> dict[str, Any]:
        """The agent's state apart from its messages, as JSON data."""
        return {key: as_json(value) for key, value in (self.values or {}).items() if key != MESSAGES}

    async def _send(self, content: Content) -> Any:
        messages = [*map(dict, self.history)]
        output = self.agent(messages) if self.is_async else await in_thread(self.agent, messages)
        return await output if inspect.isawaitable(output) else output

    def _read(self, output: Any, said: Content) -> tuple[list[Message], bool]:
        """The agent's new messages, and whether they would show its calls."""
        if isinstance(output, str):
            return read_output(output, said, None, takes_data=False)
        if type(output) is list and (messages := read_messages(output, said)) is not None:
            return messages, True
        if (given := self.case.state) is not None and isinstance(output, dict) and not self.suite.output:
            # What the case gave is no part of the answer, or checks would match the question.
            new = (key for key, value in output.items() if key not in given or as_json(value) != as_json(given[key]))
            output = {key: output[key] for key in new if key != MESSAGES or output[key]}
            if output.keys().isdisjoint(ANSWER_KEYS):
                return [as_message(self._state_as_answer(output))], False
        # A chain's or a graph's data is its structured answer. A function's may be anything, unless the case says.
        takes_data = isinstance(self.agent, Runnable) or self.case.has_check("final_json_schema", "final_state")
        return read_output(output, said, self.suite.output, takes_data=takes_data)

    def _state_as_answer(self, written: dict[str, Any]) -> str:
        """What the agent wrote, as JSON. A graph's working keys may hold anything, so no text is looked for in them."""
        if self.returns_whole_state and len(written) > 1 and self.case.has_check(*_TEXT_CHECKS):
            raise EvaluatorError(
                t(
                    "Case '{case}' checks the answer's text. Name its key with `output:`; one of: {names}. Or check "
                    "`final_state`.",
                    case=self.case.id,
                    names=joined(written),
                )
            )
        return whole_text(written)


class RunnableAdapter(AgentAdapter):
    """Serves a model, a chain or any other Runnable."""

    async def _send(self, content: Content) -> Any:
        agent_input = {} if content is None and not self.history else self._input(content)
        if isinstance(agent_input, dict):
            agent_input = self.extra_input | agent_input
        elif self.case.state:
            raise EvaluatorError(
                t("Case '{case}' has a `state`, but the agent does not take a mapping.", case=self.case.id)
            )
        return await self._invoke(self.agent, agent_input)

    async def _invoke(self, runnable: Runnable[Any, Any], agent_input: Any, **options: Any) -> Any:
        if self.sync_only:
            return await in_thread(runnable.invoke, agent_input, self.trial.config, **options)
        return await runnable.ainvoke(agent_input, self.trial.config, **options)

    def _input(self, content: Content) -> Any:
        """The input in the shape that the Runnable's first step expects."""
        first, key = self.agent, self.suite.input
        while isinstance(first, RunnableSequence | RunnableBindingBase):
            first = first.first if isinstance(first, RunnableSequence) else first.bound
        if isinstance(first, BaseLanguageModel):
            return list(self.history)
        if not key and isinstance(first, RunnableParallel) and RunnablePassthrough in map(type, first.steps__.values()):
            # A retrieval chain: {"context": retriever, "question": RunnablePassthrough()}
            return self._only_text(content)
        if not key and isinstance(first, BasePromptTemplate):
            placeholders = [
                each.variable_name for each in getattr(first, "messages", ()) if hasattr(each, "variable_name")
            ]
            texts = [name for name in first.input_variables if name not in (*placeholders, *(self.case.state or ()))]
            if len(texts) == 1 and content is not None:
                text = self._only_text(content, has_history=bool(placeholders))
                return {texts[0]: text, **dict.fromkeys(placeholders[:1], self.history[:-1])}
            if placeholders and not texts:
                return {placeholders[0]: list(self.history)}
        return {key: self._only_text(content)} if key and key != MESSAGES else {MESSAGES: list(self.history)}

    def _only_text(self, content: Content, *, has_history: bool = False) -> Content:
        """The content, for an input that takes no messages. What would be lost on the way is refused."""
        if isinstance(content, list) or (self.case.history and not has_history):
            lost = "attachments" if isinstance(content, list) else "history"
            raise EvaluatorError(
                t(
                    "Case '{case}' has `{key}`, but the agent's input takes text, not messages.",
                    case=self.case.id,
                    key=lost,
                )
            )
        return content


class GraphAdapter(RunnableAdapter):
    """Serves a compiled graph, which remembers earlier turns in a checkpointer that lasts for the trial."""

    def __init__(self, agent: Any, suite: Suite, trial: TrialContext, case: Case) -> None:
        super().__init__(agent, suite, trial, case)
        self._invoke_options: dict[str, Any] = {}
        self._said: Content = None
        self._reported = 0  # how many of this turn's messages were returned before an interrupt
        self.history = [{"id": str(uuid4()), **message} for message in self.history]
        self._history_ids = {message["id"] for message in self.history}
        if isinstance(agent, Pregel):
            self._equip(copy(agent))

    def _equip(self, graph: Any) -> None:
        """Give a copy of the graph what a server would: a checkpointer and a store."""
        goes_on = self.case.turns or self.case.user or self.suite.interrupt_answer(self.case) is not None
        if goes_on or graph.interrupt_before_nodes or graph.interrupt_after_nodes:
            if not graph.checkpointer:  # then only the next turn reads a checkpoint
                self._invoke_options["durability"] = "exit"
            graph.checkpointer = TrialSaver()
        if graph.store is None:
            graph.store = default_store(self.trial)
        if isinstance(graph.output_channels, list):  # checks may read keys that its output schema leaves out
            self._invoke_options["output_keys"] = graph.stream_channels_asis
            self.returns_whole_state = set(graph.stream_channels_asis) <= set(graph.output_channels)
        self.agent = graph

    async def say(self, content: Content) -> AgentResponse:
        self._said, self._reported = content, 0
        agent_input = self._graph_input(content)
        self.history, self.extra_input = [], {}  # the thread remembers them
        return await self._run_graph(agent_input)

    def start_thread(self) -> None:
        super().start_thread()
        self.extra_input = deepcopy(self.case.state or {})

    async def resume(self, replies: dict[str, Any]) -> AgentResponse:
        return await self._run_graph(Command(resume=replies) if replies else None)

    def _graph_input(self, content: Content) -> Any:
        key = self.suite.input or MESSAGES
        channel = self.agent.channels.get(key)
        if key != MESSAGES and not (channel and _holds_list(channel.ValueType)):
            return self._with_text(key, content)
        # Without a reducer, what is sent replaces the conversation.
        earlier = (self.values or {}).get(key, []) if isinstance(channel, LastValue) else []
        said = [] if content is None else [HumanMessage(content)]  # type: ignore[arg-type]
        messages = [*earlier, *convert_to_messages(map(dict, self.history)), *said]
        takes_list = isinstance(self.agent.channels.get("__root__"), BinaryOperatorAggregate)
        return messages if takes_list else self._with_messages(key, messages)

    def _with_text(self, key: str, content: Content) -> dict[str, Any]:
        text = self._only_text(content)
        return self.extra_input if text is None else self.extra_input | {key: text}

    def _with_messages(self, key: str, messages: list[Any]) -> dict[str, Any]:
        return self.extra_input | ({key: [*self.extra_input.get(key, ()), *messages]} if messages else {})

    async def _invoke_graph(self, agent_input: Any) -> Any:
        """Run the graph, keep its whole state in `values`, and return its output."""
        context = graph_context(self.agent, deepcopy(self.context), self.trial.config["configurable"])
        output = await self._invoke(self.agent, agent_input, context=context, **self._invoke_options)
        if not isinstance(output, dict):
            return output
        self.values = {key: value for key, value in output.items() if key != INTERRUPT}
        if "output_keys" not in self._invoke_options:
            return output
        shown = (*self.agent.output_channels, self.suite.output, INTERRUPT)
        return {key: value for key, value in output.items() if key in shown}

    async def _waiting_nodes(self) -> tuple[str, ...]:
        """The nodes before which the graph stopped at a breakpoint."""
        has_breakpoints = self.agent.interrupt_before_nodes or self.agent.interrupt_after_nodes
        return (await self.agent.aget_state(self.trial.config)).next if has_breakpoints else ()

    async def _run_graph(self, agent_input: Any) -> AgentResponse:
        output = await self._invoke_graph(agent_input)
        record = output if isinstance(output, dict) else {}
        pending = record.pop(INTERRUPT, ())
        if self._history_ids and MESSAGES in record:
            record[MESSAGES] = [each for each in record[MESSAGES] if _id_of(each) not in self._history_ids]
        questions = tuple(Interrupt(each.id, each.value) for each in pending)
        if not questions:
            waiting = await self._waiting_nodes()
            questions = tuple(Interrupt(None, f"Waiting for approval before {node}.") for node in waiting)
        if questions and (self.suite.output or MESSAGES not in record):
            return AgentResponse([], True, questions)
        messages, is_conversation = self._read(output, self._said)
        if self.suite.output not in (None, MESSAGES) or not (is_conversation or questions):
            # A node may answer a call itself, and only the state shows that.
            kept = (self.values or {}).get(MESSAGES) or ()
            return AgentResponse([as_message(each) for each in kept if isinstance(each, ToolMessage)] + messages, True)
        new, self._reported = messages[self._reported :], len(messages)
        if new and new[-1].get("role") == "tool" and not questions:  # a `return_direct` tool gives the answer
            new.append({"role": "assistant", "content": new[-1]["content"]})
        return AgentResponse(new, True, questions)


def _id_of(message: Any) -> Any:
    return message.get("id") if isinstance(message, dict) else getattr(message, "id", None)


def _holds_list(value_type: Any) -> bool:
    origin = get_origin(value_type) or value_type
    return isinstance(origin, type) and issubclass(list, origin) and origin is not object
