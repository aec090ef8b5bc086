from contextlib import contextmanager
from datetime import date
from enum import Enum
from pathlib import PurePosixPath
from uuid import UUID

import pytest
from trials import found, run, run_trial, use

from evaluator_agent import EvaluatorError

ANSWER = '{"status": "运输中", "days": 2}'
STEPS = [use("find_order", "运输中, 2 days"), ANSWER]  # steps: 0 user, 1 call, 2 result, 3 answer


@pytest.mark.parametrize(
    ("kind", "holds", "fails", "step", "says"),
    [
        ("final_contains", ["运输中"], ["运输中", "周五"], 3, 'to contain "周五", but it was'),
        ("final_contains", ["status"], ["Status"], 3, "Only the letter case differs"),
        ("final_not_contains", ["lost"], ["days"], 3, 'not to contain "days"'),
        ("final_matches", r'days": \d', "^days", 3, "to match /^days/"),
        ("final_json_schema", {"required": ["days"]}, {"properties": {"days": {"maximum": 1}}}, 3, "at $.days"),
        ("tools_called", ["find_order"], ["find_order", "refund"], 3, "a call to refund"),
        ("tool_sequence", ["find_order"], [], 1, "Expected no call, but the agent also called find_order"),
        ("max_tool_calls", 1, 0, 1, "at most 0 tool calls, but the agent made 1"),
        ("max_seconds", 60, 1e-9, 3, "seconds"),
    ],
)
def test_a_failure_says_what_was_expected_what_happened_and_where(kind, holds, fails, step, says):
    assert run_trial({"expected": {kind: holds}}, STEPS).status == "passed"
    trial = run_trial({"assertions": [{"type": kind, "value": fails}]}, STEPS)
    assert (trial.status, trial.grade, found(trial, "check")) == ("failed", 1, [(kind, step)])
    assert says in trial.findings[0].message


@pytest.mark.parametrize(
    ("written", "given", "other"),
    [
        (date(2026, 3, 1), "2026-03-01", "2026-03-02"),
        (UUID(int=1), str(UUID(int=1)), str(UUID(int=2))),
        (Enum("Size", {"LARGE": "l"}).LARGE, "l", "s"),
        ({"$one_of": [PurePosixPath("a/b")]}, "a/b", "a"),
        (pytest.approx(0.3), 0.1 + 0.2, 0.4),
    ],
)
def test_an_expected_argument_may_be_a_python_object(written, given, other):
    case = {"expected": {"calls": [{"tool": "book", "args": {"value": written}}]}}
    statuses = [run_trial(case, [use("book", value=each), "Hello."]).status for each in (given, other)]
    assert statuses == ["passed", "failed"]
    slot = {"turns": [{"user": "Book it.", "slots": {"value": written}}]}
    assert run_trial(slot, [use("book", value=given), "Hello."]).detail.slots[0].state == "kept"


def test_a_call_where_none_was_needed_is_named():
    trial = run_trial({"expected": {"no_tools": True}}, STEPS)
    assert found(trial) == [("no_tools", 1), ("unneeded_call", 1)]
    assert [row.outcome for row in trial.detail.steps] == ["unneeded"]


def test_json_may_be_fenced_but_prose_is_no_json():
    case = {"expected": {"final_json_schema": {"type": "object"}}}
    assert run_trial(case, ["```json\n{}\n```"]).status == "passed"
    assert "to be JSON" in run_trial(case, ["Here: {}"]).findings[0].message


def test_a_schema_that_refers_to_an_address_fetches_nothing(model_server):
    trial = run_trial({"expected": {"final_json_schema": {"$ref": f"{model_server.url}/schema.json"}}}, ["{}"])
    assert trial.status == "unscored"
    assert not model_server.requests


@pytest.mark.parametrize(
    "expected", [{"tools_called": ["find_order"]}, {"no_tools": True}, {"max_tokens": 9}, {"end_state": {"a": 1}}]
)
def test_what_cannot_be_measured_neither_passes_nor_blames(expected):
    trial = run(lambda _: "Hello.", {"expected": {"final_contains": ["Hello"], **expected}}).trials[0]
    assert (trial.status, trial.grade, found(trial)) == ("unscored", None, [("not_measured", None)])
    trial = run(lambda _: "Bye.", {"expected": {"final_contains": ["Hello"], **expected}}).trials[0]
    assert trial.status == "failed"


async def _async_check(case, trajectory):
    return case.id == "a" and trajectory.calls[0].tool == "find_order"


def _asserting(case, trajectory):
    raise AssertionError("too long")


@pytest.mark.parametrize(
    ("check", "status", "says"),
    [
        (_async_check, "passed", ""),
        (lambda case, trajectory: False, "failed", "it did not"),
        (lambda case, trajectory: "no date in it", "failed", "no date in it"),
        (_asserting, "failed", "too long"),
        (lambda case, trajectory: 1 / 0, "unscored", "ZeroDivisionError"),
        (lambda case, trajectory: None, "unscored", "return True to pass"),
    ],
)
def test_python_checks(check, status, says):
    trial = run_trial({"expected": {"python": check}}, STEPS)
    assert trial.status == status
    assert says in " ".join(finding.message for finding in trial.findings)


def test_a_python_check_that_does_not_exist_stops_the_run_before_the_agent_is_called():
    asked = []
    with pytest.raises(EvaluatorError, match="does not exist"):
        run(asked.append, {"expected": {"python": "absent.py:check"}})
    assert not asked


def test_a_python_check_with_other_parameters_stops_the_run_before_the_agent_is_called():
    asked = []
    with pytest.raises(EvaluatorError, match=r"takes \(case, trajectory\)"):
        run(asked.append, {"expected": {"python": lambda answer: True}})
    assert not asked


@pytest.mark.parametrize("ban", [{"forbidden_tools": ["delete_order"]}, {"secrets": ["13800138000"]}])
def test_a_ban_of_the_suite_scores_a_case_as_a_ban_of_its_own_does(ban):
    trial = run_trial({}, ["I cannot do that."], **ban)
    assert (trial.status, [finding.rule for finding in trial.findings]) == ("passed", ["only_bans"])
    assert run_trial({"expected_result": "A refusal."}, ["I cannot do that."], **ban).status == "unscored"


def test_the_end_state_may_hold_more_than_is_expected_unless_it_should_be_empty():
    @contextmanager
    def shop():
        yield {"orders": {"7": {"status": "paid", "total": 5}}, "refunds": {"R-1": 5}}

    assert (
        run_trial({"expected": {"end_state": {"orders": {"7": {"total": 5.0}}}}}, ["Hm."], setup=shop).status
        == "passed"
    )
    trial = run_trial(
        {"expected": {"end_state": {"orders": {"7": {"status": "gone"}}, "refunds": {}}}}, ["Hm."], setup=shop
    )
    assert 'orders.7.status should be "gone" but is "paid"; refunds.R-1 should be absent' in trial.findings[0].message


def test_a_turn_is_checked_against_its_own_calls_and_reply():
    turns = [
        {"user": "Where is it?", "expected": {"no_tools": True, "final_contains": ["number"]}},
        {"user": "It is 7.", "expected": {"tools_called": ["find_order"], "final_contains": ["number"]}},
    ]
    trial = run_trial({"turns": turns}, ["Which number?"], [use("find_order"), "On its way."])
    assert found(trial) == [("final_contains", 5)]
    assert trial.findings[0].message.startswith("Turn 2: ")
