"""The result of `skill --check`, and the words for what is missing."""

from collections.abc import Iterator

from msgspec import Struct

from evaluator_agent._util.formatting import listed, printable
from evaluator_agent.analysis.skill_report import Need
from evaluator_agent.skills.environment.check import SkillEnvironment
from evaluator_agent.skills.sandbox import HOW_TO_INSTALL

_MISSING = {
    "pip": "The pip package {name} is missing.",
    "npm": "The npm package {name} is missing.",
    "program": "The program {name} is missing.",
    "env": "The variable {name} is not passed in.",
    "host": "The host {name} is not allowed.",
}


class NeedsReport(Struct):
    name: str
    ready: bool  # nothing that it declares or plainly uses is missing
    sandbox: str | None
    needs: list[Need]
    unmocked_tools: list[str]  # web search and MCP tools that its text calls for


def needs_report(environment: SkillEnvironment, unmocked_tools: list[str]) -> NeedsReport:
    sandbox = environment.sandbox.name if environment.sandbox else None
    return NeedsReport(environment.skill.name, not environment.missing, sandbox, environment.needs, unmocked_tools)


def describe_need(need: Need) -> str:
    """Say that it is missing, and what to do."""
    return f"{_MISSING[need.kind].format(name=need.requirement or need.name)} {need.fix}"


def format_needs(report: NeedsReport) -> str:
    return printable("\n".join(_lines(report)))


def _lines(report: NeedsReport) -> Iterator[str]:
    needed = [need for need in report.needs if need.level != "mentioned"]
    width = max((len(need.requirement or need.name) for need in needed), default=0)
    for need in sorted(needed, key=lambda need: need.missing):
        state, name = "missing" if need.missing else "ok", need.requirement or need.name
        yield f"{state:8} {need.kind:8} {name:{width}}  {need.level:8}  {need.files[0]}"
        if need.fix:
            yield f"{'':17} {need.fix}"
    if absent := [need.name for need in report.needs if need.missing and need.level == "mentioned"]:
        yield f"Only mentioned or optional, and not here: {listed(absent, 20)}."
    if report.sandbox is None:
        yield f"There is no working sandbox here, so no script or command can run. {HOW_TO_INSTALL}"
    if report.ready and report.unmocked_tools:
        yield f"{report.name} has the packages, programs, variables and hosts that it declares or plainly uses."
    elif report.ready:
        yield f"{report.name} has all that it declares or plainly uses."
    else:
        yield f"{report.name} lacks {listed([need.name for need in needed if need.missing])}."
    if report.unmocked_tools:
        yield f"It seems to count on {listed(report.unmocked_tools)}. Give its cases a mock under `tools`."
