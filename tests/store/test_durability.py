import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from shop_agents import case, write_project

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

AGENT = """
import asyncio
async def agent(messages):
    number = messages[-1]["content"]
    with open("started", "a") as file:
        print(number, file=file)
    await asyncio.sleep(0.004)
    return "Fine." if int(number) % 7 else ""
"""
# Forks after the imports, so that a kill costs milliseconds. Each line of input is one sitting: its delay and mode.
KILLER = """
import os, signal, sys, threading
from evaluator_agent import evaluate
from evaluator_agent.graph import schedule
schedule.WAVE_SIZE = 8
evaluate(None, "suite.json", store="warm-up")
os.remove("started")
for line in sys.stdin:
    store, delay, resume = line.split()
    if pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    timer = threading.Timer(float(delay), os.kill, [os.getpid(), signal.SIGKILL])
    arm = lambda progress: timer.ident or timer.start()
    evaluate(None, "suite.json", store=store, resume=resume == "1", concurrency=4, on_progress=arm)
    os._exit(0)
"""


def totals(report):
    return [(trial.id, trial.status, trial.answer) for trial in report.trials], report.summary.pass_hat_k


@pytest.fixture
def suite():
    write_project(AGENT, [case(str(n), task_description=str(n)) for n in range(40)])
    return "suite.json"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fifty_kills_at_random_moments_lose_nothing(suite):
    unbroken, chance, kills, runs = totals(evaluate(None, suite)), random.Random(0), 0, 0
    with subprocess.Popen(
        [sys.executable, "-c", KILLER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as killer:
        while kills < 50 and runs < 200:
            runs += 1
            store, killed, stored_at_kills = f"store{runs}", 0, []
            while True:
                delay = chance.uniform(0, 0.08) if killed < 10 else 600
                print(store, delay, int(killed > 0), file=killer.stdin, flush=True)
                if int(killer.stdout.readline()) != -signal.SIGKILL:
                    break
                killed += 1
                stored = {trial.id.removesuffix("#1") for trial in find_run(Store(store)).trials()}
                stored_at_kills.append((stored, len(Path("started").read_text().split()) if stored else 0))
            started = Path("started").read_text().split()
            Path("started").unlink()
            assert totals(find_run(Store(store)).report()) == unbroken
            assert not any(stored & set(started[so_far:]) for stored, so_far in stored_at_kills)
            assert sum(Counter(started).values()) <= 40 + 4 * killed
            kills += killed
        killer.stdin.close()
    assert kills >= 50


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_gets_a_message_and_the_run_resumes(cli):
    import resource

    write_project("def agent(messages):\n    return 'Fine. ' * 5000\n", [case(str(n)) for n in range(60)])
    full = subprocess.run(
        [sys.executable, "-m", "evaluator_agent", "run", "suite.json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000)),
        capture_output=True,
        text=True,
    )
    assert full.returncode == 2 and "Free some space" in full.stderr and "Traceback" not in full.stderr
    assert 0 < len(find_run(Store()).trials()) < 60
    assert evaluate(None, "suite.json", resume=True).summary.passed == 60


def test_two_runs_share_a_new_store(suite):
    command = [sys.executable, "-m", "evaluator_agent", "run", suite, "--json", "--rounds", "5"]
    rivals = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in "ab"]
    reports = [json.loads(rival.communicate(timeout=120)[0]) for rival in rivals]
    assert [len(find_run(Store(), report["run_id"]).results()) for report in reports] == [200, 200]


def test_a_store_from_a_newer_release_is_refused_untouched(suite, cli):
    assert cli("run", suite).returncode == 1
    with closing(sqlite3.connect(".evaluator/evaluator.db")) as database, database:
        database.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('evaluator_agent', 'm999')")
    before = Path(".evaluator/evaluator.db").read_bytes()
    with pytest.raises(EvaluatorError, match="newer"):
        evaluate(None, suite)
    assert Path(".evaluator/evaluator.db").read_bytes() == before


def test_a_damaged_store_is_named(suite):
    Path(".evaluator").mkdir()
    Path(".evaluator/evaluator.db").write_text("not a database, though long enough to be taken for one" * 10)
    with pytest.raises(EvaluatorError, match="damaged"):
        evaluate(None, suite)


def test_the_store_is_not_closed_under_a_query_at_exit():
    script = """
import atexit, threading, time
atexit.register(lambda: thread.join())  # it runs last
from evaluator_agent._util.process import exit_now
from evaluator_agent.store import Store
store, begun = Store(), threading.Event()
def slow_row(cursor, row):
    begun.set()
    time.sleep(0.1)
store.connection.row_factory = slow_row
thread = threading.Thread(target=lambda: print(len(store.query("VALUES (1), (2), (3)"))), daemon=True)
thread.start()
begun.wait()
exit_now(130)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (130, "3\n")
