"""Keeps the model's replies to a trial that must wait for a probe, so that its next attempt need not pay for them.

The trial cannot simply wait where it is: it may hold a lock or a thread that the probe needs, or be on another machine.
"""

import asyncio
import pickle
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence, Set
from contextlib import suppress
from hashlib import sha256
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.outputs import ChatResult
from msgspec import Struct

from evaluator_agent._util.references import is_users_file
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.prompt_context import CLOCK

# A message's id is left out, as a graph makes new ones in each attempt.
_SENT_FIELDS = ("type", "name", "content", "tool_calls", "tool_call_id")


class KeptReply(Struct, frozen=True):
    request: str  # a digest of the model, its options and the prompt
    pickled: bytes  # loaded only by the run's own trials, and never stored
    seconds: float = 0
    usage: ModelUse | None = None
    clocks: frozenset[str] = frozenset()  # the system prompt's times of day that the reply repeats


class KeptReplies:
    """The replies of one attempt. A reused one takes as long as it first did, so that timings and limits hold."""

    def __init__(
        self, earlier: Sequence[KeptReply], may_wait: Callable[[], bool], usage_of: Callable[[Any, Any], ModelUse]
    ) -> None:
        """`usage_of` gives the usage of a reply to the model call with a run id, or else to the latest call."""
        self.earlier, self.may_wait, self.usage_of = list(earlier), may_wait, usage_of
        self.kept: list[KeptReply] = []
        self.reused: list[ModelUse] = []

    def apply_to(self, model: Any) -> bool:
        """Not to a fake or a model of the user's own making, whose code may keep count of its calls."""
        if not (isinstance(model, BaseChatModel) and (self.earlier or self.may_wait())):
            return False
        code = getattr(type(model)._generate, "__code__", None)
        is_fake = any(base.__module__.endswith(".fake_chat_models") for base in type(model).__mro__)
        return bool(code and not (is_fake or is_users_file(code.co_filename)))

    def take(self, request: str, clocks: Set[str] = frozenset()) -> KeptReply | None:
        """The earlier attempt's next reply to the request, unless it repeats a time that is no longer in `clocks`."""
        for kept in list(self.earlier):
            if kept.request == request and kept.clocks <= clocks:
                self.earlier.remove(kept)
                return kept
        return None

    async def ask_user(self, model: Any, messages: list[BaseMessage]) -> Any:
        """A simulated user must say the same again, or none of the agent's replies would fit."""
        request = _digest("user", messages)
        kept = self.take(request)
        reply = pickle.loads(kept.pickled) if kept else await model.ainvoke(messages)
        with suppress(Exception):
            self.kept.append(KeptReply(request, pickle.dumps(reply)))
        return reply

    def generate(self, model: Any, method: Any, messages: list[BaseMessage], /, **options: Any) -> Any:
        call = _ModelCall(self, "generate", model, messages, options)
        if call.reply is None:
            return call.keep(method(messages, **options))
        time.sleep(call.seconds)
        return call.keep(call.reply)

    async def agenerate(self, model: Any, method: Any, messages: list[BaseMessage], /, **options: Any) -> Any:
        call = _ModelCall(self, "generate", model, messages, options)
        if call.reply is None:
            return call.keep(await method(messages, **options))
        await asyncio.sleep(call.seconds)
        return call.keep(call.reply)

    def stream(self, model: Any, messages: list[BaseMessage], /, **options: Any) -> Iterator[Any]:
        call, chunks = _ModelCall(self, "stream", model, messages, options), []
        if call.reply is None:
            for chunk in model._stream(messages, **options):
                chunks.append(chunk)
                yield chunk
        else:
            time.sleep(call.seconds)
            yield from (chunks := call.reply)
        call.keep(chunks)

    async def astream(self, model: Any, messages: list[BaseMessage], /, **options: Any) -> AsyncIterator[Any]:
        call, chunks = _ModelCall(self, "stream", model, messages, options), []
        if call.reply is None:
            async for chunk in model._astream(messages, **options):
                chunks.append(chunk)
                yield chunk
        else:
            await asyncio.sleep(call.seconds)
            for chunk in (chunks := call.reply):
                yield chunk
        call.keep(chunks)


class _ModelCall:
    """Takes an earlier attempt's reply to the same request, if there is one. Only a clock may have moved on."""

    def __init__(
        self, replies: KeptReplies, kind: str, model: Any, messages: list[BaseMessage], options: dict[str, Any]
    ) -> None:
        self.reply: Any = None
        self.seconds = 0.0
        self._replies, self._started, self._request = replies, time.perf_counter(), ""
        self._run_id = getattr(options.get("run_manager"), "run_id", None)
        system = (str(message.content) for message in messages if isinstance(message, SystemMessage))
        self._clocks = {clock for text in system for clock in CLOCK.findall(text)}
        # Whatever cannot be described or pickled is only asked for again.
        with suppress(Exception):
            sent = model._get_llm_string(**{name: value for name, value in options.items() if name != "run_manager"})
            self._request = _digest(kind + sent, messages)
            if kept := replies.take(self._request, self._clocks):
                self.reply, self.seconds = pickle.loads(kept.pickled), kept.seconds
                replies.reused += filter(None, [kept.usage])

    def keep(self, reply: Any) -> Any:
        """Copy a result or its chunks now, as the agent may change its message."""
        if self._request and self._replies.may_wait():
            with suppress(Exception):
                result = reply if isinstance(reply, ChatResult) else generate_from_stream(iter(reply))
                message, seconds = result.generations[0].message, time.perf_counter() - self._started
                clocks = frozenset(self._clocks.intersection(CLOCK.findall(_as_sent(message))))
                usage = self._replies.usage_of(self._run_id, message)
                self._replies.kept.append(KeptReply(self._request, pickle.dumps(reply), seconds, usage, clocks))
        return reply


def _digest(asked: str, messages: list[BaseMessage]) -> str:
    return sha256(ascii([asked, *map(_as_sent, messages)]).encode()).hexdigest()


def _as_sent(message: BaseMessage) -> str:
    text = str([getattr(message, field, None) for field in _SENT_FIELDS])
    return CLOCK.sub("", text) if isinstance(message, SystemMessage) else text
