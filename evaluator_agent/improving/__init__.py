"""Has a model propose edits to a prompt or a skill, retests each on a copy, and keeps those that help."""

from evaluator_agent.improving.plan import plan_improvement
from evaluator_agent.improving.result import apply_improvement, find_improvement
from evaluator_agent.improving.search import improve

__all__ = ["apply_improvement", "find_improvement", "improve", "plan_improvement"]
