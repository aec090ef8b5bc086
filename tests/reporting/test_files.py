import json
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from markdown_it import MarkdownIt

from evaluator_agent import evaluate
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.reporting.files import write_files


def read(path):
    return Path(path).read_text(encoding="utf-8")


def markdown_tokens(report):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(read(report.files.markdown))
    return [token for block in blocks for token in block.children or [block]]


def test_report_json_is_the_report(regressed):
    assert Path(regressed.files.json).read_bytes() == msgspec.json.encode(regressed)
    assert all(Path(path).is_file() for path in json.loads(read(regressed.files.json))["files"].values())


@pytest.mark.parametrize("count", [0, 500, 1001])
def test_report_json_holds_any_number_of_trials(regressed, tmp_path, count):
    report = msgspec.structs.replace(regressed, trials=regressed.trials[:1] * count, notes=["a NUL: \0"])
    write_files(report, None, tmp_path)
    assert (tmp_path / "report.json").read_bytes() == msgspec.json.encode(report)


def test_markdown_gives_the_verdict_then_each_measure(regressed):
    text = read(regressed.files.markdown)
    bluff = next(finding for finding in regressed.trials[0].findings if finding.kind == "bluff")
    in_order = [
        f"{regressed.outcome.capitalize()}: shop",
        "pass rate 100% → 50%",
        "## Causes of failure",
        "| 退款 | broke | 2/2 → 0/2 |",
        "rounds 1, 2",
        f"**bluff, step {bluff.step}:**",
        "**Tool use:**",
        "**Slots:** kept 2",
        "found it 100% · refunded it 0%",
        "By tag",
        "| 物流 | 2 | 100% |",
        "## Trend",
    ]
    places = [text.index(part) for part in in_order]
    assert places == sorted(places)


def test_users_text_stays_text_in_markdown(hostile):
    tokens = markdown_tokens(hostile)
    assert not {token.type for token in tokens} & {"html_inline", "link_open", "image", "fence", "s_open", "em_open"}
    assert all(token.content.startswith(("<details>", "</details>")) for token in tokens if token.type == "html_block")
    assert sum(token.tag == "h1" for token in tokens) == 2
    plain = "".join(token.content for token in tokens if token.type == "text")
    assert "<img src=x onerror=alert(1)>" in plain and "| a | b | `code` **bold**" in plain
    # GitHub would link these anywhere but in a code span.
    assert not any(linked in plain for linked in ("@someone", "#12", "http://", "www."))
    assert read(hostile.files.markdown).replace("\n", "").isprintable()


def test_markdown_fits_a_pull_request_however_much_failed():
    cases = [
        {
            "id": f"{n}-{'长' * 60}",
            "task_description": "Hello",
            "ability_tags": [f"{n}{'签' * 600}"],
            "scenario": f"{n}{'景' * 600}",
            "expected": {"final_contains": ["缺" * 900]},
        }
        for n in range(60)
    ]
    text = read(evaluate(lambda messages: "<" * 5000, cases, rounds=1).files.markdown)
    assert len(text.encode()) < 65_536
    assert "## Failures" in text and "and 40 more" in text


def test_junit_has_a_test_for_each_trial_and_says_why_it_failed(regressed):
    suite = ElementTree.parse(regressed.files.junit).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "0"]
    failures = {test.get("name"): test.find("failure") for test in suite.iter("testcase")}
    assert failures["track#1"] is None
    assert failures["退款#1"].get("message").startswith("bluff, step ")
    assert regressed.trials[0].trace in failures["退款#1"].text


def test_junit_stays_valid_whatever_the_text(hostile):
    tests = list(ElementTree.parse(hostile.files.junit).iter("testcase"))
    assert [test.get("name") for test in tests] == [trial.id for trial in hostile.trials]
    assert "</script>" in tests[0].get("classname") and "\\x1b[2J" in tests[0].get("classname")


def test_junit_is_not_green_when_nothing_was_measured():
    report = evaluate(lambda messages: "Hi", [{"id": "a", "task_description": "Hi", "expected_result": "A greeting"}])
    suite = ElementTree.parse(report.files.junit).find("testsuite")
    assert (suite.get("skipped"), suite.get("errors"), len(suite.findall("testcase/skipped"))) == ("3", "1", 3)
    assert suite.find("testcase/error").get("message") == report.reasons[0]


def test_a_report_can_be_written_elsewhere_without_its_run(regressed, tmp_path):
    report = msgspec.structs.replace(regressed)
    write_files(report, None, Path("copy"))
    assert report.files.html == str(Path("copy/report.html"))
    assert {path.name for path in Path("copy").iterdir()} == {"report.json", "report.md", "junit.xml", "report.html"}

    Path("taken").touch()
    with pytest.raises(EvaluatorError, match=r"taken.*cannot be written"):
        write_files(report, None, Path("taken"))


def test_the_manual_names_every_field(regressed):
    manual = read(Path(__file__).parents[2] / "docs/reference/report.md")
    document = json.loads(read(regressed.files.json))
    trial = document["trials"][0]
    fields = [*document, *document["summary"], *document["measures"], *trial, *trial["findings"][0]]
    assert [field for field in fields if f"`{field}`" not in manual] == []
