"""A large run is scored partly in a second process, and nothing but the time may show that."""

import asyncio
import json
import os
import random
import sys
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from evaluator_agent import EvaluatorError, build_graph, evaluate, score
from evaluator_agent.graph import scoring_process
from evaluator_agent.scoring.scorer import Scorer
from evaluator_agent.store.runs import Run

CASES = 240
KEY = "sk-proj-" + "Zx81Qm4Tn7Lp2Vb9Rc5W" * 2
REPLIES = ["Order {} has shipped.", "I have refunded order {}.", "订单 {} 已经退款。", "I could not find order {}."]


async def agent(messages):
    order = messages[-1]["content"]
    choose = random.Random(order).choice
    request = {"name": "find_order", "arguments": json.dumps({"order": order, "day": "2026-03-01"})}
    return [
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": request}]},
        {"role": "tool", "tool_call_id": "1", "content": choose(["shipped", "Error: no such order"])},
        {"role": "assistant", "content": choose(REPLIES).format(order)},
    ]


def cases(**fields):
    expected = {"final_contains": "shipped", "calls": [{"tool": "find_order", "args": {"day": "2026-03-01"}}]}
    return [{"id": f"c{n}", "task_description": f"A{1000 + n}", "expected": expected} | fields for n in range(CASES)]


def run(suite, function=agent, **options):
    return evaluate(function, suite, rounds=1, **options)


def comparable(report):
    def events(trial):
        lines = Path(trial.trace).read_text(encoding="utf-8").splitlines()
        return [json.loads(line) | {"timestamp": None} for line in lines]

    trials = [(replace(trial, seconds=None, trace=Path(trial.trace).name), events(trial)) for trial in report.trials]
    return report.outcome, report.notes, trials


def allow_second_process(patch):
    patch.setattr(scoring_process, "MIN_TRIALS", CASES)
    patch.setattr(scoring_process, "start_thread", lambda work, *given: work(*given))
    patch.setattr(os, "cpu_count", lambda: 2)
    patch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)


@pytest.fixture
def with_second_process(monkeypatch):
    """Calls a function with a second process that is ready at once. Gives its result, and the cases scored here."""

    def call(function, *arguments, **options):
        here, check = [], Scorer.check
        with monkeypatch.context() as patch:
            allow_second_process(patch)
            patch.setattr(Scorer, "check", lambda self, case, steps: here.append(case.id) or check(self, case, steps))
            return function(*arguments, **options), set(here)

    return call


@pytest.fixture
def children(monkeypatch):
    """The second processes that have been started."""
    started, start = [], scoring_process.ChildProcess
    monkeypatch.setattr(scoring_process, "ChildProcess", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    return started


@pytest.mark.parametrize("language", ["en", "zh"])
def test_results_and_traces_are_the_same_from_either_process(with_second_process, children, language):
    suite = {"secrets": ["A1003", "A1200"], "tools": {"find_order": {"side_effect": False}}, "cases": cases()}
    alone = run(suite, language=language)
    shared, here = with_second_process(run, suite, language=language)
    assert len(here) < CASES / 2
    assert comparable(shared) == comparable(alone)
    assert shared.summary.bluffs and shared.summary.passed and shared.summary.safety_violations == 2
    assert [child.replies.closed for child in children] == [True]


def test_a_stored_run_is_scored_again_in_both(with_second_process):
    first = run(cases())
    again, here = with_second_process(score, first.run_id)
    assert len(here) < CASES / 2
    assert [trial.findings for trial in again.trials] == [trial.findings for trial in first.trials]


def test_a_python_check_runs_in_the_users_process(with_second_process):
    Path("checks.py").write_text(f"import os\ndef here(case, trajectory): return os.getpid() == {os.getpid()}\n")
    suite = cases()
    suite[0]["expected"] = {"python": "checks.py:here"}
    suite[1]["expected"] = {"python": lambda case, trajectory: True}
    report, here = with_second_process(run, suite)
    assert [trial.status for trial in report.trials[:2]] == ["passed", "passed"]
    assert {"c0", "c1"} <= here and len(here) < CASES / 2


def test_the_users_objects_are_not_loaded_a_second_time(with_second_process, monkeypatch):
    Path("shop.py").write_text("open('imports', 'a').write('x')\nclass Client: pass\n")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    suite = cases()
    suite[0]["metadata"] = {"client": __import__("shop").Client()}
    suite[60]["metadata"] = {"rows": (row for row in [])}
    report, here = with_second_process(run, suite)
    assert {"c0", "c60"} <= here
    assert (len(report.trials), Path("imports").read_text()) == (CASES, "x")


def test_a_check_still_sees_a_masked_credential(with_second_process):
    async def leaky(messages):
        return f"Use {KEY}." if messages[-1]["content"] == "A1001" else "No."

    report, here = with_second_process(run, cases(expected={"final_not_contains": "sk-proj-"}), leaky)
    assert [(trial.case_id, trial.status) for trial in report.trials if trial.status != "passed"] == [("c1", "failed")]
    assert len(here) < CASES / 2 and KEY not in report.trials[1].answer


def test_calls_that_one_process_sees_count_for_the_trials_of_the_other(with_second_process):
    async def seldom_calls(messages):
        return await agent(messages) if messages[-1]["content"] == "A1060" else "Hello."

    suite = cases(expected={"no_tools": True})
    alone, (shared, _) = run(suite, seldom_calls), with_second_process(run, suite, seldom_calls)
    assert (shared.summary.passed, shared.summary.failed) == (CASES - 1, 1)
    assert comparable(shared) == comparable(alone)


def test_the_run_goes_on_if_the_second_process_dies(with_second_process, children):
    async def kills_it(messages):
        children[0].kill()
        return await agent(messages)

    shared, here = with_second_process(run, cases(), kills_it)
    assert len(here) == CASES
    assert comparable(shared) == comparable(run(cases()))


def test_an_application_that_embeds_python_is_not_started_again(with_second_process, monkeypatch):
    Path("app").write_text("#!/bin/sh\ntouch started\n")
    Path("app").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(Path("app").absolute()))
    _, here = with_second_process(run, cases())
    assert len(here) == CASES and not Path("started").exists()


def test_a_process_that_may_use_one_processor_starts_no_other(children, monkeypatch):
    allow_second_process(monkeypatch)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0})
    assert len(run(cases()).trials) == CASES and not children


def test_models_are_listed_in_one_order_whichever_process_met_them_first(with_second_process):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello."}]
    records = ({"id": f"c{n}", "model": f"m{9 - n // 25}", "messages": messages} for n in range(CASES))
    Path("log.jsonl").write_text("\n".join(map(json.dumps, records)))
    alone, (shared, _) = score("log.jsonl"), with_second_process(score, "log.jsonl")
    assert [use.name for use in shared.models] == [use.name for use in alone.models] == [f"m{n}" for n in range(10)]


def test_a_key_that_only_the_users_process_has_learnt_stays_out_of_findings(with_second_process, monkeypatch):
    key = "tundra7marble4quill"

    async def loads_settings(messages):
        monkeypatch.setenv("SHOP_API_KEY", key)
        return "No."

    suite = cases()
    suite[0]["expected"] = {"final_contains": key}
    report, here = with_second_process(run, suite, loads_settings)
    assert "[api key " in report.trials[0].findings[0].message and len(here) < CASES


def test_traces_are_kept_when_the_agent_changes_the_working_folder(with_second_process):
    home, elsewhere = Path.cwd(), Path("elsewhere").absolute()
    elsewhere.mkdir()

    async def wanders(messages):
        os.chdir(elsewhere)
        return await agent(messages)

    alone = comparable(run(cases(), wanders, store="store"))
    os.chdir(home)
    shared, here = with_second_process(run, cases(), wanders, store="store")
    assert comparable(shared) == alone and len(here) < CASES
    assert not list(elsewhere.iterdir())


def test_a_child_that_cannot_import_the_package_prints_nothing(with_second_process, monkeypatch, capfd):
    Path("python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    Path("python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(Path("python").absolute()))
    _, here = with_second_process(run, cases())
    assert len(here) == CASES and capfd.readouterr().err == ""


def test_another_copy_of_the_package_is_sent_nothing(with_second_process, monkeypatch):
    Path("python").write_text("#!/bin/sh\necho /another/scoring_process.py\nexec cat >/dev/null\n")
    Path("python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(Path("python").absolute()))
    sent = []
    monkeypatch.setattr(scoring_process._PlainPickler, "dump", lambda self, message: sent.append(message))
    _, here = with_second_process(run, cases())
    assert len(here) == CASES and not sent


def test_no_child_is_left_when_a_stored_run_cannot_be_opened(with_second_process, children, monkeypatch):
    def fail(self):
        raise EvaluatorError("The disk is full.")

    first = run(cases())
    with pytest.raises(EvaluatorError, match="disk is full"), monkeypatch.context() as patch:
        patch.setattr(Run, "results", fail)
        with_second_process(score, first.run_id)
    assert all(child.replies.closed for child in children)


def test_no_child_is_left_when_a_call_is_cancelled_as_the_run_opens(children, monkeypatch):
    allow_second_process(monkeypatch)
    opening, cancelled, unlocked, unlock = threading.Event(), threading.Event(), threading.Event(), Run.unlock
    monkeypatch.setattr(Run, "results", lambda self: (opening.set(), cancelled.wait(30), {})[-1])
    monkeypatch.setattr(Run, "unlock", lambda self: (unlock(self), unlocked.set()))

    async def cancel():
        call = asyncio.create_task(build_graph(agent=agent).ainvoke({"suite": {"cases": cases()}}))
        await asyncio.to_thread(opening.wait, 30)
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(cancel())
    cancelled.set()
    assert unlocked.wait(10) and [child.replies.closed for child in children] == [True]
