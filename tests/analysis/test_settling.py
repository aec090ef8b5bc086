"""Passing early, and extra trials for an inconclusive run."""

from itertools import product
from types import SimpleNamespace

import pytest
from releases import agent, cases, lock

from evaluator_agent import evaluate, score
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.settling import retested_rates
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run


def test_an_unchanged_agent_passes_after_one_round_and_the_run_is_no_baseline():
    guarded = cases(1, source="adversarial") + cases(1, start=1, allowed_tools=["look_up"])
    suite, same = guarded + cases(58, start=2), agent()
    lock(agent({59}), suite, rounds=1)
    report = evaluate(same, suite + cases(1, start=60), baseline="v1", early_stop=True)
    assert (report.outcome, report.gate.stopped_early, report.summary.trials) == ("passed", True, 67)
    assert {number for number, rounds in same.asked.items() if rounds == 3} == {0, 1, 60}
    assert not report.gate.fixed
    assert "116 of 183 trials were not run" in " ".join(report.notes)
    assert (report.summary.path_consistency, report.summary.pass_hat_k) == (None, {"1": 1})
    assert compare_stored(Store(), "v1", report.run_id).outcome == "passed"
    for run_id in (report.run_id, score(report.run_id).run_id):
        with pytest.raises(EvaluatorError, match="passed early"):
            lock_run(Store(), "v2", run_id)
    with pytest.raises(EvaluatorError, match="passed early"):
        evaluate(same, suite, baseline=report.run_id)


def test_the_few_cases_that_ran_every_round_do_not_stand_for_stability():
    suite = cases(1, may_change=[]) + cases(59, start=1)
    lock(agent(), suite, rounds=2)
    report = evaluate(agent(), suite, baseline="v1", early_stop=True)
    assert report.summary.trials == 62
    assert {each.standing for each in report.gate.changes if each.dimension == "stability"} == {"not_compared"}


def test_a_run_that_fails_early_says_what_was_not_run():
    report = evaluate(agent(range(20)), cases(20), early_stop=True)
    assert "57 of 60 trials were not run." in report.notes


@pytest.mark.parametrize(
    ("flaky", "fields", "limits"),
    [({0}, {"source": "adversarial"}, {}), ((), {}, {"min_pass_rate": 0.99})],
    ids=["a drop is not ruled out", "the floor is not sure"],
)
def test_a_run_that_is_not_settled_goes_on(flaky, fields, limits):
    suite = {"cases": cases(1, **fields) + cases(49, start=1), "gate": limits, "rounds": 2}
    lock(agent(), suite, rounds=1)
    assert evaluate(agent(flaky=flaky), suite, baseline="v1", early_stop=True).summary.trials == 100


def slipping(slips):
    """An agent that fails each case in `slips` in those rounds."""

    async def answer(messages):
        number = int(messages[-1]["content"].split()[-1])
        fails = answer.right.asked[number] + 1 in slips.get(number, ())
        replies = await answer.right(messages)
        return [*replies[:-1], {"role": "assistant", "content": "no idea" if fails else "right"}]

    answer.right = agent()
    return answer


def test_extra_trials_go_to_the_deciding_cases_and_can_follow_the_run():
    lock(agent(), cases(20))
    unlucky = slipping({0: {1}, 1: {2}})
    first = evaluate(unlucky, cases(20), baseline="v1")
    assert first.outcome == "inconclusive"
    report = evaluate(unlucky, cases(20), resume=first.run_id, extra_trials=50)
    assert (report.outcome, report.gate.uneven_rounds.extra_trials) == ("passed", 36)
    assert unlucky.right.asked == dict.fromkeys(range(20), 4) | {0: 12, 1: 12}
    assert compare_stored(Store(), "v1", report.run_id).outcome == "passed"
    assert evaluate(unlucky, cases(20), resume=first.run_id, extra_trials=500).summary.trials == 96


def test_retests_do_not_flatter_the_pass_rate_and_scoring_the_run_again_agrees():
    lock(agent(), cases(20))
    lock(agent(flaky={0, 1}), cases(20), name="other")
    report = evaluate(slipping({0: {1, 2}, 1: {2, 3}}), cases(20), baseline="v1", extra_trials=50)
    again = score(report.run_id, baseline="v1")
    for each in (report, again):
        assert (each.outcome, each.gate.difference) == ("passed", pytest.approx(-0.03))
        assert each.summary.pass_rate == pytest.approx(0.97)  # the plain mean of the cases is 0.983
    for options in ({}, {"baseline": "other"}):
        assert score(report.run_id, **options).summary.pass_rate == pytest.approx(0.95)  # the four whole rounds


def test_a_run_that_is_cut_short_counts_only_the_extra_trials_that_ran():
    lock(agent(tokens=10), cases(20))
    report = evaluate(
        agent(flaky={0, 1}, tokens=10), cases(20), baseline="v1", extra_trials=50, max_tokens=700, concurrency=1
    )
    assert "Extra trials run: 10 of 36." in " ".join(report.notes)


def test_extra_trials_can_prove_a_drop_within_their_budget():
    lock(agent(), cases(20))
    worse = slipping({number: range(3 if number < 3 else 4, 99) for number in range(10)})
    report = evaluate(worse, cases(20), baseline="v1", extra_trials=120)
    assert (report.outcome, worse.right.asked.total()) == ("failed", 60 + 78)


def test_no_extra_trial_is_spent_where_it_cannot_help():
    lock(agent(), cases(10))
    for wrong, outcome in (((), "passed"), ({0}, "inconclusive")):
        report = evaluate(agent(wrong), cases(10), baseline="v1", extra_trials=100)
        assert (report.outcome, report.summary.trials) == (outcome, 30)
    assert "No extra trial was run, as each case's rounds all agree" in " ".join(report.notes)
    report = evaluate(agent(), cases(9), baseline="v1", extra_trials=100)
    assert "No extra trial was run, as they settle only a drop" in " ".join(report.notes)
    with pytest.raises(EvaluatorError, match="needs `run --baseline`"):
        evaluate(agent(), cases(10), extra_trials=100)


@pytest.mark.parametrize(("baseline", "shared"), list(product([(1, 1, 1), (0, 0, 0), (1, 0, 1)], [3, 4])))
def test_choosing_cases_by_their_results_does_not_bias_their_rate(baseline, shared):
    def trials(passed):
        return [SimpleNamespace(round=n, status="passed" if each else "failed") for n, each in enumerate(passed, 1)]

    expectation = 0
    for passed in product((0, 1), repeat=7):
        ran = passed if len({*baseline, *passed[:3]}) > 1 else passed[:shared]
        rates = retested_rates({"c": (trials(baseline), trials(ran))}, UnevenRounds(3, shared))
        expectation += 0.8 ** sum(passed) * 0.2 ** (7 - sum(passed)) * rates.get("c", sum(ran) / len(ran))
    assert expectation == pytest.approx(0.8)
