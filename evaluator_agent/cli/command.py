"""The `command` decorator and what it gives every command: the common options, error messages and exit codes."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import printable
from evaluator_agent._util.process import exit_now, reserved_stdout, send_traces
from evaluator_agent._util.translation import N_, t
from evaluator_agent.cli.click_words import click_in
from evaluator_agent.cli.language_option import language_option
from evaluator_agent.cli.translated import TranslatedCommand
from evaluator_agent.suite.options import DEFAULT_STORE

if TYPE_CHECKING:
    from rich.console import Console

    from evaluator_agent.analysis.report import Report
    from evaluator_agent.store import Store

INTERRUPTED = 130
PATH = click.Path(path_type=Path, readable=False)  # whatever reads the file says why it cannot


class Invocation(NamedTuple):
    """A command's common options, and methods that print its results."""

    store: str
    as_json: bool
    stdout: TextIO

    def result(self, document: Any, render: "Callable[[Console], object]") -> None:
        """Print the result: `document` with --json, else what `render` writes."""
        if self.as_json:
            import msgspec

            self.stdout.write(msgspec.json.encode(document).decode() + "\n")
        else:
            render(self.console())

    def text(self, document: Any, text: str) -> None:
        """Print `document` with --json, else `text` without wrapping it."""
        self.result(document, lambda console: console.print(printable(text), soft_wrap=True))

    def existing_store(self) -> "Store":
        from evaluator_agent.store import Store

        return Store(self.store, create=False)

    def report(self, report: "Report", *, whole: bool = False) -> int:
        """Print a report's first screen, or all of it, and give its exit code."""
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.reporting.terminal import print_first_screen, print_report

        render = print_report if whole else print_first_screen
        self.result(report, lambda console: render(console, report))
        if self.as_json and report.outcome == "not_measured":
            self.say("\n".join(report.reasons))
        return EXIT_CODES[report.outcome]

    def console(self, *, messages: bool = False) -> "Console":
        """A console on standard output, or with `messages`, on standard error."""
        from rich.console import Console

        # Users' text stays text: no markup, no emoji codes.
        file = sys.stderr if messages else self.stdout
        return Console(file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 120)

    def say(self, message: str) -> None:
        """Print a message on standard error."""
        click.echo(printable(message), err=True)


def _read_params(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any] | None:
    if not pairs:
        return None
    from evaluator_agent.models.params import parse_params

    try:
        return parse_params(pairs)
    except EvaluatorError as error:
        raise click.UsageError(str(error)) from None


model_param_option = click.option(
    "--model-param",
    "params",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_read_params,
    help=N_("A setting for the evaluator's own models, such as reasoning_effort=low. It can be repeated."),
)


def _read_columns(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(t("--column takes FIELD=COLUMN, as in --column task_description={column}.", column=bad))
    columns = {field.strip(): column for field, _, column in (pair.partition("=") for pair in pairs)}
    if len(columns) < len(pairs):
        example = "'FIELD={{first}} {{second}}'"
        raise click.UsageError(t("--column names a field twice. To combine columns, write {example}.", example=example))
    return columns or None


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_read_columns,
    help=N_("The column of a data set that fills a field, such as task_description=Question. It can be repeated."),
)


def command(description: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes an Invocation and its own options, and returns the exit code."""
    return partial(_as_command, description)


def _as_command(description: str, function: Callable[..., int | None]) -> click.Command:
    @wraps(function)
    def invoke(store: str, as_json: bool, **options: Any) -> None:
        # The agent under test may use click too, and must behave the same in every language.
        with reserved_stdout() as stdout, click_in("en"):
            invocation = Invocation(store, as_json, stdout)
            try:
                code = function(invocation, **options) or 0
            except EvaluatorError as error:
                code = report_error(invocation, error)
            except (KeyboardInterrupt, click.Abort):
                invocation.say(t("Stopped."))
                code = INTERRUPTED
            except BrokenPipeError:
                code = 0
            except click.ClickException:
                raise
            except Exception:
                # Python's own exit code, 1, would say that the agent failed.
                sys.excepthook(*sys.exc_info())
                code = 2
        with suppress(KeyboardInterrupt):
            send_traces()
        exit_now(code)

    click_command = click.command(cls=TranslatedCommand, help=description)(invoke)
    click_command.params += [
        click.Option(
            ["--store"], default=DEFAULT_STORE, show_default=True, metavar="DIR", help=N_("Where runs are kept.")
        ),
        click.Option(["--json", "as_json"], is_flag=True, help=N_("Print the result as JSON, and nothing else.")),
        language_option(),
    ]
    return click_command


def report_error(invocation: Invocation, error: EvaluatorError) -> int:
    from evaluator_agent._util.masking import Masker

    message = Masker().text(str(error))
    invocation.say(t("Error: {message}", message=message))
    if invocation.as_json:
        invocation.result({"outcome": "not_measured", "reasons": [message]}, print)
    return 2
