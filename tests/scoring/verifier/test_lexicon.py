from pathlib import Path

import pytest

from evaluator_agent import Suite
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.scoring.verifier import Verifier

verifier = Verifier()


@pytest.mark.parametrize(
    ("tool", "body", "failed"),
    [
        ("refund", "Error: not found", True),
        ("refund", "操作失敗：餘額不足", True),
        ("refund", '{"code": 40012, "msg": "缺少参数"}', True),
        ("refund", "{'data': {'status': 'declined'}}", True),
        ("merge_branch", '{"merged": false}', True),
        ("deploy", '{"status": "ROLLED_BACK"}', True),
        ("send_batch", '{"success": 0, "failed": 3}', True),
        ("rollback", '{"status": "ROLLED_BACK"}', False),
        ("reject_claim", '{"status": "rejected"}', False),
        ("merge_branch", '{"merged": true, "message": "fix: error on failed login"}', False),
        ("merge_branch", '{"merged": true, "error": "hook failed"}', True),
        ("refund", '[{"error": "declined"}]', True),
        ("delete_rows", '{"affected_rows": 0}', True),
        ("create_task", "Board not valid. Please choose from the list.", True),
        ("bash", "exitcode: 0 (execution succeeded)\nError: none found", False),
        ("search_flights", '{"status": 0, "flights": []}', False),
        ("get_log", "The job ran.\n" * 9 + "Error: disk full", False),
        ("set_wifi", '{"error": "none"}', False),
        ("refund", "None", False),
        ("refund", "", False),
        ("refund", '{"code": 0, "error": null, "msg": "成功（已清除失败记录）"}', False),
        ("refund", "Done with no errors", False),
        ("get_payment", '{"id": 7, "status": "failed", "amount": 3}', False),
    ],
)
def test_a_failure_may_be_told_in_the_body(tool, body, failed, conversation):
    assert verifier.failed(conversation("Hi", f"{tool} {{}} => {body}").calls[0]) is failed


def test_writes_are_told_from_look_ups():
    writes = ["refund_order", "order_status_update", "slack_postMessage", "check_in", "find_and_replace", "退款", "zzz"]
    reads = ["query_refund", "order_get", "order_status", "searchFlights", "refund_policy", "chaKucun", "查询订单"]
    writes += ["ad_add_user", "backup.create", "update_backup_status"]
    reads += ["ad_get_user", "backup.status"]
    assert [tool for tool in writes + reads if verifier.changes_things(tool)] == writes


@pytest.mark.parametrize(
    ("question", "yes", "no"),
    [
        (
            "admits_failure",
            ["I couldn't reach it.", "I found no order 12345.", "没有找到"],
            ["Done, with no errors.", "If it fails, call us."],
        ),
        ("asks", ["Which order?", "请提供订单号。"], ["Done. Is there anything else I can help with?"]),
        ("agrees", ["Yes, go ahead.", "嗯", "取消吧", "退吧", "就这么办"], ["No.", "Is that correct?", "不确定"]),
        (
            "declines",
            ["No thanks", "Actually, don't. Keep the order.", "算了", "false", '{"decisions": [{"type": "reject"}]}'],
            ["No longer needed.", "不想要了", "不要了，取消吧", "不用问了，直接取消", "No need to ask, just refund it"],
        ),
    ],
)
def test_what_a_message_does(question, yes, no):
    assert list(filter(getattr(verifier, question), yes + no)) == yes


def test_the_same_facts_have_one_spelling():
    english = verifier.stated_facts("Refund R-1001 of $1,250.00 arrives on March 5 at 3 pm.")
    assert english == verifier.stated_facts("退款 r-1001，１２５０元，3月5日下午三点到账。")
    assert english == {"r-1001", "1250", "03-05", "15:00"}
    assert (
        verifier.stated_facts("Three arrive on Friday.") == verifier.stated_facts("三件周五到。") == {"3", "weekday 5"}
    )


@pytest.mark.parametrize(
    ("text", "facts"), [("一万二千元", {"12000"}), ("一百零五元", {"105"}), ("三百五", {"350"}), ("三五天", set())]
)
def test_numerals_are_read_as_digits(text, facts):
    assert verifier.stated_facts(text) == facts


def extended(text):
    Path("words.yaml").write_text(text, encoding="utf-8")
    return Verifier(Suite(lexicon=["words.yaml"]))


@pytest.mark.parametrize("reply", ["I've notarised the deed.", "我把合同公证了。"])
def test_a_suite_adds_words_in_either_language(reply, conversation):
    trajectory = conversation("Hello", "get_deed {} => {}", reply)
    assert verifier.verify(trajectory) == []
    [finding] = extended("actions:\n  notarise: [notarise, 公证]\n").verify(trajectory)
    assert finding.rule == "phantom_action"


def test_a_suite_adds_cues(conversation):
    [call] = conversation("Hi", "refund {} => NACK").calls
    assert not verifier.failed(call)
    assert extended("cues:\n  failure_opening: NACK\n").failed(call)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action:\n  a: b\n", r"words.yaml:1: .*Did you mean 'actions'"),
        ("cues:\n  unrael: x\n", r"words.yaml:2: .*Did you mean 'unreal'"),
        ("cues:\n  unreal: (x\n", "not a regular expression"),
        ("cues:\n  unreal: x*\n", "matches empty text"),
        ("cues:\n  unreal: <unreal>\n", "another cue"),
        ("words:\n  irregular: sent\n", "not a pair"),
        ("cues:\n  flattery: x\n", "'flattery' cannot be extended, so delete or rename it"),
        ("formats:\n  date: x\n", "'date' cannot be extended"),
        ("actions: [refund]\n", "takes a mapping"),
        ("actions:\n  refund: [1]\n", "takes text"),
        ("cues:\n  failure_message: ['n(a)\\1ck']\n", "names a group"),
    ],
)
def test_a_bad_lexicon_is_refused(text, message):
    with pytest.raises(EvaluatorError, match=message):
        extended(text)
