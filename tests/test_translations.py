"""Every message has its Chinese, and the language is chosen as the manual says."""

import ast
import runpy
from pathlib import Path
from string import Formatter

import pytest

from evaluator_agent import EvaluatorError
from evaluator_agent._util.formatting import percent
from evaluator_agent._util.language import use_language

CATALOGUES = runpy.run_path(str(Path(__file__).parents[1] / ".ci" / "catalogues.py"))
UPDATE = "Run `python .ci/catalogues.py`, and translate what it lists."


@pytest.fixture(scope="module")
def translations():
    return CATALOGUES["translations"]()


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def test_every_message_has_a_translation_and_none_is_left_over(translations):
    wanted = {(part, each) for part, messages in CATALOGUES["source_messages"]().items() for each in messages}
    given = {(part, each) for part, texts in translations.items() for each, text in texts.items() if text}
    assert wanted ^ given == set(), UPDATE


def test_a_translation_has_the_named_placeholders_of_its_message(translations):
    for texts in translations.values():
        for message, text in texts.items():
            names = placeholders(message if isinstance(message, str) else message[1])
            assert placeholders(text) == names and all(map(str.isidentifier, names)), message


def test_a_message_has_one_translation(translations):
    seen = {}
    for message, text in (pair for part, texts in translations.items() if part != "page" for pair in texts.items()):
        seen.setdefault(message if isinstance(message, str) else message[0], set()).add(text)
    assert {message: texts for message, texts in seen.items() if len(texts) > 1} == {}


def calls_of(*names):
    for path in sorted(CATALOGUES["PACKAGE"].rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names:
                yield f"{path.relative_to(CATALOGUES['PACKAGE'])}:{node.lineno}", node


def test_each_message_is_whole_and_is_given_its_values():
    faults = []
    for place, call in calls_of("t", "plural"):
        texts = call.args[1:] if call.func.id == "plural" else call.args
        if any(isinstance(text, ast.JoinedStr | ast.BinOp | ast.IfExp) for text in texts):
            faults.append(f"{place} builds its message")
        elif all(isinstance(text, ast.Constant) for text in texts):
            needed = set().union(*(placeholders(text.value) for text in texts)) - ({"count"} if texts[1:] else set())
            given = {keyword.arg for keyword in call.keywords}
            if None not in given and needed != given:
                faults.append(f"{place} has the values {given}, not {needed}")
    assert faults == []


@pytest.mark.parametrize(
    ("environment", "chosen", "expected"),
    [
        ({}, None, "not measured"),
        ({"LANG": "zh_CN.UTF-8"}, None, "未测量"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C.UTF-8"}, None, "not measured"),
        ({"LANG": "de_DE.UTF-8"}, None, "not measured"),
        ({"LANG": "zh_CN.UTF-8", "EVALUATOR_LANG": "en"}, None, "not measured"),
        ({"EVALUATOR_LANG": "zh-CN"}, None, "未测量"),
        ({"EVALUATOR_LANG": "en"}, "zh", "未测量"),
    ],
)
def test_the_option_outranks_the_variable_and_that_the_locale(monkeypatch, environment, chosen, expected):
    for name in ("LANG", "LC_ALL", "LC_MESSAGES", "EVALUATOR_LANG"):
        monkeypatch.setenv(name, environment.get(name, ""))
    with use_language(chosen):
        assert percent(None) == expected


def test_an_unknown_language_is_refused():
    with pytest.raises(EvaluatorError, match=r"'fr'.*en or zh"), use_language("fr"):
        pass
