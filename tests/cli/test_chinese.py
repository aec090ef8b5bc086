import json
import re
from pathlib import Path
from unicodedata import east_asian_width

import pytest
from model_server import GOOD_VERDICT

from evaluator_agent.cli import cli as group
from evaluator_agent.reporting.listing import run_rows

ENGLISH_PROSE = re.compile(r"\b[A-Za-z]?[a-z]+ [a-z]+ [a-z]+\b")


@pytest.mark.parametrize("name", ["", *group.commands])
def test_help_is_chinese_and_fits_the_terminal(cli, name):
    usage, *lines = cli(*name.split(), "--help", "--lang", "zh", env={"COLUMNS": "70"}).stdout.splitlines()
    assert usage.startswith("用法：")
    assert "选项：" in lines
    assert [line for line in lines if ENGLISH_PROSE.search(line)] == []
    assert max(sum(1 + (east_asian_width(each) in "WF") for each in line) for line in lines) <= 70
    assert [line for line in lines if line.lstrip().startswith(tuple("，。、；：）"))] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--lang zh run", "缺少参数 'SUITE'。"),
        ("mine log --lang=zh", "缺少选项 '-o' / '--output'。"),
        ("run --roundz 2 --lang zh", "没有 '--roundz' 这个选项。是不是想写“--rounds”？"),
        ("drafts --lang zh", "没有 'drafts' 这个命令。是不是想写“draft”？"),
        ("run a --rounds x --lang zh", "'--rounds' 的值无效：'x' 不是有效的整数。"),
        ("runs --limit 0 --lang zh", "'--limit' 的值无效：0 不在 x>=1 的范围内。"),
        ("--lang en runs a b --lang zh", "有多余的参数（a b）。"),
        ("--lang zh runs --limit", "选项 '--limit' 需要一个值。"),
        ("draft a --model m -o b --prompt gone --lang zh", "无法读取 gone：文件或目录不存在。"),
    ],
)
def test_bad_usage_is_explained_in_chinese_wherever_the_option_stands(cli, line, message):
    refused = cli(*line.split())
    assert (refused.returncode, refused.stderr.splitlines()[-1]) == (2, f"错误：{message}")
    assert not ENGLISH_PROSE.search(refused.stderr)


def test_an_unknown_language_is_refused_unless_the_option_replaces_it(cli):
    refused = cli("runs", "--json", env={"EVALUATOR_LANG": "fr"})
    assert (refused.returncode, json.loads(refused.stdout)["outcome"]) == (2, "not_measured")
    assert "no language 'fr'" in refused.stderr
    assert cli("--help", "--lang", "fr").returncode == 2
    assert cli("--version", "--lang", "zh", env={"EVALUATOR_LANG": "fr"}).stdout.startswith("evaluator-agent，版本")


def test_an_agent_that_uses_click_is_left_in_english(cli):
    Path("agent.py").write_text("from click import *\ndef agent(messages):\n    return Context(Group()).get_help()")
    case = {"id": "a", "task_description": "Hi", "expected": {"final_contains": ["Options:"]}}
    Path("suite.json").write_text(json.dumps({"agent": "agent.py:agent", "rounds": 1, "cases": [case]}))
    done = cli("run", "suite.json", "--lang", "zh")
    assert done.returncode == 0
    assert "共 1 次试验" in done.stderr


@pytest.mark.parametrize(("reply", "runs"), [("是", 1), ("否", 0)])
def test_a_plan_is_answered_in_chinese(cli, model_server, reply, runs):
    function = {"name": "run_suite", "arguments": json.dumps({"suite": "suite.yaml", "rounds": 1})}
    replies = iter([{"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}])
    model_server.reply = lambda request: next(replies, "好的。") if "tools" in request else GOOD_VERDICT
    cli("init")
    done = cli("chat", "--model", "m", "--lang", "zh", input=f"运行 suite.yaml\n{reply}\n")
    assert done.returncode == 0
    assert "继续对话：" in done.stderr
    assert len(run_rows(".evaluator", 10)) == runs
