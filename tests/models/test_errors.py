"""Tests how the errors of model providers are classified."""

import socket

import openai
import pytest
from langchain_core import exceptions
from model_server import Failure, Handler
from versions import needs_name

from evaluator_agent.models.build import chat_model
from evaluator_agent.models.errors import is_context_overflow, is_temperature_refused, provider_failure
from evaluator_agent.suite.model_specs import ModelSpec


def failure_of(model):
    with pytest.raises(openai.APIError) as caught:
        model.invoke("hi")
    return caught.value


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (Failure(401), (True, False, None)),
        (Failure(404), (True, False, None)),
        (Failure(429, "insufficient_quota"), (True, False, None)),
        (Failure(429, headers={"retry-after": "2"}), (False, True, 2)),
        (Failure(503), (False, False, None)),
    ],
)
def test_a_providers_failure_is_found_behind_other_exceptions(model_server, failure, expected):
    model_server.reply = lambda request: failure
    wrapper = RuntimeError("the agent's own")
    wrapper.__cause__ = ExceptionGroup("tasks", [failure_of(chat_model("m", retries=0))])
    found = provider_failure(wrapper)
    assert (found.fatal, found.rate_limited, found.retry_after) == expected


def test_errors_of_the_bare_sdk_count(model_server):
    model_server.reply = lambda request: Failure(403)
    with pytest.raises(openai.APIError) as caught:
        openai.OpenAI().chat.completions.create(model="m", messages=[])
    assert provider_failure(caught.value).fatal


@needs_name(exceptions, "ModelRateLimitError")
def test_langchains_own_errors_count():
    assert provider_failure(exceptions.ModelAuthenticationError("no")).fatal
    assert provider_failure(exceptions.ModelRateLimitError("slow down")).rate_limited


def test_a_closed_port_is_unreachable_and_a_silent_one_times_out():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        spec = ModelSpec(model="m", base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
        assert provider_failure(failure_of(chat_model(spec, retries=0))).unreachable
        ours.listen()
        silent = provider_failure(failure_of(chat_model(spec, retries=0, timeout=0.2)))
    assert (silent.timed_out, silent.unreachable) == (True, False)


def test_other_failures_are_not_outages(model_server):
    model_server.reply = lambda request: Failure(400, "bad tool schema")
    assert provider_failure(failure_of(chat_model("m"))) is None
    assert provider_failure(ConnectionError("a tool's database is down")) is None
    assert provider_failure(TimeoutError()) is None


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (400, {"code": "context_length_exceeded"}, "overflow"),
        (400, {"type": "exceed_context_size_error"}, "overflow"),
        (413, {}, "overflow"),
        (400, {"message": "This model's maximum context length is 4096 tokens."}, "overflow"),
        (400, {"param": "temperature"}, "temperature"),
        (400, {"message": "Invalid temperature: only 1 is allowed."}, "temperature"),
        (400, {"param": "top_p", "message": "Use temperature instead."}, None),
        (429, {"code": "insufficient_quota"}, "fatal"),
        (400, {"message": "Your credit balance is too low."}, "fatal"),
        (400, {}, None),
    ],
)
def test_a_refusal_is_classified_by_its_fields_or_else_its_message(model_server, status, body, expected):
    class Refusing(Handler):
        def send_json(self, *_):
            super().send_json(status, {"error": {"message": "no"} | body}, {})

    model_server.RequestHandlerClass = Refusing
    error = failure_of(chat_model("m", retries=0))
    found = {
        "overflow": is_context_overflow(error),
        "temperature": is_temperature_refused(error),
        "fatal": (failure := provider_failure(error)) and failure.fatal,
    }
    assert [kind for kind in found if found[kind]] == ([expected] if expected else [])


@needs_name(exceptions, "ContextOverflowError")
def test_langchains_overflow_error_needs_no_message():
    assert is_context_overflow(exceptions.ContextOverflowError())
