"""Problems in a file of transcripts are told in Chinese, and what is read does not depend on the language."""

import json
from pathlib import Path

import pytest

from evaluator_agent import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent.trajectory.readers import read_transcripts

SOUND = json.dumps({"messages": [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "你好！"}]})


def read(*lines, language="zh"):
    Path("t.jsonl").write_text("\n".join(lines), encoding="utf-8")
    problems = []
    with use_language(language):
        return [(each.id, each.trajectory) for each in read_transcripts("t.jsonl", problems.append)], problems


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"messages" []}', "JSON 格式有误（第 13 列：缺少“:”）"),
        ('{"messages": "你好"}', "应为 `array`，实际为 `str`，位于 `$.messages`"),
        ('{"messages": [{"role": "顾客"}]}', "下标为 0 的消息的角色是“顾客”，应为 system、user、assistant 或 tool"),
    ],
)
def test_a_broken_line(line, expected):
    transcripts, problems = read(SOUND, line)
    assert problems == [f"t.jsonl 第 2 行：{expected}"]
    assert transcripts == read(SOUND, line, language="en")[0]


def test_a_file_in_no_known_format():
    with pytest.raises(EvaluatorError, match=r"不属于其他已知格式。支持的格式：Inspect 日志"):
        read('{"a": 1}')


def test_bookkeeping_before_a_log_is_no_problem():
    said = {"type": "user", "sessionId": "s", "uuid": "u", "message": {"role": "user", "content": "你好"}}
    transcripts, problems = read('{"type": "new-kind"}', json.dumps(said))
    assert (len(transcripts), problems) == (1, [])
