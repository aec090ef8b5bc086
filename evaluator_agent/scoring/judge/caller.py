"""Gets a readable answer from one model, through its failures."""

import asyncio
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.masking import Masker, remember_request_keys
from evaluator_agent.models.errors import ProviderFailure, provider_failure
from evaluator_agent.models.limiter import AdaptiveLimiter
from evaluator_agent.scoring.judge.models import JudgeModel
from evaluator_agent.scoring.judge.prompt import BE_BRIEF, Prompt
from evaluator_agent.scoring.judge.reply import Unreadable
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.text import message_text, shorten

T = TypeVar("T")
Trouble = Literal["unreadable", "empty", "outage", "timeout", "unreachable", "rate limit", "too long"]

ATTEMPTS: dict[Trouble, int] = {"unreadable": 3, "empty": 5, "outage": 8, "timeout": 3, "unreachable": 3, "too long": 1}
# Longer than a provider's window of one minute. Any answer, to any call, starts it again.
RATE_LIMIT_PATIENCE = 75.0
LONGEST_RETRY_AFTER = 300.0
FIRST_WAIT, LONGEST_WAIT = 0.1, 8.0
# After this many questions in a row are lost to the provider, each gets two attempts, until one is answered.
_LOST_BEFORE_DOWN = 3
_REFUSALS_BEFORE_FATAL = 12
_MAX_REPLY_CHARS = 100_000
_MAX_RAW_CHARS = 4_000
_OVERFLOW = re.compile(r"ContextOverflow|context.(length|size|window)|too long|input length|code: 413", re.IGNORECASE)
_jitter = random.Random()


class NoAnswer(Exception):
    """Why a model gave no answer, and its last reply if there was one."""

    def __init__(self, trouble: Trouble, message: str, raw: str | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.trouble, self.raw, self.retry_after = trouble, raw, retry_after


class Caller:
    """One member of the judge, with its own rate limit and its own count of calls and tokens."""

    def __init__(self, member: JudgeModel, timeout: float, concurrency: int) -> None:
        self.member = member
        self.calls = 0
        self.usage = ModelUse(member.name, {} if member.temperature is None else {"temperature": member.temperature})
        self._model = member.model
        self._timeout = timeout
        self._masker = Masker()
        self._throttle = AdaptiveLimiter(concurrency)
        self._patient_until: float | None = None
        self._has_answered = False
        self._lost_in_a_row = self._refusals = 0
        self._fatal: str | None = None

    async def ask(self, prompt: Prompt, read: Callable[[str, str], T], *, insist: bool = True) -> T:
        """What `read` makes of the reply and the question. Raises NoAnswer, or EvaluatorError if the run must stop."""
        from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

        opening = [SystemMessage(prompt.instructions), HumanMessage(prompt.question)]
        correction: list[Any] = []
        troubles: Counter[Trouble] = Counter()
        while True:
            try:
                return await self._attempt(opening + correction, lambda text: read(text, prompt.question))
            except NoAnswer as failure:
                troubles[failure.trouble] += 1
                self._give_up_if_due(failure, troubles[failure.trouble])
                if failure.trouble == "timeout":  # the model may have been writing all that time
                    opening[0] = SystemMessage(f"{prompt.instructions}\n{BE_BRIEF}")
                if failure.raw is None:
                    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(troubles.total(), 10)) * _jitter.uniform(0.5, 1)
                    await asyncio.sleep(max(failure.retry_after, backoff))
                elif not insist:
                    raise
                elif failure.raw:
                    # At temperature 0, the same question would get the same reply.
                    again = f"{failure} {BE_BRIEF}"
                    correction += [AIMessage(failure.raw), HumanMessage(again)]

    def _give_up_if_due(self, failure: NoAnswer, times: int) -> None:
        trouble = failure.trouble
        if trouble == "rate limit":
            due = self._out_of_patience()
        elif trouble == "unreachable" and self._has_answered:
            due = times >= ATTEMPTS["outage"]  # the address is right, so the server may be back soon
        elif trouble in ("outage", "timeout"):
            due = times >= (2 if self._lost_in_a_row >= _LOST_BEFORE_DOWN else ATTEMPTS[trouble])
            self._lost_in_a_row += due
        else:
            due = times >= ATTEMPTS[trouble]
        if due or failure.retry_after > LONGEST_RETRY_AFTER:
            raise self._stop(str(failure)) if trouble == "unreachable" else failure

    def _out_of_patience(self) -> bool:
        return self._patient_until is not None and time.monotonic() > self._patient_until

    async def _attempt(self, messages: list[Any], read: Callable[[str], T]) -> T:
        reply = await self._call(messages)
        text = message_text(getattr(reply, "content", reply))
        metadata = getattr(reply, "response_metadata", {})
        if not text.strip():
            raise NoAnswer("empty", "The reply was empty.", raw="")
        try:
            ending = str(metadata.get("finish_reason") or metadata.get("stop_reason") or metadata.get("done_reason"))
            if ending.lower() in ("length", "max_tokens") or len(text) > _MAX_REPLY_CHARS:
                raise Unreadable("it ran past the limit on its length")
            return read(self._masker.text(text))
        except Unreadable as error:
            raw = shorten(self._masker.text(text), _MAX_RAW_CHARS)
            raise NoAnswer("unreadable", f"The reply could not be read: {error}.", raw) from error

    async def _call(self, messages: list[Any]) -> Any:
        from langchain_core.runnables.config import var_child_runnable_config

        async with self._throttle.slot() as ticket:
            if self._fatal:
                raise EvaluatorError(self._fatal)
            self.calls += 1
            # Otherwise the call inherits the callbacks, stream and settings of the graph that it runs in.
            inherited = var_child_runnable_config.set(None)
            try:
                async with asyncio.timeout(self._timeout):
                    reply = await self._model.ainvoke(messages)
            except Exception as error:
                failure = self._explain(error)
                if failure.trouble == "rate limit":
                    await self._slow_down(ticket, failure)
                elif failure.trouble == "timeout":  # a small server queues what it cannot serve
                    self._throttle.refused(ticket)
                raise failure from error
            finally:
                var_child_runnable_config.reset(inherited)
            self._throttle.answered()
        self._has_answered, self._patient_until, self._lost_in_a_row = True, None, 0
        if used := getattr(reply, "usage_metadata", None):
            self.usage.input_tokens = (self.usage.input_tokens or 0) + used["input_tokens"]
            self.usage.output_tokens = (self.usage.output_tokens or 0) + used["output_tokens"]
        return reply

    async def _slow_down(self, ticket: int, failure: NoAnswer) -> None:
        self._patient_until = self._patient_until or time.monotonic() + failure.retry_after + RATE_LIMIT_PATIENCE
        alone = self._throttle.limit == 1
        self._throttle.refused(ticket)
        if alone and failure.retry_after <= LONGEST_RETRY_AFTER and not self._out_of_patience():
            # Even one call at a time is too many. Waiting inside the slot holds the others back too.
            await asyncio.sleep(max(failure.retry_after, FIRST_WAIT))
            failure.retry_after = 0

    def _explain(self, error: Exception) -> NoAnswer:
        remember_request_keys(error)
        said = self._masker.text(describe(error))[:500]
        if isinstance(error, TimeoutError):
            return NoAnswer("timeout", f"No reply came in {self._timeout:g} s. Raise the judge's `timeout`.")
        if found := provider_failure(error):
            message = self._masker.text(found.message)
            if found.fatal:
                raise self._stop(message) from error
            return NoAnswer(_trouble(found), message, retry_after=found.retry_after or 0)
        if "temperature" in said.lower() and getattr(self._model, "temperature", None) is not None:
            self._model = self._model.model_copy(update={"temperature": None})  # type: ignore[attr-defined]
            self.usage.params = {}
        elif not self._has_answered and not _OVERFLOW.search(said):
            self._refusals += 1
            if self._refusals >= _REFUSALS_BEFORE_FATAL:
                raise self._stop(f"It has refused every call. {said}") from error
        return NoAnswer("too long" if _OVERFLOW.search(said) else "unreadable", f"The call failed. {said}")

    def _stop(self, message: str) -> EvaluatorError:
        self._fatal = f"The judge '{self.member.name}' cannot be used. {message}"
        return EvaluatorError(self._fatal)


def _trouble(found: ProviderFailure) -> Trouble:
    if found.rate_limited:
        return "rate limit"
    return "unreachable" if found.unreachable else "timeout" if found.timed_out else "outage"
