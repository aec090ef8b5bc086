"""Shows a run's progress on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.graph.state import OnProgress, Progress

_STAGES = {"judge": N_("Run {run}: judging"), "report": N_("Run {run}: reporting")}
_RUNNING = N_("Run {run}: running")


@contextmanager
def progress_bar(console: Console) -> Iterator[OnProgress]:
    """Yield an `on_progress` callback that draws a bar. Outside a terminal, it prints one line for each run."""
    if not console.is_terminal:
        announced: set[str] = set()

        def announce(progress: Progress) -> None:
            if progress["run_id"] not in announced:
                announced.add(progress["run_id"])
                run, total = progress["run_id"], progress["total"]
                console.print(plural(total, "Run {run}: {count} trial", "Run {run}: {count} trials", run=run))

        yield announce
        return

    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(t("Loading"), total=None)

        def update(progress: Progress) -> None:
            label = t(_STAGES.get(progress["stage"], _RUNNING), run=progress["run_id"])
            bar.update(task, description=label, total=progress["total"], completed=progress["executed"])

        yield update
