"""A child behaves the same whether it is a new interpreter or was forked in advance."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PARENT = """
import atexit, json, os, sys, time
from pathlib import Path
from evaluator_agent.execution.child_process import ChildProcess, prefork

forked = False

def shout(requests, replies):
    atexit.register(lambda: (time.sleep(0.2), print("exit handler")))
    print("noise", repr(sys.stdin.read()), flush=True)
    replies.write(json.dumps([requests.read().decode().upper(), forked, os.getsid(0) == os.getpid()]).encode())

def crash(requests, replies):
    raise KeyError("broken")

def run(main, **options):
    child = ChildProcess(main, log=Path("log"), forked=True, **options)
    with child.requests:
        child.requests.write(b"hello")
    return child.replies.read().decode(), child.close(), Path("log").read_text()

def main(count):
    global forked
    forked = True
    prefork(count)
    print(json.dumps([run(shout), run(shout, detach=True), run(crash)]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("forks", [0, 4])
def test_a_child_replies_logs_and_exits(forks):
    Path("parent.py").write_text(PARENT)
    command = [sys.executable, "-c", f"import parent; parent.main({forks})"]
    # An unused fork that outlived its parent would hold standard error open, and this call with it.
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    attached, detached, crashed = json.loads(done.stdout)
    assert attached == [json.dumps(["HELLO", bool(forks), False]), 0, "noise ''\nexit handler\n"]
    assert json.loads(detached[0]) == ["HELLO", bool(forks), True]
    assert crashed[:2] == ["", 1] and "KeyError: 'broken'" in crashed[2]
