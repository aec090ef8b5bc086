"""Tests the judge behind a provider that limits its rate, fails or hangs."""

import asyncio
import random
import socket

import pytest
from judging import case, judge_of, lookup, opinion, verdict
from langchain_core.runnables import RunnableLambda
from model_server import Failure, rate_limited

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import run_sync
from evaluator_agent.models import calls
from evaluator_agent.testing import ScriptedChatModel


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_WAIT", 0.001)


def scores(judge, count):
    async def together():
        return await asyncio.gather(*(judge.grade(case(), lookup(f"Answer {n}")) for n in range(count)))

    return [each.scores and each.scores.correctness for each in run_sync(together())]


def test_a_limit_of_two_at_once_is_found_and_all_are_scored(model_server):
    model_server.reply = rate_limited(2, 0.02, verdict())
    judge = judge_of("m")
    assert scores(judge, 40) == [5] * 40
    assert judge.calls == len(model_server.requests) < 160


def test_a_third_of_calls_fail_and_all_are_scored(model_server):
    dice = {}

    def reply(request):
        question = request["messages"][1]["content"]
        roll = dice.setdefault(question, random.Random(question)).randrange(12)
        if roll == 3:
            raise ConnectionError("hang up with no reply")
        return [Failure(429), Failure(500), ""][roll] if roll < 3 else verdict()

    model_server.reply = reply
    assert scores(judge_of("m"), 60) == [5] * 60
    assert len(model_server.requests) > 75


@pytest.mark.parametrize("failure", [Failure(401), Failure(404), Failure(429, "insufficient_quota")])
def test_a_refusal_stops_the_run_and_nothing_more_is_sent(model_server, failure):
    model_server.reply = lambda request: failure._replace(message=f"{failure.message} {model_server.key}")
    judge = judge_of("m")
    for answer in "ab":
        with pytest.raises(EvaluatorError, match="The judge 'm' cannot be used") as caught:
            opinion(judge, lookup(answer))
    assert len(model_server.requests) == 1
    assert model_server.key not in str(caught.value)


def test_an_unreachable_judge_stops_the_run():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(EvaluatorError, match=f"{address} cannot be reached"):
            opinion(judge_of(model="m", base_url=f"http://{address}/v1"))


def test_a_provider_that_stays_down_gets_fewer_attempts(model_server):
    model_server.reply = lambda request: Failure(500)
    judge = judge_of("m")
    assert all("failed (500)" in opinion(judge, lookup(str(n))).error for n in range(5))
    assert judge.calls == 3 * 8 + 2 * 2


@pytest.mark.parametrize("headers", [{}, {"retry-after": "86400"}])
def test_a_rate_limit_that_never_lifts_ends_in_no_verdict(model_server, monkeypatch, headers):
    monkeypatch.setattr(calls, "RATE_LIMIT_SECONDS", 0.1)
    model_server.reply = lambda request: Failure(429, headers=headers)
    assert scores(judge_of("m"), 4) == [None] * 4


def test_a_judge_that_hangs_times_out():
    found = opinion(judge_of(ScriptedChatModel([verdict()], delay=60), timeout=0.02))
    assert (found.scores, found.error) == (None, "No reply came in 0.02 s. Raise the judge's `timeout`.")


def test_a_model_that_writes_for_ever_is_asked_for_less():
    async def rambling(messages):
        await asyncio.sleep(0 if "leave out" in messages[0].text else 60)
        return verdict()

    assert opinion(judge_of(RunnableLambda(rambling), timeout=0.5)).scores.correctness == 5


def test_a_model_that_refuses_a_temperature_is_asked_without(model_server):
    refusal = Failure(400, "Unsupported parameter: 'temperature'")
    model_server.reply = lambda request: refusal if "temperature" in request else verdict()
    judge = judge_of("m")
    assert scores(judge, 3) == [5] * 3
    assert "did not run at temperature 0" in judge.notes([])[0]


def test_a_panel_from_the_suite_shares_the_judges_endpoint(model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    judge = judge_of(base_url=model_server.url, panel=["a", "b", "c"])
    assert (opinion(judge).scores.correctness, judge.name) == (5, "a + b + c")
    assert sorted(request["model"] for request in model_server.requests) == ["a", "b", "c"]
