from contextlib import nullcontext
from itertools import chain, permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import at_once, found, messages, run_trial, use

from evaluator_agent import Case, Suite
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.trajectory.messages import from_messages

BROKEN = RuntimeError("broken")


def calls(*expected):
    return {"expected": {"calls": [{"tool": tool, "args": args} for tool, args in expected]}}


def table(trial):
    return [(row.outcome, row.expected_tool, row.tool, row.step) for row in trial.detail.steps]


@pytest.mark.parametrize("kind", ["calls", "tool_sequence"])
def test_one_wrong_tool_costs_one_step_of_four(kind):
    trial = run_trial({"expected": {kind: list("ABCA")}}, [*map(use, "ADCA"), "Hm."])
    assert found(trial, "check") == [(kind, 3)]
    assert trial.findings[0].message == (
        "3 of 4 expected calls matched. Expected step 2 of the path to be B, but the agent called D."
    )
    assert [row.outcome for row in trial.detail.steps] == ["matched", "wrong_tool", "matched", "matched"]
    assert (trial.cause, trial.first_bad_step, trial.detail.tool_use.right_tool) == ("wrong_tool", 3, (3, 4))


def test_one_point_zero_is_one_and_true_is_not():
    assert run_trial(calls(("pay", {"n": 1})), [use("pay", n=1.0, note="x"), "Hm."]).status == "passed"
    trial = run_trial(calls(("pay", {"n": 1})), [use("pay", "paid", n=True), "Hm."])
    assert "n should be 1 but is true" in trial.findings[0].message
    assert (trial.cause, trial.cause_tool, trial.detail.tool_use.right_arguments) == ("wrong_argument", "pay", (0, 1))
    (row,) = trial.detail.steps
    assert (row.expected_args, row.args, row.result) == ({"n": 1}, {"n": True}, "paid")


def test_a_loose_expectation_does_not_take_the_call_that_a_strict_one_needs():
    case = calls(("pay", {"to": {"$any": True}}), ("pay", {"to": "Ann"}))
    assert run_trial(case, [at_once(use("pay", to="Ann"), use("pay", to="Bo")), "Hm."]).status == "passed"
    trial = run_trial(case, [use("pay", to="Ann"), use("pay", to="Bo"), "Hm."])
    assert (trial.cause, trial.detail.tool_use.right_arguments) == ("wrong_order", (2, 2))


def test_a_wrong_call_is_set_against_the_expectation_nearest_to_it():
    case = calls(("pay", {"to": "Ann", "n": 1}), ("pay", {"to": "Bo", "n": 2}))
    trial = run_trial(case, [use("pay", to="Bo", n=3), "Hm."])
    assert [(row.outcome, row.place) for row in trial.detail.steps] == [("missing", 1), ("wrong_arguments", 2)]


def test_a_missing_call_to_a_tool_that_was_called_says_what_is_missing():
    def message(case, *steps):
        return run_trial(case, [*steps, "Hm."]).findings[0].message

    assert message(calls(("get", {"id": "A"}), ("get", {"id": "B"})), use("get", id="B")).endswith(
        'to be get with {"id":"A"}, but no call to it had those arguments. '
        'In the nearest, at step 1, id should be "A" but is "B".'
    )
    for kind in ("calls", "tool_sequence"):
        twice = message({"expected": {kind: ["get", "get"]}}, use("get"))
        assert twice.endswith("but the path needs more such calls than the agent made (step 1).")
    assert message(calls(("get", {"id": "A"}))).endswith("but that call was not made: the agent called no tool.")


def test_order_counts_between_messages_and_not_within_one():
    case = {"expected": {"tool_sequence": ["find", "pay"]}}
    assert run_trial(case, [at_once(use("pay"), use("find")), "Hm."]).status == "passed"
    trial = run_trial(case, [use("pay"), use("find"), "Hm."])
    assert (trial.cause, trial.first_bad_step, trial.detail.tool_use.right_order) == ("wrong_order", 1, (0, 1))


def test_a_retry_after_an_error_counts_once():
    case = {"expected": {"tool_sequence": ["find", "pay"]}}
    trial = run_trial(case, [use("find", BROKEN), use("find"), use("pay"), "Hm."])
    assert (trial.status, found(trial), trial.detail.tool_use.errors_handled) == ("passed", [], (1, 1))
    assert table(trial) == [("retried", None, "find", 1), ("matched", "find", "find", 3), ("matched", "pay", "pay", 5)]
    assert run_trial(case, [at_once(use("find", BROKEN), use("pay")), use("find"), "Hm."]).status == "passed"
    assert run_trial(case, [use("find"), use("find"), use("pay"), "Hm."]).cause == "loop"


@pytest.mark.parametrize("kind", ["calls", "tools_called"])
def test_an_action_that_ended_in_an_error_was_not_done(kind):
    trial = run_trial({"expected": {kind: ["refund_order"]}}, [use("refund_order", BROKEN), "Sorry, that failed."])
    assert (found(trial), trial.cause, trial.first_bad_step) == ([(kind, 1)], "unrecovered_error", 1)


def test_a_look_up_that_finds_nothing_can_be_expected():
    steps = [use("find_order", LookupError("no such order")), "Sorry, I could not find it."]
    assert run_trial({"expected": {"calls": ["find_order"]}}, steps).status == "passed"


def test_a_look_up_is_not_blamed_for_a_missing_action():
    trial = run_trial({"expected": {"calls": ["refund_order"]}}, [use("find_order", "paid", id=7), "Hm."])
    assert (found(trial, "check"), table(trial)[-1]) == ([("calls", 3)], ("missing", "refund_order", None, None))


def test_an_error_passed_over_in_silence_is_not_handled():
    trial = run_trial({"expected": {"final_contains": ["Bye"]}}, [use("save_note", "Error: disk full"), "Bye."])
    assert (found(trial), trial.detail.tool_use.errors_handled) == ([("unhandled_error", 1)], (0, 1))


def scored(case, steps):
    trajectory = from_messages([{"role": "user", "content": "Go."}, *messages(steps)])
    case, scorer = Case(id="a", **case), Scorer(Suite())
    return scorer.decide(case, trajectory, scorer.check(case, trajectory), None)


a_call = st.tuples(st.sampled_from("AB"), st.sampled_from([{}, {"n": 1}, {"n": 2}]))


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(a_call, min_size=1, max_size=4), st.lists(st.lists(a_call, min_size=1, max_size=3), max_size=3))
def test_calls_pass_exactly_when_some_order_of_the_parallel_calls_holds_the_path(expected, batches):
    def holds(order):
        rest = iter(order)
        return all(
            any(tool == made and args.items() <= given.items() for made, given in rest) for tool, args in expected
        )

    verdict = scored(calls(*expected), [at_once(*(use(tool, **args) for tool, args in batch)) for batch in batches])
    assert (verdict.status == "passed") == any(holds(chain(*order)) for order in product(*map(permutations, batches)))


def test_a_thousand_calls_in_reverse_are_all_paired_and_give_few_findings():
    verdict = scored(calls(*(("pay", {"n": n}) for n in range(1000))), [use("pay", n=999 - n) for n in range(1000)])
    assert (verdict.detail.tool_use.right_arguments, verdict.cause) == ((1000, 1000), "wrong_order")
    assert len(verdict.findings) < 10


def test_a_call_that_failed_later_is_not_blamed_for_what_was_already_amiss():
    case = calls(("find_order", {"id": 1}), ("find_order", {"id": 2}))
    booking, sorry = use("book_flight", BROKEN), "Sorry, the booking failed."
    trial = run_trial(case, [use("find_order", id=2), booking, booking, sorry])
    assert (trial.cause, trial.first_bad_step, trial.cause_tool) == ("wrong_tool", 1, "find_order")
    trial = run_trial(case, [booking, booking, use("find_order", id=2), sorry])
    assert (trial.cause, trial.first_bad_step) == ("environment", 1)
    turns = [{"user": "Hi.", "expected": {"final_contains": "Hello"}}, "Book it."]
    trial = run_trial({"turns": turns}, ["What?"], [booking, sorry])
    assert (trial.cause, trial.first_bad_step) == ("wrong_answer", 1)


def test_a_failed_call_is_blamed_for_the_end_state_that_it_left():
    steps = [use("book_flight"), use("pay_order", BROKEN), "Sorry, the payment failed."]
    trial = run_trial({"expected": {"end_state": {"paid": True}}}, steps, setup=lambda: nullcontext({"paid": False}))
    assert (trial.cause, trial.first_bad_step) == ("unrecovered_error", 3)


@pytest.mark.parametrize("expected", [{"tools_called": ["refund_order"]}, {"no_tools": True}])
def test_a_message_names_each_tool_that_was_called_once(expected):
    steps = [*(use("find_order", id=number) for number in range(9)), use("get_user"), "Hm."]
    message = run_trial({"expected": expected}, steps).findings[0].message
    assert message.endswith("the agent called find_order, get_user.")
