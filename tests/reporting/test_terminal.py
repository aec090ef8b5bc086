import io
import re
from pathlib import Path

from rich.console import Console

from evaluator_agent import evaluate
from evaluator_agent.reporting.terminal import print_report, print_trajectory
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run


def printed(render, *arguments, width=200):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    render(console, *arguments)
    return console.file.getvalue()


def first_trajectory(report):
    run = find_run(Store(Path(report.files.json).parents[2]), report.run_id)
    return printed(print_trajectory, report.trials[0], run.trajectory(report.trials[0].id))


def test_the_summary_folds_rounds_and_names_the_step(regressed):
    text = printed(print_report, regressed)
    assert text.startswith(f"{regressed.outcome.upper()}  shop")
    assert len(re.findall(r"退款#1 .*rounds 1, 2.*\n +bluff, step \d", text)) == 1
    assert "退款#2" not in text
    assert regressed.files.html in printed(print_report, regressed, width=40)


def test_the_summary_stays_short_and_claims_nothing_unmeasured():
    cases = [{"id": f"c{n}", "task_description": "Hi", "expected": {"final_contains": "Bye"}} for n in range(100)]
    text = printed(print_report, evaluate(lambda messages: "Hello", cases, rounds=1))
    assert len(text.splitlines()) < 50 and "100 trials in 100 cases" in text and "c8#1, 91 more cases" in text
    assert re.search("Stability +not measured", text) and re.search("Recovery +not measured", text)
    assert "tokens not measured" in text and "No judge" in text


def test_a_trajectory_shows_each_finding_under_its_step(regressed):
    text = first_trajectory(regressed)
    assert "result, error, injected error" in text
    assert re.search(r"agent +I have refunded order 12345\.\n(.*\n)* +\^ bluff: ", text)


def test_users_text_cannot_drive_the_terminal(hostile):
    for text in (printed(print_report, hostile), first_trajectory(hostile)):
        assert text.replace("\n", "").isprintable()
        assert "[red]rich[/red]" in text and "\\x1b[2J" in text
