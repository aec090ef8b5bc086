"""What every command shares: `--store`, `--json`, error messages and exit codes."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TextIO

import click

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.process import exit_now, reserved_stdout
from evaluator_agent.suite.options import DEFAULT_STORE

if TYPE_CHECKING:
    from rich.console import Console

    from evaluator_agent.analysis.report import Report

INTERRUPTED = 130


class Invocation:
    """A command's store, and its way to standard output."""

    def __init__(self, store: str, as_json: bool, stdout: TextIO) -> None:
        self.store = store
        self.as_json = as_json
        self.stdout = stdout

    def result(self, document: Any, render: "Callable[[Console], object]") -> None:
        """Print the result: `document` with --json, else what `render` writes."""
        if self.as_json:
            import msgspec

            self.stdout.write(msgspec.json.encode(document).decode() + "\n")
        else:
            render(self.console())

    def report(self, report: "Report") -> int:
        """Print a report, and give its exit code."""
        from evaluator_agent.analysis.report import EXIT_CODES
        from evaluator_agent.reporting.terminal import print_report

        self.result(report, lambda console: print_report(console, report))
        if self.as_json and report.outcome == "not_measured":
            self.say("\n".join(report.reasons))
        return EXIT_CODES[report.outcome]

    def console(self, *, messages: bool = False) -> "Console":
        from rich.console import Console

        # Users' text stays text: no markup, no emoji codes.
        file = sys.stderr if messages else self.stdout
        return Console(file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 120)

    def say(self, message: str) -> None:
        """A message, on standard error."""
        from evaluator_agent._util.formatting import printable

        click.echo(printable(message), err=True)


def command(function: Callable[..., int | None]) -> click.Command:
    """Make a command of a function that takes an Invocation and its own options, and returns the exit code."""

    @wraps(function)
    def invoke(store: str, as_json: bool, **options: Any) -> None:
        with reserved_stdout() as stdout:
            invocation = Invocation(store, as_json, stdout)
            try:
                code = function(invocation, **options) or 0
            except EvaluatorError as error:
                code = _refuse(invocation, error)
            except (KeyboardInterrupt, click.Abort):
                invocation.say("Stopped.")
                code = INTERRUPTED
            except BrokenPipeError:
                code = 0
            except click.ClickException:
                raise
            except Exception:
                # Python's own exit code, 1, would say that the agent failed.
                sys.excepthook(*sys.exc_info())
                code = 2
        exit_now(code)

    made = click.command(invoke)
    made.params += [
        click.Option(["--store"], default=DEFAULT_STORE, show_default=True, metavar="DIR", help="Where runs are kept."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON, and nothing else."),
    ]
    return made


def _refuse(invocation: Invocation, error: EvaluatorError) -> int:
    from evaluator_agent._util.masking import Masker

    message = Masker().text(str(error))
    invocation.say(f"Error: {message}")
    if invocation.as_json:
        invocation.result({"outcome": "not_measured", "reasons": [message]}, print)
    return 2
