import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from releases import agent, cases, lock

from evaluator_agent import evaluate
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import export_baseline, find_baseline
from evaluator_agent.store.runs import find_run

PROJECT = """\
from langchain.agents import create_agent
from langchain_core.tools import tool
from evaluator_agent.testing import ScriptedChatModel, call

@tool
def look_up(key: str) -> str:
    "Look something up."

def mock(key):
    return "private result"

def check(case, trajectory):
    return True

graph = create_agent(ScriptedChatModel([call("look_up", key="private key"), "right, private answer"]), [look_up])
"""


def export(name, path, with_text=False):
    baseline = find_baseline(Store(), name)
    export_baseline(baseline, find_run(Store(), baseline.run_id), Path(path), with_text=with_text)


def test_an_exported_baseline_holds_no_text_and_works_in_another_checkout(cli, monkeypatch):
    Path("laptop").mkdir()
    Path("laptop/shop.py").write_text(PROJECT)
    checked = cases(2, assertions=[{"type": "python", "value": "shop.py:check"}])
    suite = {"agent": "shop.py:graph", "tools": {"look_up": {"function": "shop.py:mock"}}, "cases": checked}
    Path("laptop/suite.json").write_text(json.dumps(suite))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", *identity, "commit", "-qm", "start", "--allow-empty"], check=True)
    evaluate(None, "laptop/suite.json", rounds=1)
    assert cli("baseline", "v1", "--export", "laptop/v1.json").returncode == 0
    exported = Path("laptop/v1.json").read_text()
    assert "look_up" in exported
    assert not any(text in exported for text in ("private", "question", "laptop"))

    shutil.copytree("laptop", "ci")
    monkeypatch.chdir("ci")
    Path("v1.json").write_text(exported, encoding="utf-8-sig", newline="\r\n")
    gate = evaluate(None, "suite.json", rounds=1, baseline="v1.json").gate
    assert (gate.cases, gate.difference, gate.left_out, gate.baseline_run_id) == (2, 0, [], None)
    assert gate.baseline_commit == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    shutil.copytree("../laptop", "edited")
    Path("edited/shop.py").write_text(PROJECT.replace("private result", "another result"))
    with pytest.raises(EvaluatorError, match="different mocks"):
        evaluate(None, "edited/suite.json", baseline="v1.json")


def test_baselines_are_listed_with_a_time_to_the_minute(cli):
    evaluate(lambda _: "right", cases(1), rounds=1)
    cli("baseline", "v1")
    assert re.search(r"v1 +\w+ +\d{4}-\d\d-\d\d \d\d:\d\d\s*$", cli("baseline").stdout)


def test_text_is_exported_when_asked_and_other_files_are_left_alone():
    lock(agent(), cases(1))
    export("v1", "v1.json", with_text=True)
    assert "private result" in Path("v1.json").read_text()
    Path("suite.json").write_text("[]")
    with pytest.raises(EvaluatorError, match="left alone"):
        export("v1", "suite.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not a baseline"), (b"[]", "not a baseline"), (b"\xff\xfe{", "UTF-8"), (b'{"baseline_format": 2}', "newer")],
)
def test_a_bad_baseline_file_gets_a_message(content, message):
    Path("v1.json").write_bytes(content)
    with pytest.raises(EvaluatorError, match=message):
        evaluate(agent(), cases(1), baseline="v1.json")


def test_a_run_that_measured_nothing_cannot_be_locked(cli):
    evaluate(agent({0}), cases(1, set="selfcheck") + cases(1, start=1))
    refused = cli("baseline", "v1")
    assert refused.returncode == 2
    assert "not measured" in refused.stderr


def test_compare_exits_with_the_gate_and_leaves_the_runs_reports_alone(cli):
    lock(agent(), cases(10), rounds=1)
    worse = lock(agent(range(6), wrong_tools=["search"]), cases(10), "v2", rounds=1)
    own_report = Path(worse.files.json).read_bytes()
    shown = cli("compare", "v1", worse.run_id[:6])
    assert shown.returncode == 1
    assert "calls search, where the baseline called look_up" in " ".join(shown.stdout.split())
    assert Path(worse.files.json).read_bytes() == own_report

    export("v1", "v1.json")
    export("v2", "v2.json")
    waived = cli("compare", "v1.json", "v2.json", "--waive", "on purpose", "--store", "fresh", "--json")
    report = json.loads(waived.stdout)
    assert (waived.returncode, report["gate"]["difference"]) == (0, -0.6)
    assert "on purpose" in Path(report["files"]["markdown"]).read_text()


def test_trends_follow_a_suite_and_a_tag(cli):
    suite = {"name": "shop", "cases": cases(2, ability_tags=["退款"]) + cases(2, start=2, ability_tags=["search"])}
    runs = [evaluate(agent(wrong), suite, rounds=1).run_id for wrong in [(), {0}, {0, 1}, (), (), ()]]
    evaluate(agent(), cases(1), rounds=1)
    (trend,) = json.loads(cli("trends", "shop", "--tag", "退款", "--json").stdout)
    assert [point["tags"] for point in trend["points"][:3]] == [{"退款": 1}, {"退款": 0.5}, {"退款": 0}]
    shown = cli("trends").stdout
    assert all(run in shown for run in runs)


def test_an_export_that_meets_a_full_disk_leaves_the_old_file_whole():
    lock(agent(), cases(2))
    export("v1", "v1.json")
    before = Path("v1.json").read_bytes()
    baseline, limits = find_baseline(Store(), "v1"), resource.getrlimit(resource.RLIMIT_FSIZE)
    run = find_run(Store(), baseline.run_id)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(EvaluatorError, match="cannot be written"):
            export_baseline(baseline, run, Path("v1.json"), with_text=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("v1.json").read_bytes() == before


def test_an_export_follows_a_link_and_replaces_only_an_ordinary_file():
    lock(agent(), cases(1))
    Path("current.json").symlink_to("v1.json")
    export("v1", "current.json")
    assert Path("current.json").is_symlink() and "baseline_format" in Path("v1.json").read_text()
    os.mkfifo("pipe")
    with pytest.raises(EvaluatorError, match="not an ordinary file"):
        export("v1", "pipe")
