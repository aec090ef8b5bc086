"""A model's failures are told to the user in Chinese, and to the model in English."""

import asyncio
from functools import partial

import pytest
from model_server import Failure

from evaluator_agent import EvaluatorError
from evaluator_agent._util.language import use_language
from evaluator_agent.models.build import chat_model
from evaluator_agent.models.calls import CallFailed, Prompt, StructuredCaller
from evaluator_agent.models.replies import read_struct


def ask(language):
    caller = StructuredCaller(chat_model("m", retries=0), "judge")
    with use_language(language):
        asyncio.run(caller.ask(Prompt("Grade it.", "Hi"), partial(read_struct, dict[str, int], "score")))


def test_a_refused_key(model_server):
    model_server.reply = lambda request: Failure(401)
    with pytest.raises(EvaluatorError, match=r"^裁判“m”不可用。位于 \S+ 的模型端点拒绝了 API 密钥（401）。请检查"):
        ask("zh")


def test_the_model_is_asked_again_in_the_same_words_in_either_language(model_server):
    model_server.reply = lambda request: '{"score": "high"}'
    with pytest.raises(CallFailed, match="无法解析回复：应为 `int`，实际为 `str`"):
        ask("zh")
    with pytest.raises(CallFailed, match="could not be read: Expected `int`, got `str`"):
        ask("en")
    sent = [request["messages"] for request in model_server.requests]
    assert sent[:3] == sent[3:] and "could not be read: Expected `int`" in str(sent[1])
