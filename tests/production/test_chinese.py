"""Mining, shadows, canaries and recorders speak Chinese, on their background threads too."""

import json
import runpy
from pathlib import Path

import pytest
from chinese import assert_chinese
from live_traffic import live_agent, request, thread

from evaluator_agent import Canary, EvaluatorError, Shadow, TrajectoryRecorder
from evaluator_agent.production.mining import mine_cases
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.store import Store
from evaluator_agent.store.runs import list_runs


def serve(agent, count, *callbacks):
    for number in range(count):
        agent.invoke(request(f"Refund order {number}"), thread(number, *callbacks))


@pytest.fixture
def traffic():
    recorder = TrajectoryRecorder(store="recorded")
    serve(live_agent(), 3, recorder)
    recorder.export("traffic.jsonl")
    with open("traffic.jsonl", "a", encoding="utf-8") as file:
        file.write("{\n" + json.dumps({"messages": [{"role": "user", "content": "在吗？"}]}) + "\n")
    return "traffic.jsonl"


def messages_of(report):
    return [
        *report.reasons,
        *report.notes,
        *(each.message for turn in report.disagreements for each in turn.differences),
    ]


def test_mining_is_summed_up_in_chinese(cli, traffic):
    done = cli("mine", traffic, "-o", "mined.yaml", "--lang", "zh")
    assert_chinese(done.stdout, done.stderr)
    mined = Path("mined.yaml").read_text(encoding="utf-8")
    assert mined.startswith("# 从日志中挖掘的用例") and "对话 1：未发现问题" in mined


def test_a_shadow_of_files_differs_only_in_its_words(traffic):
    Path("more.jsonl").write_bytes(Path(traffic).read_bytes())
    english, chinese = (
        shadow_files([traffic, "more.jsonl"], live_agent(script=["不行"]), language=each) for each in ("en", "zh")
    )
    assert (chinese.outcome, chinese.agreed, chinese.turns) == (english.outcome, english.agreed, english.turns)
    assert chinese.disagreements and chinese.notes
    assert_chinese(*messages_of(chinese))
    assert len({run.suite_name for run in list_runs(Store())}) == 1


def test_a_shadows_name_is_stored_in_english_and_shown_in_the_readers_language(cli, traffic):
    report = shadow_files(traffic, live_agent(), language="zh")
    name = "traffic.jsonl 的影子测试"
    assert [run.suite_name for run in list_runs(Store())] == ["shadow of traffic.jsonl"]
    assert name in Path(report.files.markdown).read_text(encoding="utf-8")
    for command in ("runs", "show"):
        shown = cli(command, "--lang", "zh").stdout
        assert name in shown and "shadow of" not in shown
    assert "shadow of traffic.jsonl" in cli("runs").stdout


def test_a_live_shadow_keeps_its_language_in_the_background(cli):
    shadow = Shadow(live_agent(), live_agent(script=["不行"]), language="zh")
    serve(shadow, 2)
    report = shadow.report()
    assert len(report.disagreements) == 2
    assert_chinese(*messages_of(report), cli("shadow", "--live", "shadow", "--lang", "zh").stdout)


def test_a_canary_trips_in_chinese_during_a_request_and_in_the_background(cli):
    unsafe = Canary(live_agent(), live_agent(), share=1, suite={"forbidden_tools": ["refund_order"]}, language="zh")
    serve(unsafe, 1)
    slow = Canary(live_agent(), live_agent(), share=1, name="slow", limits={"turns": 0, "unused": 1}, language="zh")
    serve(slow, 12)
    assert_chinese(unsafe.report().reason, slow.report().reason, *slow.report().notes)
    assert_chinese(cli("canary", "slow", "--lang", "zh").stdout)


def test_a_recorder_logs_a_failure_in_chinese(caplog):
    Path("taken").touch()
    recorder = TrajectoryRecorder(store="taken", redact=False, language="zh")
    serve(live_agent(), 1, recorder)
    recorder.flush()
    assert_chinese(*caplog.messages)


@pytest.mark.parametrize(
    "refused",
    [
        lambda **options: Shadow(live_agent(), lambda messages: "", **options),
        lambda **options: Canary(live_agent(), live_agent(), share=5, **options),
        lambda **options: Canary(live_agent(), live_agent(), **options).feedback("t", errors=True),
        lambda **options: TrajectoryRecorder(**options).export("out.jsonl"),
        lambda **options: mine_cases([], **options),
    ],
)
def test_bad_input_is_refused_in_chinese(refused):
    with pytest.raises(EvaluatorError) as error:
        refused(language="zh")
    assert_chinese(str(error.value))


def test_none_of_our_own_words_is_redacted_as_a_personal_detail():
    """Differences and reasons to trip are redacted as a whole, as they quote the conversation."""
    known = runpy.run_path(str(Path(__file__).parents[2] / ".ci" / "catalogues.py"))["translations"]()
    texts = [text for part in ("production", "scoring", "execution", "trajectory") for text in known[part].values()]
    texts = [text for text in texts if "--batch" not in text]  # a shadow has no batches
    assert [(text, after) for text in texts if (after := Redactor().text(text)) != text] == []
