"""Finds the host that `--host` names, and checks a plan against it before the first trial."""

from typing import Any

from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.formatting import listed
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.models.params import Model
from evaluator_agent.skills.catalog import SkillCatalog
from evaluator_agent.skills.hosts.base import Host
from evaluator_agent.skills.hosts.builtin import Builtin
from evaluator_agent.skills.hosts.claude_code import ClaudeCode
from evaluator_agent.skills.hosts.codex import Codex
from evaluator_agent.skills.hosts.own_agent import OwnAgent
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.plan import CaseBatch, SkillPlan
from evaluator_agent.skills.suites import task_suite, trigger_suite


def _deep_agents(model: Model) -> Host:
    try:
        from evaluator_agent.skills.hosts.deep_agents import DeepAgents
    except ImportError as error:
        raise EvaluatorError(
            f"The host deepagents needs an extra: pip install 'evaluator-agent[deepagents]'. Importing it gave: {error}"
        ) from None
    return DeepAgents(model)


_HOSTS = {"builtin": Builtin, "deepagents": _deep_agents, "claude-code": ClaudeCode, "codex": Codex}


def find_host(host: Any, model: Model) -> Host:
    """`host` is a host's name, a reference to an agent, or an agent. Building the model blocks."""
    if isinstance(host, str) and host in _HOSTS:
        return _HOSTS[host](model)
    if isinstance(host, str) and ("://" in host or not (":" in host or host.endswith(".json"))):
        raise EvaluatorError(
            f"'{host}' is not a host. Give one of {', '.join(_HOSTS)}, or your own agent as file.py:name or "
            f"langgraph.json.{did_you_mean(host, _HOSTS)}"
        )
    return OwnAgent(model, host)


def fit_to_host(plan: SkillPlan, host: Host) -> list[str]:
    """Refuse what cannot hold in the host, empty the plan if it skips the skill, and return notes for the user."""
    if not plan.skill.loads:
        return []
    for batch in (plan.authored, plan.generated):
        host.check(host.adapt(task_suite(plan.contents.settings, batch.tasks)), plan.sandbox)
        host.check(host.adapt(trigger_suite(plan.contents.settings, batch.triggers + batch.in_library)), plan.sandbox)
    if plan.old and _skipped(host, plan, [plan.old]):
        raise EvaluatorError(f"The host {host.name} skips the older version of the skill, so there is none to compare.")
    skipped = _skipped(host, plan, [plan.skill, *plan.siblings])
    if plan.skill.name in skipped:
        message = (
            f"The host {host.name} skips this skill, so its model never hears of it. Name the file "
            "SKILL.md, save it without a byte-order mark, and quote each value that holds a colon; --lint shows which."
        )
        problem = LintProblem("skipped-by-host", message, plan.skill.file.name, level="error")
        plan.skill = replace(plan.skill, description=None, problems=[*plan.skill.problems, problem])
        plan.problems.append(problem)
        plan.authored, plan.generated, plan.will_draft, plan.drafts = CaseBatch(), CaseBatch(), False, None
        return []
    if skipped:
        return [*host.notes, f"The host {host.name} skips these skills of the library: {listed(skipped)}."]
    return list(host.notes)


def _skipped(host: Host, plan: SkillPlan, skills: list[Skill]) -> list[str]:
    if not host.needs_sandbox:  # the others have no loader that could be asked
        return []
    with scratch_folder() as folder:
        return host.skipped(SkillCatalog(folder, skills, plan.withheld), plan.sandbox)
