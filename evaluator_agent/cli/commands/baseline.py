"""`baseline`: lock a run for later runs to be compared with."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.cli.command import Invocation, command

if TYPE_CHECKING:
    from evaluator_agent.store.baselines import BaselineRow


@command
@click.argument("name", required=False)
@click.argument("reference", metavar="[RUN]", default="latest")
@click.option("--export", type=click.Path(path_type=Path), metavar="FILE", help="Also write it to a file, for CI.")
@click.option("--with-text", is_flag=True, help="Put the conversations in that file too.")
def baseline(invocation: Invocation, name: str | None, reference: str, export: Path | None, with_text: bool) -> int:
    """Lock a run (default: the latest) as a baseline. With no NAME, list the baselines."""
    from evaluator_agent._util.formatting import printable
    from evaluator_agent.store import Store
    from evaluator_agent.store.baselines import list_baselines, lock_run

    if with_text and not export:
        raise EvaluatorError("--with-text applies to an exported file. Add --export FILE.")
    if name is None and export:
        raise EvaluatorError(f"Give the baseline a name: baseline NAME --export {export}")
    store = Store(invocation.store, create=False)
    if name is None:
        _list(invocation, list_baselines(store))
    else:
        locking = lock_run(store, name, reference, export, with_text)
        invocation.result(locking, lambda console: console.print(printable(locking.describe()), soft_wrap=True))
    return 0


def _list(invocation: Invocation, locked: "list[BaselineRow]") -> None:
    from evaluator_agent.reporting.outline import Paragraph, Section, Table, row
    from evaluator_agent.reporting.terminal import print_sections

    table = Table(["Name", "Run", "Locked"], [row(each.name, each.run_id, each.locked) for each in locked])
    section = Section("Baselines", [table if locked else Paragraph("None yet. Lock a run with `baseline NAME`.")])
    invocation.result(locked, lambda console: print_sections(console, [section], max_rows=None))
