import asyncio
import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from shop_agents import case, write_project

from evaluator_agent import EvaluatorError, aevaluate, build_graph, evaluate
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.reporting.content.history import trend_listing
from evaluator_agent.reporting.listing import run_rows
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run
from evaluator_agent.store.pruning import prune_store
from evaluator_agent.store.runs import find_run
from evaluator_agent.store.trends import find_trends
from evaluator_agent.testing import ScriptedChatModel

USAGE = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
MODELS = {name: {"config": {"model": name}} for name in ("good", "same", "bad")}


def agent(log=None):
    """It answers with its model's name, and notes each start and end in `log`."""
    log = [] if log is None else log

    async def answer(state, config):
        name = config["configurable"]["model"]
        log.append((name, 1))
        model = ScriptedChatModel([AIMessage(f"I am {name}.", usage_metadata=USAGE)], model=name, delay=0.002)
        reply = await model.ainvoke(state["messages"])
        log.append((name, -1))
        return {"messages": [reply]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


def suite(cases=12, candidates=MODELS, **settings):
    listed = [case(f"c{number}", expected={"final_matches": "good|same"}) for number in range(cases)]
    return {"rounds": 1, "cases": listed, "candidates": candidates} | settings


def most_at_once(log):
    return max(sum(step for _, step in log[:end]) for end in range(len(log)))


def test_each_candidate_is_a_stored_run_and_the_report_compares_them():
    prices = {
        "good": {"input": 10, "output": 10},
        "same": {"input": 1, "output": 1},
        "bad": {"input": 10, "output": 10},
    }
    progress = []
    report = evaluate(agent(), suite(prices=prices), on_progress=progress.append)

    assert [(each.name, each.models, each.summary.pass_rate) for each in report.candidates] == [
        ("good", ["good"], 1),
        ("same", ["same"], 1),
        ("bad", ["bad"], 0),
    ]
    assert [each.mean_cost for each in report.candidates] == pytest.approx([0.001, 0.0001, 0.001])
    clear = {(each.candidate, each.kind) for each in report.comparison.differences if each.beyond_noise}
    assert {each for each in clear if each[1] != "seconds"} == {("bad", "pass_rate"), ("same", "cost")}
    assert [[cell.passed for cell in row.cells] for row in report.comparison.grid] == [[1, 1, 0]] * 12
    assert (report.outcome, report.run_id) == ("passed", find_run(Store()).id)
    assert find_run(Store()).report().comparison == report.comparison
    assert find_run(Store(), report.candidates[2].run_id).report().outcome == "failed"
    assert (progress[-1]["run_id"], progress[-1]["total"], progress[-1]["scored"]) == (report.run_id, 36, 36)
    markdown = Path(report.files.markdown).read_text(encoding="utf-8")
    assert "bad is lower than good in pass rate, beyond noise: 0% against 100%." in markdown
    assert "| Case | good | same | bad |" in markdown and "C = bad: 0%, 0.001" in markdown


@pytest.mark.parametrize("concurrency", [1, 4])
def test_candidates_take_turns_under_one_limit(concurrency):
    log = []
    evaluate(agent(log), suite(), concurrency=concurrency)
    started = [name for name, step in log if step == 1]
    assert most_at_once(log) <= concurrency and len(started) == 36
    for end in range(len(started)):
        counts = [started[:end].count(name) for name in MODELS]
        assert max(counts) - min(counts) <= concurrency + 1


def test_a_setup_never_overlaps_across_candidates():
    log = []

    @contextmanager
    def setup():
        log.append(("setup", 1))
        yield
        log.append(("setup", -1))

    evaluate(agent(), suite(3, setup=setup))
    assert most_at_once(log) == 1 and len(log) == 18


def test_the_outcome_is_the_references():
    report = evaluate(agent(), suite(2), candidates=["bad", "good"])
    assert (report.outcome, [each.name for each in report.candidates]) == ("failed", ["bad", "good"])
    alone = evaluate(agent(), suite(2), candidates="bad")
    assert (alone.outcome, alone.candidates, alone.models[0].name) == ("failed", [], "bad")


def test_a_candidate_that_was_not_measured_keeps_the_run_from_passing():
    def check(case, trajectory):
        return "bad" not in trajectory.answer or None

    report = evaluate(agent(), suite(cases=0) | {"cases": [case(expected={"python": check})]})
    assert report.outcome == "not_measured" and "The candidate bad was not measured." in report.reasons[1]


@pytest.mark.parametrize("broken", ["first", "second"])
def test_a_candidate_that_cannot_be_loaded_costs_no_trial_and_leaves_no_run(broken):
    log = []
    candidates = {"first": MODELS["good"], "second": MODELS["good"]} | {broken: {"agent": "nowhere.py:graph"}}
    with pytest.raises(EvaluatorError, match=f"(?s)candidate '{broken}'.*nowhere.py"):
        evaluate(agent(log), suite(candidates=candidates))
    assert not log and not run_rows(".evaluator", 10)


def test_a_stopped_comparison_is_resumed_as_a_whole():
    log = []
    graph = agent(log)
    stopped = evaluate(graph, suite(), max_tokens=900, concurrency=1)
    assert stopped.outcome == "not_measured" and [each.summary.trials for each in stopped.candidates] == [3, 3, 3]
    assert all(point.pass_rate is None for point in find_trends(Store(), None, [], 20)[0].points)
    assert [row.pass_rate for row in run_rows(".evaluator", 10)] == [None] * 3

    report = evaluate(graph, suite(), resume=stopped.candidates[2].run_id)
    assert [each.run_id for each in report.candidates] == [each.run_id for each in stopped.candidates]
    assert (report.outcome, len(log)) == ("passed", 2 * 36)
    again = evaluate(graph, suite(), resume=True)
    assert again.reasons[0].startswith("No trial was run") and again.reasons[1:] == report.reasons
    assert len(log) == 2 * 36


def test_a_cancelled_comparison_releases_its_runs():
    log = []
    graph = agent(log)

    async def cancel_midway():
        running = asyncio.create_task(aevaluate(graph, suite(), concurrency=1))
        while len(log) < 10:
            await asyncio.sleep(0.001)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    asyncio.run(cancel_midway())
    assert [each.summary.trials for each in evaluate(graph, suite(), resume=True).candidates] == [12] * 3
    assert len(run_rows(".evaluator", 10)) == 3


def test_a_candidate_that_blocks_the_loop_does_not_stop_the_others():
    source = (
        "import time\nasync def agent(messages):\n    return 'Fine.'\nasync def stuck(messages):\n    time.sleep(60)"
    )
    write_project(source, [case(timeout=0.2)], candidates={"fine": None, "stuck": "agent.py:stuck"})
    report = evaluate(None, "suite.json")
    assert [each.summary.pass_rate for each in report.candidates] == [1, 0]


def test_agents_whose_modules_share_a_name_are_refused():
    for version in ("v1", "v2"):
        Path(version).mkdir()
        Path(version, "wording.py").write_text(f"REPLY = '{version}'")
        Path(version, "bot.py").write_text("from wording import REPLY\nagent = lambda messages: REPLY")
    write_project("", [case()], candidates={"one": "v1/bot.py:agent", "two": "v2/bot.py:agent"})
    with pytest.raises(EvaluatorError, match=r"each import their own wording\.py"):
        evaluate(None, "suite.json")


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"candidates": "god"}, "no candidate 'god'"),
        ({"candidates": {"a": {"judge": "x"}}}, {}, "Unknown key 'judge'"),
        ({}, {"early_stop": True}, "--early-stop .* --candidate NAME"),
        ({}, {"extra_trials": 10}, "--extra-trials .* --candidate NAME"),
    ],
)
def test_bad_candidates_are_refused(settings, options, message):
    with pytest.raises(EvaluatorError, match=message):
        evaluate(agent(), suite() | settings, **options)


def test_the_graph_itself_runs_one_candidate():
    graph = build_graph(agent=agent())
    with pytest.raises(EvaluatorError, match="one call of the graph runs one"):
        graph.invoke({"suite": suite(1)})
    assert graph.invoke({"suite": suite(1), "candidates": "bad"})["outcome"] == "failed"


def test_a_config_that_changes_nothing_is_pointed_out():
    candidates = {"a": MODELS["good"], "b": {"config": {"modle": "bad"}}}
    report = evaluate(agent(), suite(1, candidates, config={"model": "good"}))
    assert any(note.startswith("a and b used the same agent") for note in report.comparison.notes)


def test_compare_takes_several_runs_and_gives_the_worst_outcome():
    ids = [evaluate(agent(), suite(), candidates=name).run_id for name in MODELS]
    lock_run(Store(), "main", ids[0], Path("main.json"))
    report = compare_stored(Store(), "main.json", ids[1:])
    assert report.outcome == "failed" and [each.name for each in report.candidates] == ["main", "same", "bad"]
    assert [each.outcome for each in report.candidates] == [None, "passed", "failed"]
    assert "seconds" not in {each.kind for each in report.comparison.differences}
    assert json.loads(Path(report.files.json).read_text())["candidates"][2]["run_id"] == ids[2]


def test_listings_name_the_agent_and_model_and_keep_them_apart():
    evaluate(agent(), suite(1))
    report = evaluate(agent(), suite(1))
    assert [(row.candidate, row.models) for row in run_rows(".evaluator", 3)] == [(name, [name]) for name in MODELS]
    assert [(point.candidate, point.suite_version) for point in report.trend.points] == [("good", 1)] * 2
    tables = {each.title: each.blocks[0] for each in trend_listing(find_trends(Store(), None, [], 20))}
    assert {title: len(table.rows) for title, table in tables.items()} == {
        f"suite · {name} (LangGraph) · {name}: Runs, newest first": 2 for name in MODELS
    }
    assert len(prune_store(Store(), 1, None, delete=True).runs) == 3


def test_another_model_starts_a_new_line_in_the_report():
    for name in ("good", "bad", "good"):
        report = evaluate(agent(), suite(1, {}, config={"model": name}))
    line = re.search("oldest first.*", Path(report.files.markdown).read_text(encoding="utf-8"))[0]
    assert re.findall(r"\d+%", line) == ["100%", "100%"]
