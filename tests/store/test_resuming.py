import json
import os
import signal
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

import pytest
from shop_agents import case, write_project

from evaluator_agent import EvaluatorError, build_graph, evaluate, evaluate_skill
from evaluator_agent._util.references import forget_edited_modules
from evaluator_agent.testing import ScriptedChatModel

AGENT = """
import os
from pathlib import Path
from langchain_core.messages import AIMessage
from evaluator_agent.testing import ScriptedChatModel
from shop import (  # a package
    tone,
)

PROMPT = Path("prompt.md").read_text()
USAGE = {"input_tokens": 5, "output_tokens": 5, "total_tokens": 10}
model = ScriptedChatModel(lambda messages: AIMessage(PROMPT, usage_metadata=USAGE))

def agent(messages):
    import late
    prompt = PROMPT + os.environ.get("ADDED", "").format(user=messages[-1]["content"])
    return model.invoke([("system", prompt), *messages]).text + late.WORD
"""
SOURCES = {
    "prompt.md": "Be helpful.",
    "shop/__init__.py": "",
    "shop/tone.py": "from . import words",
    "shop/words.py": "",
    "late.py": "WORD = ''",
    "unused.py": "",
}
STOP_EARLY = {"concurrency": 1, "max_tokens": 30}


def write_shop(count=8, **settings):
    Path("shop").mkdir()
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    write_project(AGENT, [case(str(n), task_description=f"Order {n}") for n in range(count)], **settings)


def edit(name):
    Path(name).write_text(Path(name).read_text() + "\nWORD = ' edited'")


def begin(agent=None, **options):
    stopped = evaluate(agent, "suite.json", **STOP_EARLY | options)
    assert stopped.outcome == "not_measured" and "budget" in stopped.reasons[0]


@pytest.mark.parametrize("how", ["reference", "module", "workers", "live"])
def test_an_edit_to_any_file_of_the_agent_is_refused_until_it_is_undone(how):
    write_shop(tunable=["prompt.md"])
    sys.path.insert(0, os.getcwd())
    agent = import_module("agent").agent if how == "live" else "agent:agent" if how == "module" else None
    begin(agent, **{"workers": 1} if how == "workers" else {})
    for name in ("prompt.md", "shop/words.py", "late.py", "agent.py"):
        before = Path(name).read_text()
        edit(name)
        with pytest.raises(EvaluatorError, match="has changed"):
            evaluate(agent, "suite.json", resume=True)
        Path(name).write_text(before)
    edit("unused.py")
    report = evaluate(agent, "suite.json", resume=True)
    assert report.summary.passed == 8 and "3 of its 8 trials are from before" in " ".join(report.notes)


def test_a_module_that_is_imported_by_a_computed_name_counts():
    write_shop()
    Path("late.py").write_text("from importlib import import_module\nWORD = import_module('un' + 'used').__doc__ or ''")
    begin()
    edit("unused.py")
    with pytest.raises(EvaluatorError, match=r"unused\.py has changed"):
        evaluate(None, "suite.json", resume=True)


def test_a_script_may_be_edited_to_resume_but_not_its_agent():
    write_shop()
    script = AGENT + "from evaluator_agent import evaluate\nprint(evaluate(agent, 'suite.json', OPTIONS).outcome)"

    def run(source, options):
        Path("script.py").write_text(source.replace("OPTIONS", options))
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "not_measured" in run(script, f"**{STOP_EARLY}")
    assert "the code of its agent has changed" in run(script.replace("+ late.WORD", "* 2"), "resume=True")
    assert "passed" in run(script, "resume=True")


def test_a_graph_does_not_go_on_with_an_edited_agent():
    write_shop(tunable=["prompt.md"])
    graph, thread = build_graph(), {"configurable": {"thread_id": "t"}}
    graph.invoke({"suite": "suite.json"}, thread, interrupt_before=["execute"])
    edit("prompt.md")
    with pytest.raises(EvaluatorError, match=r"prompt\.md has changed"):
        graph.invoke(None, thread)


@pytest.mark.parametrize(
    ("before", "after", "rounds", "outcome"),
    [
        ("", " Be rude.", 1, "not_measured"),
        (" For {user}.", " Be rude to {user}.", 3, "not_measured"),
        (" For {user}.", " For {user}.", 1, "passed"),
        (" Today is 2025-03-01.", " Today is 2025-03-02.", 3, "passed"),
        (" It's 9:41 AM.", " It's 2:05 PM.", 1, "passed"),
    ],
)
def test_a_prompt_from_elsewhere_is_seen_in_the_trials(monkeypatch, before, after, rounds, outcome):
    write_shop(rounds=rounds)
    monkeypatch.setenv("ADDED", before)
    begin()
    monkeypatch.setenv("ADDED", after)
    report = evaluate(None, "suite.json", resume=True)
    assert report.outcome == outcome
    if outcome != "passed":
        assert "system prompt has changed" in report.reasons[0]
        with pytest.raises(EvaluatorError, match="system prompt has changed"):
            evaluate(None, "suite.json", resume=True)


@pytest.mark.parametrize("name", ["prompt.md", "late.py"])
def test_a_new_run_in_the_same_process_gets_the_edited_file(name):
    forget_edited_modules(always=True)
    write_shop(1, tunable=["prompt.md"])
    evaluate(None, "suite.json")
    edit(name)
    assert "edited" in evaluate(None, "suite.json").trials[0].answer


def test_resuming_a_finished_run_says_that_nothing_was_run(cli):
    write_shop(1)
    report = evaluate(None, "suite.json")
    stored = Path(report.files.json).read_bytes()
    again = evaluate(None, "suite.json", resume=True)
    assert (again.run_id, again.started, again.reasons[1:]) == (report.run_id, report.started, report.reasons)
    assert again.reasons[0].startswith("No trial was run") and Path(report.files.json).read_bytes() == stored
    assert "No trial was run" in cli("run", "suite.json", "--resume").stdout


def test_a_rival_thread_is_refused_and_repeats_nothing():
    started, go, asked = threading.Event(), threading.Event(), []

    def agent(messages):
        asked.append(messages[-1]["content"])
        started.set()
        return go.wait(60) and "Fine."

    first = threading.Thread(target=evaluate, args=(agent, [case()]), kwargs={"rounds": 1})
    first.start()
    assert started.wait(60)
    with pytest.raises(EvaluatorError, match="still running"):
        evaluate(agent, [case()], resume=True)
    go.set()
    first.join()
    assert len(asked) == 1


def test_a_pause_releases_the_run():
    write_shop()
    graph = build_graph()
    graph.invoke({"suite": "suite.json"}, {"configurable": {"thread_id": "t"}}, interrupt_before=["verify"])
    assert evaluate(None, "suite.json", resume=True).summary.passed == 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_lock_dies_with_its_process_though_a_forked_child_lives(cli):
    source = """
import os, sys, time
def agent(messages):
    if os.environ.get("HANG"):
        if child := os.fork():
            print(child, file=sys.stderr, flush=True)
        time.sleep(120)
        os._exit(0)
    return "Fine."
"""
    write_project(source, [case()])
    command = [sys.executable, "-m", "evaluator_agent", "run", "suite.json"]
    with subprocess.Popen(command, env=os.environ | {"HANG": "1"}, stderr=subprocess.PIPE, text=True) as first:
        child = int(next(line for line in first.stderr if line.strip().isdecimal()))
        try:
            rival = cli("run", "suite.json", "--resume")
            assert rival.returncode == 2 and "still running" in rival.stderr
            first.kill()
            first.wait()
            assert json.loads(cli("run", "suite.json", "--resume", "--json").stdout)["outcome"] == "passed"
        finally:
            first.kill()
            os.kill(child, signal.SIGKILL)


def test_rounds_obey_the_limit_through_every_interface(cli):
    write_shop()
    assert "the limit is 100,000" in cli("run", "suite.json", "--rounds", "100001").stderr
    for call in (
        lambda: evaluate(None, "suite.json", rounds=100_001),
        lambda: build_graph().invoke({"suite": "suite.json", "rounds": 100_001}),
        lambda: evaluate_skill("demo", ScriptedChatModel("Hi"), rounds=100_001),
    ):
        with pytest.raises(EvaluatorError, match="the limit is 100,000"):
            call()
