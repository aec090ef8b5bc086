"""The judge: a model that grades a trajectory, and the code that checks its reply."""

from evaluator_agent.scoring.judge.judge import Judge, make_judge
from evaluator_agent.scoring.judge.models import JudgeChoice

__all__ = ["Judge", "JudgeChoice", "make_judge"]
