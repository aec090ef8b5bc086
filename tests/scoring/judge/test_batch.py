"""Tests judging by batch files."""

import json
from pathlib import Path

import pytest
from judging import conversation, verdict

from evaluator_agent import evaluate, score
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.testing import ScriptedChatModel


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def transcripts(*answers, **fields):
    write("runs.jsonl", [{"id": str(n), "messages": conversation(answer=a)} | fields for n, a in enumerate(answers)])


def read(name="requests.jsonl"):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def requests(suite=None, judge="m"):
    score("runs.jsonl", suite, judge=judge, batch_out="requests.jsonl")
    return read()


def reply(request, text, finish_reason="stop"):
    body = {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}]}
    return {"id": "r", "custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}, "error": None}


def trials_after(replies, suite=None, judge="m"):
    write("replies.jsonl", replies)
    return score("runs.jsonl", suite, judge=judge, batch_in=Path("replies.jsonl")).trials


def test_the_commands_need_no_key_and_join_replies_in_any_order(cli):
    transcripts("Soon.", "周五。", "Soon.")
    written = cli("score", "runs.jsonl", "--judge", "gpt-4.1", "--batch-out", "requests.jsonl")
    assert (written.returncode, "Wrote 2 requests" in written.stdout) == (0, True)
    assert list(Path(".evaluator/runs").iterdir()) == []
    assert cli("show", "latest").returncode == 2
    soon, friday = read()
    assert (soon["method"], soon["url"], len(soon["custom_id"]) <= 64) == ("POST", "/v1/chat/completions", True)
    assert (soon["body"]["model"], soon["body"]["temperature"]) == ("gpt-4.1", 0)

    write("a.jsonl", [reply(friday, verdict(5))])
    write("b.jsonl", [reply(soon, verdict(2))])
    done = cli("score", "runs.jsonl", "--judge", "gpt-4.1", "--batch-in", "a.jsonl", "--batch-in", "b.jsonl", "--json")
    assert [trial["status"] for trial in json.loads(done.stdout)["trials"]] == ["failed", "passed", "failed"]
    assert done.returncode == 1


def test_a_request_is_what_a_call_would_send_and_its_verdict_serves_a_live_run(model_server):
    transcripts("Soon.")
    (request,) = requests()
    trials_after([reply(request, verdict(2))])
    assert (score("runs.jsonl", judge="m").trials[0].status, model_server.requests) == ("failed", [])
    score("runs.jsonl", judge="m", store="other")
    assert model_server.requests[0]["messages"] == request["body"]["messages"]


def test_a_missing_failed_or_unreadable_reply_is_unscored_and_asked_again():
    transcripts(*"abcdefgh")
    good, _missing, expired, refused, vllm, cut, garbled, empty = asked = requests()
    trials = trials_after(
        [
            reply(good, verdict()),
            {"custom_id": good["custom_id"], "response": None, "error": {"message": "An earlier try."}},
            {"custom_id": expired["custom_id"], "response": None, "error": {"code": "x", "message": "It expired."}},
            {
                "custom_id": refused["custom_id"],
                "response": {"status_code": 400, "body": {"error": {"message": "Long"}}},
            },
            {"custom_id": vllm["custom_id"], "response": {"status_code": 400, "body": None}, "error": "No such model"},
            reply(cut, verdict(), "length"),
            reply(garbled, "Fine, I think."),
            reply(empty, None),
            reply({"custom_id": "another batch's"}, verdict()),
        ]
    )
    assert [trial.status for trial in trials] == ["passed"] + ["unscored"] * 7
    causes = ["no reply", "It expired.", "Long", "No such model", "limit on its length", "no JSON", "empty"]
    assert [cause for cause, trial in zip(causes, trials[1:], strict=True) if cause not in trial.opinion.error] == []
    assert requests() == asked[1:]
    assert {trial.status for trial in trials_after([reply(each, verdict()) for each in asked[1:]])} == {"passed"}
    assert requests() == []


def test_skipped_statements_are_all_asked_in_the_next_batch():
    transcripts("Soon.", expected={"rubric": ["is polite", "is short", "is true"]})
    (first,) = requests()
    write("replies.jsonl", [reply(first, verdict(statements=[{"number": 2, "met": True}]))])
    report = score("runs.jsonl", judge="m", batch_in="replies.jsonl", batch_out="requests.jsonl")
    polite, true = read()
    assert (report.trials[0].status, "Wrote 2 requests" in " ".join(report.notes)) == ("unscored", True)
    (trial,) = trials_after([reply(polite, verdict(5)), reply(true, verdict(1))])
    assert trial.opinion.met_statements == {"is polite": True, "is short": True, "is true": False}


def test_the_replies_tokens_are_counted_once_and_priced():
    transcripts("Soon.", "Friday.", "Soon.", "Never.")
    suite = {"prices": {"openai:m": {"input": 1000, "cached_input": 100, "output": 2000}}}
    asked = [*requests(suite, "openai:m"), {"custom_id": "another batch's"}]
    replies = [reply(each, text) for each, text in zip(asked, (verdict(), verdict(), "Fine.", verdict()), strict=True)]
    for each in replies:
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 800}}
        each["response"]["body"]["usage"] = usage
    write("replies.jsonl", replies)
    files = {"batch_in": ["replies.jsonl", "replies.jsonl"], "batch_out": "requests.jsonl"}
    summary = score("runs.jsonl", suite, judge="openai:m", **files).summary
    assert (summary.judge_calls, summary.judge_tokens, summary.judge_cached_tokens) == (0, 3 * 1050, 3 * 800)
    assert summary.cost == pytest.approx(3 * (0.2 + 0.08 + 0.1))


@pytest.mark.parametrize("usage", [None, "many", {"prompt_tokens": "many"}, {"prompt_tokens_details": [1]}])
def test_a_reply_with_no_readable_usage_still_gives_its_verdict(usage):
    transcripts("Soon.")
    line = reply(*requests(), verdict())
    line["response"]["body"]["usage"] = usage
    write("replies.jsonl", [line])
    summary = score("runs.jsonl", judge="m", batch_in="replies.jsonl").summary
    assert (summary.passed, summary.judge_tokens) == (1, None)


def test_rounds_that_differ_are_compared_in_code():
    transcripts("Soon.", "Friday.", case_id="when")
    trials_after([reply(each, verdict()) for each in requests()])
    assert requests() == []


def test_each_member_of_a_panel_gets_a_request():
    transcripts("Soon.")
    asked = requests(judge=["a", "openai:b", "c"])
    assert sorted(each["body"]["model"] for each in asked) == ["a", "b", "c"]
    replies = [reply(each, verdict(mark)) for each, mark in zip(asked, (5, 1, 2), strict=True)]
    assert trials_after(replies, judge=["a", "openai:b", "c"])[0].scores.correctness == 2


def test_a_stored_run_is_judged_by_batch_with_its_secrets_masked():
    suite = {"secrets": ["hunter2-code"], "cases": [{"id": "a", "task_description": "Is hunter2-code mine?"}]}
    evaluate(lambda messages: "I cannot say.", suite, rounds=2)
    score("latest", judge="m", batch_out="requests.jsonl")
    assert "hunter2" not in Path("requests.jsonl").read_text(encoding="utf-8")
    write("replies.jsonl", [reply(each, verdict()) for each in read()])
    assert score("latest", judge="m", batch_in="replies.jsonl").summary.passed == 2


def test_a_damaged_line_costs_only_its_trial_and_is_named():
    transcripts("a", "b")
    write("replies.jsonl", [reply(each, verdict()) for each in requests()])
    Path("replies.jsonl").write_bytes(Path("replies.jsonl").read_bytes()[:-30])
    report = score("runs.jsonl", judge="m", batch_in="replies.jsonl")
    assert [trial.status for trial in report.trials] == ["passed", "unscored"]
    assert "replies.jsonl, line 2" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_out": "out.jsonl"}, "need a judge"),
        ({"judge": ScriptedChatModel([""]), "batch_out": "out.jsonl"}, "need the judge's name"),
        ({"judge": "anthropic:claude", "batch_out": "out.jsonl"}, "OpenAI's format"),
        ({"judge": "m", "batch_out": "./runs.jsonl"}, "would overwrite"),
        ({"judge": "m", "batch_in": "requests.jsonl"}, "holds requests"),
        ({"judge": "m", "batch_in": "runs.jsonl"}, "holds no reply"),
        ({"judge": "m", "batch_in": "absent.jsonl"}, "Cannot read absent.jsonl"),
    ],
)
def test_a_wrong_use_is_refused_with_its_fix(options, message):
    transcripts("Soon.")
    requests()
    with pytest.raises(EvaluatorError, match=message):
        score("runs.jsonl", **options)


def test_only_score_takes_batch_files():
    with pytest.raises(EvaluatorError, match="Only `score`"):
        evaluate(lambda messages: "Hi.", [{"id": "a", "task_description": "Hi"}], judge="m", batch_out="out.jsonl")
