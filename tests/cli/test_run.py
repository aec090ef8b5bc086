import json
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from shop_agents import case, stored_bytes, write_project

from evaluator_agent import EvaluatorError, evaluate

HELLO = "import os\ndef agent(messages):\n    print('noise')\n    os.system('echo more')\n    return '你好，已发货'\n"
TOOL = '''
import threading
from langchain_core.tools import tool

@tool
def pay() -> str:
    """Pay."""
    open("paid", "w").close()
    threading.Event().wait()
'''
COUNTING = """
import os, signal
def agent(messages):
    with open("started", "a") as file:
        print(messages[-1]["content"], file=file)
    if messages[-1]["content"] == os.environ.get("DIE_AT"):
        os.kill(os.getpid(), signal.SIGKILL)
    return "Fine."
"""


def numbered(count):
    return [case(str(n), task_description=str(n)) for n in range(count)]


def test_json_is_alone_on_standard_output_and_chinese_survives_any_locale(cli, model_server):
    write_project(HELLO, [case("物流", task_description="我的台灯到哪儿了？")])
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = cli("run", "suite.json", "--json", "--judge", "judge", env=ascii_locale)
    report = json.loads(done.stdout)

    assert (done.returncode, report["outcome"], report["summary"]["judge_calls"]) == (0, "passed", 1)
    assert report == json.loads(Path(report["files"]["json"]).read_bytes())
    assert "已发货".encode() in Path(report["trials"][0]["trace"]).read_bytes()
    assert "台灯" in str(model_server.requests[0]["messages"])
    assert model_server.key.encode() not in stored_bytes()
    assert Path(".evaluator/.gitignore").read_text() == "*\n"


def test_runs_and_show_read_the_store(cli):
    write_project(HELLO, [case(expected={"final_contains": ["周五"]})])
    assert json.loads(cli("runs", "--json").stdout) == []
    report = evaluate(None, "suite.json")

    assert report.run_id in cli("runs").stdout
    assert json.loads(cli("show", report.run_id[:4], "--json").stdout) == json.loads(
        Path(report.files.json).read_bytes()
    )
    assert "已发货" in cli("show", "latest", "a").stdout
    assert "Did you mean 'a#1'" in cli("show", "latest", "a#11").stderr


@pytest.mark.parametrize(
    ("cases", "arguments", "message"),
    [
        ([], [], "no case"),
        ([case()], ["--rounds", "0"], "rounds"),
        ([case(ability_tags=["refund"])], ["--tag", "refnud"], "refund"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(cli, cases, arguments, message):
    write_project(HELLO, cases)
    done = cli("run", "suite.json", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_a_killed_run_resumes_with_only_what_was_in_flight(cli):
    write_project(COUNTING, numbered(10))
    run = ("run", "suite.json", "--concurrency", "1", "--json")
    assert (
        cli(*run, env={"DIE_AT": "4"}).returncode
        == cli(*run, "--resume", env={"DIE_AT": "7"}).returncode
        == -signal.SIGKILL
    )

    write_project(COUNTING, numbered(11))
    with pytest.raises(EvaluatorError, match="has changed"):
        evaluate(None, "suite.json", resume=True)
    write_project(COUNTING, numbered(10))
    summary = json.loads(cli(*run, "--resume").stdout)["summary"]

    assert (summary["trials"], summary["passed"]) == (10, 10)
    assert Counter(Path("started").read_text().split()) == Counter("0123456789" + "47")


def test_ctrl_c_says_how_to_resume():
    source = "import time\ndef agent(messages):\n    open('started', 'w').close()\n    time.sleep(600)\n"
    write_project(source, [case()])
    with subprocess.Popen(
        [sys.executable, "-m", "evaluator_agent", "run", "suite.json"], stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr.readline().startswith("Run ")
        while not Path("started").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "--resume" in message and "Traceback" not in message


def test_a_call_that_belongs_to_no_trial_is_stopped(cli):
    source = """
import queue
jobs = queue.SimpleQueue()
worker = threading.Thread(target=lambda: pay.invoke(jobs.get()), daemon=True)
worker.start()

def agent(messages):
    jobs.put({})
    worker.join()
    return "Fine."
"""
    write_project(TOOL + source, [case()], real_tools="all")
    done = cli("run", "suite.json")
    assert (done.returncode, Path("paid").exists()) == (2, False)
    assert "no trial" in done.stdout


def test_a_stuck_tool_in_a_nested_synchronous_agent_does_not_hold_up_a_scripts_exit():
    script = """
import asyncio
from langchain.agents import create_agent
from evaluator_agent import aevaluate, evaluate
from evaluator_agent.testing import ScriptedChatModel, call, together

graph = create_agent(ScriptedChatModel([together(call("pay"), call("pay"))]), [pay])
suite = {"rounds": 1, "real_tools": "all", "cases": [{"id": "a", "task_description": "x", "timeout": 1}]}
print(evaluate(lambda messages: graph.invoke({"messages": messages}), suite).trials[0].ending)
print(asyncio.run(aevaluate(graph, suite)).trials[0].ending)
"""
    done = subprocess.run([sys.executable, "-c", TOOL + script], capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["timeout", "timeout"], "")


def test_help_and_import_load_nothing_heavy():
    script = "import sys, evaluator_agent.cli as c\nc.cli(['--help'], standalone_mode=False)\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}
    assert not loaded & {"langgraph", "langchain_core", "pydantic", "rich", "scipy", "yaml", "asyncio"}


def test_workers_keep_standard_output_clean_and_end_with_their_parent(cli):
    source = """
import os, signal, time
def agent(messages):
    print("noise")
    if messages[-1]["content"] == os.environ.get("DIE_AT"):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
    return "Fine."
"""
    write_project(source, numbered(6))
    run = ("run", "suite.json", "--workers", "2", "--json")
    # A worker that lived on would hold standard error open, and this call with it.
    assert cli(*run, env={"DIE_AT": "3"}).returncode == -signal.SIGKILL
    assert json.loads(cli(*run, "--resume").stdout)["summary"]["passed"] == 6
    refused = cli(*run, "--tag", "none")
    assert refused.returncode == 2 and "Traceback" not in refused.stderr
