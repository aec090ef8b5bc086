"""Wrote project.tar.gz under commit 28906d8, in an empty folder. A later release gets a fixture of its own."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from model_server import GOOD_VERDICT, ModelServer

from evaluator_agent import Canary, Shadow, TrajectoryRecorder, build_chat, build_graph, starter
from evaluator_agent.testing import ScriptedChatModel, call

DYING_AGENT = """import os
from pathlib import Path


def agent(messages):
    said = messages[-1]["content"]
    with open("asked.txt", "a") as file:
        print(said, file=file)
    if said == "3" and Path("die").exists():
        os._exit(9)
    return f"Answer {said}."
"""


def command(*arguments, **options):
    subprocess.run([sys.executable, "-m", "evaluator_agent", *arguments], text=True, **options)


def thread(name):
    return {"configurable": {"thread_id": name}}


source = Path(starter.__path__[0])
Path("shop.py").write_text(
    (source / "agent.py").read_text().replace("raise NotImplementedError(", "return dict(refund_id=")
)
Path("suite.yaml").write_text((source / "suite.yaml").read_text().replace("agent.py:graph", "shop:graph"))
Path("counting.py").write_text(DYING_AGENT)
cases = [{"id": f"c{n}", "task_description": str(n), "expected": {"final_contains": str(n)}} for n in range(6)]
counting = {"name": "counting", "agent": "counting:agent", "rounds": 1, "cases": cases}
Path("counting.json").write_text(json.dumps(counting))

command("run", "suite.yaml")
command("baseline", "v1", "--export", "v1.json", "--with-text")
with ModelServer() as server:
    judge = {"OPENAI_BASE_URL": server.url, "PYTHONPATH": ":".join(sys.path)}
    command("run", "suite.yaml", "--judge", "judge", "--rounds", "2", env=judge)
command("review", "latest", "--rater", "first", input="4 right, but curt\n")

from shop import graph  # noqa: E402

question = {"messages": [("user", "Please refund order 12345.")]}
recorder, shadow = TrajectoryRecorder(store=".evaluator"), Shadow(graph, graph)
for name in "ab":
    graph.invoke(question, thread(name) | {"callbacks": [recorder]})
    shadow.invoke(question, thread(name))
canary = Canary(graph, graph, share=1, suite={"forbidden_tools": ["refund_order"]})
canary.invoke(question, thread("c"))
recorder.flush(), shadow.flush(), canary.flush()
assert canary.tripped

chat = build_chat(
    ScriptedChatModel([call("list_runs"), "Those are the runs.", call("run_suite", suite="suite.yaml")]),
    judge=ScriptedChatModel(GOOD_VERDICT),
)
chat.invoke({"messages": [("user", "List the runs")]}, thread("chat"))
assert chat.invoke({"messages": [("user", "Run suite.yaml")]}, thread("chat"))["__interrupt__"]

for node in ("execute", "judge", "verify", "report"):
    build_graph().invoke({"suite": counting}, thread(f"before-{node}"), interrupt_before=[node])
build_graph().invoke({"suite": counting, "review": True}, thread("in-review"))

Path("die").touch()
command("run", "counting.json", "--concurrency", "1")
for name in ("die", "asked.txt"):
    Path(name).unlink()
with tarfile.open(Path(__file__).with_name("project.tar.gz"), "w:gz") as archive:
    for path in sorted(Path().iterdir()):
        archive.add(path, filter=lambda member: None if "__pycache__" in member.name else member)
