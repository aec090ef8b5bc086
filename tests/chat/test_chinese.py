"""What code writes in a chat is in the language that was chosen, or else in the user's."""

import json
from pathlib import Path

import pytest
from chinese import CHINESE, assert_chinese
from langgraph.types import Command
from model_server import GOOD_VERDICT

from evaluator_agent import build_chat, evaluate, evaluator_tools
from evaluator_agent.testing import ScriptedChatModel, call

THREAD = {"configurable": {"thread_id": "t"}}
RUN = call("run_suite", suite="suite.yaml", rounds=1)


@pytest.fixture(autouse=True)
def no_language_is_chosen(project, monkeypatch):
    monkeypatch.delenv("EVALUATOR_LANG")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def scripted_chat(answer="好了。", **options):
    def script(messages):
        return RUN if messages[-1].type == "human" else answer

    model = ScriptedChatModel(script)
    return build_chat(model, judge=ScriptedChatModel(GOOD_VERDICT), **options), model


def plan_for(chat, text):
    return chat.invoke({"messages": [("user", text)]}, THREAD)["__interrupt__"][0].value["text"]


@pytest.mark.parametrize(
    ("requests", "chosen", "is_chinese"),
    [
        (["运行 suite.yaml"], None, True),
        (["跑一下suite.yaml，只跑 smoke 用例"], None, True),
        (["运行 suite.yaml", "suite.yaml"], None, True),
        (["运行 suite.yaml", "yes, go ahead please"], None, True),
        (["运行 suite.yaml", "Now run it once more"], None, False),
        (["Run 退款测试.yaml"], None, False),
        (['Run the case "我要退款，订单还没到"'], None, False),
        (["suite.yaml を実行して"], None, False),
        (["运行 suite.yaml"], "en", False),
        (["Run suite.yaml"], "zh", True),
    ],
)
def test_the_plan_follows_the_user_unless_a_language_was_chosen(requests, chosen, is_chinese):
    chat, _ = scripted_chat(language=chosen)
    plans = [plan_for(chat, request) for request in requests]
    assert bool(CHINESE.search(plans[-1])) == is_chinese


def test_the_variable_is_a_choice(monkeypatch):
    monkeypatch.setenv("EVALUATOR_LANG", "en")
    assert plan_for(scripted_chat()[0], "运行 suite.yaml").startswith("Plan: ")


def test_a_run_goes_from_plan_to_verdict_in_chinese():
    chat, model = scripted_chat("测试通过。")
    plan = plan_for(chat, "运行 suite.yaml")
    *_, result, reply = chat.invoke(Command(resume="yes"), THREAD)["messages"]
    assert_chinese(plan, result.artifact["text"], reply.text)
    assert reply.text == result.artifact["verdict"]
    assert not CHINESE.search(model.prompts[0][0].text)


def test_a_failed_run_is_announced_in_chinese(failing, edit):
    edit("suite.yaml", "\ncases:", "\ngate: {min_pass_rate: 1}\ncases:")
    chat, _ = scripted_chat("测试通过。", approve=True)
    reply = chat.invoke({"messages": [("user", "运行 suite.yaml")]})["messages"][-1].text
    assert "测试通过" not in reply and "R-2002" in reply
    assert_chinese(*reply.partition("R-2002")[0].splitlines())  # the agent's own words follow


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_plan_is_agreed_to_in_another_language_unless_it_changed(edit, is_edited):
    plan_for(scripted_chat(language="zh")[0], "Run it.")
    if is_edited:
        edit("suite.yaml", "R-1001", "R-2002")
    state = scripted_chat(language="en")[0].invoke(Command(resume="yes"), THREAD)
    assert ("__interrupt__" in state, Path("imported").exists()) == (is_edited, not is_edited)


def test_every_tool_plans_and_refuses_in_chinese(skills, edit):
    evaluate(None, "suite.yaml", rounds=1)
    messages = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "您好"}]
    Path("logs.jsonl").write_text(json.dumps({"messages": messages}))
    skill = str(min(Path("skills").glob("*/evals")).parent)
    calls = {
        "evaluate_skill": {"folder": skill, "library": "skills", "against": skill},
        "draft_cases": {"folder": skill},
        "run_suite": {"suite": "suite.yaml"},
        "score": {"source": "logs.jsonl", "suite": "suite.yaml"},
        "audit_suite": {"suite": "suite.yaml"},
        "draft_agent_cases": {"suite": "suite.yaml", "output": "new.yaml"},
        "set_baseline": {"name": "v1"},
        "mine_logs": {"logs": "logs.jsonl"},
        "shadow": {"logs": "logs.jsonl", "agent": "agent.py:graph"},
        "improve": {"target": skill},
    }
    plans = []
    tools = evaluator_tools(ScriptedChatModel("{}"), approve=plans.append, language="zh")
    results = [
        tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": calls[tool.name]}).artifact["text"]
        for tool in tools
        if tool.name in calls
    ]
    assert len(plans) == len(calls), results
    assert_chinese(*results, *(plan.describe() for plan in plans))


def test_a_chat_with_no_model_says_so_in_the_users_language():
    assert_chinese(build_chat().invoke({"messages": [("user", "你好")]})["messages"][-1].text)
