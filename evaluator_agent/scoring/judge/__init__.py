"""The judge: a model's opinion of a trajectory, held to a format and checked in code."""

from evaluator_agent.scoring.judge.judge import Judge, make_judge
from evaluator_agent.scoring.judge.models import JudgeChoice

__all__ = ["Judge", "JudgeChoice", "make_judge"]
