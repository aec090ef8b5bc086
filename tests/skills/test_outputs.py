"""The judge and the checks read the files that a trial made."""

import json
import sys
from io import BytesIO
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from evaluator_agent import evaluate_skill, score
from evaluator_agent.skills.documents import read_document
from evaluator_agent.testing import ScriptedChatModel
from tests import documents

PASS = {"correctness": 5, "process": 5, "efficiency": 5, "reason": "Fine.", "statements": [{"number": 1, "met": True}]}


@pytest.fixture
def evaluate(write_skill):
    def run(files, expected, **options):
        suite = {"cases": [{"id": "a", "task_description": "Go.", "expected": expected, "should_trigger": False}]}
        folder = write_skill(files={"evals/evals.yaml": json.dumps(suite)})
        return evaluate_skill(folder, documents.maker(files), **{"rounds": 1, "draft": False} | options)

    return run


def recording_judge(asked, **fields):
    return ScriptedChatModel(lambda messages: asked.append(messages[-1]) or json.dumps(PASS | fields))


def read(name, content, **limits):
    Path(name).write_bytes(content)
    return read_document(Path(name).resolve(), **limits)


def test_the_judge_and_the_checks_read_each_format(evaluate):
    files = {
        "a.pdf": documents.pdf("Invoice 42"),
        "b.docx": documents.word("亲爱的 Ada", cells=["Tea", "3.50"], footer="Page foot"),
        "c.xlsx": documents.excel(A77=19, B77="=A77*2"),
        "d.pptx": documents.powerpoint("Roadmap", notes="Speak slowly"),
    }
    wanted = {"a.pdf": "Invoice 42", "b.docx": ["亲爱的", "3.50", "foot"], "c.xlsx": "19", "*.pptx": "slowly"}
    expected = {"file_contains": wanted, "file_not_contains": {"a.pdf": "page 1"}, "rubric": "It is complete."}
    report = evaluate(files, expected, judge=recording_judge(asked := []))
    assert report.trials[0].status == "passed"
    for text in ("Invoice 42", "Tea\t| 3.50", "A77: 19\tB77: [not calculated] =A77*2", "Roadmap", "Speak slowly"):
        assert text in asked[0].text


def test_files_that_cannot_be_read_say_why():
    with ZipFile(bomb := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a", "w") as entry:
        entry.writelines([bytes(1_000_000)] * 201)
    assert "unpacks to more than" in read("bomb.docx", bomb.getvalue()).problem
    assert "password" in read("locked.pdf", documents.pdf("Secret", password="x")).problem
    assert "no text" in read("scan.pdf", documents.pdf("")).problem
    assert "too long" in read("slow.pdf", documents.pdf("Hi"), seconds=0).problem
    huge = read("huge.xlsx", documents.excel(**{f"A{n}": "word " * 6000 for n in range(1, 80)}))
    assert "only its beginning" in huge.problem
    assert "word word" in huge.text


def test_a_broken_file_passes_neither_a_check_nor_the_judge(evaluate):
    files = {"out.xlsx": b"PK not a workbook", "make.py": "print(1)"}
    (trial,) = evaluate(files, {"file_not_contains": {"out.xlsx": "#REF!"}}).trials
    assert trial.status == "failed"
    assert "broken" in trial.findings[0].message

    (trial,) = evaluate(files, {"rubric": "No cell has an error."}, judge=recording_judge(asked := [])).trials
    assert trial.status == "unscored"
    assert "out.xlsx (The file is broken" in trial.opinion.error
    assert "The file is broken" in asked[0].text


@pytest.mark.parametrize(
    ("statement", "reply", "status"),
    [
        ("The bars are blue.", {}, "unscored"),
        ("It is pretty.", {"needs_files": True}, "unscored"),
        ("The notes name the source.", {}, "passed"),
    ],
)
def test_a_statement_about_an_image_is_not_passed_blind(evaluate, statement, reply, status):
    files = {"out.png": documents.png("blue"), "notes.md": "Source: sales"}
    (trial,) = evaluate(files, {"rubric": statement}, judge=recording_judge(asked := [], **reply)).trials
    assert trial.status == status
    assert status == "passed" or "--judge-images" in trial.opinion.error
    assert "You cannot see" in asked[0].content


def test_a_verdict_is_shared_only_by_trials_with_the_same_work(evaluate):
    works, noise = iter([("42", "blue"), ("42", "blue"), ("43", "blue"), ("42", "red")]), count()

    def files():
        (total, colour), stamp = next(works), "x" * 50 * next(noise)
        return {"a.pdf": documents.pdf(total, title=stamp), "b.png": documents.png(colour, comment=stamp)}

    judge = recording_judge(asked := [])
    report = evaluate(files, {"rubric": "The chart is blue."}, judge=judge, judge_images=True, rounds=4)
    assert [trial.status for trial in report.trials] == ["passed"] * 4
    assert [[block["type"] for block in each.content] for each in asked] == [["text", "image_url"]] * 3


def test_scoring_again_and_batch_files_have_the_outputs(evaluate):
    files = {"a.pdf": documents.pdf("Invoice 42"), "b.png": documents.png("blue")}
    first = evaluate(files, {"rubric": "The chart is blue."}, judge=recording_judge(asked := []), judge_images=True)
    again = score(first.run_id, judge=recording_judge(asked))
    assert asked[1].content == asked[0].content
    assert [Path(each).read_bytes() for each in again.trials[0].outputs] == list(files.values())

    score(first.run_id, judge="any-model", batch_out="requests.jsonl")
    assert json.loads(Path("requests.jsonl").read_bytes())["body"]["messages"][1]["content"] == asked[0].content


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf8_is_kept(evaluate):
    (trial,) = evaluate({"caf\udce9.txt": "Menu"}, {"file_contains": {"*.txt": "Menu"}}).trials
    assert (trial.status, [Path(each).name for each in trial.outputs]) == ("passed", ["caf?.txt"])
