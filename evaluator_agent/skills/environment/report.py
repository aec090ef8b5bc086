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
_KINDS = {"program": N_("program"), "env": N_("env"), "host": N_("host")}


class HostCheck(Struct):
    name: str
    problem: str | None  # why the skill cannot be tried in it here, and the fix
    notes: list[str] = []


class NeedsReport(Struct):
    name: str
    ready: bool  # nothing that it declares or plainly uses is missing, and the host has no problem
    sandbox: str | None
    needs: list[Need]
    unmocked_tools: list[str]  # web search and MCP tools that its text calls for
    host: HostCheck | None  # the one that `--host` names


def needs_report(environment: SkillEnvironment, unmocked_tools: list[str], host: HostCheck | None) -> NeedsReport:
    sandbox = environment.sandbox.name if environment.sandbox else None
    ready = not (environment.missing or (host and host.problem))
    return NeedsReport(environment.skill.name, ready, sandbox, environment.needs, unmocked_tools, host)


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
        kind = set_cell_size(t(_KINDS[need.kind]) if need.kind in _KINDS else need.kind, 8)
        row = f"{kind} {name:{width}}  {level}  {need.files[0]}"
        yield t("missing  {need}", need=row) if need.missing else t("ok       {need}", need=row)
        if need.fix:
            yield f"{'':17} {need.fix}"
    if absent := [need for need in report.needs if need.missing and need.level == "mentioned"]:
        yield t("Only mentioned or optional, and not here: {names}.", names=listed([need.name for need in absent], 20))
        if any(need.kind in ("pip", "npm") for need in absent):
            yield t("--install leaves such a package out, unless `environment` in evals/evals.yaml names it.")
    if report.sandbox is None:
        yield sentences([t("There is no working sandbox here, so no script or command can run."), how_to_install()])
    if lacking := [need.name for need in needed if need.missing]:
        yield t("{skill} lacks {names}.", skill=report.name, names=listed(lacking))
    elif report.unmocked_tools:
        yield t(
            "{skill} has the packages, programs, variables and hosts that it declares or plainly uses.",
            skill=report.name,
        )
    else:
        yield t("{skill} has all that it declares or plainly uses.", skill=report.name)
    if report.unmocked_tools:
        yield t(
            "It seems to count on {tools}. Give its cases a mock under `tools`.",
            tools=listed_tools(report.unmocked_tools),
        )
    if (host := report.host) and host.problem:
        yield sentences([t("It cannot be tried in the host {host} here.", host=host.name), host.problem])
    elif host:
        yield sentences([t("The host {host} can run here. Its model is not checked.", host=host.name), *host.notes])
