"""Times each command and Python entry point on a usual input and on one ten times as large.

python benchmarks/commands.py [--size 50] [--keep FOLDER] [PATTERN]

Each figure is one whole process with its children: CPU time and peak memory. A pattern picks jobs by name; those
that read a stored run need `run` too. The remote graph is served by `langgraph dev`, whose own time is not counted.
"""

import argparse
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agent_logs import LOGS
from run import HERE, environment
from usage import wait_for

QUIET = {"BROWSER": "true", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
REMOTE = "run, a remote graph"
COMMANDS = {
    "--help": "--help",
    "init": "init evals",
    "run": "run suite.yaml",
    "baseline": "baseline old --export old.json",
    "run --baseline": "run suite.yaml --baseline old",
    "compare": "compare old.json latest",
    "runs": "runs",
    "show": "show latest",
    "show TRIAL": "show latest case-7",
    "view": "view",
    "trends": "trends",
    "review --export": "review latest --export ratings.csv",
    "score RUN": "score latest",
    "run, a metric": "run metrics.yaml",
    "run, two candidates": "run candidates.yaml",
    REMOTE: "run remote.json",
    "run CSV": "run sheet.csv --agent echo.py:agent --rounds 1",
    "run XLSX": "run sheet.xlsx --agent echo.py:agent --rounds 1",
    "score FILE": "score log.jsonl",
    **{f"score, {name}": f"score {name}.jsonl" for name in LOGS},
    "audit": "audit suite.yaml",
    "draft": "draft suite.yaml --model drafter -o drafts.yaml",
    "improve": "improve tunable.yaml --model proposer --attempts 1",
    "chat": "chat 'Run suite.yaml' --model chatter --judge judge --yes",
    "skill --lint": "skill library --lint",
    "skill --check": "skill refunds --check",
    "skill": "skill refunds --model worker --judge judge --no-draft --rounds 1",
    "mine": "mine log.jsonl -o mined.yaml",
    "shadow": "shadow log.jsonl --agent agent.py:graph",
    "prune": "prune --keep 1 --yes",
}
CALLS = {
    "evaluate()": "e.evaluate(None, 'suite.yaml')",
    "aevaluate()": "asyncio.run(e.aevaluate(None, 'suite.yaml'))",
    "ascore()": "asyncio.run(e.ascore('log.jsonl'))",
    "aevaluate_skill()": "asyncio.run(e.aevaluate_skill('refunds', 'worker', judge='judge', draft=False, rounds=1))",
    "graph.invoke()": "e.build_graph().invoke({'suite': 'suite.yaml'})",
}
JOBS = {name: ["-m", "evaluator_agent", *shlex.split(line)] for name, line in COMMANDS.items()}
JOBS |= {name: ["-c", f"import asyncio, evaluator_agent as e; {code}"] for name, code in CALLS.items()}


@contextmanager
def remote_graph(folder: Path, size: int, variables: dict[str, str]) -> Iterator[None]:
    """Serves the project's graph, and writes a suite for it. A server's tools cannot be mocked, so none is called."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cases = [
        {"id": f"case-{number}", "task_description": f"Cancel trip {number}", "expected": {"final_contains": "booking"}}
        for number in range(size // 20)
    ]
    agent = {"url": f"http://127.0.0.1:{port}", "graph": "bookings"}
    (folder / "remote.json").write_text(json.dumps({"agent": agent, "real_tools": "all", "rounds": 1, "cases": cases}))
    options = f"dev --host 127.0.0.1 --port {port} --no-browser --no-reload --n-jobs-per-worker 8".split()
    command = [Path(sys.executable).with_name("langgraph"), *options]
    with (
        (folder / "server.txt").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log, process_group=0) as server,
    ):
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.2)
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def prepare(folder: Path, size: int) -> None:
    from command_inputs import write_inputs

    folder.mkdir(parents=True)
    write_inputs(folder, size)


def time_job(name: str, folder: Path, variables: dict[str, str]) -> tuple[float, float]:
    with (folder / f"{name}.txt").open("w+") as output:
        process = subprocess.Popen(
            [sys.executable, *JOBS[name]], cwd=folder, env=variables, stdout=output, stderr=output
        )
        code, cpu, peak = wait_for(process.pid)
        if code not in ((0,) if name in CALLS else (0, 1, 3)):
            output.seek(0)
            raise SystemExit(f"{output.read()[-2000:]}\n{name} measured nothing")
    return cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--size", type=int, default=50, help="the number of cases in the usual input")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the inputs and each job's output")
    args = parser.parse_args()
    names = [name for name in JOBS if re.search(args.pattern, name)]
    with ExitStack() as stack:
        root = (args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        folders = {size: root / str(size) for size in (args.size, 10 * args.size)}
        # A child's peak memory starts at its parent's, so the parent stays small.
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(prepare, folders.values(), folders))
        models = subprocess.Popen([sys.executable, HERE / "command_models.py"], stdout=subprocess.PIPE)
        stack.callback(models.kill)
        variables = environment(int(models.stdout.readline()), str(root)) | QUIET
        print(f"| Job | Size {args.size:,} | Size {10 * args.size:,} | Time | Memory |\n|---|---|---|---|---|")
        for name in names:
            figures = []
            for size, folder in folders.items():
                with remote_graph(folder, size, variables) if name == REMOTE else ExitStack():
                    figures.append(time_job(name, folder, variables))
            cells = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in figures]
            cells += [f"{large / usual:.1f}×" for usual, large in zip(*figures, strict=True)]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
