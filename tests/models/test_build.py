"""Tests building a chat model from its name, and where API keys go."""

import asyncio
import os
import socket

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from model_server import ModelServer

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import Masker
from evaluator_agent.models.build import chat_model, endpoint_model, split_provider
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.model_specs import ModelSpec


@pytest.mark.parametrize(
    ("given", "sent", "temperature"),
    [("qwen2.5:7b", "qwen2.5:7b", 0), ("openai:gpt-4o", "gpt-4o", 0), ("o3", "o3", None), ("gpt-5", "gpt-5", None)],
)
def test_names_and_pinned_temperature(model_server, given, sent, temperature):
    chat_model(given).invoke("hi")
    assert (model_server.requests[0]["model"], model_server.requests[0].get("temperature")) == (sent, temperature)


def test_calls_go_through_the_proxy_that_the_environment_names(model_server, monkeypatch, caplog):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", os.environ["OPENAI_BASE_URL"].removesuffix("/v1"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        model = chat_model("m")
        model.invoke("hi")
        asyncio.run(model.ainvoke("hi"))
    assert len(model_server.requests) == 2 and "proxy" not in caplog.text


def test_a_model_checks_certificates_with_the_file_that_the_environment_names_now(model_server, monkeypatch):
    chat_model("m")
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with pytest.raises(EvaluatorError, match="FileNotFoundError"):
        chat_model("m")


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
    assert Masker().text("another-secret-value").startswith("[api key ")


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
        ({"model": "cohere:command"}, "pip install (-U )?langchain-cohere"),
        ({"model": "openai:"}, "names no model"),
    ],
)
def test_a_bad_set_up_names_its_fix(spec, message):
    with pytest.raises(EvaluatorError, match=message):
        chat_model(ModelSpec(**spec))


def test_an_agents_endpoint_gets_a_key_by_the_same_rule(model_server, monkeypatch):
    def key(url, **fields):
        return endpoint_model(Endpoint(url=url, model="bot", **fields)).root_client.api_key

    monkeypatch.setenv("OTHER", "another-secret-value")
    with ModelServer() as elsewhere:
        assert key(model_server.url + "/chat/completions") == model_server.key
        assert key(elsewhere.url) == "none"
        assert key(elsewhere.url, api_key_env="OTHER") == "another-secret-value"


def test_a_prefix_is_a_provider_only_if_langchain_can_build_it():
    """A contract test of `_parse_model`, for which there is no public API."""
    assert split_provider("anthropic:claude:v1") == ("anthropic", "claude:v1")
    assert split_provider("bedrock_converse:nova") == ("bedrock_converse", "nova")
    for name in ("qwen2.5:7b", "gpt-oss:20b", "mistral:7b", "deepseek-r1:8b"):
        assert split_provider(name) == ("openai", name)
