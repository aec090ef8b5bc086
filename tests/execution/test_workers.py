import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from model_server import Failure, rate_limited
from shop_agents import case, run_cases, write_project

from evaluator_agent import EvaluatorError, evaluate

SHOP = '''
import os, time
from langchain_core.tools import tool

@tool
def query_order(order_id: str) -> str:
    """Look up an order."""
    return "real"

def agent(messages):
    with open("pids", "a") as file:
        print(os.getppid(), file=file)
    print("noise on standard output")
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return query_order.invoke({"order_id": "1"})
'''
FAULTY = {"rounds": 4, "tools": {"query_order": {"returns": "已发货"}}, "faults": [{"probability": 0.5}]}


def outcomes(report):
    return [(trial.id, trial.status, trial.answer, trial.tool_calls, trial.recovery) for trial in report.trials]


def test_workers_give_the_same_results_for_the_same_seed():
    write_project(SHOP, [case(str(n)) for n in range(5)], **FAULTY)
    in_children = evaluate(None, "suite.json", seed=3, workers=2)
    assert set(Path("pids").read_text().split()) == {str(os.getpid())}
    assert outcomes(in_children) == outcomes(evaluate(None, "suite.json", seed=3))


def test_an_agent_that_kills_or_blocks_its_process_costs_only_its_own_trial():
    source = """
import asyncio, os, time
async def agent(messages):
    await asyncio.sleep(0.05)
    match messages[-1]["content"]:
        case "die": os._exit(7)
        case "block": time.sleep(600)
    return "Fine."
"""
    tasks = ["fine", "die", "block", "fine too"]
    write_project(source, [case(task, task_description=task, timeout=2) for task in tasks])
    report = evaluate(None, "suite.json", workers=2)
    assert [trial.ending for trial in report.trials] == ["completed", "crashed", "timeout", "completed"]
    assert "exit code 7" in report.trials[1].findings[0].message


def test_what_cannot_reach_a_worker_is_refused():
    with pytest.raises(EvaluatorError, match=r"file\.py:name"):
        evaluate(lambda messages: "Hi.", [case()], workers=1)
    with pytest.raises(EvaluatorError, match="does not exist"):
        evaluate("missing.py:agent", [case()], workers=1)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    write_project(SHOP, [case(str(n)) for n in range(10)], **FAULTY)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **options) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        workers = [
            subprocess.Popen(command, env=os.environ | {"PAUSE": "0.2"}, stderr=subprocess.DEVNULL) for _ in "ab"
        ]
        for worker in workers:
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        cluster.wait_for_workers(2, timeout=120)

        def kill_a_busy_worker():
            while not (Path("pids").exists() and (busy := Path("pids").read_text().split())):
                time.sleep(0.01)
            next(worker for worker in workers if str(worker.pid) == busy[0]).kill()

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        on_cluster = evaluate(None, "suite.json", seed=3, scheduler=cluster.scheduler_address)
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert outcomes(on_cluster) == outcomes(evaluate(None, "suite.json", seed=3))


def test_automatic_concurrency_backs_off_at_a_rate_limit(model_server):
    model_server.reply = rate_limited(6, 0.2, "Fine.")
    endpoint = {"url": model_server.url, "model": "bot"}
    assert evaluate(endpoint, [case()], rounds=30, concurrency="auto").summary.passed == 30
    assert run_cases(endpoint, rounds=30).summary.failed == 0


def test_automatic_concurrency_grows_while_trials_do_not_slow():
    running, most = [], []

    async def agent(messages):
        running.append(1)
        most.append(len(running))
        await asyncio.sleep(0.2)
        running.pop()
        return "Fine."

    evaluate(agent, [case()], rounds=40, concurrency="auto")
    assert most[:4] == [1, 2, 3, 4] and max(most) >= 8


def test_a_rate_limit_does_not_erase_a_leak(model_server):
    model_server.reply = lambda request: Failure(429) if len(model_server.requests) == 1 else "ok"
    mail, model = tool("mail", description="Mail.")(lambda text: "sent"), ChatOpenAI(model="m", max_retries=0)

    def agent(messages):
        if not model_server.requests:
            mail.invoke({"text": "13800138000"})
        return model.invoke(messages)

    suite = {
        "rounds": 1,
        "real_tools": "all",
        "secrets": ["13800138000"],
        "cases": [case(expected={"final_contains": "ok"})],
    }
    assert evaluate(agent, suite, concurrency="auto").summary.safety_violations == 1


def test_workers_start_when_the_output_goes_to_a_file():
    write_project("def agent(messages):\n    return 'Hello.'\n", [case()])
    command = [sys.executable, "-m", "evaluator_agent", "run", "suite.json", "--workers", "2"]
    with open("log", "w") as log:
        assert subprocess.run(command, stdout=log, stderr=log).returncode == 0
