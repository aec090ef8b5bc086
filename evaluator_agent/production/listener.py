"""A callback handler that separates concurrent live requests, and reports each one as an `Exchange` when it ends."""

from asyncio import CancelledError
from collections.abc import Callable, Mapping
from functools import wraps
from time import perf_counter
from typing import Any, Literal, TypeVar, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt, GraphRecursionError
from langgraph.types import Command
from pydantic import BaseModel

from evaluator_agent._util.errors import describe
from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.translation import t
from evaluator_agent.production.background import log_failure
from evaluator_agent.production.exchange import Exchange, conversation_id, find_thread_id
from evaluator_agent.trajectory.events import Ending
from evaluator_agent.trajectory.langchain import agent_messages, as_message
from evaluator_agent.trajectory.messages import Message, requested_calls
from evaluator_agent.trajectory.recording import Recording
from evaluator_agent.trajectory.text import as_text, message_text

F = TypeVar("F", bound=Callable[..., None])

RootKind = Literal["model", "tool", "other"]

_INPUT_KEYS = ("messages", "input", "question", "query")
_OUTPUT_KEYS = ("messages", "output", "answer")
_USER_ROLES = ("user", "human")
# A stream that is dropped half read may never report its end.
_MAX_OPEN_REQUESTS = 10_000


class _OpenRequest:
    """A request that has started and not yet ended."""

    def __init__(self, input: Any, thread: Any, root: RootKind) -> None:
        self.input, self.thread = input, thread
        self.part: Literal["turn", "continued turn", "tool"] = "tool" if root == "tool" else "turn"
        self.recording = Recording(keep_context=False)  # each prompt holds the earlier exchanges over again
        self.recording.log.begin_turn("")
        if root == "model" and input and input[-1].type == "tool":
            self.part = "continued turn"
            self.recording.log.end_turn(agent_messages(input))
        self.runs: list[UUID] = []
        self.questions: list[str] = []  # the values of its interrupts
        self.started = perf_counter()

    def close(self, conversation: str, output: Any, error: BaseException | None) -> Exchange:
        log = self.recording.log
        resumes_interrupt = self.input is None or isinstance(self.input, Command)
        sent = [] if resumes_interrupt else _messages_in(self.input, _INPUT_KEYS, "user")
        user_index = _last_user_message(sent)
        resume = getattr(self.input, "resume", None)
        user_text = as_text(resume) if user_index is None else message_text(sent[user_index]["content"])
        returned = [] if error else _messages_in(output, _OUTPUT_KEYS, "assistant")
        earlier_messages = sent[:user_index]
        with self.recording.lock:
            log.events[0].content = user_text
            if resumes_interrupt:
                earlier_messages, returned = self._split_at_interrupt(returned)
            elif (index := _last_user_message(returned, user_text)) is not None:
                earlier_messages, returned = max(earlier_messages, returned[:index], key=len), returned[index + 1 :]
            if returned:
                log.end_turn([message for message in returned if message.get("role") not in _USER_ROLES])
            for question in dict.fromkeys(self.questions):
                log.add("model_output", question)
            ending = self._ending(error)
            if error and ending != "interrupted":
                log.add("system_error", as_text(describe(error)))
            trajectory = self.recording.close(ending)
        trajectory.seconds = round(perf_counter() - self.started, 6)
        return Exchange(conversation, trajectory, earlier_messages, resumes_interrupt, self.part)

    def _split_at_interrupt(self, messages: list[Message]) -> tuple[list[Message], list[Message]]:
        """Split a resumed run's messages into those up to the call that was held for approval, and the final answer."""
        start = _last_user_message(messages) or 0
        call = next(((event.tool, event.args) for event in self.recording.log.events if event.tool), None)
        held = (
            at for at in range(start, len(messages)) if call in [each[1:] for each in requested_calls(messages[at])]
        )
        answer = [message for message in messages[-1:] if not message.get("tool_calls")]
        return messages[: next(held, start) + 1], answer

    def _ending(self, error: BaseException | None) -> Ending:
        if error is None:
            events = self.recording.log.events
            return "interrupted" if self.questions or events[-1].event_type == "tool_call" else "completed"
        if isinstance(error, CancelledError):  # how asyncio enforces a time limit
            return "timeout"
        if isinstance(error, GraphInterrupt) or not isinstance(error, Exception):  # or the caller went away
            return "interrupted"
        return "step_limit" if isinstance(error, GraphRecursionError) else "crashed"


def _messages_in(value: Any, keys: tuple[str, ...], role: str) -> list[Message]:
    """The messages in a run's input or output, under one of `keys`. Any other value becomes one message in `role`."""
    if isinstance(value, PromptValue):
        value = value.to_messages()
    elif isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        value = vars(value)
    if isinstance(value, Mapping) and "role" not in value:
        key = next((key for key in keys if key in value), next(iter(value)) if len(value) == 1 else None)
        value = value if key is None else value[key]
    items = value if isinstance(value, list) else [value]
    return [as_message(item) if _is_message(item) else {"role": role, "content": as_text(item)} for item in items]


def _is_message(item: Any) -> bool:
    if isinstance(item, dict):
        return "role" in item and "content" in item
    return isinstance(item, BaseMessage) or (isinstance(item, tuple) and len(item) == 2)


def _last_user_message(messages: list[Message], user_text: str | None = None) -> int | None:
    """The index of the last user message, preferring one with `user_text`: an agent may add user messages itself."""
    indexes = [index for index in reversed(range(len(messages))) if messages[index].get("role") in _USER_ROLES]
    same_text = [index for index in indexes if messages[index].get("content") == user_text]
    return next(iter(same_text or indexes), None)


def _never_raises(method: F) -> F:
    @wraps(method)
    def wrapper(listener: "RequestListener", /, *args: Any, **kwargs: Any) -> None:
        try:
            method(listener, *args, **kwargs)
        except Exception as error:
            with use_language(listener._language):
                log_failure(t("A live request was not recorded in full"), error)

    return cast(F, wrapper)


class RequestListener(BaseCallbackHandler):
    """Calls `on_exchange` as each request ends. A request is a run with no known parent, and all that runs in it."""

    run_inline = True

    def __init__(
        self, on_exchange: Callable[[Exchange], object], conversation: str | None = None, language: str | None = None
    ) -> None:
        self._on_exchange, self._conversation = on_exchange, conversation
        self._language = resolve_language(language)
        self._open: dict[UUID, _OpenRequest] = {}
        self._requests: dict[UUID | None, _OpenRequest] = {}  # by the id of any run inside them

    @_never_raises
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._start(run_id, inputs, kwargs).on_chain_start(serialized, inputs, run_id=run_id, **kwargs)

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_start(serialized, query, run_id=run_id, **kwargs)

    @_never_raises
    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._start(run_id, messages[0], kwargs, "model").on_chat_model_start(
            serialized, messages, run_id=run_id, **kwargs
        )

    @_never_raises
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any) -> None:
        self._start(run_id, prompts[0], kwargs).on_llm_start(serialized, prompts, run_id=run_id, **kwargs)

    @_never_raises
    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        self._start(run_id, input_str, kwargs, "tool").on_tool_start(serialized, input_str, run_id=run_id, **kwargs)

    @_never_raises
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._end(run_id, outputs, None, kwargs.get("inputs"))

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_end(None, run_id=run_id)

    @_never_raises
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if request := self._requests.get(run_id):
            request.recording.on_llm_end(response, run_id=run_id)
            self._end(run_id, [], None)

    @_never_raises
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if request := self._requests.get(run_id):
            request.recording.on_tool_end(output, run_id=run_id)
            self._end(run_id, [], None)

    @_never_raises
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(error, GraphInterrupt) and (request := self._requests.get(run_id)):
            request.questions += [as_text(interrupt.value) for interrupt in error.args[0]]
        self._end(run_id, None, error, kwargs.get("inputs"))

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_error(error, run_id=run_id)

    @_never_raises
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if request := self._requests.get(run_id):
            request.recording.on_llm_error(error, run_id=run_id)
            self._end(run_id, None, error)

    @_never_raises
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if request := self._requests.get(run_id):
            request.recording.on_tool_error(error, run_id=run_id)
            self._end(run_id, None, error)

    def _start(self, run_id: UUID, input: Any, details: dict[str, Any], root: RootKind = "other") -> Recording:
        request = self._requests.get(details.get("parent_run_id"))
        if request is None:
            if len(self._open) >= _MAX_OPEN_REQUESTS:
                self._forget(next(iter(self._open)))
                self._on_request_lost()
            request = self._open[run_id] = _OpenRequest(input, find_thread_id(details.get("metadata")), root)
        elif request.thread is None and len(request.runs) <= 2:
            # Metadata need not name the thread, but the first inner runs start under the request's config.
            request.thread = find_thread_id((var_child_runnable_config.get() or {}).get("configurable"))
        request.runs.append(run_id)
        self._requests[run_id] = request
        return request.recording

    def _end(self, run_id: UUID, output: Any, error: BaseException | None, streamed_input: Any = None) -> None:
        if run_id in self._open:
            request = self._forget(run_id)
            request.input = request.input if streamed_input is None else streamed_input
            with use_language(self._language):
                try:
                    self._on_exchange(
                        request.close(self._conversation or conversation_id(request.thread), output, error)
                    )
                except Exception:
                    self._on_request_lost()
                    raise

    def _on_request_lost(self) -> None:
        """Called for a request that began, and of which `on_exchange` gets nothing."""

    def _forget(self, root: UUID) -> _OpenRequest:
        request = self._open.pop(root)
        for run_id in request.runs:
            self._requests.pop(run_id, None)
        return request
