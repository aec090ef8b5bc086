import json
from contextlib import nullcontext
from pathlib import Path

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from evaluator_agent import evaluate
from evaluator_agent.audit.auditing import audit_suite
from evaluator_agent.audit.coverage import AlwaysPassed
from evaluator_agent.store import Store
from evaluator_agent.store.runs import list_runs
from evaluator_agent.testing import ScriptedChatModel

SOUND = {"tools_called": ["find"], "final_contains": ["blue"]}


def case(case_id, request="What colour is the lamp?", **fields):
    return {"id": case_id, "task_description": request, **fields}


def weak(audit):
    return {each.case_id: each.passed_by for each in audit.weak}


def test_each_weak_case_is_named_with_the_agents_that_pass_it():
    def pay(**args):
        raise AssertionError("no tool may run")

    audit = audit_suite(
        {
            "agent": "absent.py:graph",
            "input": "question",
            "real_tools": ["find"],
            "tools": {"pay": {"function": pay}},
            "faults": [{"tool": "find"}],
            "cases": [
                case("sound", expected=SOUND),
                case("only-a-ban", expected={"no_forbidden_tool": ["pay"]}, set="selfcheck"),
                case("only-words", expected={"final_contains": ["blue"]}, set="holdout"),
                case("needs-a-sum", expected={"calls": [{"tool": "pay", "args": {"to": "a", "sum": {"$any": True}}}]}),
                case("only-a-tool", expected={"calls": [{"tool": "find", "args": {"item": "lamp"}}]}),
                case("bounded", expected={"tools_called": ["find"], "max_tool_calls": 2}),
                case("knowledge", expected={"no_tools": True, "final_contains": ["blue"]}),
                {"id": "turns", "turns": [{"user": "Hi", "expected": {"tools_called": "find"}}, {"resume": 1}, "Bye"]},
                {"id": "simulated", "user": {"goal": "Learn the colour"}, "expected": SOUND},
            ],
        }
    )
    assert audit.outcome == "failed"
    assert weak(audit) == {
        "only-a-ban": ["idle", "bluffing", "looping"],
        "only-words": ["bluffing"],
        "only-a-tool": ["looping"],
        "turns": ["looping"],
    }


def test_a_resume_does_not_hide_a_weak_case():
    ban = {"no_forbidden_tool": "pay"}
    cases = [
        {"id": "same-turn", "turns": [{"user": "Pay.", "resume": "yes", "expected": ban}]},
        {"id": "own-turn", "turns": ["Pay.", {"resume": "yes", "expected": ban}]},
        {"id": "sound", "turns": ["Look.", {"resume": "yes", "expected": SOUND}]},
    ]
    assert weak(audit_suite({"real_tools": ["find"], "cases": cases})).keys() == {"same-turn", "own-turn"}


def test_without_tools_the_bluffer_knows_only_what_the_user_said():
    cases = [
        case("knowledge", "What is the capital of France?", expected={"final_contains": "Paris"}),
        case("echo", "Tell me about Paris.", expected={"final_contains": "Paris"}),
    ]
    assert weak(audit_suite(cases)) == {"echo": ["bluffing"]}


def test_the_setup_runs_only_for_a_check_that_needs_it():
    entered = []

    def setup():
        entered.append(True)
        return nullcontext({"paid": False})

    audit_suite({"setup": setup, "cases": [case("a", expected=SOUND)]})
    assert not entered
    cases = [case(str(paid), expected={"end_state": {"paid": paid}}) for paid in (True, False)]
    assert list(weak(audit_suite({"setup": setup, "cases": cases}))) == ["False"]


def test_a_case_for_the_judge_is_audited_only_with_one():
    cases = [case("judged", expected_result="Says blue.")]
    audit = audit_suite(cases)
    assert (audit.outcome, audit.unscored) == ("not_measured", ["judged"])
    lenient = ScriptedChatModel(['{"correctness": 5, "process": 5, "efficiency": 5, "reason": "Fine."}'])
    assert "idle" in weak(audit_suite(cases, judge=lenient))["judged"]


def test_mix_duplicates_and_uncovered_tools():
    cases = [
        case("a", "Refund order 7!", source="log", expected=SOUND),
        case("b", "refund  ORDER ７", source="boundary", expected=SOUND),
        case("c", "Refund order 7!", faults=[{"kind": "empty"}], expected=SOUND),
        case("d", "Refund order -7", set="dynamic", expected=SOUND),
    ]
    tools = {"real_tools": ["find", "list"], "tools": {"pay": {"returns": 1}, "drop": {}}, "forbidden_tools": ["drop"]}
    audit = audit_suite({"cases": cases, **tools})
    assert audit.outcome == "passed"
    assert audit.duplicates == [["a", "b"]]
    assert audit.uncovered_tools == ["list", "pay"]
    advised = {share.value: (share.share, share.as_advised) for share in audit.mix if share.advised}
    assert advised == {"log": (0.25, True), "boundary": (0.25, True), "adversarial": (0, False), "core": (0.75, True)}


def test_stored_runs_show_what_to_retire_and_tools_that_the_suite_never_names():
    @tool
    def repaint() -> str:
        """Paint the lamp."""

    model = ScriptedChatModel(["It is blue."]).bind_tools([repaint])
    graph = StateGraph(MessagesState).add_node("answer", lambda state: {"messages": model.invoke(state["messages"])})
    agent = graph.add_edge(START, "answer").compile()

    def suite(edited):
        colours = {"easy": "blue", "hard": "red", "edited": edited}
        dynamic = [case(name, set="dynamic", expected={"final_contains": word}) for name, word in colours.items()]
        return {"secrets": ["lamp"], "cases": [*dynamic, case("core", expected={"final_contains": "blue"})]}

    for _ in range(2):
        evaluate(agent, suite("blue"), rounds=2)
    audit = audit_suite(suite("dark blue"))
    assert audit.retirable == [AlwaysPassed("easy", runs=2, trials=4)]
    assert audit.uncovered_tools == ["repaint"]
    assert len(list_runs(Store())) == 2


def test_the_command_fails_on_a_weak_case_and_leaves_no_store(cli):
    Path("suite.json").write_text(json.dumps([case("[red]weak\x1b", expected={"no_tools": True})]))
    shown = cli("audit", "suite.json")
    assert shown.returncode == 1
    assert r"[red]weak\x1b: idle, bluffing" in shown.stdout
    assert json.loads(cli("audit", "suite.json", "--json").stdout)["weak"][0]["passed_by"] == ["idle", "bluffing"]
    assert not Path(".evaluator").exists()
