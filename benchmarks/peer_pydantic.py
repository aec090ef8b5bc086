"""pydantic-evals. Stock: three LLMJudge. Tuned: one StructuredJudge. It saves nothing itself, so dump at the end."""

from dataclasses import dataclass
from pathlib import Path

import common as c
from pydantic import Field, create_model
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext, LLMJudge, StructuredJudge
from pydantic_evals.reporting import EvaluationReportAdapter
from work import NEEDLE


@dataclass
class ToolSequence(Evaluator):  # the built-in TrajectoryMatch needs pydantic-ai's spans
    async def evaluate(self, ctx: EvaluatorContext) -> bool:
        return c.right_tools(ctx.inputs, ctx.output)


@dataclass
class AnswerContains(Evaluator):
    async def evaluate(self, ctx: EvaluatorContext) -> bool:
        return NEEDLE in ctx.output["answer"]


agent = c.make_agent()
checks: list[Evaluator] = [] if c.REPLAY else [AnswerContains()]
if c.JUDGED:
    from pydantic_ai.models.openai import OpenAIChatModel

    model = OpenAIChatModel(c.JUDGE)
    if c.ARGS.tuned:
        fields = {name: (float, Field(description=rubric)) for name, rubric in c.CRITERIA.items()}
        checks = [StructuredJudge(create_model("Verdict", **fields), model=model, include_input=True)]
    else:
        checks = [
            LLMJudge(
                rubric, model=model, include_input=True, assertion={"evaluation_name": name, "include_reason": True}
            )
            for name, rubric in c.CRITERIA.items()
        ]


def run() -> int:
    cases = [Case(name=str(i), inputs=c.question(i)) for i in range(c.ARGS.n)]
    dataset = Dataset(name="bench", cases=cases, evaluators=[ToolSequence(), *checks])
    report = dataset.evaluate_sync(agent, max_concurrency=c.ARGS.concurrency, repeat=c.ARGS.rounds, progress=False)
    Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    return sum(sum(r.value for r in (x.assertions | x.scores).values()) == c.CHECKS for x in report.cases)


c.finish(run)
