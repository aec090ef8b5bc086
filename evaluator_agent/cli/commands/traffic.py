from pathlib import Path

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.cli.command import Invocation, command


@command
@click.option("-o", "--output", metavar="FILE", type=click.Path(path_type=Path), help="Export transcripts to it.")
@click.option("--name", default="live", show_default=True, metavar="NAME", help="The recorder to export.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def traffic(invocation: Invocation, output: Path | None, name: str, force: bool) -> int:
    """List recorded live traffic, or export it for score, mine and shadow."""
    from evaluator_agent._util.formatting import counted, printable
    from evaluator_agent.reporting.outline import Section, bullets, row, table
    from evaluator_agent.reporting.terminal import print_sections
    from evaluator_agent.store import Store
    from evaluator_agent.store.traffic import conversations_by_stream, find_stream

    store = Store(invocation.store, create=False)
    if output is None:
        counts = conversations_by_stream(store)
        rows = [row(*stream.split("/", 1), f"{count:,}") for stream, count in counts.items()]
        listing = table(["From", "Name", "Conversations"], rows) or bullets(["None is recorded."])
        invocation.result(counts, lambda console: print_sections(console, [Section("Live traffic", listing)], None))
        return 0
    from evaluator_agent.production.recorder import export_conversations

    if output.exists() and not force:
        raise EvaluatorError(f"{output} exists. Name another file, or add --force.")
    count = export_conversations(find_stream(store, "recorder", name), output)
    written = printable(f"Wrote {counted(count, 'conversation')} to {output}.")
    invocation.result({"conversations": count, "file": str(output)}, lambda console: console.print(written))
    return 0
