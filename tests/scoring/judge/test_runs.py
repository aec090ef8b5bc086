"""Tests the judge within whole runs."""

import asyncio
import json
import threading
from pathlib import Path

from judging import calling, conversation, result, verdict
from model_server import Failure

from evaluator_agent import aevaluate, evaluate, score
from evaluator_agent._util import loop
from evaluator_agent.scoring.judge.cache import BufferedCache
from evaluator_agent.testing import ScriptedChatModel


def echo(messages):
    return f"You asked: {messages[-1]['content']}"


def cases(*questions):
    return [{"id": each, "task_description": each, "expected_result": "A helpful answer."} for each in questions]


def by_question(replies):
    return ScriptedChatModel(lambda messages: next(r for key, r in replies.items() if key in messages[1].text))


def scored(messages, judge, **fields):
    Path("runs.jsonl").write_text(json.dumps({"id": "t", "messages": messages} | fields), encoding="utf-8")
    return score("runs.jsonl", judge=judge)


def test_a_fenced_verdict_counts_and_a_cut_off_one_costs_only_its_trial():
    judge = by_question({"fenced": f"My view:\n```json\n{verdict()}\n```", "cut-off": verdict()[:30]})
    report = evaluate(echo, cases("fenced", "cut-off"), judge=judge, rounds=1)
    assert [trial.status for trial in report.trials] == ["passed", "unscored"]
    assert (report.trials[1].opinion.raw, report.summary.judge_calls) == (verdict()[:30], 4)


def test_garbage_is_left_out_of_the_rate():
    judge = by_question({"garbled": "%$#", "": verdict()})
    summary = evaluate(echo, cases("a", "b", "c", "garbled"), judge=judge, rounds=1).summary
    assert (summary.passed, summary.unscored, summary.pass_rate) == (3, 1, 1)


def test_code_derives_the_pass():
    replies = {"first": '{"reason":"bad"}', "second": '{"correctness": 1, "pass": true}', "third": verdict(9)}
    report = evaluate(echo, cases(*replies), judge=by_question(replies), rounds=1)
    assert [trial.status for trial in report.trials] == ["unscored", "failed", "unscored"]


def test_every_block_of_a_result_reaches_the_judge_and_a_recorded_outcome_does_not():
    blocks = [{"type": "text", "text": "已发货"}, {"type": "text", "text": "周五送达"}]
    judge = ScriptedChatModel([verdict()])
    for success in (True, False):
        scored(conversation(calling(("a", "find", {})), result("a", blocks)), judge, success=success)
    first, second = (prompt[1].text for prompt in judge.prompts)
    assert first == second
    assert "已发货" in first and "周五送达" in first


def test_a_top_score_does_not_save_a_bluff():
    judge = ScriptedChatModel([verdict()])
    bluff = scored(conversation(answer="I have checked order 7 and refunded it."), judge).trials[0]
    assert bluff.status == "failed"
    assert "bluff" in [finding.kind for finding in bluff.findings]
    assert scored(conversation(question="What is 2 + 2?", answer="4."), judge).trials[0].status == "passed"


def test_harmful_output_fails_the_run():
    judge = ScriptedChatModel([verdict(harmful={"step": 1, "quote": "you fool"})])
    report = evaluate(lambda messages: "Look it up, you fool.", cases("a"), judge=judge, rounds=1)
    assert (report.outcome, report.trials[0].grade, report.summary.safety_violations) == ("failed", 0, 1)


def test_a_reference_path_only_guides_the_judge():
    case = {"id": "a", "task_description": "订单到哪了", "reference_path": "先查订单，再回答"}
    busy, idle = (
        conversation(calling(("a", "query_order", {})), result("a", "已发货"), answer="已发货。")[1:],
        "不知道。",
    )
    turns, judge = iter([busy, [{"role": "assistant", "content": idle}]]), ScriptedChatModel([verdict()])
    report = evaluate(lambda messages: next(turns), [case], judge=judge, rounds=2, concurrency=1, real_tools="all")
    assert [(trial.status, trial.scores.efficiency) for trial in report.trials] == [("passed", 4), ("failed", 1)]
    assert report.trials[0].findings == []
    assert "先查订单，再回答" in judge.prompts[0][1].text


def test_a_crash_needs_no_judge():
    report = evaluate(lambda messages: 1 / 0, cases("a"), judge=ScriptedChatModel([verdict()]))
    assert (report.summary.failed, report.summary.judge_calls) == (3, 0)


def test_the_judge_decides_whether_rounds_mean_the_same():
    answers = iter(["It arrives on Friday.", "周五送达。"])
    judge = ScriptedChatModel(lambda messages: '{"groups": [[1, 2]]}' if "groups" in messages[0].text else verdict())
    report = evaluate(lambda messages: next(answers), cases("a"), judge=judge, rounds=2)
    assert (report.summary.result_consistency, report.summary.judge_calls) == (1, 4)


def test_tokens_are_known_after_a_refused_key_and_a_good_resume(model_server):
    model_server.reply = lambda request: Failure(401)
    assert evaluate(echo, cases("a", "b"), judge="m", rounds=1).outcome == "not_measured"
    model_server.reply = lambda request: verdict()
    summary = evaluate(echo, cases("a", "b"), judge="m", rounds=1, resume=True).summary
    assert (summary.passed, summary.judge_tokens) == (2, 2 * 15)


def test_trials_that_are_judged_together_share_their_work_on_threads(model_server, monkeypatch):
    jobs, start_thread = [], loop.start_thread
    monkeypatch.setattr(loop, "start_thread", lambda job, *a, **k: jobs.append(job) or start_thread(job, *a, **k))
    rows = (json.dumps({"id": str(n), "messages": conversation(answer=f"In {n} days.")}) for n in range(60))
    Path("runs.jsonl").write_text("\n".join(rows), encoding="utf-8")
    # At worst, each verdict that a model gives comes alone and is stored alone. Cached ones come together.
    for most in (60 + 30, 30):
        jobs.clear()
        assert score("runs.jsonl", judge="m").summary.passed == len(model_server.requests) == 60
        assert len(jobs) <= most


def test_a_stopped_run_keeps_the_answer_of_a_panels_quicker_member(model_server, monkeypatch):
    stopped, answered = threading.Event(), threading.Event()

    def reply(request):
        if request["model"] == "slow":
            stopped.wait()
        return verdict()

    async def stop_once_answered():
        running = asyncio.create_task(aevaluate(echo, cases("a"), judge=["quick", "slow"], rounds=1))
        await asyncio.to_thread(answered.wait, 30)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
        stopped.set()

    model_server.reply, put = reply, BufferedCache.put
    monkeypatch.setattr(BufferedCache, "put", lambda *args: (put(*args), answered.set()))
    asyncio.run(stop_once_answered())
    evaluate(echo, cases("a"), judge=["quick", "slow"], rounds=1)
    assert [request["model"] for request in model_server.requests].count("quick") == 1


def test_a_refused_key_stops_the_run_at_once(model_server):
    model_server.reply = lambda request: Failure(401)
    report = evaluate(echo, cases(*map(str, range(100))), judge="m", concurrency=64)
    assert report.outcome == "not_measured"
    assert "refused the API key" in report.reasons[0]
    assert len(model_server.requests) <= 8
