"""The command line. A command's module imports nothing heavy until the command runs, so that `--help` is quick."""

import pkgutil
import sys
from importlib import import_module

import click

from evaluator_agent._util.process import prepare_process
from evaluator_agent.cli import commands


class Commands(click.Group):
    """Each module of `commands` defines the command that bears its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="evaluator-agent")
def cli() -> None:
    """Evaluate agents and Agent Skills. Start with `init`, then `run suite.yaml`.

    Exit codes: 0 passed, 1 failed, 2 not measured, 3 inconclusive.
    """


def main() -> None:
    prepare_process()
    cli(sys.argv[1:], prog_name="evaluator-agent")
