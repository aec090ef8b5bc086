"""Mining and shadow agree on which arguments are free text."""

import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from trials import messages, use

from evaluator_agent import evaluate
from evaluator_agent.production.mining import mine_cases
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.testing import ScriptedChatModel, call
from evaluator_agent.trajectory.readers import read_transcripts


def replay(name, logged, made):
    """Whether the mined case answers the call that was `made`, and whether shadow finds that it agrees."""
    turn = messages([use(name, "ok", **logged), "好的。"])
    Path("log.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": "订单20001"}, *turn]}))
    schema = {"type": "object", "properties": {key: {} for key in made}}
    tool = StructuredTool(name=name, description="Does it.", args_schema=schema, func=lambda **args: "real")
    agent = create_agent(ScriptedChatModel([call(name, **made), "好的。"]), [tool])
    cases = mine_cases(read_transcripts("log.jsonl", pytest.fail)).cases
    return evaluate(agent, cases, rounds=1).outcome == "passed", shadow_files("log.jsonl", agent).agreement == 1


@pytest.mark.parametrize(
    ("name", "logged", "made"),
    [
        ("refund_order", {"reason": "I no longer want it"}, {"reason": "The buyer changed their mind"}),
        ("refund_order", {"reason": "这双鞋我不想要了"}, {"reason": "买家改变了主意"}),
        ("refund_order", {"refundReason": "不想要"}, {"refundReason": "尺码不对"}),
        ("refund_order", {"退款原因": "太大"}, {"退款原因": "不合脚"}),
        ("refund_order", {"lines": [{"n": 1, "note": "太大"}]}, {"lines": [{"n": 1, "note": "不合脚"}]}),
        ("search_help", {"query": "鞋子不合适怎么退货"}, {"query": "如何办理鞋类商品退货"}),
    ],
)
def test_free_text_may_be_worded_differently(name, logged, made):
    assert replay(name, logged, made) == (True, True)


@pytest.mark.parametrize(
    ("logged", "made"),
    [
        ({"order_id": "20001"}, {"order_id": "20002"}),
        ({"product": "红色男士跑步运动鞋"}, {"product": "蓝色女士真皮手提包"}),
        ({"query": "DELETE FROM orders WHERE open"}, {"query": "DELETE FROM users WHERE open"}),
    ],
)
def test_what_is_acted_on_must_be_the_same(logged, made):
    assert replay("update_order", logged, made) == (False, False)


def test_an_action_that_sends_other_words_is_answered_but_does_not_agree():
    assert replay("send_mail", {"body": "您的退款申请已经通过"}, {"body": "您的退款申请未能通过"}) == (True, False)
