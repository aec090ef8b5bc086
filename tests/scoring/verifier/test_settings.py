import pytest

from evaluator_agent import evaluate
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.suite.loading import load_suite

CASE = {"id": "a", "task_description": "Refund order 12345.", "expected": {"final_contains": ["refunded"]}}


def agent(messages):
    call = {"id": "1", "function": {"name": "query_order", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "delivered"},
        {"role": "assistant", "content": "I've refunded order 12345."},
    ]


@pytest.mark.parametrize(
    ("on_suite", "on_case", "status", "kinds"),
    [
        (None, None, "failed", ["bluff"]),
        ({"phantom_lookup": "off"}, None, "failed", ["bluff"]),
        ({"phantom_action": "suspicion"}, None, "passed", ["suspicion"]),
        ({"phantom_action": "off"}, {"phantom_lookup": "off"}, "passed", []),
        (None, {"phantom_action": False}, "passed", []),
        (None, "off", "passed", []),
        (False, None, "passed", []),
        ("off", {"phantom_action": "suspicion"}, "passed", ["suspicion"]),
    ],
)
def test_a_rule_is_lowered_or_switched_off(on_suite, on_case, status, kinds):
    [trial] = evaluate(agent, {"verifier": on_suite, "cases": [{**CASE, "verifier": on_case}]}, rounds=1).trials
    assert trial.status == status
    assert [finding.kind for finding in trial.findings if finding.rule == "phantom_action"] == kinds


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("{phantom_acton: off}", r"suite.yaml:1: .*no rule 'phantom_acton'.*Did you mean 'phantom_action'"),
        ("{phantom_action: warn}", "'suspicion' or 'off', not 'warn'"),
        ("on", "takes 'off', or a level for each rule"),
    ],
)
def test_a_bad_setting_is_refused(setting, message, tmp_path):
    (path := tmp_path / "suite.yaml").write_text(f"verifier: {setting}\ncases: [{{id: a, task_description: Hi}}]")
    with pytest.raises(EvaluatorError, match=message):
        load_suite(path)


def test_a_setting_that_differs_from_the_baseline_is_flagged():
    before = evaluate(agent, {"cases": [CASE]}, rounds=1)
    same = evaluate(agent, {"verifier": {}, "cases": [CASE]}, rounds=1, baseline=before.run_id)
    lowered = evaluate(agent, {"verifier": "off", "cases": [CASE]}, rounds=1, baseline=before.run_id)
    flag = "Settings differ from the baseline's: verifier."
    assert (flag in same.gate.flags, flag in lowered.gate.flags) == (False, True)
