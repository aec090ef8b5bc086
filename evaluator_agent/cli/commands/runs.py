"""The commands on stored runs: `runs`, `show`, `view`, `trends`, `baseline`, `compare` and `prune`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import short_timestamp
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.command import PATH, Invocation, command

if TYPE_CHECKING:
    from evaluator_agent.store.baselines import BaselineRow


@command(N_("List stored runs, the newest first."))
@click.option(
    "--limit", type=click.IntRange(1), default=50, show_default=True, metavar="N", help=N_("How many to list.")
)
def runs(invocation: Invocation, limit: int) -> None:
    from evaluator_agent.reporting.listing import print_runs, run_rows

    rows = run_rows(invocation.store, limit)
    invocation.result(rows, lambda console: print_runs(console, rows))


@command(
    N_(
        "Print a run's report, or one trial's trajectory.\n\n"
        "RUN is an id, a unique prefix or `latest`. TRIAL is a trial's id, or a case's for its first failed round."
    )
)
@click.argument("run", default="latest")
@click.argument("trial", required=False)
def show(invocation: Invocation, run: str, trial: str | None) -> None:
    import msgspec

    from evaluator_agent.reporting.terminal import print_trajectory
    from evaluator_agent.store.runs import find_run

    stored = find_run(invocation.existing_store(), run, shadows=True)
    if trial is None:
        invocation.report(stored.report(), whole=True)
        return
    result = stored.find_result(trial)
    trajectory = stored.trajectory(result.id)
    document = msgspec.structs.asdict(result) | {"events": trajectory.events}
    invocation.result(document, lambda console: print_trajectory(console, result, trajectory))


@command(N_("Open a run's report page in the browser, and print its path."))
@click.argument("run", default="latest")
def view(invocation: Invocation, run: str) -> None:
    import webbrowser

    from evaluator_agent.reporting.files import page_of
    from evaluator_agent.store.runs import find_run

    page = page_of(find_run(invocation.existing_store(), run, shadows=True))
    opened = webbrowser.open(page.absolute().as_uri())
    invocation.text({"html": str(page), "opened": opened}, str(page))
    if not opened:
        invocation.say(
            t("No browser could be started here. Copy the file to a machine with one: it needs nothing else.")
        )


@command(N_("Show pass rate and cost over the runs of each suite and agent, by tag, with the suite's versions."))
@click.argument("suite", required=False)
@click.option("--tag", "tags", multiple=True, metavar="T", help=N_("Show only this ability tag. May be repeated."))
@click.option(
    "--last",
    type=click.IntRange(1, 100_000),
    default=20,
    show_default=True,
    metavar="N",
    help=N_("How many runs to show."),
)
def trends(invocation: Invocation, suite: str | None, tags: tuple[str, ...], last: int) -> None:
    from evaluator_agent.reporting.content.history import trend_listing
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.store.trends import find_trends

    found = find_trends(invocation.existing_store(), suite, tags, last)
    invocation.result(found, lambda console: print_sections(console, trend_listing(found), max_rows=None))


@command(N_("Lock a run (default: the latest) as a baseline. With no NAME, list the baselines."))
@click.argument("name", required=False)
@click.argument("reference", metavar="[RUN]", default="latest")
@click.option("--export", type=PATH, metavar="FILE", help=N_("Also write it to a file, for CI."))
@click.option("--with-text", is_flag=True, help=N_("Put the conversations in that file too."))
def baseline(invocation: Invocation, name: str | None, reference: str, export: Path | None, with_text: bool) -> None:
    from evaluator_agent.store.baselines import list_baselines, lock_run

    if with_text and not export:
        raise EvaluatorError(t("--with-text applies to an exported file. Add --export FILE."))
    if name is None and export:
        raise EvaluatorError(t("Give the baseline a name: baseline NAME --export {path}", path=export))
    store = invocation.existing_store()
    if name is None:
        _print_baselines(invocation, list_baselines(store))
    else:
        locked_run = lock_run(store, name, reference, export, with_text)
        invocation.text(locked_run, locked_run.describe())


def _print_baselines(invocation: Invocation, locked: "list[BaselineRow]") -> None:
    from evaluator_agent.reporting.outline import Paragraph, Section, Table, row
    from evaluator_agent.reporting.terminal import print_sections

    rows = [row(each.name, each.run_id, short_timestamp(each.locked)) for each in locked]
    table = Table([t("Name"), t("Run"), t("Locked (UTC)")], rows)
    section = Section(t("Baselines"), [table if locked else Paragraph(t("None yet. Lock a run with `baseline NAME`."))])
    invocation.result(locked, lambda console: print_sections(console, [section], max_rows=None))


@command(
    N_(
        "Apply the gate to each CANDIDATE against BASE. Several are also shown side by side.\n\n"
        "Each is a run, a baseline or an exported baseline file."
    )
)
@click.argument("base")
@click.argument("candidates", nargs=-1, required=True, metavar="CANDIDATE...")
@click.option("--waive", metavar="REASON", help=N_("Let a deliberate trade-off through. Never covers safety."))
def compare(invocation: Invocation, base: str, candidates: tuple[str, ...], waive: str | None) -> int:
    from evaluator_agent.reporting.comparison import compare_stored
    from evaluator_agent.store import Store

    return invocation.report(compare_stored(Store(invocation.store), base, candidates, waive))


@command(
    N_(
        "List old runs, and with --yes delete them. With neither limit, each suite keeps 20.\n\n"
        "A baseline's run, a reviewed run and a running one always stay. --older-than also takes idle chat threads "
        "and recorded conversations."
    )
)
@click.option("--keep", type=click.IntRange(0), metavar="N", help=N_("Keep the newest N runs of each suite."))
@click.option("--older-than", type=click.FloatRange(0), metavar="DAYS", help=N_("Only what is older than this."))
@click.option("--yes", is_flag=True, help=N_("Delete it. Without this, it is only listed."))
def prune(invocation: Invocation, keep: int | None, older_than: float | None, yes: bool) -> None:
    from evaluator_agent.store.pruning import prune_store

    pruning = prune_store(invocation.existing_store(), keep, older_than, delete=yes)
    invocation.text(pruning, pruning.describe())
