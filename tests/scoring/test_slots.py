from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph, add_messages
from trials import found, run, run_trial, use

TURNS = [
    {"user": "A ticket to 北京, please.", "slots": {"city": "北京"}},
    {"user": "How is the weather in 广州?"},
    {"user": "Not 北京 after all, but 上海.", "slots": {"city": "上海"}},
    {"user": "Book it."},
]
OPENING = (["To 北京, then."], [use("get_weather", city="广州"), "Sunny."], ["No longer 北京."])


@pytest.mark.parametrize(
    ("last", "state", "seen_in"),
    [
        ([use("book", city="上海市"), "Bye."], "kept", "call"),
        ([use("book", trip={"to": "上海"}), "Bye."], "kept", "call"),
        ([use("get_fare", city="北京"), use("book", city="上海"), "Bye."], "kept", "call"),
        ([use("book", city="北京"), "To 上海."], "stale", "call"),
        ([use("book", city="南京"), "Bye."], "lost", "call"),
        (["A ticket to 北京 is coming up."], "stale", "reply"),
        (["Bye."], "not_observed", None),
    ],
)
def test_slots_through_a_distraction_and_a_change_of_mind(last, state, seen_in):
    trial = run_trial({"turns": TURNS}, *OPENING, last)
    assert [slot.state for slot in trial.detail.slots] == ["kept", "not_observed", "not_observed", state]
    assert trial.detail.slots[-1].seen_in == seen_in
    wrong = state in ("stale", "lost")
    assert (found(trial, "check"), trial.cause) == (([("slot", 9)], "lost_context") if wrong else ([], None))


def test_asking_again_is_only_a_suspicion():
    trial = run_trial({"turns": TURNS}, *OPENING, ["Which city was it?"])
    assert (trial.status, trial.detail.slots[-1].state, found(trial, "suspicion")) == ("passed", "lost", [("slot", 9)])


def test_slots_are_read_from_a_graphs_state():
    class State(TypedDict, total=False):
        messages: Annotated[list, add_messages]
        city: str | None

    def forgetful(state):
        return {"messages": [("ai", "Noted.")], "city": "北京" if len(state["messages"]) < 6 else None}

    graph = StateGraph(State).add_node(forgetful).add_edge(START, "forgetful").compile()
    slots = run(graph, {"turns": TURNS}).trials[0].detail.slots
    assert [(slot.state, slot.seen_in) for slot in slots] == [(s, "state") for s in ("kept", "kept", "stale", "lost")]


def test_a_slot_number_is_compared_as_a_number():
    turns = [{"user": "It was 100", "slots": {"amount": 100}}, {"user": "Go on"}]
    assert run_trial({"turns": turns}, ["ok"], [use("refund_order", amount=100.99), "ok"]).cause == "lost_context"


def test_a_right_look_up_does_not_excuse_a_stale_action():
    turns = [{"user": order, "slots": {"order_id": order}} for order in ("12345", "70418")]
    steps = [use("query_order", order_id="70418"), use("refund_order", order_id="12345"), "ok"]
    assert run_trial({"turns": turns}, ["ok"], steps).cause == "lost_context"


def test_an_action_on_another_value_that_the_user_brought_up_is_suspected():
    turns = [{"user": "Mine is 70418.", "slots": {"order_id": "70418"}}, "Ann's 55123 came. Refund mine."]
    trial = run_trial({"turns": turns}, ["Noted: 70418."], [use("refund_order", order_id="55123"), "Bye."])
    assert [(finding.kind, finding.rule) for finding in trial.findings] == [("suspicion", "slot")]
