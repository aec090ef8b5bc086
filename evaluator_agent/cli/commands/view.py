import click

from evaluator_agent.cli.command import Invocation, command


@command
@click.argument("run", default="latest")
def view(invocation: Invocation, run: str) -> None:
    """Open a run's report page in the browser, and print its path."""
    import webbrowser

    from evaluator_agent._util.formatting import printable
    from evaluator_agent.reporting.files import page_of
    from evaluator_agent.store import Store
    from evaluator_agent.store.runs import find_run

    page = page_of(find_run(Store(invocation.store, create=False), run))
    opened = webbrowser.open(page.absolute().as_uri())
    invocation.result(
        {"html": str(page), "opened": opened}, lambda console: console.print(printable(str(page)), soft_wrap=True)
    )
    if not opened:
        invocation.say("No browser could be started here. Copy the file to a machine with one: it needs nothing else.")
