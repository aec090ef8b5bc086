import socket

import openai
import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.exceptions import ModelAuthenticationError, ModelRateLimitError
from langchain_core.globals import set_llm_cache
from model_server import Failure

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import Masker
from evaluator_agent.models.build import chat_model
from evaluator_agent.models.errors import provider_failure
from evaluator_agent.suite.model import ModelSpec


def failure_of(model):
    with pytest.raises(openai.APIError) as caught:
        model.invoke("hi")
    return caught.value


@pytest.mark.parametrize(
    ("given", "sent", "temperature"),
    [("qwen2.5:7b", "qwen2.5:7b", 0), ("openai:gpt-4o", "gpt-4o", 0), ("o3", "o3", None), ("gpt-5", "gpt-5", None)],
)
def test_names_and_pinned_temperature(model_server, given, sent, temperature):
    chat_model(given).invoke("hi")
    assert (model_server.requests[0]["model"], model_server.requests[0].get("temperature")) == (sent, temperature)


def test_langchains_cache_never_answers(model_server):
    set_llm_cache(InMemoryCache())
    try:
        model = chat_model("m")
        model.invoke("hi")
        model.invoke("hi")
    finally:
        set_llm_cache(None)
    assert len(model_server.requests) == 2


def test_the_usual_key_goes_only_to_the_usual_endpoint(model_server, monkeypatch):
    def key(**spec):
        return chat_model(ModelSpec(model="m", **spec)).root_client.api_key

    monkeypatch.setenv("OTHER", "another-secret-value")
    elsewhere = "http://localhost:1/v1"
    assert key() == key(base_url=model_server.url + "/") == model_server.key
    assert key(base_url=elsewhere) != model_server.key
    assert key(base_url=elsewhere, api_key_env="OTHER") == "another-secret-value"
    assert Masker().text("another-secret-value") == "[api key]"


def test_the_documented_variable_wins(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "http://localhost:1/v1")
    assert chat_model("m").openai_api_base == model_server.url


def test_an_endpoint_of_ones_own_needs_no_key(model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    model_server.reply = lambda request: "hello"
    assert chat_model("m").invoke("hi").text == "hello"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"model": "m"}, "Set OPENAI_API_KEY"),
        ({"model": "m", "api_key_env": "UNSET_VARIABLE"}, "UNSET_VARIABLE, which is not set"),
        ({"model": "m", "api_key_env": "sk-pasted-key"}, "not a key"),
        ({"model": "m", "base_url": "localhost:8000"}, "http://localhost:8000/v1"),
        ({"model": "upstage:solar"}, "pip install langchain-upstage"),
        ({"model": "openai:"}, "names no model"),
    ],
)
def test_a_bad_set_up_names_its_fix(spec, message):
    with pytest.raises(EvaluatorError, match=message):
        chat_model(ModelSpec(**spec))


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


def test_errors_of_the_bare_sdk_and_of_langchain_count(model_server):
    model_server.reply = lambda request: Failure(403)
    with pytest.raises(openai.APIError) as caught:
        openai.OpenAI().chat.completions.create(model="m", messages=[])
    assert provider_failure(caught.value).fatal
    assert provider_failure(ModelAuthenticationError("no")).fatal
    assert provider_failure(ModelRateLimitError("slow down")).rate_limited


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
