"""What release 1 stored must open in every later release. `release_1/make.py` shows what the project holds."""

import json
import sys
import tarfile
from pathlib import Path

import pytest
from langgraph.types import Command
from model_server import GOOD_VERDICT

from evaluator_agent import Canary, build_chat, build_graph, evaluate, score
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, list_runs
from evaluator_agent.testing import ScriptedChatModel

PLAIN, JUDGED, UNFINISHED = "fd1fd1e0", "22db6d71", "040a11e0"


@pytest.fixture(autouse=True)
def project(clean_room):
    with tarfile.open(Path(__file__).parent / "release_1" / "project.tar.gz") as archive:
        archive.extractall(filter="data")
    sys.path.insert(0, str(Path.cwd()))


def thread(name):
    return {"configurable": {"thread_id": name}}


def printed(cli, *arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def holds(new, old):
    """Whether `new` has all that `old` had. A later release may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("run_id", [PLAIN, JUDGED])
def test_a_finished_run_shows_all_that_its_report_file_held(cli, run_id):
    written = json.loads(Path(f".evaluator/runs/{run_id}/report.json").read_text(encoding="utf-8"))
    assert holds(printed(cli, "show", run_id), written)
    run = find_run(Store(), run_id)
    for trial in written["trials"]:
        trace = [json.loads(line)["content"] for line in Path(trial["trace"]).read_text(encoding="utf-8").splitlines()]
        assert [event.content for event in run.trajectory(trial["id"]).events] == trace


def test_runs_are_listed_scored_again_and_get_a_new_page(cli):
    assert len(list_runs(Store())) == len(printed(cli, "runs")) == 8
    assert [point["run_id"] for point in printed(cli, "trends", "starter")[0]["points"]] == [PLAIN, JUDGED]
    assert score(PLAIN).summary.passed == 9
    (page := Path(f".evaluator/runs/{JUDGED}/report.html")).unlink()
    assert cli("view", JUDGED, env={"BROWSER": "true"}).returncode == 0 and page.exists()


def test_the_unfinished_run_resumes_without_repeating_a_trial():
    report = evaluate(None, "counting.json", resume=UNFINISHED)
    assert (report.run_id, report.outcome, report.summary.passed) == (UNFINISHED, "passed", 6)
    assert Path("asked.txt").read_text().split() == ["3", "4", "5"]


@pytest.mark.parametrize("node", ["execute", "judge", "verify", "report"])
def test_a_paused_graph_goes_on(node):
    assert build_graph().invoke(None, thread(f"before-{node}"))["summary"]["passed"] == 6
    assert Path("asked.txt").exists() == (node == "execute")


def test_a_graph_that_waits_for_review_goes_on():
    assert build_graph().invoke(Command(resume="skip"), thread("in-review"))["outcome"] == "passed"


@pytest.mark.parametrize("baseline", ["v1", "v1.json"])
def test_the_baseline_gates_a_new_run(baseline):
    report = evaluate(None, "suite.yaml", baseline=baseline)
    (pass_rate,) = (change for change in report.gate.changes if change.measure == "pass_rate")
    assert (report.gate.baseline_run_id, report.gate.cases, pass_rate.change) == (PLAIN, 3, 0)


def test_the_review_is_kept(cli):
    calibration = printed(cli, "review", JUDGED, "--status")
    assert (calibration["raters"], calibration["sample"]["bias"]) == (["first"], 1)


def test_cached_verdicts_are_kept():
    verdicts = [json.loads(row) for (row,) in Store().query("SELECT opinion FROM opinions")]
    assert [verdict["reason"] for verdict in verdicts] == ["Done as asked."] * 3


def test_traffic_and_shadow_comparisons_are_kept(cli):
    assert cli("traffic", "-o", "traffic.jsonl").returncode == 0
    assert [[call.tool for call in trial.tool_calls] for trial in score("traffic.jsonl").trials] == [
        ["query_order", "refund_order"]
    ] * 2
    assert printed(cli, "shadow", "--live", "shadow")["agreed"] == 2


def test_the_breaker_is_still_tripped(cli):
    from shop import graph

    canary = Canary(graph, graph, share=1)
    assert canary.tripped and canary.version_for("newcomer") == "stable"
    assert cli("canary", "canary").returncode == 1


def test_the_chat_thread_goes_on_with_the_plan_that_waits():
    chat = build_chat(ScriptedChatModel("Done."), judge=ScriptedChatModel(GOOD_VERDICT))
    before = [message.text for message in chat.get_state(thread("chat")).values["messages"]]
    assert before[0] == "List the runs" and "Run suite.yaml" in before
    state = chat.invoke(Command(resume="yes"), thread("chat"))
    while "__interrupt__" in state:  # the project has moved, so the plan is shown again
        state = chat.invoke(Command(resume="yes"), thread("chat"))
    assert [message.text for message in state["messages"]][: len(before)] == before
    assert len(list_runs(Store())) == 9
