"""The result of `skill --check`, and the words for what is missing."""

from collections.abc import Iterator

from msgspec import Struct
from rich.cells import set_cell_size

from evaluator_agent._util.formatting import listed, printable
from evaluator_agent._util.translation import N_, sentences, t
from evaluator_agent.analysis.skill_report import Need
from evaluator_agent.skills.environment.check import SkillEnvironment
from evaluator_agent.skills.outside_tools import listed_tools
from evaluator_agent.skills.sandbox import how_to_install

_MISSING = {
    "pip": N_("The pip package {name} is missing."),
    "npm": N_("The npm package {name} is missing."),
    "program": N_("The program {name} is missing."),
    "env": N_("The variable {name} is not passed in."),
    "host": N_("The host {name} is not allowed."),
}
_LEVELS = {"declared": N_("declared"), "used": N_("used")}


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
    return sentences([t(_MISSING[need.kind], name=need.requirement or need.name), need.fix or ""])


def format_needs(report: NeedsReport) -> str:
    return printable("\n".join(_lines(report)))


def _lines(report: NeedsReport) -> Iterator[str]:
    needed = [need for need in report.needs if need.level != "mentioned"]
    width = max((len(need.requirement or need.name) for need in needed), default=0)
    for need in sorted(needed, key=lambda need: need.missing):
        name, level = need.requirement or need.name, set_cell_size(t(_LEVELS[need.level]), 8)
        row = f"{need.kind:8} {name:{width}}  {level}  {need.files[0]}"
        yield t("missing  {need}", need=row) if need.missing else t("ok       {need}", need=row)
        if need.fix:
            yield f"{'':17} {need.fix}"
    if absent := [need.name for need in report.needs if need.missing and need.level == "mentioned"]:
        yield t("Only mentioned or optional, and not here: {names}.", names=listed(absent, 20))
    if report.sandbox is None:
        yield sentences([t("There is no working sandbox here, so no script or command can run."), how_to_install()])
    if report.ready and report.unmocked_tools:
        yield t(
            "{skill} has the packages, programs, variables and hosts that it declares or plainly uses.",
            skill=report.name,
        )
    elif report.ready:
        yield t("{skill} has all that it declares or plainly uses.", skill=report.name)
    else:
        yield t(
            "{skill} lacks {names}.", skill=report.name, names=listed([need.name for need in needed if need.missing])
        )
    if report.unmocked_tools:
        yield t(
            "It seems to count on {tools}. Give its cases a mock under `tools`.",
            tools=listed_tools(report.unmocked_tools),
        )
