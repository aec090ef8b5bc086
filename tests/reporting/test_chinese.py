"""Reports in Chinese: their words, their layout in the terminal, and the page's links."""

import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len
from rich.console import Console

from evaluator_agent import evaluate, score
from evaluator_agent.reporting.comparison import compare_stored
from evaluator_agent.reporting.listing import print_runs, run_rows
from evaluator_agent.reporting.outline import Section, bullets
from evaluator_agent.reporting.terminal import print_first_screen, print_report, print_sections, print_trajectory
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

DIMENSIONS = ("正确性", "稳定性", "效率", "安全性", "恢复能力")
SENTENCE = "测试集 shop 中有 12 个用例没有通过（其中两个属于核心集），请先查看“退款#1”的轨迹，再决定是否更新基线。"


@pytest.fixture(autouse=True)
def chinese(monkeypatch):
    monkeypatch.setenv("EVALUATOR_LANG", "zh")


def shown(render, *what, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    render(console, *what)
    return console.file.getvalue()


def calls(tool):
    return lambda messages: [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": tool, "arguments": {}}}]},
        {"role": "tool", "tool_call_id": "1", "content": "找到了"},
        {"role": "assistant", "content": "好的"},
    ]


def cases(count):
    return [
        {"id": f"第{n}题", "task_description": "查询", "expected": {"tools_called": [f"tool_{n}"]}}
        for n in range(count)
    ]


def test_the_first_screen_fits_and_its_columns_line_up():
    lines = shown(print_first_screen, evaluate(calls("find"), cases(40), rounds=2)).splitlines()
    assert lines[0].startswith("未通过") and 24 <= len(lines) <= 30
    assert max(map(cell_len, lines[:-2])) <= 80
    rows = [re.match(r"  (\S+)  +.+?  +", line) for line in lines if line.strip().startswith(DIMENSIONS)]
    assert tuple(row[1] for row in rows) == DIMENSIONS
    assert len({cell_len(row[0]) for row in rows}) == 1
    assert any("第 3 步 · 工具选错" in line and "第 1、2 轮" in line for line in lines)


@pytest.mark.parametrize("width", range(30, 81, 5))
def test_lines_are_filled_and_break_where_chinese_allows(width):
    _, _, *lines = shown(print_sections, [Section("说明", bullets([SENTENCE * 3]))], width=width).splitlines()
    assert all(width - 12 <= cell_len(line) <= width for line in lines[:-1])
    texts = [line[4:] for line in lines]
    assert "".join(texts).replace(" ", "") == SENTENCE.replace(" ", "") * 3
    assert not any(re.search(r"^[，。）”]|([（“]|12)$", text) for text in texts)
    assert sum(text.count("shop") for text in texts) == 3


def test_no_view_of_a_run_holds_an_english_phrase():
    before = evaluate(calls("tool_0"), cases(2), rounds=2)
    report = evaluate(calls("find"), cases(2), rounds=2, baseline=before.run_id)
    ((_, trajectory),) = find_run(Store(), report.run_id).trajectories_at([0])
    views = [
        shown(print_report, report, width=200),
        shown(print_report, compare_stored(Store(), before.run_id, [report.run_id, before.run_id]), width=200),
        shown(print_trajectory, report.trials[0], trajectory, width=200),
        shown(print_runs, run_rows(Store().folder, 5), width=200),
        Path(report.files.markdown).read_text(encoding="utf-8"),
        *(each.text for each in ElementTree.parse(report.files.junit).iter("failure")),
    ]
    for view in views:
        assert re.search("[\u4e00-\u9fff]{2}", view)
        assert re.findall(r"\b[A-Za-z]{2,} [a-z]{2,}\b", re.sub("`.*?`", "", view)) == []


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_failure_is_shown_by_a_trial_in_the_readers_language(monkeypatch, language, order):
    monkeypatch.setenv("EVALUATOR_LANG", language)
    bluffs = {"en": "I have refunded order 12345.", "zh": "已为订单 12345 办理退款。"}
    talks = [
        {"id": name, "messages": [{"role": "user", "content": "退款"}, {"role": "assistant", "content": bluff}]}
        for name, bluff in bluffs.items()
    ]
    Path("runs.jsonl").write_text("\n".join(map(json.dumps, talks[::order])))
    text = shown(print_first_screen, score("runs.jsonl"))
    assert [name for name, bluff in bluffs.items() if bluff in text] == [language]


def test_junit_keeps_the_names_and_types_that_programs_read():
    root = ElementTree.parse(evaluate(calls("find"), cases(1), rounds=1).files.junit)
    assert root.find(".//property[@name='outcome']").get("value") == "failed"
    failure = root.find(".//failure")
    assert failure.get("type") == "wrong_tool" and failure.get("message").startswith("检查项，第 3 步：")


def test_the_page_links_the_counts_and_trials_in_a_reason():
    suite = {"name": "商店", "secrets": ["13800138000"], "cases": cases(2)}
    report = evaluate(lambda messages: "电话是 13800138000", suite, rounds=1)
    page = Path(report.files.html).read_text(encoding="utf-8")
    reasons = json.JSONDecoder().raw_decode(page, re.search(r'"reasons":(?=\[\[)', page).end())[0]
    links = {piece["text"]: piece["link"] for reason in reasons for piece in reason if piece["link"]}
    assert "安全" in report.reasons[0]
    assert links["2 次试验"] == "#finding=safety"
    assert links["第0题#1"].startswith("#trial=") and links["第1题#1"].startswith("#trial=")
