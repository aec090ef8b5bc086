"""An audit and drafting speak Chinese to the person, and ask the model the same in every language."""

import json
from pathlib import Path

import pytest
from chinese import assert_chinese
from shop_agents import scripted_agent, write_project

from evaluator_agent import EvaluatorError, draft
from evaluator_agent.audit.auditing import audit_suite
from evaluator_agent.testing import ScriptedChatModel

GOOD = {
    "id": "refund",
    "kind": "ordinary",
    "task_description": "给订单 12 退款",
    "tools": {"refund_order": {"returns": "R-9"}},
    "expected": {"tools_called": ["refund_order"]},
}
BAD = [
    GOOD | {"id": "kind", "kind": "odd"},
    GOOD | {"id": "key", "setup": "x.py:f"},
    GOOD | {"id": "tool", "expected": {"tools_called": ["refund_orders"]}},
    GOOD | {"id": "type", "expected": {"max_tool_calls": "many"}},
    GOOD | {"id": "weak", "task_description": "你好", "expected": {"final_not_contains": ["抱歉"]}},
]


def test_the_audit_is_printed_in_chinese(cli):
    weak = {"task_description": "你好", "expected": {"final_not_contains": "抱歉"}}
    cases = [weak | {"id": "a"}, weak | {"id": "b"}, {"id": "c", "task_description": "在吗"}]
    write_project("", cases, real_tools=["refund"])
    done = cli("audit", "suite.json", "--lang", "zh")
    assert done.returncode == 1 and "a：不做事、只虚报" in done.stdout
    assert_chinese(done.stdout)
    assert audit_suite("suite.json", language="zh") == audit_suite("suite.json", language="en")


def drafted(language):
    batches = iter([BAD, [GOOD]])
    model = ScriptedChatModel(lambda messages: json.dumps({"cases": next(batches)}))
    suite = {"agent": scripted_agent(["好的"])}
    drafts = draft(suite, model, f"{language}.yaml", count=len(BAD), language=language)
    return drafts, [[message.text for message in prompt] for prompt in model.prompts]


def test_drafts_are_rejected_in_chinese_and_the_model_is_told_in_english():
    (english, asked_in_english), (chinese, asked) = drafted("en"), drafted("zh")
    assert asked == asked_in_english and "The idle agent passes it" in asked[1][1]
    assert chinese.cases == english.cases != [] and len(chinese.rejected) == len(BAD)
    assert_chinese(*(each.reason for each in chinese.rejected), *chinese.notes)
    assert Path("zh.yaml").read_text(encoding="utf-8").startswith("# 模型起草的用例")


def test_bad_input_is_refused_in_chinese():
    with pytest.raises(EvaluatorError, match="必须在 1 到 200 之间"):
        draft({}, ScriptedChatModel("{}"), count=0, language="zh")
    with pytest.raises(EvaluatorError) as refused:
        audit_suite("nowhere.yaml", language="zh")
    assert_chinese(str(refused.value))
