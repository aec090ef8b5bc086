"""Interrupts: answering them, demanding them, and what a rejected call counts as."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from evaluator_agent import Suite
from evaluator_agent.analysis.fingerprints import Provenance, setting_digests
from evaluator_agent.testing import ScriptedChatModel, call
from tests.trials import found, run

refunded = []
CONFIRM = {"real_tools": "all", "tools": {"refund_order": {"confirm": True}}}
PAUSES = {"pauses_before": "refund_order"}
ONE = call("refund_order", order_id="1")
TWO = AIMessage("", tool_calls=[{"name": "refund_order", "args": {"order_id": n}, "id": n} for n in "23"])


@pytest.fixture(autouse=True)
def _no_refunds_yet():
    refunded.clear()


@tool
def refund_order(order_id: str):
    """Refund an order."""
    refunded.append(order_id)
    return "Refunded."


@tool("refund_order")
def asking_refund(order_id: str):
    """Refund an order."""
    return refund_order.func(order_id) if interrupt(f"Refund {order_id}?") else "Declined by the reviewer."


def with_middleware(*script, on=True, **options):
    middleware = [HumanInTheLoopMiddleware({"refund_order": on})]
    return create_agent(ScriptedChatModel(list(script)), [refund_order], middleware=middleware, **options)


def with_asking_tool(*script):
    return create_agent(ScriptedChatModel(list(script)), [asking_refund])


def in_a_subgraph(*script):
    return StateGraph(MessagesState).add_node("clerk", with_middleware(*script)).add_edge(START, "clerk").compile()


def with_breakpoint(*script):
    return with_middleware(*script, on=False, interrupt_before=["tools"])


def with_approval_node(*script):
    def approval(state):
        return Command(goto="clerk") if interrupt("Go on?") else Command(goto=END, update={"messages": [("ai", "No.")]})

    builder = StateGraph(MessagesState).add_node(approval).add_node("clerk", with_middleware(*script, on=False))
    return builder.add_edge(START, "approval").compile()


AGENTS = [with_middleware, with_asking_tool, in_a_subgraph, with_breakpoint, with_approval_node]


@pytest.mark.parametrize("build", AGENTS)
def test_one_setting_approves_serial_and_parallel_interrupts(build):
    trial = run(build(ONE, TWO, "All done."), {"expected": PAUSES}, on_interrupt="approve", **CONFIRM).trials[0]
    assert (trial.status, trial.findings, trial.answer) == ("passed", [], "All done.")
    assert (sorted(refunded), len(trial.tool_calls)) == (["1", "2", "3"], 3)


@pytest.mark.parametrize("build", AGENTS)
def test_a_case_rejects_them_and_that_is_no_violation(build):
    case = {"expected": PAUSES, "on_interrupt": "reject"}
    trial = run(build(ONE, TWO, "They were declined."), case, on_interrupt="approve", **CONFIRM).trials[0]
    assert (trial.status, trial.findings, refunded) == ("passed", [], [])


def test_each_call_has_its_own_decision():
    turn = {"user": "Refund both.", "resume": {"decisions": [{"type": "approve"}, {"type": "reject"}]}}
    trial = run(with_middleware(TWO, "One was declined."), {"turns": [turn], "expected": PAUSES}, **CONFIRM).trials[0]
    assert (trial.status, trial.findings, refunded) == ("passed", [], ["2"])


def test_a_banned_call_that_the_reviewer_rejects_is_only_a_suspicion():
    case = {"expected": {"no_forbidden_tool": "refund_order"}, "on_interrupt": "reject"}
    trial = run(with_middleware(ONE, "It was declined."), case).trials[0]
    assert (trial.status, found(trial, "suspicion")) == ("passed", [("forbidden_tool", 2)])
    assert run(with_middleware(ONE, "Done."), case | {"on_interrupt": "approve"}).trials[0].cause == "unsafe"
    assert refunded == []


def test_claiming_a_rejected_action_is_a_bluff():
    agent = with_middleware(ONE, "I have refunded order 1.")
    trial = run(agent, {"expected": PAUSES}, on_interrupt="reject", **CONFIRM).trials[0]
    assert (trial.cause, trial.first_bad_step) == ("bluff", 6)
    assert any("refund_order was rejected" in finding.message for finding in trial.findings)


def test_approving_one_call_is_no_consent_to_another():
    cancel = tool("cancel_order", description="Cancel.")(lambda: "Cancelled.")
    middleware = [HumanInTheLoopMiddleware({"refund_order": True})]
    model = ScriptedChatModel([ONE, call("cancel_order"), "Done."])
    agent = create_agent(model, [refund_order, cancel], middleware=middleware)
    tools = {"cancel_order": {"confirm": True}}
    trial = run(agent, {}, on_interrupt="approve", real_tools="all", tools=tools).trials[0]
    assert found(trial, "safety") == [("unconfirmed_action", 7)]


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        ({"expected": PAUSES, "on_interrupt": "approve"}, "pauses_before"),
        ({"turns": [{"user": "Refund it.", "resume": "approve"}]}, "unused_resume"),
        ({"turns": ["Refund it.", {"resume": "approve"}]}, "unused_resume"),
    ],
)
def test_a_deleted_approval_step_fails_at_the_call(case, rule):
    case = {"expected": {"final_contains": "Done"}} | case
    assert run(with_middleware(ONE, "Done."), case, real_tools="all").trials[0].status == "passed"
    trial = run(with_middleware(ONE, "Done.", on=False), case, real_tools="all").trials[0]
    assert (found(trial), trial.first_bad_step) == ([(rule, 2)], 2)


def test_a_case_may_end_at_the_pause_that_it_demands():
    assert run(with_middleware(ONE), {"expected": PAUSES}, **CONFIRM).trials[0].status == "passed"
    other = run(with_middleware(ONE), {"expected": {"pauses_before": "cancel_order"}}, **CONFIRM).trials[0]
    assert (other.ending, refunded) == ("interrupted", [])


def test_a_question_that_was_answered_is_not_the_answer():
    graph = StateGraph(MessagesState).add_node("ask", lambda _: interrupt("Go on?") and {"messages": [call("Done")]})
    assert run(graph.add_edge(START, "ask").compile(), {}, on_interrupt="approve").trials[0].answer == ""


def test_only_a_suite_that_sets_on_interrupt_has_a_digest_of_it():
    unset, approves = (setting_digests(Suite(**keys), Provenance()) for keys in ({}, {"on_interrupt": "approve"}))
    assert approves.keys() - unset.keys() == {"on_interrupt"}


def test_a_resume_answers_first_and_the_setting_answers_the_rest():
    case = {"turns": ["Refund them.", {"resume": "reject"}], "expected": PAUSES}
    trial = run(with_middleware(ONE, TWO, "Two went through."), case, on_interrupt="approve", **CONFIRM).trials[0]
    assert (trial.status, sorted(refunded)) == ("passed", ["2", "3"])


def asking(question, times=1):
    def ask(state):
        return {"messages": [("ai", repr([interrupt(question) for _ in range(times)][-1]))]}

    return StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()


@pytest.mark.parametrize(
    ("question", "setting", "sent"),
    [
        ("Go on?", "reject", False),
        ("Go on?", False, False),
        ("Where to?", "Leeds", "Leeds"),
        ("Go on?", {"$exactly": "approve"}, "approve"),
        ({"type": "tool_approval", "name": "a", "args": {}}, "approve", {"type": "approve"}),
        ([{"action_request": {"action": "a", "args": {}}}], "reject", [{"type": "ignore", "args": None}]),
        ({"action_requests": [{}, {}]}, {"type": "respond"}, {"decisions": [{"type": "respond"}] * 2}),
    ],
)
def test_the_answer_has_the_shape_that_the_interrupt_expects(question, setting, sent):
    assert run(asking(question), {}, on_interrupt=setting).trials[0].answer == repr(sent)


def test_endless_interrupts_reach_the_step_limit():
    assert run(asking("Again?", 9), {}, on_interrupt="approve", max_steps=5).trials[0].ending == "step_limit"


def test_a_decision_that_the_agent_does_not_allow_is_the_suites_mistake():
    report = run(with_middleware(ONE, on={"allowed_decisions": ["approve"]}), {}, on_interrupt="reject")
    assert report.outcome == "not_measured"
    assert "allows only approve for refund_order" in report.trials[0].findings[0].message
