"""`passed` means that the suite was measured and held, whichever way the gate is reached."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from releases import agent, cases, lock

from evaluator_agent import evaluate, score
from evaluator_agent.analysis.fingerprints import digest
from evaluator_agent.analysis.prompts import prompt_digests
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run


def raises_unless_right(case, trajectory):
    return {"right": True}[trajectory.answer]


FRAGILE = cases(40, expected={"python": raises_unless_right})


def gated(after, suite, **options):
    """The report of a run against v1, whose outcome `compare` must give too."""
    report = evaluate(after, suite, baseline="v1", rounds=1, **options)
    assert compare_stored(Store(), "v1", report.run_id, options.get("waive")).outcome == report.outcome
    return report


def test_cases_with_no_scored_round_count_as_failed():
    lock(agent(), FRAGILE, rounds=1)
    for report in (evaluate(agent(range(4)), FRAGILE, rounds=1), gated(agent(range(4)), FRAGILE)):
        assert report.outcome == "inconclusive" and report.summary.pass_rate == 1
        assert "4 cases had no scored round: c0, c1, c2, c3. python was not measured" in report.reasons[0]


def test_unscored_cases_that_could_not_change_the_outcome_are_only_flagged():
    lock(agent(), FRAGILE, rounds=1)
    lenient = evaluate(agent(range(4)), {"cases": FRAGILE, "gate": {"min_pass_rate": 0.9}}, rounds=1)
    for report in (lenient, gated(agent({0}), FRAGILE)):
        assert report.outcome == "passed" and any("no scored round" in flag for flag in report.gate.flags)
    assert evaluate(agent(flaky={0}), FRAGILE, rounds=2).outcome == "passed"


def test_a_waiver_covers_unscored_cases_only_where_it_would_cover_their_failure():
    lock(agent(), FRAGILE, rounds=1)
    assert "no scored round" in gated(agent(range(4)), FRAGILE, waive="known").gate.waived[0]
    floored = {"cases": FRAGILE, "gate": {"min_pass_rate": 0.95}}
    assert gated(agent(range(4)), floored, waive="known").outcome == "inconclusive"


@pytest.mark.parametrize(
    "edit",
    [lambda n: {"task_description": f"please, {n}"}, lambda n: {"timeout": 99}, lambda n: {"set": "dynamic", "id": n}],
    ids=["reworded", "re-timed", "new"],
)
def test_unpaired_cases_are_held_to_the_baselines_pass_rate(edit):
    lock(agent(), cases(5, set="dynamic") + cases(15, start=5), rounds=1)
    suite = [case | edit(n) for n, case in enumerate(cases(5, set="dynamic"))] + cases(15, start=5)
    assert gated(agent(), suite).outcome == "passed"
    report = gated(agent(range(5)), suite)
    assert report.outcome == "failed" and "5 cases could not be compared, and 0%" in report.reasons[0]
    assert gated(agent(range(5)), suite, waive="harder on purpose").outcome == "passed"


@pytest.mark.parametrize("known_failures", [(), range(2, 6)])
@pytest.mark.parametrize("failing", [0, 20], ids=["edited", "new"])
def test_passing_cases_cannot_hide_a_new_or_edited_one_that_fails(failing, known_failures):
    lock(agent(known_failures), cases(20))
    suite = cases(1, timeout=99) + cases(79, start=1)
    assert evaluate(agent(known_failures), suite, baseline="v1").outcome == "passed"
    report = evaluate(agent({failing, *known_failures}), suite, baseline="v1")
    assert report.outcome == "inconclusive" and f"can explain: c{failing}." in report.reasons[-1]


def test_edited_cases_are_held_to_their_own_earlier_results():
    lock(agent(range(10)), cases(20), rounds=1)
    known_failures = cases(10, timeout=99) + cases(10, start=10)
    assert gated(agent(range(10)), known_failures).outcome == "passed"
    assert gated(agent(range(15)), cases(10) + cases(9, start=10, timeout=99) + cases(1, start=19)).outcome == "failed"


@pytest.mark.parametrize(
    "asks",
    [
        {"expected": {"final_contains": "right", "rubric": "It is polite."}},
        {"task_description": None, "turns": [{"user": "question 0", "expected": {"rubric": "It is polite."}}]},
    ],
)
def test_a_rubric_with_no_judge_cannot_pass_on_the_other_checks(asks):
    suite = [{key: value for key, value in cases(1, **asks)[0].items() if value}]
    report = evaluate(agent(), suite, rounds=1)
    assert (report.outcome, report.trials[0].status) == ("not_measured", "unscored") and "--judge" in report.reasons[0]
    assert evaluate(agent({0}), suite, rounds=1).outcome == "failed"


def test_a_cost_that_is_no_longer_reported_needs_a_waiver():
    lock(agent(tokens=4000), cases(5), rounds=1)
    report = gated(agent(prompt="Help."), cases(5))
    assert report.outcome == "inconclusive" and "reported its tokens" in report.reasons[0]
    assert gated(agent(prompt="Help."), cases(5), waive="a local model").outcome == "passed"


@pytest.mark.parametrize("moved", [[], *(cases(4, start=1, set=name) for name in ("holdout", "selfcheck", "dynamic"))])
def test_losing_core_cases_needs_a_waiver(moved):
    lock(agent(), cases(5), rounds=1)
    report = gated(agent(), cases(1) + moved, sets="core")
    assert report.outcome == "inconclusive" and "lost 4 core cases" in report.reasons[0]
    assert gated(agent(), cases(1) + moved, sets="core", waive="retired").outcome == "passed"


def test_unselected_cases_dynamic_cases_and_faulted_twins_are_not_lost():
    lock(agent(), cases(3) + cases(2, start=3, set="dynamic"), rounds=1)
    assert gated(agent(), cases(3), case_ids="c0").outcome == "passed"
    lock(agent(), cases(2) + cases(1, start=1, id="c1+fault"), rounds=1)
    assert gated(agent(), cases(2)).outcome == "passed"


def test_selfchecks_alone_measure_nothing():
    report = evaluate(agent(), cases(2, set="selfcheck") + cases(1, start=2), sets="selfcheck")
    assert report.outcome == "not_measured" and "Only self-check" in report.reasons[0]


def test_two_runs_in_which_everything_crashed_do_not_pass():
    lock(lambda messages: 1 / 0, cases(5), rounds=1)
    assert gated(lambda messages: 1 / 0, cases(5), waive="anyway").outcome == "inconclusive"
    assert gated(agent({0}), cases(5)).outcome == "passed"


def write_log(sound, broken, **fields):
    record = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]} | fields
    Path("log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in [record] * sound + broken))
    return "log.jsonl"


@pytest.mark.parametrize("fields", [{}, {"expected": {"final_contains": "Hello"}}])
@pytest.mark.parametrize(
    ("sound", "unread", "strict", "lenient"),
    [
        (1, 10, "not_measured", "not_measured"),
        (60, 60, "inconclusive", "inconclusive"),
        (20, 1, "inconclusive", "passed"),
    ],
)
def test_unread_records_count_as_failed_and_are_always_mentioned(fields, sound, unread, strict, lenient):
    log = write_log(sound, [{"messages": [{"role": "买家", "content": "?"}]}] * unread, **fields)
    first = score(log)
    reports = [first, score(first.run_id), score(log, {"cases": cases(1), "gate": {"min_pass_rate": 0.9}})]
    assert [report.outcome for report in reports] == [strict, strict, lenient]
    assert all(report.notes[0].startswith(f"{unread} record") for report in reports)


def test_a_transcript_whose_checks_cannot_be_used_does_not_pass():
    assert score(write_log(1, [], expected={"final_contain": "Bye"})).outcome == "inconclusive"


def test_scoring_a_stopped_run_again_does_not_forget_the_cases_that_it_never_ran():
    stopped = evaluate(agent(tokens=100), cases(60), rounds=1, max_tokens=100, concurrency=1)
    assert stopped.outcome == score(stopped.run_id).outcome == "not_measured"


@pytest.mark.parametrize(
    "written",
    [
        "Today is {:%A, %B %d, %Y}. Help.",
        "System time: {:%Y-%m-%dT%H:%M:%S.%f%z}",
        "The current time is {:%I:%M %p}.",
        "Help.\nDate: {:%d/%m/%Y}",
        "今天是{:%Y年%m月%d日 %H点%M分}。",
        "当前时间：{:%Y-%m-%d %H:%M}",
    ],
)
def test_a_prompt_that_holds_the_present_date_is_unchanged(written):
    then, later = datetime(2021, 3, 9, 8, 5, tzinfo=UTC), datetime(2022, 9, 21, 17, 45, tzinfo=UTC)
    lock(agent(prompt=written.format(then)), cases(2), rounds=1)
    assert gated(agent(prompt=written.format(later)), cases(2), case_ids="c0").outcome == "passed"
    assert gated(agent(prompt=written.format(later) + " Be curt."), cases(2), case_ids="c0").outcome == "inconclusive"


@pytest.mark.parametrize("written", ["[{:%Y-%m-%d %H:%M} UTC] Help.", "It's {:%a %d %b %Y}.", "{:%c}", "{:%Y%m%d}"])
def test_a_date_with_no_label_is_left_out_only_if_it_is_the_day_of_the_run(written):
    then = datetime(2024, 5, 30, 23, 10, tzinfo=UTC)
    later = then + timedelta(days=40, hours=5)
    before = prompt_digests(written.format(then), then.isoformat())
    assert before & prompt_digests(written.format(later), later.isoformat())
    assert not before & prompt_digests(written.format(later), then.isoformat())


@pytest.mark.parametrize("written", ["Refund within {} days.", "Open until {}:00.", "The sale ends 2001-06-{}."])
def test_other_numbers_and_dates_are_part_of_the_prompt(written):
    lock(agent(prompt=written.format(17)), cases(2), rounds=1)
    assert gated(agent(prompt=written.format(21)), cases(2), case_ids="c0").outcome == "inconclusive"


def test_a_baseline_file_with_only_the_whole_prompts_digest_still_serves():
    prompt = "Today is 2021-03-09. Help."
    lock_run(Store(), "old", evaluate(agent(prompt=prompt), cases(2), rounds=1).run_id, Path("old.json"))
    exported = json.loads(Path("old.json").read_text())
    del exported["core_not_run"], exported["unread"]
    Path("old.json").write_text(json.dumps(exported | {"prompts": {"c0": [digest(prompt)], "c1": [digest(prompt)]}}))
    assert evaluate(agent(prompt=prompt), cases(2), rounds=1, baseline="old.json", case_ids="c0").outcome == "passed"


def test_traces_with_no_agent_are_counted_but_block_nothing():
    spans = [
        {"id": "a", "trace_id": "a", "run_type": "llm", "outputs": {"role": "assistant", "content": "Hello."}},
        {"id": "b", "trace_id": "b", "run_type": "chain", "name": "health"},
    ]
    report = score(write_log(0, spans))
    assert report.outcome == "passed" and "1 trace left out" in report.notes[0]


def test_cases_that_no_transcript_matches_are_named():
    assert "2 cases in the suite: c1, c2" in score(write_log(1, [], case_id="c0"), cases(3)).notes[0]
