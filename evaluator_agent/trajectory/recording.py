"""The LangChain callback handler that records one trajectory."""

from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from functools import wraps
from threading import RLock
from time import perf_counter
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from evaluator_agent._util.errors import describe
from evaluator_agent.trajectory.agents import agent_named
from evaluator_agent.trajectory.documents import documents_text
from evaluator_agent.trajectory.event_log import EventLog
from evaluator_agent.trajectory.events import CallStatus, Ending, Event, ModelUse, Trajectory
from evaluator_agent.trajectory.hosted import hosted_tool_name, split_hosted
from evaluator_agent.trajectory.langchain import as_message, tool_result
from evaluator_agent.trajectory.messages import call_text, parse_arguments, requested_calls, result_status
from evaluator_agent.trajectory.prompt_context import PromptContext
from evaluator_agent.trajectory.text import as_json, as_text, message_text, reply_text, whole_text
from evaluator_agent.trajectory.usage import add_usage, total_tokens, usage_of_reply

_SAMPLING_PARAMS = (
    *("temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty"),
)

# Unlike a tool, a retriever does not make itself the parent of the runs that its code starts.
_retriever_run: ContextVar[UUID | None] = ContextVar("evaluator_agent_retriever_run", default=None)

F = TypeVar("F", bound=Callable[..., None])


class _PendingModelCall(NamedTuple):
    started: float
    parent: int | None
    name: str | None
    params: dict[str, Any]
    structured: bool  # with structured output, a tool call is really the answer
    prompt: list[BaseMessage]
    agent: str | None


def _while_open(method: F) -> F:
    """Runs a callback under the lock, as parallel calls use threads, and ignores it after the trial has ended."""

    @wraps(method)
    def locked(self: "Recording", *args: Any, **kwargs: Any) -> None:
        with self.lock:
            if self.open:
                method(self, *args, **kwargs)

    return cast(F, locked)


def tool_arguments(tool_input: Any) -> dict[str, Any]:
    return parse_arguments(tool_input) if isinstance(tool_input, dict) else {"input": whole_text(tool_input)}


class Recording(BaseCallbackHandler):
    """Records requested calls as well as executed ones, since a call to an unknown tool fires no tool callback.

    With `keep_context`, it also keeps the text in the agent's prompts that no step shows.
    """

    run_inline = True

    def __init__(self, *, keep_context: bool = True) -> None:
        self.log = EventLog()
        self.lock = RLock()
        self.open = True
        self.tools: dict[str, str] = {}
        self.offered: Collection[str] = ()  # the agent's tools, once a model call has listed them
        self.model_error: BaseException | None = None  # of the last model call, if it failed
        self.replies: list[tuple[list[BaseMessage], Any, dict[str, Any]]] = []  # each with its prompt and parameters
        self.injected: dict[UUID, tuple[str | None, bool]] = {}  # tool run to the kind of fault, and whether it fails
        self.control_tools: Collection[str] = ()  # those known to do no more than steer the graph
        self._models: list[ModelUse] = []
        self._call_ids: dict[UUID, str | None] = {}
        self._parent_call: dict[UUID | None, int] = {}  # run to the tool call that it happens inside
        self._model_calls: dict[UUID, _PendingModelCall] = {}
        self._tool_calls: dict[UUID, tuple[Event, float]] = {}
        self._context = PromptContext() if keep_context else None
        self._sees_prompts = False
        self._last_reply: tuple[float, Any] = (0, None)

    def close(self, ending: Ending = "completed") -> Trajectory:
        """Stops recording and returns the trajectory."""
        with self.lock:
            self.open = False
            if (tokens := total_tokens(self._models)) is None:  # then no model's partial count is kept either
                self._models = [ModelUse(use.name, use.params) for use in self._models]
            events, prompt = self.log.numbered(), self.log.system_prompt
            trajectory = Trajectory(events, ending, prompt, self.tools, self._models, tokens)
            trajectory.sees_prompts = self._sees_prompts
            trajectory.unused_resumes, trajectory.withheld_tools = self.log.unused_resumes, self.log.withheld_tools
            return trajectory

    @_while_open
    def count_usage(self, use: ModelUse) -> None:
        """Adds the tokens of a model call that no callback reports."""
        self._models = add_usage(self._models, [use])

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (call := self._parent_call.get(kwargs.get("parent_run_id"))) is not None:
            self._parent_call[run_id] = call

    @_while_open
    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        parent = self._parent_call.get(kwargs.get("parent_run_id"))
        if outer := self._tool_calls.get(_retriever_run.get() or run_id):
            parent = outer[0].step_index
        if parent is not None and self.log.events[parent].kind == "retriever":
            self._parent_call[run_id] = parent  # only what the outermost returns is retrieved
            return
        _retriever_run.set(run_id)
        name, agent = as_text(kwargs.get("name")) or "retriever", self._agent(kwargs, parent)
        call = self.log.start_retriever(name, as_text(query), parent=parent, agent=agent)
        self._tool_calls[run_id], self._parent_call[run_id] = (call, perf_counter()), call.step_index

    @_while_open
    def on_retriever_end(self, documents: Sequence[Any], *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._tool_calls:
            self._finish(run_id, documents_text(documents), "ok")

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_tool_error(error, run_id=run_id)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(text) for text in prompts[:1]]], run_id=run_id, **kwargs)

    @_while_open
    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        parent = self._parent_call.get(kwargs.get("parent_run_id"))
        for message in reversed(messages[0]):
            if not isinstance(message, ToolMessage):
                break
            self.log.add_tool_message(as_message(message))
        if parent is None and not self.log.system_prompt:
            prompts = (message_text(m.content) for m in messages[0] if isinstance(m, SystemMessage))
            self.log.system_prompt = "\n\n".join(prompts)
        invocation, metadata = kwargs.get("invocation_params") or {}, kwargs.get("metadata") or {}
        structured = bool((kwargs.get("options") or {}).get("ls_structured_output_format"))
        if not structured and invocation.get("tools"):
            own = (tool for tool in invocation["tools"] if isinstance(tool, dict) and not hosted_tool_name(tool))
            definitions = (tool.get("function") or tool for tool in own)
            self.tools.update(
                (each["name"], as_text(each.get("description"))) for each in definitions if "name" in each
            )
            self.offered = self.tools.keys()
        sampling = ((key, invocation.get(key, metadata.get(f"ls_{key}"))) for key in _SAMPLING_PARAMS)
        params = {key: as_json(value) for key, value in sampling if value is not None}
        name = metadata.get("ls_model_name") or invocation.get("model") or invocation.get("_type")
        self._model_calls[run_id] = _PendingModelCall(
            perf_counter(), parent, name and str(name), params, structured, messages[0], self._agent(kwargs, parent)
        )

    @_while_open
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        call = self._model_calls.pop(run_id, None)
        if call is None or not response.generations or not response.generations[0]:
            return
        generation = response.generations[0][0]
        reply = getattr(generation, "message", generation.text)
        self.model_error = None
        # A model that wraps a model hands back the very reply that the inner one gave after this call began.
        if self._last_reply[1] is reply and self._last_reply[0] > call.started:
            return
        self._last_reply = (call.started, reply)
        if self._context is not None:
            self.replies.append((call.prompt, reply, call.params))
        message = as_message(reply)
        content, hosted = split_hosted(message["content"])
        text, requests = reply_text(content), requested_calls(message)
        if hosted:
            self.log.add_hosted(hosted, parent=call.parent, agent=call.agent)
        if call.structured and not self.tools.keys() & {tool for _, tool, _ in requests}:
            text, requests = "\n".join(filter(None, [text, *(call_text(*each[1:]) for each in requests)])), []
        usage = [usage_of_reply(call.name, call.params, getattr(reply, "usage_metadata", None))]
        self._models = add_usage(self._models, usage)
        self.log.add(
            "model_output",
            text,
            parent=call.parent,
            internal=call.parent is not None,
            seconds=round(perf_counter() - call.started, 4),
            tokens=total_tokens(usage),
            model=call.name,
            context=self._new_context(call),
            agent=call.agent,
        )
        batch = len(self.log.events)
        for call_id, tool, args in requests:
            self.log.request(call_id, tool, args, batch=batch, parent=call.parent, agent=call.agent)

    @_while_open
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (call := self._model_calls.pop(run_id, None)) and isinstance(error, Exception):
            self.model_error = error
            self.log.add(
                "system_error", as_text(describe(error)), parent=call.parent, model=call.name, agent=call.agent
            )

    @_while_open
    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        tool, inputs = serialized["name"], kwargs.get("inputs")
        self.tools.setdefault(tool, as_text(serialized.get("description")))
        if inputs and "tool_call_id" not in kwargs:  # langchain-core 1.0 leaves in what it injects, such as the state
            inputs = self.log.requested_among(tool, inputs)
        args = tool_arguments(input_str if inputs is None else inputs)
        call = self.log.start(
            kwargs.get("tool_call_id"), tool, args, self._parent_call.get(kwargs.get("parent_run_id"))
        )
        call.agent = call.agent or self._agent(kwargs, call.parent)
        call.kind = "control" if tool in self.control_tools else None
        call_id = kwargs["tool_call_id"] if "tool_call_id" in kwargs else self.log.id_of(call)
        self._tool_calls[run_id], self._call_ids[run_id] = (call, perf_counter()), call_id
        self._parent_call[run_id] = call.step_index

    @_while_open
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        result = tool_result(output, self._call_ids.pop(run_id, None))
        self._finish(run_id, message_text(result["content"]), result_status(result))

    @_while_open
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(error, GraphInterrupt):
            if run_id in self._tool_calls:
                self.log.pause(self._tool_calls.pop(run_id)[0])
        elif isinstance(error, ParentCommand):  # a hand-off to another agent
            self.on_tool_end(error.args[0], run_id=run_id)
        elif isinstance(error, GraphBubbleUp):
            self._finish(run_id, "", "ok")
        elif isinstance(error, Exception):
            self._finish(run_id, as_text(describe(error)), "error")

    @_while_open
    def on_tool_stopped(
        self, tool: str, args: dict[str, Any], call_id: str | None, why: str, parent: UUID | None
    ) -> None:
        """Records a call that the tool policy blocked, for the reason `why`."""
        self.log.finish(self.log.start(call_id, tool, args, self._parent_call.get(parent)), why, "blocked")

    def _agent(self, callback_arguments: dict[str, Any], parent: int | None) -> str | None:
        named = agent_named(callback_arguments.get("metadata"))
        return named or (None if parent is None else self.log.events[parent].agent)

    def _new_context(self, call: _PendingModelCall) -> str:
        """A model inside a tool has none: what the agent learns from it is that tool's result."""
        if self._context is None or call.parent is not None:
            return ""
        self._sees_prompts = True
        # A tool's error is a step already, though the prompt words it differently.
        texts = (message_text(m.content) for m in call.prompt if getattr(m, "status", None) != "error")
        return self._context.new_text(texts, self.log.system_prompt, self.log.events)

    def _finish(self, run_id: UUID, content: str, status: CallStatus) -> None:
        if run_id in self._tool_calls:
            call, started = self._tool_calls.pop(run_id)
            fault, fails = self.injected.pop(run_id, (None, False))
            seconds = round(perf_counter() - started, 4)
            self.log.finish(call, content, "error" if fails else status, fault=fault, seconds=seconds)
