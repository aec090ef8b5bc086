"""The options of a skill's evaluation: its own, and those that it shares with `run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from typing_extensions import TypedDict

from evaluator_agent._util.errors import EvaluatorError, refuse_unknown_options
from evaluator_agent._util.translation import t
from evaluator_agent.graph.request import validate_request
from evaluator_agent.suite.options import Names

SELECTIONS = ("tags", "scenarios", "difficulties", "case_ids", "sets")
FOR_EVERY_RUN = ("seed", "concurrency", "release")
FOR_THE_GATE = ("baseline", "early_stop", "waive")  # of the run with the skill
_CHECKED_AS_FOR_RUN = (*SELECTIONS, *FOR_EVERY_RUN, *FOR_THE_GATE, "rounds", "faulted_twins", "resume", "max_tokens")


class SkillOptions(TypedDict, total=False):
    store: str | Path
    library: str | Path | None  # a folder of skills to load beside this one
    against: str | Path | None  # an older version, in place of no skill
    cases: str | Path | Sequence[str | Path] | None  # further case files
    host: Any  # builtin (the default), deepagents, claude-code, codex, or your own agent or a reference to it
    columns: dict[str, str]  # for the data sets among them
    draft: bool  # with too few cases, have the judge draft more (the default)
    accept_drafts: bool  # save the drafts beside the skill, so that they count as its cases
    judge_images: bool  # show the judge the output images, whatever its model's profile says
    timeout: float  # seconds for a trial, in place of each case's own
    allow_env: Names  # the variables that the sandbox is given
    allow_hosts: Names  # the hosts that it may reach
    install: bool  # install the skill's missing pip and npm packages
    # As for `run`.
    rounds: int
    tags: Names
    scenarios: Names
    difficulties: Names
    case_ids: Names
    sets: Names
    seed: int
    concurrency: int | Literal["auto"]
    faulted_twins: bool
    resume: str | bool
    baseline: str
    early_stop: bool
    release: bool
    waive: str
    max_tokens: int  # of all the runs together


def validate_options(options: SkillOptions) -> None:
    refuse_unknown_options(options, SkillOptions.__annotations__)
    for name, value in picked(options, "rounds", "timeout").items():
        if not (isinstance(value, int | float) and value > 0):
            raise EvaluatorError(t("{name} takes a number above 0, not {value}.", name=name, value=repr(value)))
    validate_request(picked(options, *_CHECKED_AS_FOR_RUN))
    if picked(options, "early_stop", "waive") and not options.get("baseline"):
        raise EvaluatorError(
            t("For a skill, --early-stop and --waive are about its baseline. Name one with --baseline.")
        )


def picked(options: SkillOptions, *names: str) -> dict[str, Any]:
    """Those of the named options that are given."""
    return {
        name: value for name, value in options.items() if name in names and value is not None and value is not False
    }


def is_agent_reference(host: object) -> bool:
    return isinstance(host, str) and "://" not in host and (":" in host or host.endswith(".json"))


def extra_case_files(options: SkillOptions) -> list[Path]:
    given = options.get("cases") or ()
    return [Path(each) for each in ([given] if isinstance(given, str | Path) else given)]
