"""An agent that evaluates other agents and Agent Skills."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluator_agent._util.errors import EvaluatorError as EvaluatorError
    from evaluator_agent.analysis.report import Report as Report
    from evaluator_agent.api import aevaluate as aevaluate
    from evaluator_agent.api import ascore as ascore
    from evaluator_agent.api import evaluate as evaluate
    from evaluator_agent.api import score as score
    from evaluator_agent.audit.drafting import draft as draft
    from evaluator_agent.chat.graph import build_chat as build_chat
    from evaluator_agent.chat.tools import evaluator_tools as evaluator_tools
    from evaluator_agent.execution.factories import Factory as Factory
    from evaluator_agent.graph.builder import build_graph as build_graph
    from evaluator_agent.improving.search import improve as improve
    from evaluator_agent.production.canary.router import Canary as Canary
    from evaluator_agent.production.recorder import TrajectoryRecorder as TrajectoryRecorder
    from evaluator_agent.production.shadow.live import Shadow as Shadow
    from evaluator_agent.skills.evaluation import aevaluate_skill as aevaluate_skill
    from evaluator_agent.skills.evaluation import evaluate_skill as evaluate_skill
    from evaluator_agent.suite.model import Case as Case
    from evaluator_agent.suite.model import Suite as Suite
    from evaluator_agent.trajectory.events import Trajectory as Trajectory

# Loaded at first use, so that importing the package costs nothing.
_MODULES = {
    "Canary": "production.canary.router",
    "Case": "suite.model",
    "EvaluatorError": "_util.errors",
    "Factory": "execution.factories",
    "Report": "analysis.report",
    "Shadow": "production.shadow.live",
    "Suite": "suite.model",
    "Trajectory": "trajectory.events",
    "TrajectoryRecorder": "production.recorder",
    "aevaluate": "api",
    "aevaluate_skill": "skills.evaluation",
    "ascore": "api",
    "build_chat": "chat.graph",
    "build_graph": "graph.builder",
    "draft": "audit.drafting",
    "evaluate": "api",
    "evaluate_skill": "skills.evaluation",
    "evaluator_tools": "chat.tools",
    "improve": "improving.search",
    "score": "api",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'evaluator_agent' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
