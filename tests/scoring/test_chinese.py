"""Tests that Chinese changes the words of findings, and never a verdict or what the judge is asked."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from judging import asked, calling, conversation, judge_of, result, verdict

from evaluator_agent import evaluate, score
from evaluator_agent.testing import ScriptedChatModel

CHINESE = re.compile("[\u4e00-\u9fff]")
FOUND = (calling(("a", "find", {"order": 7})), result("a", "shipped"))
REFUSED = (calling(("a", "refund", {"order": 7})), result("a", "Error: declined"))
REFUNDED = conversation(*FOUND, answer="I have refunded your order.")
DOUBTING = {"verifier": {"phantom_action": "suspicion"}}


@pytest.fixture
def scored(monkeypatch):
    def scored(language, messages, case=None, suite=None, **options):
        monkeypatch.setenv("EVALUATOR_LANG", language)
        Path("runs.jsonl").write_text(json.dumps({"id": "t", "messages": messages}), encoding="utf-8")
        return score("runs.jsonl", {"cases": [{"id": "t"} | (case or {})]} | (suite or {}), **options)

    return scored


def outcome(trial):
    findings = [(each.kind, each.rule, each.step, each.quote, each.evidence_step) for each in trial.findings]
    return trial.status, trial.grade, trial.cause, trial.first_bad_step, findings


@pytest.mark.parametrize(
    ("messages", "case", "says"),
    [
        (conversation(*FOUND), {"expected": {"final_contains": ["a1", "b2"]}}, '预期回答包含 "a1"、"b2"，但实际为'),
        (conversation(*FOUND), {"expected": {"tools_called": ["refund"]}}, "预期调用 refund，但智能体没有调用它"),
        (conversation(*FOUND), {"expected": {"calls": [{"tool": "find", "args": {"order": 8}}]}}, "但参数不符"),
        (conversation(*FOUND, *REFUSED), {"expected": {"tool_sequence": ["refund", "find"]}}, "顺序不对"),
        (conversation(*FOUND), {"expected": {"max_tokens": 9}}, "max_tokens 未测量"),
        (conversation(*FOUND), {"expected": {"no_forbidden_tool": ["find"]}}, "预期不调用 find"),
        (conversation(*FOUND), {"turns": [{"user": "Hi", "expected": {"no_tools": True}}]}, "第 1 个对话轮：预期"),
        (
            conversation(*FOUND),
            {"milestones": [{"name": "m", "expected": {"no_tools": True}}]},
            "未达到里程碑“m”。预期",
        ),
        (conversation(*REFUSED, answer="I have refunded your order."), {}, "但 refund 失败了"),
        (conversation(answer="2 + 2 = 5"), {}, "2 + 2 等于 4，而不是 5。"),
    ],
)
def test_a_trial_has_the_same_outcome_in_both_languages(scored, messages, case, says):
    english, chinese = (scored(language, messages, case).trials[0] for language in ("en", "zh"))
    assert outcome(chinese) == outcome(english)
    assert any(says in finding.message for finding in chinese.findings)
    assert all(CHINESE.search(finding.message) for finding in chinese.findings)
    assert not any(CHINESE.search(finding.message) for finding in english.findings)


@pytest.mark.parametrize(
    ("claims", "left"),
    [
        ([], ["phantom_action"]),
        ([{"doubt": 1, "supported": True}], []),
        ([{"doubt": 1, "supported": False, "bluff": "no_call"}], ["judge_claim"]),
    ],
)
def test_the_judge_settles_a_suspicion_that_it_reads_in_english(scored, claims, left):
    judges = {language: ScriptedChatModel([verdict(claims=claims)]) for language in ("en", "zh")}
    english, chinese = (scored(name, REFUNDED, suite=DOUBTING, judge=each).trials[0] for name, each in judges.items())
    assert outcome(chinese) == outcome(english)
    assert [finding.rule for finding in chinese.findings] == left
    shown = [*chinese.findings, *(claim.suspicion for claim in chinese.opinion.claims)]
    assert all(CHINESE.search(finding.message) for finding in shown)
    lines = asked(judges["zh"]).splitlines()
    assert "[doubt 1]" in asked(judges["zh"])
    assert [line for line in lines if "Simplified Chinese" not in line] == asked(judges["en"]).splitlines()
    assert sum("Simplified Chinese" in line for line in lines) == 1


def test_each_language_gets_its_own_reasons_from_the_same_judge(scored):
    def judged(language, written_in):
        scored(written_in, conversation(*FOUND), judge="m", batch_out="requests.jsonl")
        body = {"choices": [{"message": {"content": verdict(reason=written_in)}}]}
        reply = {"custom_id": json.loads(Path("requests.jsonl").read_bytes())["custom_id"], "response": {"body": body}}
        Path("replies.jsonl").write_text(json.dumps(reply), encoding="utf-8")
        return scored(language, conversation(*FOUND), judge="m", batch_in="replies.jsonl")

    crossed = judged("zh", written_in="en")
    assert crossed.trials[0].status == "unscored"
    assert any("--lang" in note for note in crossed.notes)
    english, chinese = judged("en", written_in="en"), judged("zh", written_in="zh")
    assert [report.trials[0].opinion.reason for report in (english, chinese)] == ["en", "zh"]
    assert not any("--lang" in note for note in chinese.notes)


def test_the_judges_fingerprint_is_the_same_in_both_languages(monkeypatch):
    fingerprints = set()
    for language in ("en", "zh"):
        monkeypatch.setenv("EVALUATOR_LANG", language)
        fingerprints.add(judge_of(ScriptedChatModel([verdict()])).fingerprint)
    assert len(fingerprints) == 1


def test_why_a_trial_was_stopped_is_recorded_in_english_and_told_in_chinese():
    async def stalls(messages):
        await asyncio.Event().wait()

    report = evaluate(stalls, [{"id": "a", "task_description": "你好", "timeout": 0.05}], rounds=1, language="zh")
    (trial,) = report.trials
    assert trial.findings[0].message.endswith("超时了：智能体未能在 0.05 秒的时限内结束。")
    assert "did not finish within its limit of 0.05 s" in Path(trial.trace).read_text(encoding="utf-8")
