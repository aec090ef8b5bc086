"""Passes a command-line host's model calls on to the provider, adding the key, which thus never enters the sandbox."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace
from openai import DefaultHttpxClient

from evaluator_agent._util.language import use_language
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import current_language
from evaluator_agent.execution.trial_context import TrialContext
from evaluator_agent.models.errors import (
    NoAnswer,
    ProviderFailure,
    describe_model_error,
    is_context_overflow,
    model_failure,
)
from evaluator_agent.skills.hosts.loopback import HttpReply, HttpRequest, refusal
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.hosted import hosted_tool_name
from evaluator_agent.trajectory.readers.assembly import usage_sum

# The hosts would go on retrying until the trial's time is up.
MAX_FAILURES_IN_A_ROW = 3
_OWN_HEADERS = ("host", "connection", "content-length", "accept-encoding", "authorization", "x-api-key")
_REPLY_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "x-codex-turn-state")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ModelAccess(NamedTuple):
    name: str
    url: str
    headers: Mapping[str, str]  # with the key
    prefix: str  # of the provider's environment variables
    path: str  # of a model call
    other_paths: tuple[str, ...] = ()  # what else the host may ask of the provider


class Forwarder:
    """Serves one trial, and counts its model calls and tokens. Raises TrialEnded once it is over."""

    def __init__(self, model: ModelAccess, trial: TrialContext, seconds: float) -> None:
        self._model, self._trial, self._seconds = model, trial, seconds
        self.calls = 0  # in this turn
        self._failures = 0
        self._language = current_language()  # the user's; the host is answered in English

    def forward(self, request: HttpRequest) -> HttpReply:
        """The skill's commands can send requests too, so only calls to this one model get through."""
        model, trial, path = self._model, self._trial, request.path.partition("?")[0]
        if path not in (model.path, *model.other_paths):
            return refusal("Only model calls are passed on.", 404)
        if request.body.get("mcp_servers") or any(map(hosted_tool_name, request.body.get("tools") or ())):
            return refusal("Tools that the provider runs would reach the network, and are not passed on.")
        self.calls += path == model.path
        if self.calls > trial.config["recursion_limit"]:
            trial.end_at_step_limit()
        trial.raise_if_ended()
        try:
            reply = self._send(request)
        except _Refused as error:
            self._note_failure(error)
            return error.reply
        except Exception as error:  # the HTTP client has exceptions of its own
            self._note_failure(error)
            return refusal(describe_model_error(error), 502)
        if path == model.path:
            self._failures, trial.recording.model_error = 0, None
            trial.recording.count_usage(_usage(model.name, reply.content))
        return reply

    def _send(self, request: HttpRequest) -> HttpReply:
        headers = {name: value for name, value in request.headers.items() if name not in _OWN_HEADERS}
        headers |= self._model.headers
        content = json.dumps(request.body | {"model": self._model.name})
        with (
            DefaultHttpxClient(timeout=self._seconds, follow_redirects=False) as client,
            client.stream("POST", self._model.url + request.path, headers=headers, content=content) as response,
        ):
            chunks = []
            for chunk in response.iter_bytes():
                self._trial.raise_if_ended()  # hanging up spares the rest of the reply's tokens
                chunks.append(chunk)
        kept = {name: response.headers[name] for name in _REPLY_HEADERS if name in response.headers}
        if not response.is_success:
            # Some servers quote the key that they refuse.
            text = Masker().text(b"".join(chunks).decode(errors="replace"))
            raise _Refused(response, HttpReply(response.status_code, text.encode(), kept))
        return HttpReply(response.status_code, b"".join(chunks), kept)

    def _note_failure(self, error: Exception) -> None:
        """A provider's failure leaves the trial unscored, unless the host gets past it. A full context is no such."""
        trial = self._trial
        trial.raise_if_ended()
        with use_language(self._language):
            if (failure := model_failure(error)) is None and is_context_overflow(error):
                return
            failure = failure or ProviderFailure(describe_model_error(error), refused=True)
        failure = replace(failure, message=failure.message.replace("OPENAI_", self._model.prefix))
        self._failures += 1
        trial.recording.model_error = NoAnswer(failure)
        if failure.fatal or self._failures >= MAX_FAILURES_IN_A_ROW:
            trial.end("crashed", failure.message)


class _Refused(Exception):
    """An error status, with the attributes by which `model_failure` reads a model library's exception."""

    def __init__(self, response: Any, reply: HttpReply) -> None:
        super().__init__(f"Status {reply.status}: {reply.content.decode()[:300]}")
        self.reply, self.response, self.request = reply, response, response.request
        self.body = next(_json_objects(reply.content), None)


def _usage(name: str, content: bytes) -> ModelUse:
    """Anthropic's counts come in a stream's first event and are updated in its last. OpenAI's come in the last."""
    usage: dict[str, Any] = {}
    for event in _json_objects(content):
        counts = (event.get("message") or event.get("response") or event) if event.get("type") != "error" else {}
        usage |= {key: count for key, count in (counts.get("usage") or {}).items() if count}
    return usage_sum(name, usage, _INPUT_COUNTS, ("output_tokens",))


def _json_objects(content: bytes) -> Iterator[dict[str, Any]]:
    """A reply's JSON, or that of each event in its stream."""
    events = [line.removeprefix(b"data:") for line in content.splitlines() if line.startswith(b"data:")]
    for text in events or [content]:
        with suppress(ValueError):
            if isinstance(data := json.loads(text), dict):
                yield data
