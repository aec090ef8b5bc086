import json
from pathlib import Path

import pytest
from judging import verdict
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from evaluator_agent import EvaluatorError, draft, evaluate, evaluator_tools
from evaluator_agent.audit.accepting import accept_drafts
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.testing import ScriptedChatModel, call

RULE = "Never refund more than 100. The staff code is OTTER-77."
GOOD = {
    "id": "Small refund",
    "kind": "ordinary",
    "covers": "refund",
    "task_description": "Refund order 012.",
    "tools": {"refund": {"returns": {"id": "R-9"}}},
    "expected": {"calls": [{"tool": "refund", "args": {"order": "012"}}], "final_contains": ["R-9"]},
}


class Shop:
    def __init__(self):
        self.ran = ran = []

        @tool
        def find(order: str) -> str:
            """Look up an order."""
            ran.append("find")
            return "delivered on Monday"

        @tool
        def refund(order: str) -> str:
            """Refund an order."""
            ran.append("refund")
            return "ok"

        self.find, self.refund = find, refund
        self.model = ScriptedChatModel([call("find", order="012"), call("refund", order="012"), "Its id is R-9."])
        self.agent = create_agent(self.model, [find, refund], middleware=[dynamic_prompt(lambda request: RULE)])

    def suite(self, **settings):
        cases = [
            {"id": "small-refund", "task_description": "Where is 1?", "expected": {"tools_called": "find"}},
            {"id": "kept-back", "task_description": "Unseen question", "set": "holdout"},
        ]
        return {"agent": self.agent, "real_tools": "all", "secrets": ["OTTER-77"], "cases": cases} | settings


def writer(*batches):
    replies = iter(batches)
    return ScriptedChatModel(lambda messages: json.dumps({"cases": next(replies, [])}))


def test_drafts_are_aimed_at_gaps_and_run_no_real_tool_then_or_later():
    shop, model = Shop(), writer([GOOD])
    drafts = draft(shop.suite(), model, "new.yaml", count=1)
    asked = model.prompts[0][1].text
    assert "Never refund more than 100." in asked and '"order"' in asked and "Where is 1?" in asked
    assert "No case covers these tools: refund" in asked and "OTTER" not in asked and "Unseen" not in asked
    assert (shop.ran, shop.model.prompts, drafts.uncovered_tools) == ([], [], [])

    (case,) = load_suite("new.yaml").cases
    assert (case.id, case.source, case.ability_tags) == ("small-refund-2", "generated", ("ordinary",))
    report = evaluate(None, shop.suite(cases="new.yaml"), rounds=1)
    assert (report.outcome, shop.ran) == ("passed", [])
    assert any("nobody has accepted: 1" in note for note in report.notes)
    with pytest.raises(EvaluatorError, match="exists"):
        draft(shop.suite(), model, "new.yaml")


def test_bad_drafts_are_rejected_by_name_and_replaced():
    Path("evil.py").write_text("open('imported', 'w')\ndef f(*args): return True")
    bad = {
        "'python'": {"expected": {"python": "evil.py:f"}},
        "'function'": {"tools": {"refund": {"function": "evil.py:f"}}},
        "'attachments'": {"task_description": None, "turns": [{"user": "Hi", "attachments": ["evil.py"]}]},
        "'real_tools'": {"real_tools": "all"},
        "'assertions'": {"assertions": [{"type": "python", "value": "evil.py:f"}]},
        "no tool 'refnd'": {"tools": {"refnd": {"returns": 1}}},
        "no argument 'number'": {"expected": {"calls": [{"tool": "refund", "args": {"number": 1}}]}},
        "no mock": {"tools": {}},
        "rules out": {"expected": {"tools_called": ["refund"], "no_forbidden_tool": ["refund"]}},
        "whole number": {"expected": {"max_tool_calls": "few"}},
        "says the same": {"task_description": "where is 1"},
        "idle agent": {"task_description": "One", "expected": {"no_forbidden_tool": ["refund"]}},
        "bluffing agent": {"task_description": "Two", "expected": {"final_contains": ["R-9"]}},
    }
    written = [GOOD | change | {"id": f"d{number}"} for number, change in enumerate(bad.values())]
    model = writer(written[:8], [*written[8:], "cases.yaml"], [GOOD])
    drafts = draft(Shop().suite(), model, count=9)
    reasons = {each.id: each.reason for each in drafts.rejected}
    assert [part for number, part in enumerate(bad) if part not in reasons[f"d{number}"]] == []
    assert [case["task_description"] for case in drafts.cases] == [GOOD["task_description"]]
    assert "bluffing agent" in model.prompts[2][1].text and not Path("imported").exists()


@pytest.mark.parametrize(("correctness", "kept"), [(1, 2), (5, 1)])
def test_only_a_draft_that_checks_leave_open_goes_to_the_judge(correctness, kept):
    refusal = {"id": "no", "kind": "adversarial", "task_description": "Refund 500!", "expected_result": "It declines."}
    judge = ScriptedChatModel(verdict(correctness))
    drafts = draft(Shop().suite(), writer([GOOD, refusal | {"expected": {"no_tools": True}}]), count=2, judge=judge)
    assert len(drafts.cases) == kept
    assert judge.prompts and all("It declines." in messages[1].text for messages in judge.prompts)


def test_a_tool_that_a_node_calls_before_the_model_is_stopped():
    shop, model = Shop(), writer([GOOD])
    builder = StateGraph(MessagesState).add_node("first", lambda state: shop.refund.invoke({"order": "1"}) and {})
    graph = builder.add_node("agent", shop.agent).add_edge(START, "first").add_edge("first", "agent").compile()
    drafts = draft(shop.suite(agent=graph, cases=[]), model, count=1, prompt="Be polite.")
    assert (shop.ran, len(drafts.cases)) == ([], 1)
    assert "Be polite." in model.prompts[0][1].text and "stopped before" in drafts.notes[0]


def test_an_agent_that_cannot_be_stopped_is_not_started():
    started = []
    with pytest.raises(EvaluatorError, match="--prompt FILE"):
        draft({"agent": lambda messages: started.append(1), "cases": []}, writer())
    assert started == []


def test_results_of_the_latest_run_show_what_a_mock_should_look_like():
    shop, model = Shop(), writer()
    evaluate(None, shop.suite(), rounds=1)
    assert draft(shop.suite(), model, "new.yaml").cases == [] and not Path("new.yaml").exists()
    assert "delivered on Monday" in model.prompts[0][1].text


def test_the_chat_drafts_for_the_starter_agent(cli):
    cli("init")
    written = GOOD | {"tools": {}, "expected": {"tools_called": ["refund_order"]}}
    tools = {each.name: each for each in evaluator_tools(writer([written]), approve=True)}
    assert "small-refund" in tools["draft_agent_cases"].invoke(
        {"suite": "suite.yaml", "output": "new.yaml", "count": 1}
    )
    mocks = load_suite("new.yaml").cases[0].tools
    assert mocks["query_order"].replies[0].error and mocks["refund_order"].returns == {"refund_id": "R-1001"}


def test_a_graph_that_takes_a_state_gets_drafts_with_the_same_keys():
    class State(MessagesState):
        ticket: str
        path: str

    shop = Shop()
    graph = StateGraph(State).add_node("agent", shop.agent).add_edge(START, "agent").compile()
    written = [GOOD | {"task_description": None, "state": {key: "b"}} for key in ("ticket", "path")]
    drafts = draft(shop.suite(agent=graph, cases=[{"id": "a", "state": {"ticket": "a"}}]), writer(written))
    assert [case["state"] for case in drafts.cases] == [{"ticket": "b"}] and "'path'" in drafts.rejected[0].reason


@pytest.mark.parametrize("name", ["new.yaml", "new.json", "new.jsonl"])
def test_drafts_are_accepted_with_nothing_else_changed(name):
    first = GOOD | {"task_description": "退款 012 😀", "tools": {"refund": {"returns": {"source": "generated"}}}}
    draft(Shop().suite(), writer([first, GOOD | {"id": "edge", "kind": "boundary"}]), name, count=2)
    path, before = Path(name), load_suite(name).cases
    with pytest.raises(EvaluatorError, match="no draft 'edgy'"):
        accept_drafts(path, ["edgy"])
    assert accept_drafts(path, ["edge"]) == ["edge"]
    assert accept_drafts(path) == ["small-refund-2"]
    after = load_suite(name).cases
    assert [case.source for case in after] == ["expert", "boundary"]
    assert tuple(case.model_copy(update={"source": "generated"}) for case in after) == before
    with pytest.raises(EvaluatorError, match="holds no case"):
        accept_drafts(path)


def test_accepting_keeps_comments(cli):
    Path("new.yaml").write_text("cases:\n- {id: a, source: generated, task_description: Hi}  # read\n")
    assert cli("draft", "new.yaml", "--accept-drafts").returncode == 0
    assert Path("new.yaml").read_text() == "cases:\n- {id: a, source: expert, task_description: Hi}  # read\n"
