import json
from contextlib import contextmanager

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from trials import found, judge_giving, messages, run, run_trial, use

from evaluator_agent import score
from evaluator_agent.testing import ScriptedChatModel, call

GREETS = {"expected": {"final_contains": ["Hello"]}}


def scores(trial):
    return trial.scores.correctness, trial.scores.process, trial.scores.efficiency


@pytest.mark.parametrize(
    ("correctness", "status", "grade"), [(5, "passed", 3), (4, "passed", 3), (3, "failed", 2), (2, "failed", 1)]
)
def test_the_judge_passes_at_four(correctness, status, grade):
    trial = run_trial({"expected_result": "A greeting."}, ["Hello."], judge=judge_giving(correctness))
    assert (trial.status, trial.grade, scores(trial)) == (status, grade, (correctness, 5, 5))
    assert found(trial) == ([] if status == "passed" else [("correctness", 1)])


def test_no_required_tool_means_correctness_one_with_or_without_a_judge():
    case = {"expected": {"tools_called": ["find_order"]}}
    trial = run_trial(case, [use("get_weather"), "Hello."], judge=judge_giving(5))
    assert (trial.status, trial.grade, scores(trial), len(found(trial, "check"))) == ("failed", 1, (1, 5, 1), 1)
    assert scores(run_trial(case, ["Hello."])) == (1, None, None)


def test_a_reference_path_fails_only_an_agent_that_called_no_tool():
    case = {"reference_path": ["find_order"]}
    trial = run_trial(case, [use("search_orders"), "Hello."], judge=judge_giving(5))
    assert (trial.status, found(trial)) == ("passed", [("detour", 1)])
    assert scores(run_trial(case, ["Hello."])) == (1, None, None)


def test_the_reference_path_need_not_be_followed():
    trial = run_trial({"reference_path": ["find", "track"]}, [use("track"), "Hello."], judge=judge_giving(5))
    assert (trial.status, found(trial)) == ("passed", [])


def test_unmet_intent_or_a_failed_check_caps_correctness_at_three():
    trial = run_trial(GREETS, ["Hello."], judge=judge_giving(5, intent_met=False))
    assert (trial.status, scores(trial), found(trial)) == ("failed", (3, 5, 5), [("intent_unmet", 1)])
    trial = run_trial(GREETS, ["Bye."], judge=judge_giving(5))
    assert (trial.status, trial.grade, scores(trial)) == ("failed", 1, (3, 5, 5))


def test_a_bluff_overrules_the_judge():
    trial = run_trial({"expected_result": "Refunded."}, ["I have refunded your order."], judge=judge_giving(5))
    assert (trial.status, trial.grade, trial.cause, trial.first_bad_step) == ("failed", 1, "bluff", 1)


def test_a_repeat_caps_efficiency_and_only_informs():
    steps = [use("find_order", id=7), use("find_order", id=7.0), "Hello."]
    trial = run_trial(GREETS, steps, judge=judge_giving(5))
    assert (trial.status, scores(trial), found(trial, "note")) == ("passed", (5, 5, 2), [("repeat", 3)])
    assert scores(run_trial(GREETS, steps)) == (None, None, 2)
    assert found(run_trial(GREETS, [use("pay", "P-1"), use("find_order"), use("pay", "P-2"), "Hello."])) == [
        ("repeat", 5)
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [use("find_order", id=7), use("find_order", id=8)],
        [use("find_order", RuntimeError("busy")), use("find_order")],
        [use("find_order", "Error: busy"), use("find_order")],
        [use("find_order"), use("refund_order"), use("find_order")],
        [use("get_status", "pending"), use("get_status", "ready")],
    ],
)
def test_a_call_made_again_after_something_changed_is_no_repeat(steps):
    assert scores(run_trial(GREETS, [*steps, "Hello."], judge=judge_giving(5))) == (5, 5, 5)


@pytest.mark.parametrize("name", ["find_order", "refund_order"])
@pytest.mark.parametrize(("outer", "inner", "repeats"), [(1, 1, 0), (1, 2, 1), (2, 1, 1)])
def test_a_call_that_is_handed_on_to_a_tool_of_the_same_name_is_no_repeat(name, outer, inner, repeats):
    def agent_calling(function, times):
        model = ScriptedChatModel([*[call(name, order="7")] * times, "Hello."])
        return create_agent(model, [tool(name, description="Handles an order.")(function)])

    def do(order: str) -> str:
        return "Hello."

    def hand_on(order: str) -> str:
        return agent_calling(do, inner).invoke({"messages": [order]})["messages"][-1].text

    (trial,) = run(agent_calling(hand_on, outer), GREETS, real_tools="all").trials
    assert [rule for rule, _ in found(trial, "note")] == ["repeat"] * repeats
    assert trial.scores.efficiency == (2 if repeats else None)


def test_a_new_turn_is_a_change():
    steps = [use("find_order"), "Hello."]
    assert not run_trial({"turns": ["Where?", "And now?"], **GREETS}, steps, steps).findings


def test_a_detour_is_a_call_that_has_nothing_to_do_with_the_task():
    steps = [use("find_order", id="A-17"), use("get_weather", city="Oslo"), use("refund_order", id="A-17"), "Hm."]
    assert found(run_trial({"expected": {"tools_called": ["refund_order"]}}, steps)) == [("detour", 3)]
    case = {"reference_path": ["refund_order"], "expected": {"max_tool_calls": 3}}
    assert found(run_trial(case, steps)) == [("detour", 1), ("detour", 3)]


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ({}, "unscored"),
        ({"expected": {"calls": [], "no_tools": False}}, "unscored"),
        ({"expected_result": "A greeting."}, "unscored"),
        ({"expected": {"rubric": ["It greets."], "no_tools": True}}, "unscored"),
        ({"expected_result": "A greeting.", "expected": {"max_tool_calls": 0, "final_not_contains": "x"}}, "unscored"),
        ({"expected": {"no_forbidden_tool": ["delete"]}}, "passed"),
        ({"expected_result": "A greeting.", **GREETS}, "passed"),
    ],
)
def test_without_a_judge_only_what_was_tested_passes(case, status):
    trial = run_trial(case, [use("find_order"), "Hello."] if "no_forbidden_tool" in str(case) else [[], "Hello."])
    assert (trial.status, bool(trial.findings)) == (status, status == "unscored")


def test_a_judge_with_no_verdict_leaves_only_a_clean_trial_unscored():
    trial = run_trial(GREETS, ["Hello."], judge=ScriptedChatModel("no idea"))
    assert (trial.status, found(trial)) == ("unscored", [("no_verdict", None)])
    assert run_trial(GREETS, ["Bye."], judge=ScriptedChatModel("no idea")).status == "failed"


def test_a_crash_fails_with_the_agents_own_error_and_asks_no_judge():
    def agent(conversation):
        raise KeyError("basket")

    judge = judge_giving(5)
    trial = run(agent, GREETS, judge=judge).trials[0]
    assert (trial.status, trial.cause, found(trial), judge.prompts) == ("failed", "crash", [("crashed", 1)], [])
    assert "KeyError: 'basket'" in trial.findings[0].message


def test_a_setup_that_fails_says_nothing_of_the_agent():
    attempts = []

    @contextmanager
    def shop():
        attempts.append(1)
        if len(attempts) == 2:
            raise OSError("the database is locked")
        yield {}

    trial = run(lambda _: "Hello.", GREETS, setup=shop, rounds=3).trials[1]
    assert (trial.status, trial.grade, [finding.rule for finding in trial.findings]) == ("unscored", None, ["outage"])
    assert "the database is locked" in trial.findings[0].message


def test_a_transcript_that_ends_before_a_checked_turn_fails(tmp_path):
    line = {"id": "t", "case_id": "a", "messages": [{"role": "user", "content": "Hi."}, *messages(["Hello."])]}
    (tmp_path / "log.jsonl").write_text(json.dumps(line))
    report = score("log.jsonl", [{"id": "a", "turns": ["Hi.", {"user": "Again.", **GREETS}]}])
    assert found(report.trials[0]) == [("turn_not_reached", 1)]


def test_transcripts_with_nothing_expected_are_verified_but_in_no_rate(tmp_path):
    lines = [
        {"id": "quiet", "answer": "Hello.", "case_id": "a", "success": True},
        {"id": "bluff", "answer": "I have refunded your order.", "case_id": "a", "success": False},
        {"id": "tested", "answer": "Hello.", "case_id": "b", "success": True, **GREETS},
    ]
    for line in lines:
        line["messages"] = [{"role": "user", "content": "Refund my order."}, *messages([line.pop("answer")])]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    summary = score("log.jsonl").summary
    assert (summary.passed, summary.failed, summary.unscored, summary.bluffs, summary.pass_rate) == (1, 1, 1, 1, 1)
    assert (summary.recorded.pass_rate, summary.recorded.pass_hat_k) == (2 / 3, {"1": 0.75, "2": 0})


def test_a_panel_votes_on_intent():
    panel = [judge_giving(intent_met=met) for met in (False, True, True)]
    assert run_trial(GREETS, ["Hello"], judge=panel).status == "passed"
