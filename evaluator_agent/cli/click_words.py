"""Gives click's own words, such as its headings and errors, from our catalogue.

This patch is not in execution/patches.py, whose imports would slow `--help` down. tests/cli/test_click_words.py checks
what it assumes.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from click import core, decorators, exceptions, parser, types

from evaluator_agent._util.translation import N_, catalogue

# Those of click's messages that our commands can show, as click spells them. The list puts them in the catalogue.
MESSAGES = (
    N_("Options"),
    N_("Commands"),
    N_("Show this message and exit."),
    N_("default: {default}"),
    N_("required"),
    N_("Aborted!"),
    N_("Error: {message}"),
    N_("Try '{command} {option}' for help."),
    N_("Missing command."),
    N_("Got unexpected extra argument ({args})"),
    N_("Got unexpected extra arguments ({args})"),
    N_("Option {name!r} does not take a value."),
    N_("Option {name!r} requires an argument."),
    N_("Invalid value for {param_hint}: {message}"),
    N_("{value!r} is not a valid {number_type}."),
    N_("{value} is not in the range {range}."),
)
MODULES = (core, decorators, exceptions, parser, types)  # those that hold the messages
_NUMBER_TYPES = {
    types.IntParamType: N_("integer"),
    types.IntRange: N_("integer range"),
    types.FloatParamType: N_("float"),
    types.FloatRange: N_("float range"),
}


@contextmanager
def click_in(language: str) -> Iterator[None]:
    """Rebinds the gettext functions that click imported, as gettext's default domain belongs to the whole process."""
    translate = catalogue(language).gettext

    with ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            if hasattr(owner, name):
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)

        for module in MODULES:
            replace(module, "_", translate)
            replace(module, "ngettext", lambda one, many, count: translate(one if count == 1 else many))
        for kind, name in _NUMBER_TYPES.items():
            replace(kind, "name", translate(name))
        yield
