"""Time whole processes on the same work, in turn, and print the medians.

python3 run.py WORKLOAD HARNESS... [--repeats 3] [--json] [--cases N] [--transcripts FOLDER]
A harness is ours (evaluator-agent on PATH), ours=PROGRAM, floor, or a peer.
PEER-stock uses its built-in judges and logging.
A peer is installed with pip on first use, into $BENCH_VENVS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import replay
from usage import wait_for
from wording import question
from work import NEEDLE, TOOLS

HERE = Path(__file__).resolve().parent
VENVS = Path(os.environ.get("BENCH_VENVS", Path.home() / ".cache/evaluator-bench"))
STACK = ["langchain==1.7.1", "langchain-openai==1.8.11", "langgraph==1.3.6"]
PACKAGES = {
    "floor": [],
    "langsmith": ["langsmith", "agentevals", "openevals"],
    "pydantic": ["pydantic-evals", "pydantic-ai-slim[openai]", "logfire"],
    "inspect": ["inspect-ai"],
    "deepeval": ["deepeval"],
}


class Workload(NamedTuple):
    agent: str
    cases: int
    rounds: int
    concurrency: int
    workers: int = 1
    judged: bool = False

    @property
    def trials(self) -> int:
        return self.cases * self.rounds


WORKLOADS = {
    "smoke": Workload("model", 2, 1, 2, judged=True),
    "overhead": Workload("plain", 2_000, 1, 64),
    "overhead-large": Workload("plain", 20_000, 1, 64),
    "typical": Workload("model", 100, 3, 64, judged=True),
    "saturated": Workload("model", 500, 3, 512, workers=2, judged=True),
    "replay": Workload("replay", 2_000, 1, 64),
    "replay-judged": Workload("replay", 300, 1, 64, judged=True),
}


def python_for(name: str) -> str:
    venv = VENVS / name
    python = str(venv / "bin/python")
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *STACK, *PACKAGES[name]], check=True, stdout=sys.stderr)
        (venv / "ready").touch()
    return python


def our_cases(work: Workload, conversations: list[replay.Conversation]) -> Iterator[dict[str, Any]]:
    for i in range(work.cases):
        if work.agent == "replay":
            system, user, _ = conversations[i]
            case = {"history": [{"role": "system", "content": system}], "turns": [{"user": said} for said in user]}
            tools, result = conversations[i].tools, "The user's request is handled correctly."
        else:
            case = {"task_description": question(i), "expected": {"final_contains": [NEEDLE]}}
            tools, result = TOOLS, "The reply says where the parcel is."
        judged = {"expected_result": result} if work.judged else {}
        yield {"id": f"c{i}", **case, "assertions": [{"type": "tool_sequence", "value": tools}], **judged}


def our_command(program: str, work: Workload, conversations: list[replay.Conversation], folder: Path) -> list[str]:
    agent = {"plain": "work:plain_agent", "model": "agent.py:graph", "replay": "replay:replay_agent"}[work.agent]
    suite = {"agent": agent, "rounds": work.rounds, "real_tools": "all", "cases": "cases.jsonl"}
    if work.judged:
        suite["judge"] = {"model": "judge"}
    if work.agent == "model":
        (folder / "agent.py").write_text("from work import model_agent\n\ngraph = model_agent()\n")
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, our_cases(work, conversations))))
    (folder / "suite.json").write_text(json.dumps(suite))
    workers = ["--workers", str(work.workers)] if work.workers > 1 else []
    return [program, "run", "suite.json", "--concurrency", str(work.concurrency), *workers]


def command(harness: str, work: Workload, transcripts: Path, folder: Path) -> list[str]:
    conversations = replay.sample(transcripts, work.cases) if work.agent == "replay" else []
    if conversations:
        (folder / replay.SAMPLE).write_text(json.dumps(conversations))
    if is_ours(harness):
        return our_command(harness.partition("=")[2] or "evaluator-agent", work, conversations, folder)
    name = harness.removesuffix("-stock")
    script = HERE / ("floor.py" if name == "floor" else f"peer_{name}.py")
    size = ["--n", str(work.cases), "--rounds", str(work.rounds), "--concurrency", str(work.concurrency)]
    flags = ["--judged"] * work.judged + ["--tuned"] * (name == harness)
    return [python_for(name), str(script), work.agent, *size, *flags]


def is_ours(harness: str) -> bool:
    return harness.partition("=")[0] == "ours"


def scored_every_trial(work: Workload, folder: Path) -> bool:
    """All trials pass, but for the real conversations in which the verifier finds a bluff."""
    reports = folder.glob(".evaluator/runs/*/report.json")
    trials = (trial for report in reports for trial in json.loads(report.read_bytes())["trials"])
    allowed = {"passed", "failed"} if work.agent == "replay" else {"passed"}
    return sum(trial["status"] in allowed for trial in trials) == work.trials


def environment(port: int, home: str) -> dict[str, str]:
    """No inherited keys, telemetry and uploads off, every endpoint on loopback."""
    local = f"http://127.0.0.1:{port}"
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(HERE),
        "HOME": home,
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "OPENAI_BASE_URL": f"{local}/v1",
        "OPENAI_API_KEY": "stub",
        "STUB_BASE_URL": f"{local}/v1",
        "STUB_API_KEY": "stub",
        "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
        "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
        "DEEPEVAL_DISABLE_DOTENV": "1",
        "CONFIDENT_BASE_URL": local,
        "CONFIDENT_OTEL_URL": local,
        "CONFIDENT_OPEN_BROWSER": "0",
        "LANGSMITH_TRACING": "false",
        "LANGSMITH_ENDPOINT": local,
        "LANGSMITH_API_KEY": "stub",
        "LOGFIRE_SEND_TO_LOGFIRE": "false",
        "LOGFIRE_IGNORE_NO_CONFIG": "1",
        "LOGFIRE_BASE_URL": local,
    }


def in_child(function: Callable[..., Any], *args: Any) -> Any:
    """Keeps this process small, since a harness's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def measure(harness: str, work: Workload, transcripts: Path) -> dict[str, float]:
    stub = subprocess.Popen([sys.executable, HERE / "stub.py"], stdout=subprocess.PIPE)
    with stub, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        try:
            port = int(stub.stdout.readline())
            argv = in_child(command, harness, work, transcripts, Path(folder))
            start = time.perf_counter()
            child = subprocess.Popen(
                argv, cwd=folder, env=environment(port, folder), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            code, cpu, peak = wait_for(child.pid)
            wall = time.perf_counter() - start
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/stats")
            stats = json.load(connection.getresponse())
        finally:
            stub.kill()
        output.seek(0)
        if not (code in (0, 1) and in_child(scored_every_trial, work, Path(folder)) if is_ours(harness) else code == 0):
            raise SystemExit(f"{output.read()[-2000:]}\n{harness} failed")
    if work.agent == "model" and stats["agent_requests"] != 3 * work.trials:
        raise SystemExit(f"{harness} did not run every trial exactly once")
    return {
        "wall_s": wall,
        "cpu_s": cpu,
        "peak_mb": peak,
        "judge_calls": stats.get("judge_requests", 0),
        "judge_input_kchars": (stats.get("judge_prompt_chars", 0) + stats.get("judge_schema_chars", 0)) / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("harness", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--cases", type=int, help="in place of the workload's number")
    parser.add_argument("--transcripts", type=Path, help="the folder of conversations that a replay workload needs")
    args = parser.parse_args()
    work = WORKLOADS[args.workload]
    work = work._replace(cases=args.cases or work.cases)
    if work.agent == "replay" and not args.transcripts:
        parser.error(f"{args.workload} needs --transcripts")
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in args.harness}
    for name in args.harness * args.repeats:
        runs[name].append(measure(name, work, args.transcripts))
    medians = {name: {key: median(row[key] for row in rows) for key in rows[0]} for name, rows in runs.items()}
    if args.json:
        print(json.dumps(medians))
        return
    for name, row in medians.items():
        print(f"{name:16}", "  ".join(f"{key} {value:7.2f}" for key, value in row.items()))


if __name__ == "__main__":
    main()
