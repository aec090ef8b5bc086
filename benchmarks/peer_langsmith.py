"""LangSmith aevaluate, no upload, with agentevals and openevals. Stock: three judges. Tuned: one, evaluators untraced.

It saves nothing locally, so rows are written to a JSONL file at the end.
"""

import asyncio
import json
import uuid

import common as c
from agentevals.trajectory.match import create_async_trajectory_match_evaluator
from langsmith import Client, aevaluate, tracing_context
from langsmith.schemas import Example
from work import NEEDLE

agent = c.make_agent()
match = create_async_trajectory_match_evaluator(trajectory_match_mode="strict", tool_args_match_mode="ignore")


def as_messages(tools: list[str]) -> list[dict]:
    return [
        {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": t, "arguments": "{}"}}]}
        for t in tools
    ]


async def target(inputs: dict) -> dict:
    # Without this, a LangChain target still posts its traces to the endpoint despite upload_results=False.
    with tracing_context(enabled=False):
        return await agent(inputs["question"])


async def tool_sequence(inputs: dict, outputs: dict) -> dict:
    if c.ARGS.tuned:
        return {"key": "tools", "score": c.right_tools(inputs["question"], outputs)}
    expected = as_messages(c.expected_tools(inputs["question"]))
    return await match(outputs=as_messages([s["tool"] for s in outputs["steps"]]), reference_outputs=expected)


async def contains(outputs: dict) -> bool:
    return NEEDLE in outputs["answer"]


checks = [] if c.REPLAY else [contains]
if c.JUDGED:
    from openai import AsyncOpenAI
    from openevals.llm import create_async_llm_as_judge

    client = AsyncOpenAI()
    prompt = "\nTask: {inputs}\nRun: {outputs}"

    async def one_call_judge(inputs: dict, outputs: dict) -> list[dict]:
        messages = [{"role": "user", "content": c.judge_prompt(inputs["question"], outputs)}]
        reply = await client.chat.completions.create(
            model=c.JUDGE, messages=messages, response_format=c.RESPONSE_FORMAT
        )
        verdict = json.loads(reply.choices[0].message.content)
        return [{"key": k, "score": verdict[k], "comment": verdict["reason"]} for k in c.CRITERIA]

    def stock_judge(name: str):
        judge = create_async_llm_as_judge(
            prompt=c.CRITERIA[name] + prompt, feedback_key=name, judge=client, model=c.JUDGE
        )

        async def evaluator(inputs: dict, outputs: dict) -> dict:
            return await judge(inputs=inputs, outputs=outputs)

        return evaluator

    checks = [one_call_judge] if c.ARGS.tuned else [stock_judge(name) for name in c.CRITERIA]


async def run() -> int:
    dataset = uuid.uuid4()
    data = [Example(id=uuid.uuid4(), dataset_id=dataset, inputs={"question": c.question(i)}) for i in range(c.ARGS.n)]
    results = await aevaluate(
        target,
        data=data,
        evaluators=[tool_sequence, *checks],
        max_concurrency=c.ARGS.concurrency,
        num_repetitions=c.ARGS.rounds,
        upload_results=False,
        disable_evaluator_tracing=c.ARGS.tuned,
        client=Client(auto_batch_tracing=False, info={}),
    )
    passed = 0
    with open("results.jsonl", "w") as out:
        async for row in results:
            scores = {r.key: r.score for r in row["evaluation_results"]["results"]}
            out.write(
                json.dumps({"inputs": row["example"].inputs, "outputs": row["run"].outputs, "scores": scores}) + "\n"
            )
            passed += sum(s or 0 for s in scores.values()) == c.CHECKS
    return passed


c.finish(lambda: asyncio.run(run()))
