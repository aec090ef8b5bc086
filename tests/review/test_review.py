import csv
import json
import re
from pathlib import Path

import pytest
from judging import calling, result, verdict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openpyxl import load_workbook

from evaluator_agent import build_graph, evaluate
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.reporting.content.review import calibration_blocks
from evaluator_agent.review.items import blind_items, review_request, trials_awaiting_rating
from evaluator_agent.review.ratings import RatingRecorder, calibrate, record_ratings
from evaluator_agent.review.sheet import read_sheet, write_sheet
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, load_ratings
from evaluator_agent.testing import ScriptedChatModel

CASES = [{"id": f"case-{n}", "task_description": f"问题 {n}", "expected_result": "回答"} for n in range(50)]


def number_in(text):
    return int(re.search(r"问题 (\d+)", text)[1])


def judges_score(text):
    return 1 + number_in(text) % 5


def judge():
    """It doubts a claim in cases 0 to 2."""

    def script(messages):
        claims = [{"step": 3, "quote": "好的", "supported": False}] if number_in(messages[1].text) < 3 else []
        return verdict(judges_score(messages[1].text), reason="The judge's reason.", claims=claims)

    return ScriptedChatModel(script, model="judge-x")


def agent(messages):
    answer = {"role": "assistant", "content": "好的;=1+1\n@SUM(A1) \x1b[2J"}
    return [calling(("a", "find", {})), result("a", "ok"), answer]


def judged_run(**options):
    report = evaluate(agent, CASES, judge=judge(), rounds=1, **options)
    return find_run(Store(), report.run_id), report.review


def rate(run, queue, rater, score=judges_score):
    items = blind_items(run, trials_awaiting_rating(run, queue, rater))
    record_ratings(run, queue, [{"item": each.item, "rater": rater, "score": score(each.trajectory)} for each in items])
    return calibrate(run, queue)


def test_a_seeded_tenth_is_drawn_and_suspicions_are_kept_apart():
    first, again, other = (judged_run(seed=seed)[1] for seed in (1, 1, 2))
    assert first == again
    assert first.sample != other.sample
    assert len(first.sample) == 5
    assert set(first.suspicions) == {"case-0#1", "case-1#1", "case-2#1"} - set(first.sample)


def test_items_are_blind():
    run, queue = judged_run()
    request = review_request(run, queue)
    assert len(request["items"]) == len(queue.trials)
    assert not re.search(f"case-|judge|suspicion|{run.id}", json.dumps(request["items"]))


def test_people_who_agree_with_the_judge():
    run, queue = judged_run()
    rate(run, queue, "mei")
    found = rate(run, queue, "omar")
    sample = found.sample
    assert (sample.compared, sample.agreement, sample.bias, sample.raters_agree) == (5, 1, 0, 1)
    assert sample.correlation == pytest.approx(1)
    assert (found.suspicions.rated, found.gaps, found.flags) == (len(queue.suspicions), [], [])
    assert trials_awaiting_rating(run, queue, "third") == []


def test_a_third_rater_settles_only_what_two_dispute():
    run, queue = judged_run()
    rate(run, queue, "mei", lambda text: 1)
    assert trials_awaiting_rating(run, queue, "MEI") == []
    disputed = queue.sample[0]
    found = rate(run, queue, "omar", lambda text: 5 if f"case-{number_in(text)}#1" == disputed else 2)
    assert (found.disputed, trials_awaiting_rating(run, queue, "li"), found.sample.rated) == ([disputed], [disputed], 4)
    found = rate(run, queue, "li", lambda text: 4)
    assert (found.disputed, found.sample.rated, found.sample.raters_agree) == ([], 5, 0.8)


def test_a_poor_correlation_is_flagged_with_each_gap():
    run, queue = judged_run()
    found = rate(run, queue, "mei", lambda text: 6 - judges_score(text))
    assert found.sample.correlation == pytest.approx(-1)
    assert "under 0.7" in found.flags[0]
    assert {gap.trial for gap in found.gaps} == {each for each in queue.trials if int(each[5:-2]) % 5 != 2}


def test_drift_is_measured_against_earlier_reviews():
    earlier, unreviewed, latest = judged_run(), judged_run(), judged_run()
    rate(*earlier, "mei")
    found = rate(*latest, "mei", lambda text: 1)
    assert [point.run_id for point in found.drift] == [earlier[0].id, latest[0].id]
    assert "drifted" in found.flags[-1]
    assert calibrate(*unreviewed).sample.agreement is None


def test_a_sheet_opens_in_excel_and_runs_no_formula():
    run, queue = judged_run()
    write_sheet(Path("sheet.csv"), blind_items(run, queue.trials), "=mei")
    text = Path("sheet.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeffitem,") and "问题" in text and "\x1b" not in text
    assert not re.search(r'(^|[,;])"?[=@]', text, re.MULTILINE)
    with pytest.raises(EvaluatorError, match="exists"):
        write_sheet(Path("sheet.csv"), [], "")


@pytest.mark.parametrize(
    "text",
    [
        "item,rater,score,note\nt1,mei,4,太长\nt2,,,\n",
        "Item;Rater;SCORE;Note\r\n\r\nt1;mei;4;太长\r\n;;;\r\n",
        'Review, week 3\nsep=\t\nnote\tscore \titem\trater\textra\n"太长"\t 4\tt1\tmei\tx\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_sheets_as_people_save_them(text, encoding):
    Path("sheet.csv").write_bytes(text.encode(encoding))
    assert [(e.item, e.rater, e.score, e.note) for e in read_sheet(Path("sheet.csv"), None)] == [
        ("t1", "mei", "4", "太长")
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{b},mei,6,", "row 3: the score is '6'"),
        ("{b},mei,4.5,", "row 3: the score is '4.5'"),
        ("t0000,mei,4,", "row 3: run .* has no item 't0000'"),
        ("{a},Mei,1,", "row 3: .* a second, different score"),
        ('{b},mei,4,"unclosed\n{b},omar,4,', "row 3: .* quotation marks"),
        ("{b},mei,4,5,more", "row 3 has more cells"),
        ("{b},omar,4,\n{b},,4,", "row 4: no rater"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_stored(rows, message):
    run, queue = judged_run()
    a, b, *_ = (each.item for each in blind_items(run, queue.trials))
    Path("sheet.csv").write_bytes(f"item,rater,score,note\n{a},mei,4.0,\n{rows.format(a=a, b=b)}\n".encode("gbk"))
    with pytest.raises(EvaluatorError, match=message):
        RatingRecorder(run, queue).record(read_sheet(Path("sheet.csv"), None))
    assert load_ratings(run) == []


def test_a_workbook_keeps_text_as_text_and_takes_all_three_scores():
    run, queue = judged_run()
    write_sheet(Path("sheet.xlsx"), blind_items(run, queue.trials), "=mei")
    book = load_workbook("sheet.xlsx")
    rows = list(book["Ratings"].iter_rows(min_row=2))
    assert {(row[1].value, row[1].data_type) for row in rows} == {("=mei", "s")}
    assert "好的;=1+1" in rows[0][-1].value
    judged = next(iter(run.results().values())).opinion.scores
    for row in rows:
        row[2].value, row[3].value, row[4].value = judges_score(row[-1].value), judged.process, judged.efficiency - 3
    book.save("sheet.xlsx")
    RatingRecorder(run, queue).record(read_sheet(Path("sheet.xlsx"), None))
    found = calibrate(run, queue)
    assert (found.sample.agreement, found.process.agreement, found.efficiency.bias) == (1, 1, 3)
    assert {gap.dimension for gap in found.gaps} == {"efficiency"}
    assert len(found.flags) == 1 and "efficiency" in found.flags[0]
    assert "Efficiency, in the sample" in str(calibration_blocks(found))


@pytest.mark.parametrize(("scores", "message"), [("4,9", "process is '9'"), (",4", "the score is ''")])
def test_a_process_score_is_checked_and_needs_a_correctness_score(scores, message):
    run, queue = judged_run()
    Path("sheet.csv").write_text(f"item,score,process\n{next(blind_items(run, queue.trials)).item},{scores}\n")
    with pytest.raises(EvaluatorError, match=f"row 2: {message}"):
        RatingRecorder(run, queue).record(read_sheet(Path("sheet.csv"), "mei"))


def test_the_scale_after_an_export_is_wrapped_as_chinese(cli):
    run, _ = judged_run()
    shown = cli("review", run.id, "--export", "sheet.csv", "--lang", "zh").stdout
    assert "5 分" in shown
    assert not re.search(r"\d *\n分", shown)


def test_the_command_in_the_terminal_and_through_a_sheet(cli):
    run, queue = judged_run()
    typed = cli("review", "--rater", "mei", "--json", input="nine\n4 5\n４ 太长\ns\n3 - 2 slow\n2 3 missing\nq\n")
    assert json.loads(typed.stdout)["raters"] == ["mei"]
    assert [(each.score, each.process, each.efficiency, each.note) for each in load_ratings(run)] == [
        (4, None, None, "太长"),
        (3, None, 2, "slow"),
        (2, None, None, "3 missing"),
    ]
    assert "问题" in typed.stderr and not re.search("case-|judge-x|reason|\x1b", typed.stderr)

    assert cli("review", run.id, "--export", "omar.csv").returncode == 0
    with open("omar.csv", encoding="utf-8-sig", newline="") as file:
        rows = [f"{row['item']};{6 - judges_score(row['trajectory'])}" for row in csv.DictReader(file)]
    Path("omar.csv").write_text("\n".join(["item;score", *rows]), encoding="utf-8")
    imported = cli("review", run.id, "--import", "omar.csv", "--rater", "omar")
    assert (len(rows), imported.returncode) == (len(queue.trials), 0)
    assert "under 0.7" in imported.stdout
    written = json.loads(Path(run.report().files.json).read_text(encoding="utf-8"))
    assert written["review"]["calibration"]["raters"] == ["mei", "omar"]


def test_a_graph_pauses_for_review_and_resumes():
    model = judge()
    graph = build_graph(agent=agent, judge=model, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    Path("suite.json").write_text(json.dumps(CASES), encoding="utf-8")
    items = graph.invoke({"suite": "suite.json", "rounds": 1, "review": True}, thread)["__interrupt__"][0].value[
        "items"
    ]
    ratings = [{"item": each["item"], "rater": "mei", "score": judges_score(each["trajectory"])} for each in items]
    done = graph.invoke(Command(resume=ratings), thread)
    assert find_run(Store(), done["run_id"]).report().review.calibration.sample.agreement == 1
    assert len(model.prompts) == len(CASES)
