import json
import re
from pathlib import Path

from evaluator_agent import evaluate
from evaluator_agent.audit.auditing import audit_suite


def english_in(path):
    """The comments, strings and sentences that have several words and no Chinese. `# judge:` is a setting."""
    text = Path(path).read_text(encoding="utf-8")
    texts = re.findall(r'(?m)# (?!judge:).*|"[^"\n]*"|(?:^|: )[A-Z][a-z]+ .*', text)
    return [each for each in texts if each.isascii() and re.search("[a-z] [a-z]", each)]


def test_the_chinese_starter_passes_as_it_is_and_no_useless_agent_does(cli):
    assert "已生成 suite.yaml 和 agent.py" in cli("init", "--lang", "zh").stdout
    assert english_in("suite.yaml") + english_in("agent.py") == []
    report = evaluate(None, "suite.yaml")
    assert (report.outcome, report.summary.passed) == ("passed", 9)
    assert [finding for trial in report.trials for finding in trial.findings] == []
    assert audit_suite("suite.yaml").weak == []


def test_the_chinese_suite_for_a_project_runs_as_it_is(cli):
    cli("init", "shop")
    Path("langgraph.json").write_text(json.dumps({"graphs": {"shop": "shop/agent.py:graph"}}))
    cli("init", "--lang", "zh")
    assert "请替换成工具的返回内容" in Path("suite.yaml").read_text(encoding="utf-8")
    assert evaluate(None, "suite.yaml").outcome == "passed"
