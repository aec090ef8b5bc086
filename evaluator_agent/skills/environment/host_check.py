"""Puts the host of `skill --check --host` through the check that comes before an evaluation's first trial."""

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.skills.environment.report import HostCheck
from evaluator_agent.skills.hosts.choice import find_host, fit_to_host
from evaluator_agent.skills.plan import SkillPlan


def check_host(plan: SkillPlan, name: str) -> HostCheck:
    """The plan is of a skill that loads. It is emptied if the host skips that skill."""
    try:
        notes = fit_to_host(plan, find_host(name))
    except EvaluatorError as error:
        return HostCheck(name, str(error))
    return HostCheck(name, None if plan.skill.loads else plan.problems[-1].message, notes)
