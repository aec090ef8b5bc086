"""A run speaks the language that it is asked for, and the language changes nothing else."""

import asyncio
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from model_server import GOOD_VERDICT
from shop_agents import case, write_project

from evaluator_agent import EvaluatorError, aevaluate, build_graph, evaluate, score
from evaluator_agent.testing import ScriptedChatModel, call

NO_JUDGE = {
    "en": "No judge was named, so only the checks and the verifier ran.",
    "zh": "未指定裁判，只运行了检查项和核查器。",
}
CASES = [{"id": f"c{n}", "task_description": "Where is it?", "expected": {"final_contains": "way"}} for n in range(12)]
BOTH_WAYS = pytest.mark.parametrize(("first", "second"), [("en", "zh"), ("zh", "en")])


def is_chinese(text):
    return bool(re.search("[一-鿿]", text))


def right(messages):
    return "On its way."


@tool
def refund(amount: int) -> str:
    """Refund an order."""
    return "Done."


def test_two_evaluations_at_once_keep_their_languages():
    async def both():
        met = asyncio.Barrier(2)

        async def agent(messages):
            await met.wait()
            return "On its way."

        runs = (aevaluate(agent, CASES[:3], rounds=1, concurrency=1, language=each) for each in NO_JUDGE)
        return await asyncio.gather(*runs)

    for language, report in zip(NO_JUDGE, asyncio.run(both()), strict=True):
        assert NO_JUDGE[language] in report.notes
        assert {is_chinese(note) for note in report.notes} == {language == "zh"}
    assert NO_JUDGE["en"] in evaluate(right, CASES[:1]).notes


@pytest.mark.parametrize(
    ("refused", "expected"),
    [
        (lambda **options: evaluate(right, CASES, rounds=0, **options), "必须是不小于 1 的整数"),
        (lambda **options: evaluate(right, CASES, review=True, **options), "只有直接调用图"),
        (lambda **options: evaluate(right, CASES, baseline="v9", **options), "没有名为“v9”的基线"),
        (lambda **options: evaluate(lambda: "", CASES, **options), "必须只接受一个参数"),
        (lambda **options: score([], **options), "没有可评分的内容"),
        (lambda **options: build_graph().invoke({"round": 1, **options}), "没有“round”这个选项"),
        (lambda **options: build_graph().invoke(options), "未指定测试集"),
    ],
)
def test_bad_input_is_refused_in_chinese(refused, expected):
    with pytest.raises(EvaluatorError, match=expected):
        refused(language="zh")


def test_an_unknown_language_is_refused():
    with pytest.raises(EvaluatorError, match="no language 'fr'"):
        evaluate(right, CASES, language="fr")


def test_a_paused_run_keeps_its_language_and_the_next_on_its_thread_does_not():
    write_project("def agent(messages): return 'Fine.'", [case()])
    thread = {"configurable": {"thread_id": "nightly"}}
    build_graph().invoke({"suite": "suite.json", "language": "zh"}, thread, interrupt_before=["verify"])
    files = build_graph().invoke(None, thread)["files"]
    assert NO_JUDGE["zh"] in Path(files["json"]).read_text(encoding="utf-8")

    files = build_graph().invoke({"suite": "suite.json"}, thread)["files"]
    assert NO_JUDGE["en"] in Path(files["json"]).read_text(encoding="utf-8")


@BOTH_WAYS
def test_a_run_is_resumed_in_the_other_language(first, second):
    write_project("def agent(messages): return 'Fine.'", [case("a"), case("b")], rounds=1)
    begun = build_graph().invoke({"suite": "suite.json", "language": first}, interrupt_before=["report"])
    report = evaluate(None, "suite.json", resume=True, language=second)
    assert (report.run_id, report.outcome, len(report.trials)) == (begun["run_id"], "passed", 2)
    assert NO_JUDGE[second] in report.notes


def test_a_run_that_is_resumed_with_no_language_takes_the_environments():
    write_project("def agent(messages): return 'Fine.'", [case()])
    build_graph().invoke({"suite": "suite.json", "language": "zh"}, interrupt_before=["report"])
    assert NO_JUDGE["en"] in evaluate(None, "suite.json", resume=True).notes


@BOTH_WAYS
def test_a_baseline_serves_a_run_in_the_other_language(cli, model_server, first, second):
    model_server.reply = lambda request: GOOD_VERDICT
    evaluate(right, CASES, rounds=2, judge="judge", language=first)
    assert cli("baseline", "v1", "--export", "v1.json", env={"EVALUATOR_LANG": first}).returncode == 0
    asked = len(model_server.requests)

    for baseline in ("v1", "v1.json"):
        for language in (first, second):
            options = {"rounds": 2, "judge": "judge", "baseline": baseline, "language": language}
            same = evaluate(right, CASES, **options)
            assert (same.outcome, same.gate.left_out) == ("passed", [])
    assert len(model_server.requests) == 2 * asked > 0  # once for each language, in which it gives its reasons
    for baseline in ("v1", "v1.json"):
        worse = evaluate(lambda messages: "Lost.", CASES, rounds=2, judge="judge", baseline=baseline, language=second)
        assert (worse.outcome, worse.gate.changes[0].standing) == ("failed", "failed")


def test_a_worker_process_speaks_the_runs_language():
    write_project("def agent(): return 'Fine.'", [case()])
    with pytest.raises(EvaluatorError, match="必须只接受一个参数"):
        evaluate(None, "suite.json", workers=1, language="zh")
    write_project("def agent(messages): return (word for word in 'ab')", [case()])
    report = evaluate(None, "suite.json", workers=1, language="zh")
    assert "智能体返回了 generator。把各个片段拼起来" in report.reasons[0]


def test_a_dask_worker_speaks_the_runs_language():
    distributed = pytest.importorskip("distributed")
    write_project("import os\nos._exit(7)", [case()])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=1, scheduler_port=0, processes=False, protocol="tcp", **options) as cluster:
        report = evaluate(None, "suite.json", scheduler=cluster.scheduler_address, language="zh")
    assert "工作进程在加载智能体时退出，退出码 7。" in report.reasons[0]


@pytest.mark.parametrize(
    "policy",
    [
        {"forbidden_tools": ["refund"]},
        {"real_tools": "all", "tools": {"refund": {"allowed_args": {"amount": 5}}}},
        {"real_tools": "all", "faults": [{"first_calls": 1}]},
        {},
    ],
)
def test_the_agent_and_the_trajectory_stay_english(policy):
    model = ScriptedChatModel([call("refund", amount=900), "On its way."])
    report = evaluate(create_agent(model, [refund]), {"cases": CASES[:1], **policy}, rounds=1, language="zh")
    steps = Path(report.trials[0].trace).read_text(encoding="utf-8")
    assert re.search("was stopped|is unavailable", steps)
    assert not is_chinese(str(model.prompts))
    if policy:
        assert not is_chinese(steps)
    else:
        assert "未覆盖的工具：refund" in report.reasons[0]
