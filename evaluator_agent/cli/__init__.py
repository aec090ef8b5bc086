"""The entry point of the `evaluator-agent` command line."""

import sys

import click

from evaluator_agent._util.process import prepare_process
from evaluator_agent.cli.commands import chat, improve, production, review, runs, skill, suites

_MODULES = (chat, improve, production, review, runs, skill, suites)


@click.group(
    commands=[value for module in _MODULES for value in vars(module).values() if isinstance(value, click.Command)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="evaluator-agent")
def cli() -> None:
    """Evaluate agents and Agent Skills. Start with `init`, then `run suite.yaml`.

    Exit codes: 0 passed, 1 failed, 2 not measured, 3 inconclusive.
    """


def main() -> None:
    prepare_process()
    cli(sys.argv[1:], prog_name="evaluator-agent")
