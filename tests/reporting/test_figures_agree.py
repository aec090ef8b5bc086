"""Reads the figures back from each medium, and checks them against each other and the trials."""

import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from rich.console import Console

from evaluator_agent import evaluate, score
from evaluator_agent.reporting.terminal import print_first_screen, print_report
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run
from evaluator_agent.testing import ScriptedChatModel, call


@tool
def look_up() -> str:
    """Look it up."""
    return "found"


def agent(*, skips):
    """Retries once, but never in the case `gives-up`. In the case `skips` it makes no call, so it meets no fault."""

    def reply(messages):
        task, calls = messages[0].text, sum(message.type == "tool" for message in messages)
        if task == skips or (task == "gives-up" and calls):
            return "Sorry, that failed."
        return "ok" if messages[-1].text == "found" else call("look_up")

    return create_agent(ScriptedChatModel(reply), [look_up])


def case(name, **more):
    return {"id": name, "task_description": name, "expected": {"final_contains": "ok"}} | more


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A baseline and a later run, with a self-check, a new case, and a fault that only the baseline met."""
    store, faults = tmp_path_factory.mktemp("store"), [{"tool": "look_up", "kind": "error", "first_calls": 1}]
    cases = [case("up", set="selfcheck"), case("plain"), *(case(n, faults=faults) for n in ("a", "b", "gives-up"))]
    suite = {"rounds": 2, "real_tools": "all", "cases": cases}
    before = evaluate(agent(skips=None), suite, store=store)
    after = evaluate(agent(skips="a"), suite | {"cases": [*cases, case("new")]}, store=store, baseline=before.run_id)
    return before, after, Store(store)


def printed(render, report):
    console = Console(file=io.StringIO(), width=200, color_system=None)
    render(console, report)
    return console.file.getvalue()


@pytest.fixture(params=["first screen", "show", "markdown", pytest.param("page", marks=pytest.mark.browser)])
def read(request):
    """A report's text in one medium, with a table's cells parted by single spaces."""
    media = {
        "first screen": lambda report: printed(print_first_screen, report),
        "show": lambda report: printed(print_report, report),
        "markdown": lambda report: Path(report.files.markdown).read_text(encoding="utf-8"),
    }
    if request.param == "page":
        open_page = request.getfixturevalue("open_page")
        media["page"] = lambda report: page_text(open_page(report))
    return lambda report: " ".join(media[request.param](report).replace("|", " ").split())


def page_text(page):
    page.get_by_text("Correctness").first.wait_for()
    return page.inner_text("body")


def figures(pattern, text):
    return [float(each) for each in re.search(pattern, text).groups()]


def test_counts_and_rates_agree(runs, read):
    for report in runs[:2]:
        text, summary = read(report), report.summary
        trials, passed, failed, checks = figures(
            r"(\d+) trials · (\d+) passed · (\d+) failed · (\d+) self-checks", text
        )
        assert trials == passed + failed + checks == summary.trials and passed + checks == summary.passed
        assert ElementTree.parse(report.files.junit).getroot().get("tests") == str(summary.trials)
        rate, *counts = figures(r"Correctness ([\d.]+)% (\d+) of (\d+) passed", text)
        assert counts == [passed, passed + failed]
        assert rate == round(100 * passed / (passed + failed), 1) == round(100 * summary.pass_rate, 1)
        rate, recovered, faulted = figures(r"Recovery ([\d.]+)% (\d+) of (\d+) faulted", text)
        assert rate == round(100 * recovered / faulted, 1) == round(100 * summary.recovery_rate, 1)
        assert figures(r"Stability ([\d.]+)%", text) == [100 * summary.result_consistency]


def test_a_compared_figure_that_is_not_the_runs_own_says_why(runs, read):
    before, after, _ = runs
    text = read(after)
    assert "from 75% to 50% over 4 cases" in text and "Correctness 60%" in text
    assert re.search("counts? only the cases that", text)
    assert "Recovery 66.7%" in read(before)
    assert "recovery rate" not in text or "50% → 50% over the 2 cases that met a fault in both runs" in text


def test_grades_causes_and_the_lock_agree_with_the_heading(runs):
    before, after, store = runs
    text = printed(print_report, after)
    assert sum(map(int, re.findall(r"(?m)^  [a-z ]+? +(\d+) +[\d.]+% +\S+, step", text))) == after.summary.failed
    assert after.measures.grades["3"] == figures(r"· (\d+) passed", text)[0]
    locked = lock_run(store, "main", before.run_id, None, False)
    assert (locked.cases, locked.pass_rate) == (after.gate.cases, before.summary.pass_rate)


def test_a_figure_over_fewer_trials_says_so(read):
    steps = [{"name": "said it", "expected": {"final_contains": "absent"}}]
    report = evaluate(lambda messages: "ok", [case("a"), case("b"), case("c", milestones=steps)], rounds=2)
    assert "completion 0% over 2 trials" in read(report)


def test_a_split_says_when_its_trials_are_more_than_its_pass_rate_counts():
    def markdown(**more):
        cases = [case("a", scenario="shop"), case("b", scenario="shop", **more)]
        return Path(evaluate(lambda messages: "ok", cases, rounds=1).files.markdown).read_text(encoding="utf-8")

    assert "the pass rate leaves out" in markdown(set="selfcheck")
    assert "the pass rate leaves out" not in markdown()


def test_pass_hat_1_says_why_it_is_not_the_pass_rate(runs):
    def transcript(case_id, answer):
        talk = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": answer}]
        return json.dumps({"case_id": case_id, "messages": talk, "expected": {"final_contains": "yes"}})

    Path("runs.jsonl").write_text("\n".join([transcript("a", "yes"), *[transcript("b", "no")] * 3]))
    why = "k=1 differs from the pass rate"
    assert f"{why}, 25%" in Path(score("runs.jsonl").files.markdown).read_text(encoding="utf-8")
    assert why not in Path(runs[1].files.markdown).read_text(encoding="utf-8")
