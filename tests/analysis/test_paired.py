"""The gate, a skill's lift and `improve` share one paired comparison."""

import pytest
from releases import agent, cases

from evaluator_agent import evaluate
from evaluator_agent.improving.candidates import Revision
from evaluator_agent.improving.evidence import gain_on
from evaluator_agent.skills.lift import measure_lift
from evaluator_agent.skills.results import load_finished_run
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.store.snapshots import compare_runs


@pytest.mark.parametrize("later_rounds", [3, 2])
def test_the_same_runs_give_the_same_interval_everywhere(later_rounds):
    # Every case gains a little, which is where the interval depends on whether the rounds are equal.
    reports = [evaluate(agent(flaky=range(6)), cases(6), rounds=3), evaluate(agent(), cases(6), rounds=later_rounds)]
    runs = [find_run(Store(), report.run_id) for report in reports]
    before, after = (Revision({}, [load_finished_run(Store(), report)]) for report in reports)

    gate = compare_runs(*runs)
    lift = measure_lift(reports[1], reports[0], "without_skill")
    gain = gain_on([case["id"] for case in cases(6)], before, after)

    assert gate.difference_interval == lift.interval == gain.interval
    assert gate.difference == lift.difference == pytest.approx(gain.after - gain.before)
    assert 0 < gate.difference < 1
