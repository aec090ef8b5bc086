"""Finds the host that `--host` names, and checks a plan against it before the first trial."""

from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import joined, t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.base import Host
from evaluator_agent.skills.hosts.builtin import Builtin
from evaluator_agent.skills.hosts.claude_code import ClaudeCode
from evaluator_agent.skills.hosts.codex import Codex
from evaluator_agent.skills.hosts.own_agent import OwnAgent
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.options import is_agent_reference
from evaluator_agent.skills.plan import CaseBatch, SkillPlan
from evaluator_agent.skills.suites import task_suite, trigger_suite


def _deep_agents() -> Host[Any]:
    try:
        from evaluator_agent.skills.hosts.deep_agents import DeepAgents
    except ImportError as error:
        raise EvaluatorError(
            t(
                "The host deepagents needs an extra: pip install 'evaluator-agent[deepagents]'. Importing it gave: "
                "{error}",
                error=error,
            )
        ) from None
    return DeepAgents()


_HOSTS = {"builtin": Builtin, "deepagents": _deep_agents, "claude-code": ClaudeCode, "codex": Codex}


def find_host(host: Any) -> Host[Any]:
    """`host` is a host's name, a reference to an agent, or an agent. Loading an agent blocks."""
    if isinstance(host, str) and host in _HOSTS:
        return _HOSTS[host]()
    if isinstance(host, str) and not is_agent_reference(host):
        raise EvaluatorError(
            t(
                "'{host}' is not a host. Give one of {names}, or your own agent as file.py:name or langgraph.json.",
                host=host,
                names=joined(_HOSTS),
            )
            + did_you_mean(host, _HOSTS)
        )
    return OwnAgent(host)


def fit_to_host(plan: SkillPlan, host: Host[Any], model_name: str = "none") -> list[str]:
    """Refuse what cannot hold in the host, empty the plan if it skips the skill, and return notes for the user."""
    if not plan.skill.loads:
        return []
    for batch in (plan.authored, plan.generated):
        host.check(host.adapt(task_suite(plan.contents.settings, batch.tasks)), plan.sandbox)
        host.check(host.adapt(trigger_suite(plan.contents.settings, batch.triggers + batch.in_library)), plan.sandbox)
    if plan.old and _skipped(host, model_name, plan, [plan.old]):
        raise EvaluatorError(
            t("The host {host} skips the older version of the skill, so there is none to compare.", host=host.name)
        )
    skipped = _skipped(host, model_name, plan, [plan.skill, *plan.siblings])
    if plan.skill.name in skipped:
        message = t(
            "The host {host} skips this skill, so its model never hears of it. Name the file SKILL.md, save it "
            "without a byte-order mark, and quote each value that holds a colon; --lint shows which.",
            host=host.name,
        )
        problem = LintProblem("skipped-by-host", message, plan.skill.file.name, level="error")
        plan.skill = replace(plan.skill, description=None, problems=[*plan.skill.problems, problem])
        plan.problems.append(problem)
        plan.authored, plan.generated, plan.will_draft, plan.drafts = CaseBatch(), CaseBatch(), False, None
        return []
    notes = [t(note) for note in host.notes]
    if skipped:
        notes.append(
            t("The host {host} skips these skills of the library: {names}.", host=host.name, names=listed(skipped))
        )
    return notes


def _skipped(host: Host[Any], model_name: str, plan: SkillPlan, skills: list[Skill]) -> list[str]:
    if not host.needs_sandbox:  # the others have no loader that could be asked
        return []
    with scratch_folder() as folder:
        return host.skipped(SkillCatalog(folder, skills, plan.withheld), plan.sandbox, model_name)
