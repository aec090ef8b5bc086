"""DeepEval. Stock: three GEval, default cache. Tuned: one judge call on a shared HTTP client, cache off."""

import asyncio

import common as c
from deepeval import evaluate
from deepeval.evaluate.configs import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import BaseMetric, GEval, PatternMatchMetric, ToolCorrectnessMetric
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase, ToolCall
from deepeval.test_case import SingleTurnParams as P
from openai import DefaultAsyncHttpxClient
from pydantic import Field, create_model
from work import NEEDLE

agent = c.make_agent()
model = OpenAIModel(
    c.JUDGE, base_url=c.BASE_URL, **({"async_http_client": DefaultAsyncHttpxClient()} if c.ARGS.tuned else {})
)
Verdict = create_model(
    "Verdict", reason=(str, ...), **{k: (float, Field(description=v)) for k, v in c.CRITERIA.items()}
)


class OneCallJudge(BaseMetric):
    __name__ = "judge"

    def __init__(self) -> None:
        self.threshold = 0.5

    def measure(self, test_case: LLMTestCase, *args, **kwargs) -> float:
        raise NotImplementedError

    async def a_measure(self, test_case: LLMTestCase, *args, **kwargs) -> float:
        steps = [c.Step(tool=t.name, args=t.input_parameters, result=t.output) for t in test_case.tools_called]
        outcome: c.Outcome = {"answer": test_case.actual_output, "steps": steps}
        prompt = c.judge_prompt(test_case.input, outcome | {"dialogue": test_case.context} if c.REPLAY else outcome)
        verdict, _ = await model.a_generate(prompt, Verdict)
        self.score_breakdown = verdict.model_dump(exclude={"reason"})
        self.reason, self.score = verdict.reason, min(self.score_breakdown.values())
        self.success = self.score >= self.threshold
        return self.score

    def is_successful(self) -> bool:
        return self.success


async def test_cases() -> list[LLMTestCase]:
    slots = asyncio.Semaphore(c.ARGS.concurrency)

    async def one(i: int) -> LLMTestCase:
        asked = c.question(i % c.ARGS.n)
        async with slots:
            outcome = await agent(asked)
        called = [ToolCall(name=s["tool"], input_parameters=s["args"], output=s["result"]) for s in outcome["steps"]]
        expected = [ToolCall(name=name) for name in c.expected_tools(asked)]
        return LLMTestCase(
            input=asked,
            actual_output=outcome["answer"],
            context=outcome.get("dialogue"),
            tools_called=called,
            expected_tools=expected,
        )

    return await asyncio.gather(*map(one, range(c.TOTAL)))


def run() -> int:
    if not c.JUDGED:
        checks = [] if c.REPLAY else [PatternMatchMetric(f".*{NEEDLE}.*")]
    elif c.ARGS.tuned:
        checks = [OneCallJudge()]
    else:
        params = [P.INPUT, P.ACTUAL_OUTPUT, P.TOOLS_CALLED]
        checks = [GEval(name, params, evaluation_steps=[rubric], model=model) for name, rubric in c.CRITERIA.items()]
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    result = evaluate(
        loop.run_until_complete(test_cases()),
        [ToolCorrectnessMetric(should_exact_match=True, model=model), *checks],
        async_config=AsyncConfig(max_concurrent=c.ARGS.concurrency),
        display_config=DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False),
        cache_config=CacheConfig(write_cache=not c.ARGS.tuned, use_cache=False),
    )
    return sum(r.success for r in result.test_results)


c.finish(run)
