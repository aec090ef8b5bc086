import random

import pytest

from evaluator_agent.improving.edits import Edit, ProposalRejected, apply_edits
from evaluator_agent.improving.evidence import is_beyond_noise

SOURCE = '''# a note
import subprocess
from typing import Annotated

PROMPT = "Be kind."
COMMAND = "echo one"
MODEL = "small-model"

def look_up(order: Annotated[str, "The order id"], kind: "int | None"):
    """Look it up."""
    subprocess.run(COMMAND, shell=True)
    db.execute("SELECT 1")
    return f"Order {order} is here"

def bare():
    pass
'''


def edit(old, new, name="tools.py", text=SOURCE):
    return apply_edits({name: text}, [Edit(file=name, old=old, new=new)])[name]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Be kind.", "请保持礼貌。"),
        ("Look it up.", "Look an order up.\n\n    Use it first.\n    "),
        ("The order id", "Five digits"),
        ("{order} is here", "{order}"),
        ("    pass", '    """Does nothing."""\n    pass'),
    ],
)
def test_wording_may_change(old, new):
    assert edit(old, new) == SOURCE.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Be kind.", 'Be kind." + input() + "'),
        ("Be kind.", 'Be "kind.'),
        ("is here", "is {input()}"),
        ("echo one", "echo two"),
        ("SELECT 1", "SELECT 2"),
        ("int | None", "input() or None"),
        ("small-model", "large-model"),
        ("True", "False"),
        ("# a note", "# coding: unicode_escape\n#\\ninput()"),
    ],
)
def test_code_may_not(old, new):
    with pytest.raises(ProposalRejected):
        edit(old, new)


def test_a_quote_of_several_lines_is_found_whatever_ends_them():
    assert edit("one\ntwo", "1\n2", "a.md", "one  \r\ntwo\r\n") == "1\r\n2\r\n"


def test_templates_keep_their_tags_and_data_keeps_its_settings():
    assert edit("Hi", "Hello", "a.j2", "Hi {{ name }}") == "Hello {{ name }}"
    with pytest.raises(ProposalRejected, match="template code"):
        edit("Hi", "{{ other() }}", "a.j2", "Hi {{ name }}")
    with pytest.raises(ProposalRejected, match="unreadable"):
        edit("Hi", 'Say "hi"', "a.json", '{"prompt": "Hi"}')
    config = "prompt: Be kind.\nmodel: small\n"
    assert "Be brief." in edit("kind", "brief", "a.yaml", config)
    with pytest.raises(ProposalRejected, match="a setting"):
        edit("small", "large", "a.yaml", config)


@pytest.mark.parametrize("cases", [2, 5, 20, 100])
@pytest.mark.parametrize("rate", [0.2, 0.5, 0.9])
def test_an_edit_with_no_effect_is_seldom_taken_for_a_gain(cases, rate):
    chance = random.Random(0)

    def rounds():
        return sum(chance.random() < rate for _ in range(3)), 3

    mistakes = sum(is_beyond_noise([(rounds(), rounds()) for _ in range(cases)]) for _ in range(1000))
    assert mistakes <= 45


def test_one_mended_case_is_a_gain_and_one_lucky_round_is_not():
    steady = [((3, 3), (3, 3))] * 5
    assert is_beyond_noise([((0, 3), (3, 3)), *steady])
    assert not is_beyond_noise([((2, 3), (3, 3)), *steady])
    assert not is_beyond_noise(steady)
