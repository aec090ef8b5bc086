"""The entry point of the `evaluator-agent` command line."""

import sys

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.process import prepare_process
from evaluator_agent.cli.command import Invocation, report_error
from evaluator_agent.cli.commands import chat, improve, production, review, runs, skill, suites
from evaluator_agent.cli.language_option import language_in, language_option

_MODULES = (chat, improve, production, review, runs, skill, suites)


@click.group(
    commands=[value for module in _MODULES for value in vars(module).values() if isinstance(value, click.Command)],
    params=[language_option()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="evaluator-agent")
def cli() -> None:
    """Evaluate agents and Agent Skills. Start with `init`, then `run suite.yaml`.

    Exit codes: 0 passed, 1 failed, 2 not measured, 3 inconclusive.
    """


def main() -> None:
    prepare_process()
    arguments = sys.argv[1:]
    try:
        language = resolve_language(language_in(arguments))
    except EvaluatorError as error:
        sys.exit(report_error(Invocation("", "--json" in arguments, sys.stdout), error))
    with use_language(language):
        cli(arguments, prog_name="evaluator-agent")
