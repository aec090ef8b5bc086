"""Tests that a model's thinking is removed in the same way from text and from around JSON."""

import pytest

from evaluator_agent.models.replies import extract_json
from evaluator_agent.trajectory.text import strip_thinking


@pytest.mark.parametrize(
    "reply",
    [
        '<think>{"a": 2}</think>{"a": 1}',
        '<Reasoning>{"a": 2}</Reasoning>{"a": 1}',
        '{"a": 2}</think>{"a": 1}',
        '<think>x</think>{"a": 2}</think>{"a": 1}',
        '{"a": 1}<thinking>{"a": 2}',
    ],
)
def test_thinking_is_left_out(reply):
    assert strip_thinking(reply).strip() == '{"a": 1}'
    assert extract_json(reply, "a") == {"a": 1}
