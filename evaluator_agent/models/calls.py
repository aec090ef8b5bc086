"""Asks a model for a structured reply, retrying through rate limits, outages and unreadable replies."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, describe
from evaluator_agent._util.language import use_language
from evaluator_agent._util.masking import Masker, remember_request_keys
from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.models.build import model_name, without_streaming
from evaluator_agent.models.errors import ProviderFailure, is_context_overflow, is_temperature_refused, model_failure
from evaluator_agent.models.limiter import AdaptiveLimiter
from evaluator_agent.models.replies import UnreadableReply
from evaluator_agent.models.reply_checks import finish_reason, hit_token_limit, reply_failure
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.text import reply_text, shorten
from evaluator_agent.trajectory.usage import add_usage, usage_of_reply

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

T = TypeVar("T")
Cause = Literal[
    "unreadable", "empty", "rejected", "refused", "overflow", "outage", "timeout", "unreachable", "rate limit"
]
Role = Literal["judge", "proposer", "model"]

_UNUSABLE: dict[Role, str] = {
    "judge": N_("The judge '{name}' cannot be used."),
    "proposer": N_("The proposer '{name}' cannot be used."),
    "model": N_("The model '{name}' cannot be used."),
}
# Any other cause would only come again, so it gets one attempt.
ATTEMPTS = {"unreadable": 3, "empty": 5, "rejected": 3, "outage": 8, "timeout": 3, "unreachable": 3}
# How long a rate limit may last with no call answered. It is longer than a provider's window of one minute.
RATE_LIMIT_SECONDS = 75.0
LONGEST_RETRY_AFTER = 300.0
FIRST_WAIT, LONGEST_WAIT = 0.1, 8.0
_FIRST_CONCURRENCY = 8  # so a wrong key costs only this many calls
# After this many prompts in a row are lost to outages, each gets two attempts, until one is answered.
_LOST_BEFORE_DOWN = 3
# After this many calls are rejected and none is answered, a plain prompt tells whether any can be.
_REJECTIONS_BEFORE_PROBE = 12
_PROBE = "Reply with the word OK."
_MAX_REPLY_CHARS = 100_000
_MAX_RAW_CHARS = 4_000
_jitter = random.Random()


class Prompt(Struct, frozen=True, omit_defaults=True):
    instructions: str  # the system message
    question: str  # the user message
    images: tuple[str, ...] = ()  # data URLs, sent after the question

    @property
    def content(self) -> str | list[Any]:
        """The user message in OpenAI's form, which LangChain's other providers take too."""
        images = [{"type": "image_url", "image_url": {"url": url}} for url in self.images]
        return [{"type": "text", "text": self.question}, *images] if images else self.question


class CallFailed(Exception):
    """A prompt got no usable reply. `raw` is the last reply, or None if the model gave none."""

    def __init__(self, cause: Cause, message: str, raw: str | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.cause, self.raw, self.retry_after = cause, raw, retry_after


def read_reply(text: str, finish: str, read: Callable[[str, str], T], question: str) -> T:
    """Returns `read(text, question)`. Raises CallFailed for a reply that is empty, cut off or unreadable."""
    if not text.strip():
        raise CallFailed("empty", t("The reply was empty."), raw="")
    try:
        if hit_token_limit(finish) or len(text) > _MAX_REPLY_CHARS:
            raise UnreadableReply(t("it ran past the limit on its length"))
        return read(text, question)
    except UnreadableReply as error:
        raw = shorten(text, _MAX_RAW_CHARS)
        raise CallFailed("unreadable", t("The reply could not be read: {error}.", error=error), raw) from error


class StructuredCaller:
    """Calls one model, and keeps its rate limit and its count of calls and tokens.

    Args:
        role: What error messages call the model.
        name: The model's name in messages and in `usage`, if not the name that it gives itself.
        timeout: Seconds for one call. Without it, only the model's own time-out applies.
        concurrency: The most calls at once.
        reminder: Added to the prompt on a retry after a time-out or an unreadable reply.
    """

    def __init__(
        self,
        model: "Runnable[Any, Any]",
        role: Role,
        *,
        name: str | None = None,
        timeout: float | None = None,
        concurrency: int = 1,
        reminder: str = "Reply with only the JSON object. Keep it short.",
    ) -> None:
        self.name = name or model_name(model)
        self.calls = 0
        self._model = without_streaming(model)
        self.usage = ModelUse(self.name, self._sampling())
        self._role, self._timeout, self._reminder = role, timeout, reminder
        self._masker = Masker()
        self._limiter = AdaptiveLimiter(_FIRST_CONCURRENCY, concurrency)
        self._rate_limit_deadline: float | None = None
        self.has_answered = False  # whether any call got a reply, readable or not
        self._lost_in_a_row = self._rejections = 0
        self._fatal_message: str | None = None

    async def ask(self, prompt: Prompt, read: Callable[[str, str], T], *, retry_unreadable: bool = True) -> T:
        """Sends the prompt and returns `read(reply, prompt.question)`, which may raise UnreadableReply.

        Raises CallFailed when the attempts run out, and EvaluatorError if no prompt can succeed, as with a wrong key.
        """
        from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

        messages = [SystemMessage(prompt.instructions), HumanMessage(prompt.content)]
        failures: Counter[Cause] = Counter()
        while True:
            try:
                reply = await self._call(messages.copy())
                return self._read(reply, read, prompt.question)
            except CallFailed as failure:
                failures[failure.cause] += 1
                if failure.cause == "rejected" and not self.has_answered:
                    await self._count_rejection(messages[0])
                if self._should_give_up(failure, failures[failure.cause]):
                    if failure.cause == "unreachable":
                        raise self._fatal(str(failure)) from failure
                    raise
                if failure.cause == "timeout":  # the model may have been writing all that time
                    messages[0] = SystemMessage(f"{prompt.instructions}\n{self._reminder}")
                if failure.raw is None:
                    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(failures.total(), 10)) * _jitter.uniform(0.5, 1)
                    await asyncio.sleep(max(failure.retry_after, backoff))
                elif not retry_unreadable:
                    raise
                elif failure.raw:  # at temperature 0, the same messages would get the same reply
                    complaint = self._complaint(reply, read, prompt.question)
                    messages += [AIMessage(failure.raw), HumanMessage(f"{complaint} {self._reminder}")]

    async def _count_rejection(self, instructions: Any) -> None:
        """Stops a model that rejects everything, but not one that has only met prompts which it will not take."""
        from langchain_core.messages import HumanMessage

        self._rejections += 1
        if self._rejections % _REJECTIONS_BEFORE_PROBE == 0:
            try:
                await self._call([instructions, HumanMessage(_PROBE)])
            except CallFailed as failure:
                if failure.cause == "rejected" and not self.has_answered:
                    raise self._fatal(t("It has refused every call. {failure}", failure=failure)) from failure

    def _sampling(self) -> dict[str, Any]:
        temperature = getattr(self._model, "temperature", None)
        return {} if temperature is None else {"temperature": temperature}

    def _should_give_up(self, failure: CallFailed, attempts: int) -> bool:
        cause = failure.cause
        if cause == "rate limit":
            exhausted = self._past_rate_limit_deadline()
        elif cause == "unreachable" and self.has_answered:
            exhausted = attempts >= ATTEMPTS["outage"]  # the address is right, so the server may be back soon
        elif cause in ("outage", "timeout"):
            exhausted = attempts >= (2 if self._lost_in_a_row >= _LOST_BEFORE_DOWN else ATTEMPTS[cause])
            self._lost_in_a_row += exhausted
        else:
            exhausted = attempts >= ATTEMPTS.get(cause, 1)
        return exhausted or failure.retry_after > LONGEST_RETRY_AFTER

    def _past_rate_limit_deadline(self) -> bool:
        return self._rate_limit_deadline is not None and time.monotonic() > self._rate_limit_deadline

    def _read(self, reply: Any, read: Callable[[str, str], T], question: str) -> T:
        text = self._masker.text(reply_text(getattr(reply, "content", reply)))
        return read_reply(text, finish_reason(reply), read, question)

    def _complaint(self, reply: Any, read: Callable[[str, str], T], question: str) -> str:
        """What is wrong with a reply, for the model. It is read again in English, whatever the user's language."""
        with use_language("en"):
            try:
                self._read(reply, read, question)
            except CallFailed as failure:
                return str(failure)
        return ""

    async def _call(self, messages: list[Any]) -> Any:
        async with self._limiter.slot() as generation:
            if self._fatal_message:
                raise EvaluatorError(self._fatal_message)
            self.calls += 1
            try:
                async with asyncio.timeout(self._timeout):
                    reply = await self._model.ainvoke(messages)
            except Exception as error:  # each provider has exceptions of its own
                failure = self._handle_error(error)
                if failure.cause == "rate limit":
                    await self._slow_down(generation, failure)
                elif failure.cause == "timeout":  # a small server queues what it cannot serve
                    self._limiter.back_off(generation)
                raise failure from error
            self._limiter.grow()
        self.has_answered, self._rate_limit_deadline, self._lost_in_a_row = True, None, 0
        self.usage.params = self._sampling()  # a refused temperature has been dropped by now
        used = usage_of_reply(self.name, self.usage.params, getattr(reply, "usage_metadata", None))
        if used.input_tokens is not None:  # a reply that reports nothing must not erase what a budget counts
            self.usage = used if self.usage.input_tokens is None else add_usage([self.usage], [used])[0]
        if withheld := reply_failure(messages, reply):
            raise self._call_failed(withheld)
        return reply

    async def _slow_down(self, generation: int, failure: CallFailed) -> None:
        if self._rate_limit_deadline is None:
            self._rate_limit_deadline = time.monotonic() + failure.retry_after + RATE_LIMIT_SECONDS
        at_minimum = self._limiter.limit == 1
        self._limiter.back_off(generation)
        if at_minimum and failure.retry_after <= LONGEST_RETRY_AFTER and not self._past_rate_limit_deadline():
            # Even one call at a time is too many. Waiting inside the slot holds the others back too.
            await asyncio.sleep(max(failure.retry_after, FIRST_WAIT))
            failure.retry_after = 0

    def _handle_error(self, error: Exception) -> CallFailed:
        """Classifies a call's exception, and drops a temperature that the model refuses. Raises a fatal one."""
        remember_request_keys(error)
        if self._timeout and isinstance(error, TimeoutError):
            # Only a judge has this setting.
            advice = t("Raise the judge's `timeout`.") if self._role == "judge" else ""
            return CallFailed(
                "timeout", sentences([t("No reply came in {seconds} s.", seconds=f"{self._timeout:g}"), advice])
            )
        if failure := model_failure(error):
            if failure.fatal:
                raise self._fatal(self._masker.text(failure.message)) from error
            return self._call_failed(failure)
        detail = self._masker.text(describe(error))[:500]
        if is_context_overflow(error):
            return CallFailed("overflow", t("The call failed. {detail}", detail=detail))
        if is_temperature_refused(error) and self._sampling():  # a caller's own model object does not adapt
            self._model = self._model.model_copy(update={"temperature": None})  # type: ignore[attr-defined]
        return CallFailed("rejected", t("The call failed. {detail}", detail=detail))

    def _call_failed(self, failure: ProviderFailure) -> CallFailed:
        causes: dict[Cause, bool] = {
            "overflow": failure.prompt_cut,
            "refused": failure.refused,
            "rate limit": failure.rate_limited,
            "unreachable": failure.unreachable,
            "timeout": failure.timed_out,
        }
        cause: Cause = next((cause for cause, holds in causes.items() if holds), "outage")
        return CallFailed(cause, self._masker.text(failure.message), None, failure.retry_after or 0)

    def _fatal(self, message: str) -> EvaluatorError:
        """Makes every later call fail too, without a request."""
        self._fatal_message = sentences([t(_UNUSABLE[self._role], name=self.name), message])
        return EvaluatorError(self._fatal_message)
