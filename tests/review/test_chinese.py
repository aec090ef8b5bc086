"""Review in Chinese, and sheets that pass between the languages."""

import csv
import io

import pytest
from openpyxl import load_workbook
from rich.cells import cell_len
from rich.console import Console

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent._util.language import use_language
from evaluator_agent.review.items import SCALE, blind_items, review_request
from evaluator_agent.review.ratings import RatingRecorder
from evaluator_agent.review.sheet import read_sheet, write_sheet
from evaluator_agent.review.terminal import ask_for_ratings
from evaluator_agent.scoring.judge.prompt import CORRECTNESS, EFFICIENCY, PROCESS
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, load_ratings
from evaluator_agent.testing import ScriptedChatModel


@pytest.fixture
def reviewed():
    judge = ScriptedChatModel('{"correctness": 5, "process": 5, "efficiency": 5, "reason": "很好"}')
    cases = [{"id": "问候", "task_description": "你好", "expected_result": "礼貌地回应"}]
    report = evaluate(lambda messages: "你好", cases, judge=judge, rounds=1)
    return find_run(Store(), report.run_id), report.review


def export(reviewed, path, language):
    run, queue = reviewed
    with use_language(language):
        write_sheet(path, blind_items(run, queue.trials), "小梅")


def fill_in(path, *cells):
    """Writes the cells into the first item's row, from its score on."""
    if path.suffix == ".xlsx":
        book = load_workbook(path)
        for column, text in enumerate(cells, 3):
            book.worksheets[0].cell(2, column, text)
        book.save(path)
        return
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    row[2 : 2 + len(cells)] = cells
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, row])


def test_raters_are_given_the_rubric_of_the_judge():
    assert all(part in SCALE for part in (CORRECTNESS, PROCESS, EFFICIENCY))


def test_the_headers_and_the_rubric_are_in_chinese(reviewed, tmp_path):
    export(reviewed, path := tmp_path / "评审.xlsx", "zh")
    (header, row), scale = (list(sheet.values) for sheet in load_workbook(path))
    assert header == ("条目", "评审人", "评分", "过程", "效率", "说明", "预期", "轨迹")
    assert row[6].splitlines() == ["预期结果：礼貌地回应", "看不到这个智能体的工具调用，不要因此扣分。"]
    assert scale[0][0].startswith("给正确性打分：5 分")
    with use_language("zh"):
        assert review_request(*reviewed)["instructions"].startswith(scale[0][0])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(("exported", "imported"), [("zh", "en"), ("en", "zh"), ("zh", "zh")])
def test_a_sheet_is_read_in_either_language(reviewed, tmp_path, suffix, exported, imported):
    export(reviewed, path := tmp_path / f"sheet{suffix}", exported)
    fill_in(path, "4", "3", "2", "还行")
    with use_language(imported):
        RatingRecorder(*reviewed).record(read_sheet(path, None))
    (rating,) = load_ratings(reviewed[0])
    assert (rating.rater, rating.score, rating.process, rating.efficiency, rating.note) == ("小梅", 4, 3, 2, "还行")


def test_a_bad_score_is_refused_in_chinese(reviewed, tmp_path):
    export(reviewed, path := tmp_path / "sheet.csv", "en")
    fill_in(path, "4", "很好")
    with use_language("zh"), pytest.raises(EvaluatorError, match=r"过程的分数是“很好”.*没有保存任何评分"):
        RatingRecorder(*reviewed).record(read_sheet(path, None))


def test_a_column_named_in_both_languages_is_refused(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("条目,评分,score\nt1,4,2\n", encoding="utf-8")
    with pytest.raises(EvaluatorError, match="two 'score' columns"):
        read_sheet(path, "mei")


def test_the_terminal_asks_in_chinese_and_fills_its_lines(reviewed, monkeypatch):
    run, queue = reviewed
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("４　还行\n".encode())))
    console = Console(file=io.StringIO(), width=80, color_system=None)
    with use_language("zh"):
        ask_for_ratings(console, RatingRecorder(run, queue), blind_items(run, queue.trials), 1, "小梅")
    lines = console.file.getvalue().splitlines()
    assert lines[0].startswith("评审人：小梅。给正确性打分") and lines[-1].endswith("q 退出）：")
    assert all(74 <= cell_len(line) <= 80 for line in lines[:3])
    assert [(each.score, each.note) for each in load_ratings(run)] == [(4, "还行")]
