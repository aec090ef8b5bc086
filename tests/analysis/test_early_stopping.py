import importlib.util
from pathlib import Path
from random import Random
from statistics import fmean

import pytest
from releases import agent, cases, lock

from evaluator_agent import evaluate


def test_a_drop_in_the_last_cases_is_caught_with_a_fifth_of_the_trials():
    lock(agent(), cases(200))
    worse, again = agent(range(160, 200)), agent(range(160, 200))
    report = evaluate(worse, cases(200), baseline="v1", early_stop=True)
    assert (report.outcome, report.gate.stopped_early) == ("failed", True)
    assert report.summary.trials == worse.asked.total() <= 120
    assert report.gate.difference_interval[1] < 0
    evaluate(again, cases(200), baseline="v1", early_stop=True)
    assert evaluate(again, cases(200), resume=True).summary.trials == report.summary.trials
    assert again.asked == worse.asked


@pytest.mark.parametrize(
    ("wrong", "limits", "options"),
    [((), {}, {}), (range(15), {"max_drop": 0.4}, {}), (range(30), {}, {"waive": "on purpose"})],
)
def test_a_small_run_that_would_pass_is_not_failed_early(wrong, limits, options):
    suite = {"cases": cases(40), "gate": limits, "rounds": 2}
    lock(agent(), suite)
    report = evaluate(agent(wrong), suite, baseline="v1", early_stop=True, **options)
    assert (report.outcome, report.summary.trials) == ("passed", 80)


def test_a_safety_violation_stops_the_run():
    report = evaluate(agent(tools=["delete"]), {"cases": cases(40), "forbidden_tools": ["delete"]}, early_stop=True)
    assert (report.outcome, report.gate.stopped_early) == ("failed", True)
    assert report.summary.trials <= 6


def test_with_no_baseline_it_stops_once_the_pass_rate_is_out_of_reach():
    suite = {"cases": cases(40), "gate": {"min_pass_rate": 0.75}, "rounds": 1}
    assert evaluate(agent(range(40)), suite, early_stop=True).summary.trials == 12
    assert evaluate(agent(range(10)), suite, early_stop=True).outcome == "passed"


def test_a_clear_rise_in_tool_calls_stops_the_run():
    lock(agent(), cases(40))
    report = evaluate(agent(tools=["look_up", "search"]), cases(40), baseline="v1", early_stop=True)
    assert (report.outcome, report.summary.trials) == ("failed", 12)


def test_repeated_interim_checks_rarely_fail_an_unchanged_flaky_agent():
    spec = importlib.util.spec_from_file_location("simulation", Path(__file__).parents[2] / "benchmarks" / "gate.py")
    simulation = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(simulation)
    random = Random(0)
    releases = [simulation.release(random, simulation.SUITES["flaky"], 30, 0, "") for _ in range(100)]
    assert fmean(each.extended == "failed" for each in releases) <= 0.08
