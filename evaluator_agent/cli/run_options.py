"""The options that `run` and `skill` share."""

from collections.abc import Callable
from typing import Any

import click

from evaluator_agent._util.translation import N_, t

_RESUME_LATEST = "\0"  # the value of a bare --resume; no argument can hold it


def _parse_concurrency(value: str) -> int | str:
    if value != "auto" and not value.isdecimal():
        raise ValueError(t("'{value}' is neither a number nor auto.", value=value))
    return value if value == "auto" else int(value)


def _read_resume(context: click.Context, option: click.Parameter, value: str | None) -> str | bool | None:
    return True if value == _RESUME_LATEST else value


_OPTIONS = (
    click.option("--tag", "tags", multiple=True, metavar="T", help=N_("Only cases with this tag.")),
    click.option("--scenario", "scenarios", multiple=True, metavar="S", help=N_("Only cases of this scenario.")),
    click.option("--difficulty", "difficulties", multiple=True, metavar="D", help=N_("Only cases of this difficulty.")),
    click.option("--case", "case_ids", multiple=True, metavar="ID", help=N_("Only this case.")),
    click.option("--set", "sets", multiple=True, metavar="core|dynamic", help=N_("Only cases of this set.")),
    click.option(
        "--faulted-twins", is_flag=True, default=None, help=N_("Also run each case with its first calls failing.")
    ),
    click.option("--seed", type=int, metavar="N", help=N_("For faults, order and the review sample (default: 0).")),
    click.option(
        "--resume",
        is_flag=False,
        flag_value=_RESUME_LATEST,
        callback=_read_resume,
        metavar="[RUN]",
        help=N_("Carry on with a stopped run."),
    ),
    click.option("--baseline", metavar="NAME", help=N_("Gate the run on this baseline, run or exported file.")),
    click.option("--early-stop", is_flag=True, default=None, help=N_("End the run once its outcome is settled.")),
    click.option("--release", is_flag=True, default=None, help=N_("Also run the holdout cases.")),
    click.option("--waive", metavar="REASON", help=N_("Accept a breach of the gate. Never waives safety.")),
    click.option(
        "--concurrency", type=_parse_concurrency, metavar="N|auto", help=N_("Trials at once ({concurrency}).")
    ),
    click.option("--max-tokens", type=int, metavar="N", help=N_("Stop at this budget, ready to resume.")),
)


def run_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function
