"""A skill is linted, checked and evaluated in Chinese, and the language changes nothing else."""

import json
import re
from pathlib import Path

import pytest
from model_server import Failure

from evaluator_agent import EvaluatorError, evaluate_skill
from evaluator_agent.skills.sandbox import find_sandbox
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.testing import ScriptedChatModel, call

BOTH_WAYS = pytest.mark.parametrize(("first", "second"), [("en", "zh"), ("zh", "en")])
OPEN = call("activate_skill", name="units")
SAYS_120 = {"type": "contains", "value": "120"}
NEAR_MISS = {"id": "near", "prompt": "世界杯谁赢了？", "should_trigger": False}


def is_chinese(text):
    return bool(re.search("[一-鿿]", text))


def english_in(text):
    """Three words in a row, other than in code or in a command to type."""
    prose = re.sub(r"`[^`]*`|apt install \S+|evaluator-agent \S+", "", text)
    return re.findall(r"(?<![\w./-])[A-Za-z]+(?:,? [A-Za-z]+){2,}", prose)


def cases(count, *assertions):
    return [{"id": n, "prompt": f"第 {n} 杯面粉有多重？", "assertions": assertions or [SAYS_120]} for n in range(count)]


def follow_skill(messages):
    if messages[-1].type == "tool":
        return messages[-1].text.splitlines()[0]
    return OPEN if "<name>units</name>" in messages[0].text else "不知道。"


def evaluate(folder, script=follow_skill, **options):
    return evaluate_skill(folder, ScriptedChatModel(script), **{"rounds": 1, "draft": False} | options)


@pytest.fixture
def units(write_skill):
    def write(body="一杯面粉重 120 克。", **parts):
        return write_skill(description="换算杯和克。", body=body, **parts)

    return write


def test_lint_speaks_chinese_and_finds_the_same_problems(cli, write_skill):
    faulty = {
        "bare": {"SKILL.md": "正文"},
        "unclosed": {"SKILL.md": "---\nname: unclosed\n"},
        "yaml": {"SKILL.md": "---\nname: yaml\ndescription: 换算\n- 一\n---\n"},
        "gbk": {"SKILL.md": "---\nname: 换算\n---\n".encode("gbk")},
        "sloppy": {"SKILL.md": "\ufeff---\nname: A_b\ndescription: 用途: <换算>\nlicence: x\n---\n[表](gone.md)\n"},
        "json": {"evals/evals.json": '{"evals": [}'},
        "suite": {"evals/evals.yaml": "cases:\n  - id: a\n    task_descripton: 称重\n"},
        "entries": {"evals/evals.json": json.dumps([{}, {"prompt": "称重", "files": ["gone.csv"], "colour": 1}])},
    }
    for name, files in faulty.items():
        write_skill(name, files=files)
    printed = cli("skill", "skills", "--lint", "--lang", "zh")
    assert printed.returncode == 1 and "8 个技能中有 4 个可以加载。" in printed.stdout
    assert english_in(printed.stdout) == []

    def places(language):
        skills = json.loads(cli("skill", "skills", "--lint", "--json", "--lang", language).stdout)["skills"]
        return [[{**each, "message": None} for each in skill["problems"]] for skill in skills]

    assert all(found := places("zh")) and found == places("en")


@pytest.mark.parametrize("sandboxed", [True, False])
def test_check_speaks_chinese(cli, units, request, sandboxed):
    if not sandboxed:
        request.getfixturevalue("no_sandbox")
    elif find_sandbox() is None:
        pytest.skip("no sandbox works here")
    needs = {"pip": ["scales"], "programs": ["bash", "weigh"], "env": ["SCALE_TOKEN"], "hosts": ["scales.example"]}
    folder = units(
        "Search the web. 再称重。", files={"evals/evals.yaml": json.dumps({"environment": needs, "cases": []})}
    )
    printed = cli("skill", str(folder), "--check", "--host", "codex", "--lang", "zh")
    assert printed.returncode == 2
    assert "缺失     pip      scales" in printed.stdout and "联网搜索" in printed.stdout
    assert ("就绪     程序     bash" if sandboxed else "本机没有可用的沙箱") in printed.stdout
    assert english_in(printed.stdout) == []


def test_an_evaluation_speaks_chinese(units, write_skill):
    named = {"id": "named", "prompt": "用 units 技能称重。", "assertions": [SAYS_120, {"type": "tastes_good"}]}
    write_skill("other", description="别的。", cases=[{"id": "o", "prompt": "做点别的。", "should_trigger": True}])
    folder, stages = units(cases=[*cases(5), named, NEAR_MISS]), []
    report = evaluate(folder, library="skills", language="zh", on_stage=stages.append)
    assert report.skill.verdict == "helps" and report.reasons[0].startswith("units 有帮助：在 5 个用例上")
    assert "正在运行 units（无技能）" in stages
    grading = json.loads(Path(report.skill.grading, "eval-1/without_skill/run-1/grading.json").read_bytes())
    evidence = [each["evidence"] for each in grading["expectations"]]
    said = [*stages, *report.reasons, *report.notes, *evidence, *(each.message for each in report.skill.problems)]
    assert all(map(is_chinese, said)) and english_in("\n".join(said)) == []


def test_the_command_prints_an_evaluation_in_chinese(cli, model_server, units):
    model_server.reply = lambda request: "不知道。"
    folder = units(cases=[*cases(2), NEAR_MISS])
    printed = cli("skill", str(folder), "--model", "small", "--rounds", "1", "--no-draft", "--lang", "zh")
    assert "没有触发任何技能" in printed.stdout
    assert english_in(printed.stdout + printed.stderr) == []


def test_a_providers_failure_is_told_in_chinese(model_server, units):
    model_server.reply = lambda request: Failure(401, "密钥无效")
    report = evaluate_skill(units(cases=cases(1)), "small", rounds=1, draft=False, language="zh")
    assert report.outcome == "not_measured" and english_in("\n".join(report.reasons)) == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"rounds": 0}, "必须是大于 0 的数"), ({"host": "codx"}, "不是宿主"), ({"against": "gone"}, "gone 不是目录")],
)
def test_bad_input_is_refused_in_chinese(units, options, expected):
    with pytest.raises(EvaluatorError, match=expected):
        evaluate(units(cases=cases(1)), language="zh", **options)


def test_the_model_the_judge_and_the_trajectory_stay_english(write_skill, no_sandbox):
    checks = [{"type": "file_contains", "path": "a.pdf", "value": "120"}, {"type": "file_exists", "path": "b.txt"}]
    folder = write_skill(cases=[{"id": 0, "prompt": "Weigh a cup.", "assertions": [*checks, "States the weight"]}])
    steps = [
        call("activate_skill", name="unit"),
        call("read_file", path="gone.txt"),
        call("execute", command="ls"),
        call("write_file", path="a.pdf", content="120"),
        "It is 120 g.",
    ]
    verdict = json.dumps({"correctness": 5, "process": 4, "efficiency": 4, "reason": "Compared."})
    model, judge = ScriptedChatModel(steps), ScriptedChatModel(lambda messages: verdict)
    report = evaluate_skill(folder, model, judge=judge, rounds=1, draft=False, language="zh")
    trace = str(list(find_run(Store(), report.run_id).trajectories()))
    assert "Did you mean" in trace and "install bubblewrap" in trace and "The file is broken" in trace
    assert judge.prompts and not is_chinese(f"{trace}{model.prompts}{[each[-1] for each in judge.prompts]}")
    assert all(is_chinese(finding.message) for finding in report.trials[0].findings)
    grading = Path(report.skill.grading, "eval-0/with_skill/run-1/grading.json").read_text(encoding="utf-8")
    assert "无法检查 a.pdf：文件已损坏" in grading and "没有生成文件 b.txt。" in grading


@BOTH_WAYS
def test_a_baseline_serves_an_evaluation_in_the_other_language(cli, units, first, second):
    untimed = {"gate": {"max_efficiency_loss": 10_000}}  # a busy machine must not fail the gate
    files = {"evals/evals.json": json.dumps({"evals": cases(12)} | untimed)}
    evaluate(units(files=files), language=first)
    assert cli("baseline", "v1", "--lang", first).returncode == 0
    same = evaluate("skills/units", baseline="v1", language=second)
    assert not same.skill.problems
    assert (same.outcome, same.gate.outcome, same.gate.left_out) == ("passed", "passed", [])
    worse = evaluate(units("一杯面粉重 200 克。", files=files), baseline="v1", language=second)
    assert (worse.outcome, worse.gate.outcome) == ("failed", "failed")


@BOTH_WAYS
def test_an_evaluation_is_resumed_in_the_other_language(units, first, second):
    folder = units(cases=cases(5))
    begun = evaluate(folder, language=first)
    model = ScriptedChatModel(follow_skill)
    report = evaluate_skill(folder, model, resume=True, language=second)
    assert (report.run_id, report.skill.verdict, model.prompts) == (begun.run_id, "helps", [])
    assert is_chinese(report.reasons[0]) == (second == "zh")
