"""What the translation of click's own words assumes about its private parts. A failure names what changed."""

import ast
import gettext
import inspect

import click
import pytest

from evaluator_agent.cli.click_words import MESSAGES, MODULES, click_in

FUNCTIONS = {"_": gettext.gettext, "ngettext": gettext.ngettext}


def translated_by(module):
    """Each text that the module gives to gettext, with the name that it calls it by."""
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in FUNCTIONS:
            yield from ((node.func.id, each.value) for each in node.args if isinstance(each, ast.Constant))


def test_click_still_spells_each_message_as_the_catalogue_does():
    spelled = {text for module in MODULES for _, text in translated_by(module)}
    assert set(MESSAGES) - spelled <= {"required"}  # it reaches gettext in a variable


def test_required_is_translated_too():
    with click_in("zh"):
        _, shown = click.Option(["--name"], required=True).get_help_record(click.Context(click.Command("any")))
    assert shown and "required" not in shown


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_the_gettext_functions_are_globals_that_are_replaced_and_put_back(module):
    names = {name for name, _ in translated_by(module)}
    with click_in("zh"):
        assert names and all(vars(module)[name] is not FUNCTIONS[name] for name in names)
    assert all(vars(module)[name] is FUNCTIONS[name] for name in names)


@pytest.mark.parametrize("kind", [click.INT, click.FLOAT, click.IntRange(1), click.FloatRange(1)], ids=repr)
def test_a_number_type_takes_its_name_from_its_class(kind):
    english = kind.name
    with click_in("zh"), pytest.raises(click.BadParameter) as raised:
        kind.convert("x", None, None)
    assert english not in raised.value.message and kind.name == english
