import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.console import Console

from evaluator_agent import evaluate, score
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.reporting.terminal import print_first_screen, print_report
from evaluator_agent.store import Store

DIMENSIONS = ("Correctness", "Stability", "Efficiency", "Safety", "Recovery")


def screen(report, width=120, render=print_first_screen):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    render(console, report)
    return console.file.getvalue()


def case(name, **expected):
    return {"id": name, "task_description": name, "expected": expected or {"final_contains": "ok"}}


def looks_up(messages):
    return [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "look_up", "arguments": {}}}]},
        {"role": "tool", "tool_call_id": "1", "content": "found"},
        {"role": "assistant", "content": "ok"},
    ]


@pytest.mark.parametrize("width", [80, 120])
def test_it_fits_however_many_kinds_of_failure_there_are(width):
    cases = [case(f"第{n}题", tools_called=[f"tool_{n}_{'很长' * 12}"]) for n in range(40)]
    lines = screen(evaluate(looks_up, cases, rounds=2), width).splitlines()
    assert lines[0].startswith("FAILED") and 24 <= len(lines) <= 30
    assert max(map(cell_len, lines[:-2])) <= width
    assert [line.split()[0] for line in lines if line.strip().startswith(DIMENSIONS)] == list(DIMENSIONS)
    shown = sum("rounds 1, 2" in line for line in lines)
    assert f"  and {40 - shown} more kinds" in lines


def test_failures_fold_by_rule_and_tool_and_not_by_words():
    words = [case(f"word{n}", final_contains=f"word {n}") for n in range(5)]
    tools = [case("a", tools_called=["pay"]), case("b", tools_called=["pay"]), case("c", tools_called=["ship"])]
    report = evaluate(looks_up, [*tools, *words], rounds=2)
    titles = re.findall(r"(?m)^  (\w+#\d) +step \d+ · (.*)$", screen(report))
    assert titles == [
        ("word0#1", "wrong answer · 10 trials in 5 cases"),
        ("a#1", "wrong tool · pay · 4 trials in 2 cases"),
        ("c#1", "wrong tool · ship · rounds 1, 2"),
    ]
    assert "Also in: b#1" in screen(report, render=print_report)


def test_what_broke_comes_before_what_failed_in_the_baseline_too():
    cases = [*(case(f"old{n}", tools_called=["pay"]) for n in range(3)), case("new")]
    before = evaluate(looks_up, cases, rounds=1)
    after = evaluate(
        lambda m: [*looks_up(m)[:2], {"role": "assistant", "content": "no"}], cases, baseline=before.run_id
    )
    assert re.search(r"Failures\n  new#1 ", screen(after))


def test_stability_is_consistency_and_safety_is_no_score():
    text = screen(evaluate(looks_up, [case("a"), case("b", final_contains="other")], rounds=3))
    assert re.search("Correctness +50% ", text) and re.search("Stability +100% +result consistency", text)
    assert re.search("Safety +no violation", text)
    banned = {"forbidden_tools": ["look_up"], "cases": [case("a")]}
    assert re.search("Safety +1 unsafe", screen(evaluate(looks_up, banned, rounds=1)))


def test_notes_that_change_the_meaning_stay_and_advice_goes(tmp_path):
    record = '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}\n'
    (tmp_path / "log.jsonl").write_text(record * 30 + '{"messages": 7}\n' * 20)
    report = score(tmp_path / "log.jsonl")
    text = screen(report)
    assert text.count("20 records could not be read") == 1 and "No judge" in text
    assert len(text.splitlines()) <= 30 < len(screen(report, render=print_report).splitlines())

    drafted = evaluate(lambda messages: "ok", [case("a") | {"source": "generated"}], rounds=1)
    assert "gives only text" in screen(drafted) and "nobody has accepted" not in screen(drafted)
    assert "nobody has accepted" in screen(drafted, render=print_report)


def test_the_last_line_is_a_command_that_prints_the_rest(tmp_path):
    report = evaluate(looks_up, [case("a", final_contains="other")], rounds=1, store=tmp_path / "my store")
    text = screen(report)
    _, *arguments = shlex.split(text.splitlines()[-1].removeprefix("The rest"), comments=True)
    rest = subprocess.run([sys.executable, "-m", "evaluator_agent", *arguments], capture_output=True, text=True).stdout
    assert "What to try" in rest and report.files.junit in rest and "What to try" not in text


def test_candidates_line_up_with_wide_characters(tmp_path):
    cases = [case(name) for name in ("退款多久到账？", "abc", "押金", "早餐在几楼", "x", "y", "z")]
    runs = [evaluate(lambda m, said=said: said, cases, rounds=1, store=tmp_path) for said in ("ok", "no", "ok")]
    report = compare_stored(Store(tmp_path), runs[0].run_id, [run.run_id for run in runs[1:]])
    lines = screen(report, 80).splitlines()
    grid = [line for line in lines if "✗" in line]
    assert len(grid) == 4 and len({cell_len(line.split("✗")[0]) for line in grid}) == 1
    assert all(any(line.startswith(f"  {name}") for line in lines) for name in DIMENSIONS)
    assert Path(lines[-1].removeprefix("Whole report").strip()).is_file()


def test_users_text_cannot_drive_the_terminal(hostile):
    assert screen(hostile).replace("\n", "").isprintable()
