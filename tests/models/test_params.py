"""Tests that `params` reach every model that the evaluator builds."""

import json
from pathlib import Path

import pytest
from judging import conversation, judge_of
from model_server import GOOD_VERDICT

from evaluator_agent import EvaluatorError, Shadow, evaluate, evaluate_skill, improve, score
from evaluator_agent.models.build import chat_model, model_and_judge
from evaluator_agent.models.params import parse_params
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.testing import ScriptedChatModel

JUDGED = [{"id": "a", "task_description": "Hi.", "expected_result": "A greeting."}]
OFF = {"enable_thinking": False}


def greet(messages):
    return "Hello."


def sent(server, name="enable_thinking"):
    return {request["model"]: request.get(name, "unset") for request in server.requests}


@pytest.fixture
def files():
    model = "from evaluator_agent.testing import ScriptedChatModel\nmodel = ScriptedChatModel(['Hi.'])\n"
    Path("agent.py").write_text(model + "def agent(messages):\n    return open('prompt.txt').read()\n")
    Path("prompt.txt").write_text("Hello.")
    Path("suite.json").write_text(json.dumps({"agent": "agent.py:agent", "rounds": 1, "cases": JUDGED}))
    Path("log.jsonl").write_text(json.dumps({"messages": conversation()}))


def test_keys_nest_and_values_are_json_or_text():
    pairs = ["a.b=false", "a.c=[1]", 'a={"d": null}', "effort=low", "top_p=0.5", "url=x=y", "think=False"]
    expected = {"a": {"b": False, "c": [1], "d": None}, "effort": "low", "top_p": 0.5, "url": "x=y", "think": False}
    assert parse_params(pairs) == expected


@pytest.mark.parametrize("pair", ["effort", "=1", "a..b=1", "extra_body={enable_thinking: false}"])
def test_a_malformed_pair_is_refused(pair):
    with pytest.raises(EvaluatorError, match="--model-param"):
        parse_params([pair])


def test_a_field_of_the_client_is_set_and_any_other_goes_into_the_body(model_server):
    params = {"extra_body": {"a": 1}, "b": 2, "reasoning_effort": "low", "temperature": None}
    chat_model(ModelSpec(model="m", params=params)).invoke("Hi.")
    [request] = model_server.requests
    assert (request["a"], request["b"], request["reasoning_effort"], "temperature" in request) == (1, 2, "low", False)


def test_the_suite_gives_params_to_each_of_its_models(model_server):
    panel = [
        "shares",
        {"model": "own", "params": {"enable_thinking": True}},
        {"model": "apart", "base_url": model_server.url},
    ]
    suite = {
        "agent": {"url": model_server.url, "model": "agent", "params": {"enable_thinking": "agent's"}},
        "judge": {"model": "judge", "params": {"extra_body": {"seed": 1}, **OFF}, "panel": panel},
        "simulated_user": {"model": "user", "params": {"enable_thinking": "user's"}},
        "cases": [{"id": "a", "user": {"goal": "Be greeted.", "max_turns": 1}, "expected_result": "A greeting."}],
    }
    evaluate(None, suite, rounds=1)
    expected = {"agent": "agent's", "user": "user's", "judge": False, "shares": False, "own": True, "apart": "unset"}
    assert sent(model_server) == expected

    evaluate(None, suite, rounds=1, params={"enable_thinking": 7})
    assert sent(model_server) == dict.fromkeys(expected, 7) | {"agent": "agent's"}

    evaluate(greet, suite | {"simulated_user": None, "judge": {"model": "both", "params": OFF}}, rounds=1)
    assert [request["enable_thinking"] for request in model_server.requests[-2:]] == [False, False]


@pytest.mark.parametrize(
    "arguments",
    [
        "run suite.json --judge m",
        "score log.jsonl --judge m",
        "audit suite.json --judge m",
        "shadow log.jsonl --agent agent.py:model --judge m",
        "skill demo --model m --rounds 1 --judge drafter",
        "chat Hi --model m",
    ],
)
def test_the_option_reaches_every_request_of_a_command(cli, model_server, files, skill, arguments):
    done = cli(*arguments.split(), "--model-param", "extra_body.enable_thinking=false")
    assert {request.get("enable_thinking") for request in model_server.requests} == {False}, done.stderr


def test_improve_gives_them_to_its_proposer_and_to_the_judge_of_each_retest(model_server, files):
    cases = [JUDGED[0] | {"id": number, "task_description": f"Hi {number}."} for number in range(8)]
    suite = {"agent": "agent.py:agent", "rounds": 1, "tunable": "prompt.txt", "cases": cases}
    Path("suite.json").write_text(json.dumps(suite))
    model_server.reply = lambda request: GOOD_VERDICT.replace("5", "1")
    improve("suite.json", "proposer", judge="judge", params=OFF, attempts=1)
    assert sent(model_server) == {"proposer": False, "judge": False}


def test_a_judge_at_another_provider_does_not_get_the_models_params():
    assert model_and_judge("m", "anthropic:claude", OFF) == (ModelSpec(model="m", params=OFF), "anthropic:claude")


def test_params_are_part_of_the_judges_identity_and_of_batch_requests(model_server, files):
    plain, empty, tuned = (judge_of(model="m", **more).fingerprint for more in ({}, {"params": {}}, {"params": OFF}))
    assert plain == empty != tuned

    score("log.jsonl", judge="m", params={"extra_body": OFF, "top_p": 0.5, "stream": True}, batch_out="out.jsonl")
    body = json.loads(Path("out.jsonl").read_text())["body"]
    assert body | {"messages": []} == {"model": "m", "messages": [], "temperature": 0, "top_p": 0.5, **OFF}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(greet, JUDGED, params=OFF), "none is named"),
        (lambda: evaluate_skill("demo", ScriptedChatModel(["Hi."]), params=OFF), "model object"),
        (lambda: Shadow(greet, greet, params=OFF), "none is named"),
        (lambda: evaluate(greet, JUDGED, judge="m", params={"base_url": "http://localhost:1"}), "cannot hold base_url"),
        (lambda: evaluate(greet, JUDGED, judge="m", params={"auth": "sk-proj-" + "aB3x" * 10}), "may hold no key"),
    ],
)
def test_params_that_cannot_apply_are_refused(model_server, skill, call, message):
    with pytest.raises(EvaluatorError, match=message):
        call()
