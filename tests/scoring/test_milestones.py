import pytest
from trials import found, run_trial, use

MILESTONES = [
    {"name": "asked", "weight": 10, "expected": {"final_contains": ["order number"]}},
    {"name": "found", "weight": 20, "expected": {"tool_sequence": ["find_order"]}},
    {"name": "refunded", "weight": 70, "expected": {"tools_called": ["refund_order"]}},
]
CASE = {"turns": ["I want my money back.", "It is 7.", "Go on."], "milestones": MILESTONES}
ASKS, FINDS, REFUNDS = ["Your order number?"], [use("find_order"), "Refund it?"], [use("refund_order"), "Bye."]


@pytest.mark.parametrize(
    ("turns", "status", "grade", "completion"),
    [
        ((ASKS, FINDS, REFUNDS), "passed", 3, 1),
        ((ASKS, FINDS, ["Bye."]), "failed", 2, 0.3),
        ((["Hm."], ["Hm."], ["Hm."]), "failed", 1, 0),
    ],
)
def test_a_trial_is_judged_at_its_end_and_reached_milestones_keep_their_credit(turns, status, grade, completion):
    trial = run_trial(CASE, *turns)
    assert (trial.status, trial.grade, trial.completion) == (status, grade, completion)


def test_a_missed_milestone_says_why_and_where():
    trial = run_trial(CASE, ASKS, FINDS, ["Bye."])
    assert found(trial) == [("milestone", 7)]
    assert "'refunded' was not reached. Expected a call to refund_order" in trial.findings[0].message


def test_a_limit_in_a_milestone_covers_the_whole_trial():
    case = CASE | {"milestones": [{"name": "thrifty", "expected": {"max_tool_calls": 1}}]}
    assert run_trial(case, ASKS, FINDS, REFUNDS).completion == 0


def test_a_milestone_that_only_a_judge_can_grade_stays_open_without_one():
    trial = run_trial({"milestones": [{"name": "kind", "expected": {"rubric": ["It is kind."]}}]}, ["Hello."])
    assert (trial.status, trial.completion, trial.detail.milestones[0].reached) == ("unscored", None, None)
