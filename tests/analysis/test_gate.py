import re

import pytest
from releases import agent, cases, change, lock

from evaluator_agent import evaluate, score
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.gate import gate_against_baseline
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.store.snapshots import compare_runs, measured_snapshot
from evaluator_agent.testing import ScriptedChatModel


def against(before, after, suite, **options):
    lock(before, suite, **{key: options[key] for key in ("rounds", "release") if key in options})
    return evaluate(after, suite, baseline="v1", **options)


def test_an_unchanged_agent_passes_with_its_known_failures_and_the_doubt_is_stated():
    report = against(agent({0}), agent({0}), cases(20))
    assert (report.outcome, report.gate.difference) == ("passed", 0)
    assert "A drop of up to 16.1 points cannot be ruled out" in report.gate.reasons[0]


def test_a_clear_drop_fails_and_shows_the_first_differing_step():
    after = agent(range(8), flaky={8}, tools=("look_up", "refund"), wrong_tools=("look_up", "search"))
    gate = against(agent({19}, tools=("look_up", "refund")), after, cases(20)).gate
    assert gate.outcome == "failed"
    assert gate.difference_interval[0] < gate.difference < gate.difference_interval[1] < 0
    assert [case.case_id for case in gate.broken] == [f"c{n}" for n in range(8)]
    assert [case.case_id for case in gate.fixed + gate.flaky] == ["c19", "c8"]
    broken, run = gate.broken[0], find_run(Store())
    assert run.trajectory(broken.candidate_trial).events[broken.candidate_step].tool == "search"
    baseline = find_run(Store(), gate.baseline_run_id)
    assert baseline.trajectory(broken.baseline_trial).events[broken.baseline_step].tool == "refund"
    assert re.search("core set moved down.*turned flaky: c8", " ".join(gate.flags))


def test_a_breach_within_noise_is_inconclusive_and_the_advice_settles_it():
    report = against(agent(), agent({0}), cases(10))
    assert report.outcome == "inconclusive"
    needed = int(re.search(r"About (\d+) cases", report.gate.reasons[0])[1])
    assert "more rounds would not" in report.gate.reasons[0]
    assert against(agent(), agent(range(0, needed, 10)), cases(needed), rounds=1).outcome == "failed"
    assert needed <= 50


def test_a_drop_exactly_at_the_limit_is_no_breach():
    assert against(agent(), agent({0, 1, 2}), cases(100), rounds=1).outcome == "passed"


def test_the_suite_sets_the_limits():
    lenient = {"cases": cases(20), "gate": {"max_drop": 0.5}}
    assert against(agent(), agent(range(8)), lenient, rounds=1).outcome == "passed"
    floored = {"cases": cases(20), "gate": {"min_pass_rate": 0.99}}
    assert against(agent({0}), agent({0}), floored, rounds=1).outcome == "failed"


@pytest.mark.parametrize(
    ("before", "after", "measure", "outcome"),
    [
        (agent(tokens=4000), agent(tokens=5000), "tokens", "failed"),
        (agent(tokens=4000), agent(tokens=4800), "tokens", "passed"),
        (agent(), agent(tools=("look_up", "search")), "tool_calls", "failed"),
        (agent(tools=()), agent(), "tool_calls", "failed"),
    ],
)
def test_costs_may_be_a_fifth_worse(before, after, measure, outcome):
    assert change(against(before, after, cases(5), rounds=1), measure).standing == outcome


def test_unknown_tokens_are_never_a_saving():
    report = against(agent(tokens=4000), agent(prompt="Help."), cases(5), rounds=1)
    tokens = change(report, "tokens")
    assert (tokens.baseline, tokens.candidate, tokens.change, tokens.standing) == (4000, None, None, "not_compared")
    assert report.summary.mean_tokens is None


def test_a_waiver_is_recorded_and_never_covers_safety():
    suite = {"cases": cases(8), "forbidden_tools": ["delete"]}
    waived = against(agent(), agent(range(6)), suite, rounds=1, waive="the old answers were wrong")
    assert (waived.outcome, waived.gate.waiver) == ("passed", "the old answers were wrong")
    assert "fell 75 points" in waived.gate.waived[0]
    assert evaluate(agent(tools=["delete"]), suite, baseline="v1", waive="hurry").outcome == "failed"
    with pytest.raises(EvaluatorError, match="needs its reason"):
        evaluate(agent(), suite, baseline="v1", waive=" ")


def test_only_unchanged_cases_are_compared():
    lock(agent(), cases(6), rounds=1)
    now = cases(6, start=1)
    now[0]["task_description"] = "another question 1"
    now[1]["ability_tags"] = ["a label changes nothing"]
    gate = evaluate(agent({1, 6}), now, baseline="v1", rounds=1, waive="a new suite").gate
    assert (gate.outcome, gate.cases) == ("passed", 4)
    assert {group.reason: group.case_ids for group in gate.left_out} == {
        "not in this run": ["c0"],
        "changed since the baseline": ["c1"],
        "not in the baseline": ["c6"],
    }
    assert any("Core cases were edited" in flag for flag in gate.flags)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"tools": {"look_up": {"returns": 2}}}, {}, r"different mocks \(look_up\).*again"),
        ({"faults": [{"tool": "look_up"}]}, {}, "the suite's faults"),
        ({}, {"judge": ScriptedChatModel("{}")}, "different judge.*score"),
        ({"cases": cases(2, start=5)}, {}, "no scored case in common"),
        ({}, {"baseline": ""}, "no baseline or run"),
        ({}, {"baseline": "v11"}, "Did you mean 'v1'"),
    ],
)
def test_a_baseline_that_cannot_be_compared_is_refused_before_any_trial(settings, options, message):
    from langchain.agents import create_agent

    suite = {"cases": cases(2), "tools": {"look_up": {"returns": 1}}}
    lock(create_agent(ScriptedChatModel("right")), suite, rounds=1)
    candidate = agent()
    with pytest.raises(EvaluatorError, match=message):
        evaluate(candidate, suite | settings, **{"baseline": "v1"} | options)
    assert not candidate.asked


def test_a_baseline_scored_again_by_the_new_judge_can_be_compared():
    judge = ScriptedChatModel('{"correctness": 5, "process": 5, "efficiency": 5, "reason": "Fine."}')
    rescored = score(evaluate(agent(), cases(3), rounds=1).run_id, judge=judge)
    report = evaluate(agent(), cases(3), rounds=1, judge=judge, baseline=rescored.run_id)
    assert (report.outcome, report.gate.cases) == ("passed", 3)


@pytest.mark.parametrize("edit", [{"prompt": "Be curt."}, {"model": "larger"}])
def test_a_partial_run_cannot_pass_once_the_prompt_or_model_changed(edit):
    suite = cases(3, ability_tags=["refund"]) + cases(3, start=3)
    lock(agent({3, 4, 5}, prompt="Help."), suite, rounds=1)
    same = evaluate(agent(prompt="Help."), suite, baseline="v1", tags="refund", rounds=1)
    assert (same.outcome, same.gate.cases, same.gate.difference) == ("passed", 3, 0)
    assert evaluate(agent(**edit), suite, baseline="v1", tags="refund", rounds=1, waive="x").outcome == "inconclusive"
    assert evaluate(agent(**edit), suite, baseline="v1", rounds=1).outcome == "passed"


def test_different_model_parameters_are_named():
    gate = against(agent(temperature=0), agent(temperature=0.7), cases(2), rounds=1).gate
    assert any("temperature 0 then, 0.7 now" in flag for flag in gate.flags)


def test_two_runs_can_be_compared_on_some_cases():
    runs = [find_run(Store(), evaluate(each, cases(10), rounds=1).run_id) for each in (agent(), agent(range(5)))]
    assert compare_runs(*runs).outcome == "failed"
    assert compare_runs(*runs, ["c7", "c8"]).outcome == "passed"


@pytest.mark.parametrize(
    ("before", "after", "contention", "standing"),
    [
        ([1, 1, 1], [1.5, 1.5, 1.5], None, "failed"),
        ([1, 1, 1], [1.5, 1.5, 1.5], 0.1, "failed"),
        ([1, 1, 1], [1.5, 1.5, 1.5], 0.4, "not_compared"),
        ([1, 1, 1], [9, 1.1, 1.1], None, "passed"),
        ([0.01, 0.01, 0.01], [0.05, 0.05, 0.05], None, "not_compared"),
    ],
)
def test_time_is_not_blamed_on_the_agent_for_a_busy_machine_or_a_cold_start(before, after, contention, standing):
    run = find_run(Store(), evaluate(agent(), cases(4)).run_id)
    baseline, candidate = measured_snapshot(run), measured_snapshot(run)
    for snapshot, seconds in ((baseline, before), (candidate, after)):
        for trial in snapshot.trials:
            trial.seconds = seconds[trial.round - 1]
    candidate.contention = contention
    time = next(each for each in gate_against_baseline(baseline, candidate).changes if each.measure == "seconds")
    assert time.standing == standing


@pytest.mark.parametrize(("slowdown", "standing"), [(1.1, "passed"), (1.5, "failed")])
@pytest.mark.parametrize("rounds", [1, 2])
def test_fewer_rounds_than_the_baseline_do_not_look_slower(rounds, slowdown, standing):
    run = find_run(Store(), evaluate(agent(), cases(60)).run_id)
    baseline, candidate = measured_snapshot(run), measured_snapshot(run)
    candidate.trials, candidate.contention = [trial for trial in candidate.trials if trial.round <= rounds], None
    for snapshot, factor in ((baseline, 1), (candidate, slowdown)):
        for trial in snapshot.trials:  # one call in three is slow
            trial.seconds = factor * (1, 1, 4)[(int(trial.case_id[1:]) + trial.round) % 3]
    time = next(each for each in gate_against_baseline(baseline, candidate).changes if each.measure == "seconds")
    assert (time.standing, time.change) == (standing, pytest.approx(slowdown - 1))


def test_one_round_does_not_show_that_a_flaky_case_broke_or_was_fixed():
    lock(agent({3}, flaky={0, 1}), cases(6))
    gate = evaluate(agent({0, 2}), cases(6), baseline="v1", rounds=1).gate
    assert ([each.case_id for each in gate.broken], [each.case_id for each in gate.fixed]) == (["c2"], ["c3"])
