"""Inspect AI. Stock: three model_graded_qa, default logging. Tuned: one judge call, no realtime log, one flush."""

import json

import common as c
from inspect_ai import Epochs, Task, eval, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageTool,
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.scorer import Score, Target, accuracy, includes, mean, model_graded_qa, scorer
from inspect_ai.solver import Generate, TaskState, solver
from inspect_ai.tool import ToolCall
from inspect_ai.util import JSONSchema
from work import NEEDLE

agent = c.make_agent()


@solver
def run_agent():
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        outcome = await agent(state.input_text)
        for k, step in enumerate(outcome["steps"]):
            call = ToolCall(str(k), step["tool"], step["args"])
            state.messages.append(ChatMessageAssistant(content="", tool_calls=[call]))
            state.messages.append(ChatMessageTool(content=step["result"], tool_call_id=call.id, function=call.function))
        state.metadata["dialogue"] = outcome.get("dialogue")
        state.output = ModelOutput.from_content("agent", outcome["answer"])
        state.messages.append(state.output.message)
        return state

    return solve


def outcome_of(state: TaskState) -> c.Outcome:
    calls = [call for m in state.messages if m.role == "assistant" for call in m.tool_calls or []]
    results = [m.text for m in state.messages if m.role == "tool"]
    steps = [c.Step(tool=call.function, args=call.arguments, result=r) for call, r in zip(calls, results, strict=False)]
    outcome: c.Outcome = {"answer": state.output.completion, "steps": steps}
    return outcome | {"dialogue": state.metadata["dialogue"]} if c.REPLAY else outcome


@scorer(metrics=[accuracy()])
def tool_sequence():
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=c.right_tools(state.input_text, outcome_of(state)))

    return score


@scorer(metrics={name: [mean()] for name in c.CRITERIA})
def one_call_judge():
    config = GenerateConfig(response_schema=ResponseSchema(name="Verdict", json_schema=JSONSchema(**c.SCHEMA)))

    async def score(state: TaskState, target: Target) -> Score:
        reply = await get_model().generate(c.judge_prompt(state.input_text, outcome_of(state)), config=config)
        verdict = json.loads(reply.completion)
        return Score(explanation=verdict.pop("reason"), value=verdict)

    return score


@task
def bench() -> Task:
    if not c.JUDGED:
        scorers = [] if c.REPLAY else [includes()]
    elif c.ARGS.tuned:
        scorers = [one_call_judge()]
    else:
        scorers = [
            model_graded_qa(include_history=True, instructions=f"{rubric} End with 'GRADE: C' or 'GRADE: I'.")
            for rubric in c.CRITERIA.values()
        ]
    samples = [Sample(id=i + 1, input=c.question(i), target=NEEDLE) for i in range(c.ARGS.n)]
    return Task(samples, solver=run_agent(), scorer=[tool_sequence(), *scorers], epochs=Epochs(c.ARGS.rounds))


def run() -> int:
    options = {
        "log_dir": "logs",
        "display": "none",
        "max_samples": c.ARGS.concurrency,
        "max_connections": c.ARGS.concurrency,
    }
    if c.ARGS.tuned:
        options |= {"log_realtime": False, "log_buffer": c.TOTAL, "score_display": False, "ctl_server": False}
    (log,) = eval(bench(), model=f"openai-api/stub/{c.JUDGE}" if c.JUDGED else "none", **options)
    assert log.status == "success", log.error
    perfect = all(m.value == 1 for s in log.results.scores for k, m in s.metrics.items() if k != "stderr")
    return log.results.completed_samples * perfect


if __name__ == "__main__":
    c.finish(run)
