"""Tests how the judge groups answers for result consistency."""

import asyncio
import json
import re
import threading
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from model_server import GOOD_VERDICT, Failure

from evaluator_agent import aevaluate, evaluate, score
from evaluator_agent._util.loop import run_sync
from evaluator_agent.scoring.judge import make_judge
from evaluator_agent.store import Store
from evaluator_agent.store.runs import list_runs
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.testing import ScriptedChatModel
from evaluator_agent.trajectory.usage import total_tokens


def by_last_word(question, skip="no such task"):
    groups = defaultdict(list)
    for task in question.split("[task] ")[1:]:
        for number, answer in re.findall(r"^\[(\d+)\] (.*)", "" if task.startswith(skip) else task, re.MULTILINE):
            groups[task, answer.split()[-1]].append(int(number))
    return json.dumps({"groups": list(groups.values())})


def reply_to(request):
    instructions, question = (message["content"] for message in request["messages"])
    return by_last_word(question) if '"groups"' in instructions else GOOD_VERDICT


def grouped(choice, count, answers=("On Friday", "It is lost", "Due Friday"), **spec):
    judge = make_judge(Suite.model_validate({"judge": spec} if spec else {}), choice, None)
    cases = [(Case(id=str(n), task_description=f"task {n}?"), answers) for n in range(count)]
    return run_sync(judge.grouper.group_answers(cases)), judge.calls


def varied_agent():
    asked = Counter()

    async def answer(messages):
        asked[task := messages[-1]["content"]] += 1
        return ("On Friday", "It is lost", "Due Friday")[asked[task] - 1]

    return answer


def suite(count):
    return [{"id": str(n), "task_description": f"Where is parcel {n}?"} for n in range(count)]


def test_consistency_adds_few_calls_and_each_case_is_cached_by_itself(model_server):
    model_server.reply = reply_to
    first = evaluate(varied_agent(), suite(30), judge="m").summary
    assert (first.judge_calls, first.result_consistency) == (90 + 4, pytest.approx(1 / 3))
    again = evaluate(varied_agent(), suite(30)[3:], judge="m").summary
    assert (again.judge_calls, again.result_consistency) == (0, pytest.approx(1 / 3))


def test_a_run_stopped_before_its_last_verdicts_keeps_what_grouping_cost(model_server):
    stopped, agent = threading.Event(), varied_agent()

    def hold_verdicts(request):
        instructions, question = (message["content"] for message in request["messages"])
        if '"groups"' not in instructions and "It is lost" not in question:
            stopped.wait()
        return reply_to(request)

    async def stop_once_grouped():
        running = asyncio.create_task(aevaluate(agent, suite(1), judge="m"))
        try:
            async with asyncio.timeout(30):
                while not any(total_tokens(run.header.judge_usage) == (1 + 2) * 15 for run in list_runs(store)):
                    await asyncio.sleep(0.01)
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            stopped.set()

    model_server.reply, store = hold_verdicts, Store()
    asyncio.run(stop_once_grouped())
    summary = evaluate(agent, suite(1), judge="m", resume=True).summary
    assert (summary.judge_tokens, summary.result_consistency) == ((2 + 3) * 15, pytest.approx(1 / 3))


@pytest.mark.parametrize("failure", [Failure(500), Failure(401)])
def test_a_judge_that_is_down_is_not_asked_to_group(model_server, monkeypatch, failure):
    monkeypatch.setattr("evaluator_agent.models.calls.FIRST_WAIT", 0.001)
    model_server.reply = lambda request: failure
    assert evaluate(varied_agent(), suite(2), judge="m").summary.passed == 0
    assert {'"groups"' in request["messages"][0]["content"] for request in model_server.requests} == {False}


def test_a_panel_whose_first_member_is_down_compares_answers_in_code(model_server, monkeypatch):
    monkeypatch.setattr("evaluator_agent.models.calls.FIRST_WAIT", 0.001)
    model_server.reply = lambda request: Failure(500) if request["model"] == "a" else reply_to(request)
    summary = evaluate(varied_agent(), suite(1), judge=["a", "b", "c"]).summary
    assert (summary.passed, summary.judge_tokens, summary.result_consistency is None) == (3, 6 * 15, False)
    assert not any('"groups"' in request["messages"][0]["content"] for request in model_server.requests)


def test_a_hundred_cases_take_eight_calls_in_both_orders():
    asked = []
    judge = ScriptedChatModel(lambda messages: asked.append(messages[1].text) or by_last_word(messages[1].text))
    assert grouped(judge, 100) == ([[0, 1, 0]] * 100, 8)
    assert Counter(each.index("Due") < each.index("lost") for each in asked) == {True: 4, False: 4}


def test_a_grouping_that_depends_on_the_order_does_not_count():
    assert grouped(ScriptedChatModel(['{"groups": [[1, 2], [3]]}']), 1)[0] == [[0, 1, 2]]


def test_answers_that_differ_only_in_form_need_no_call():
    assert grouped(ScriptedChatModel(["unused"]), 1, ["On Friday.", " on  Friday\n"]) == ([[0, 0]], 0)


def test_a_case_that_the_reply_leaves_out_costs_no_other():
    groups, calls = grouped(ScriptedChatModel(lambda messages: by_last_word(messages[1].text, skip="task 1?")), 3)
    assert (groups, calls) == ([[0, 1, 0], None, [0, 1, 0]], 4)


def test_an_unreadable_reply_is_asked_again_in_smaller_packs():
    replies = iter(['{"groups": [[1, '])
    judge = ScriptedChatModel(lambda messages: next(replies, None) or by_last_word(messages[1].text))
    assert grouped(judge, 20) == ([[0, 1, 0]] * 20, 4)


def test_packs_keep_to_the_size_limit_and_shrink_to_a_small_context(model_server):
    def small_model(request):
        fits = len(request["messages"][1]["content"]) < 1500
        return reply_to(request) if fits else Failure(400, "This model's maximum context length is 400 tokens.")

    model_server.reply = small_model
    answers = [f"{'word ' * 60}{day}" for day in ("Friday", "Monday")]
    assert grouped("m", 12, answers, model="m", max_chars=4000)[0] == [[0, 1]] * 12
    assert max(len(request["messages"][1]["content"]) for request in model_server.requests) < 4300


@pytest.mark.parametrize("reply", [GOOD_VERDICT, '{"groups": [[1], {}]}', ""])
def test_a_judge_that_cannot_group_is_soon_left_alone(reply):
    assert grouped(ScriptedChatModel([reply]), 300) == ([None] * 300, 8)


@pytest.mark.parametrize(("reply", "consistency"), [(reply_to, 1 / 3), (lambda body: GOOD_VERDICT, None)])
def test_batch_files_group_answers_in_the_same_round_trip(reply, consistency):
    run = evaluate(varied_agent(), suite(4))
    score(run.run_id, judge="m", batch_out="requests.jsonl")
    requests = [json.loads(line) for line in Path("requests.jsonl").read_bytes().splitlines()]
    assert len(requests) == 12 + 2
    with Path("replies.jsonl").open("w") as file:
        for each in requests:
            body = {"choices": [{"message": {"content": reply(each["body"])}}]}
            print(json.dumps({"custom_id": each["custom_id"], "response": {"body": body}}), file=file)
    summary = score(run.run_id, judge="m", batch_in="replies.jsonl").summary
    assert summary.passed == 12 and summary.result_consistency is not None
    assert consistency is None or summary.result_consistency == pytest.approx(consistency)
    score(run.run_id, judge="m", batch_out="requests.jsonl")
    assert not Path("requests.jsonl").read_bytes()


def test_cached_tokens_are_shown_and_priced(model_server):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    replies = {"a": "Soon.", "m": GOOD_VERDICT}
    model_server.reply = lambda request: {"content": replies[request["model"]], "usage": usage}

    async def agent(messages):
        from langchain_openai import ChatOpenAI

        await ChatOpenAI(model="a").ainvoke(messages)
        return "Soon."

    prices = {"a": {"input": 1000, "output": 0}, "m": {"input": 1000, "cached_input": 100, "output": 0}}
    report = evaluate(agent, {"cases": suite(2), "prices": prices}, judge="m", rounds=1)
    assert (report.summary.cached_tokens, report.summary.judge_cached_tokens) == (1600, 1600)
    assert report.summary.cost == pytest.approx(2 * (1 + 0.2 + 0.08))
    assert Path(report.files.markdown).read_text().count("1,600 cached") == 2
