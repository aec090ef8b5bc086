"""`init`: a starter suite and agent."""

import shlex
from pathlib import Path

import click

from evaluator_agent._util.formatting import printable
from evaluator_agent.cli.command import Invocation, command


@command
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
def init(invocation: Invocation, folder: Path) -> int:
    """Write a starter suite.yaml and agent.py, which run as they are."""
    from evaluator_agent.starter import write_starter

    suite, agent = map(str, write_starter(folder))
    text = printable(f"Wrote {suite} and {agent}. Next:\n\n  evaluator-agent run {shlex.quote(suite)}")
    invocation.result({"files": [suite, agent]}, lambda console: console.print(text, soft_wrap=True))
    return 0
