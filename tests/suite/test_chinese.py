"""Mistakes in a suite are explained in Chinese, those that a library finds included."""

from pathlib import Path

import pytest

from evaluator_agent import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.matching import differences
from evaluator_agent.suite.selection import select

CASE = "- id: a\n  task_description: 你好\n"


def refusal(text, name="s.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    with use_language("zh"), pytest.raises(EvaluatorError) as caught:
        load_suite(name)
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("timout: 3", "未知的键“timout”。是不是想写“timeout”？"),
        ("timeout: 很久", "timeout：这里应是数字，实际是：'很久'。"),
        ("timeout: 0", "timeout：这个值应大于 0。"),
        ("name: [a]", "name：这里应是文本，实际是：列表。如果本意是文本，请加上引号。"),
        ("difficulty: hardd", "difficulty：这里不允许使用：'hardd'。是不是想写“hard”？"),
        ("user: {persona: x}", "user.goal：缺少这个键，请补上。"),
        ("allowed_tools: a, b", "这里应是一个工具名。多个工具要写成列表：[first, second]。"),
        ("expected: {final_store: {namespace: []}}", "这个列表太短，至少要有 1 项。"),
        ("expected: {final_matches: '(a'}", "缺少右括号 )（位置 0）。匹配普通文本请用 final_contains。"),
        ("expected: {final_json_schema: {required: a}}", "在 $.required 处，'a' 的类型不是 'array'。"),
        ("expected: {end_state: {$patern: a}}", "是不是想写“$pattern”？如果键名本来如此，写成 {$exactly: ...}。"),
    ],
)
def test_a_mistake_in_a_case(line, expected):
    message = refusal(f"{CASE}  {line}\n")
    assert message.startswith("s.yaml:3：用例“a”") and message.endswith(expected)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("s.yaml", CASE + "  name: a: b\n", "s.yaml:3：YAML 格式有误：这里不能出现“键: 值”。请检查缩进。"),
        ("s.yaml", CASE + "  name：甲\n  set: core\n", "缺少“:”（这一段从第 3 行开始）。如果这里的全角冒号"),
        ("s.yaml", CASE + "  skills: [a\n", "缺少“,”或“]”"),
        ("s.json", '[{"id": "a" "name": "b"}]', "s.json:1：JSON 格式有误：缺少“,”（第 13 列）。"),
        ("s.csv", "甲,乙\n1,2\n", "s.csv：无法确定哪一列是问题。现有的列：甲、乙。"),
    ],
)
def test_a_file_that_cannot_be_read(name, text, expected):
    assert expected in refusal(text, name)


def test_a_selection_that_matches_nothing():
    cases = [{"id": name, "task_description": "你好", "ability_tags": name} for name in "abc"]
    with use_language("zh"), pytest.raises(EvaluatorError, match="条件：标签为 a 或 b，id 为 c。"):
        select(load_suite(cases), {"tags": ["a", "b"], "case_ids": "c"})


def test_differences():
    with use_language("zh"):
        found = differences({"a": 1, "b": 2}, {"a": 3, "c": 4}, open_depth=0)
    assert found == ["a 应为 1，实际为 3", "c 不应存在，实际为 4", "b 应为 2，实际不存在"]
