"""The entry point of the `evaluator-agent` command line."""

import sys

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.process import prepare_process
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.click_words import click_in
from evaluator_agent.cli.command import Invocation, report_error
from evaluator_agent.cli.commands import chat, improve, production, review, runs, skill, suites
from evaluator_agent.cli.language_option import language_in, language_option
from evaluator_agent.cli.translated import TranslatedGroup

_MODULES = (chat, improve, production, review, runs, skill, suites)


def _show_version(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        from importlib.metadata import version

        click.echo(t("evaluator-agent, version {version}", version=version("evaluator-agent")))
        context.exit()


@click.group(
    cls=TranslatedGroup,
    help=N_(
        "Evaluate agents and Agent Skills. Start with `init`, then `run suite.yaml`.\n\n"
        "Exit codes: 0 passed, 1 failed, 2 not measured, 3 inconclusive."
    ),
    commands=[value for module in _MODULES for value in vars(module).values() if isinstance(value, click.Command)],
    params=[language_option()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help=N_("Show the version and exit."),
)
def cli() -> None:
    """The group of all commands."""


def main() -> None:
    prepare_process()
    arguments = sys.argv[1:]
    try:
        language = resolve_language(language_in(arguments))
    except EvaluatorError as error:
        sys.exit(report_error(Invocation("", "--json" in arguments, sys.stdout), error))
    with use_language(language), click_in(language):
        cli(arguments, prog_name="evaluator-agent")
