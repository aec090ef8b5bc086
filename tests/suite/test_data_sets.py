import csv
import json
from pathlib import Path

import pytest
from judging import calling, result, verdict
from openpyxl import Workbook

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.skills.cases import read_cases
from evaluator_agent.skills.loading import read_skill
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.testing import ScriptedChatModel


def write(name, content, encoding="utf-8"):
    if not isinstance(content, str):
        records = content if name.endswith(".jsonl") else [content]
        content = "".join(json.dumps(record) + "\n" for record in records)
    Path(name).write_text(content, encoding=encoding)
    return name


def cases(name, content, **columns):
    return load_suite(write(name, content), columns=columns).cases


def statuses(report):
    return [trial.status for trial in report.trials]


def capitals(messages):
    return "Lima" if "Peru" in messages[-1]["content"] else "Bergen"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,question,answer\n1,Peru?,Lima\n,Total,\n"),
        ("a.csv", "客服测试集\n\n序号;问题（必填）;模型回答;参考答案\n1;Peru?;Quito;Lima\n2;;;\n"),
        ("a.TSV", "User Input\tanswer\tGround-Truth\nPeru?\tQuito\tLima\n"),
        ("a.csv", "input_question,output_answer\nPeru?,Lima\n"),
        ("a.csv", 'inputs,outputs\n"{""question"": ""Peru?""}","{""answer"": ""Lima""}"\n'),
        ("a.jsonl", [{"id": "1", "question": "Peru?", "answer": "Lima"}]),
        ("a.jsonl", [{"query": "Peru?", "response": "Lima"}]),
        ("a.jsonl", [{"input": [{"role": "user", "content": "Peru?"}], "target": ["Lima"]}]),
        ("a.jsonl", [{"instruction": "Peru?", "input": "", "output": "Lima"}]),
        ("a.jsonl", [{"messages": [{"role": "user", "content": "Peru?"}, {"role": "assistant", "content": "Lima"}]}]),
        ("a.jsonl", [{"inputs": {"question": "Peru?"}, "outputs": {"answer": "Lima"}, "metadata": None}]),
        ("a.json", [{"inputs": {"country": "Peru?"}, "outputs": {"city": "Lima"}}]),
        (
            "a.json",
            {
                "examples": [
                    {
                        "inputs": {"messages": [{"type": "human", "data": {"content": "Peru?"}}]},
                        "outputs": {"messages": [["user", "Peru?"], {"type": "ai", "content": "Lima"}]},
                    }
                ]
            },
        ),
        ("a.yaml", "- {question: Peru?, expected: Lima}"),
    ],
)
def test_a_question_and_its_reference_answer(name, content):
    (case,) = cases(name, content)
    assert (case.task_description, case.expected_result, case.history) == ("Peru?", "Lima", ())
    write("SKILL.md", "---\nname: capitals\ndescription: Names capitals.\n---\nName it.\n")
    assert [each.task_description for each in read_cases(read_skill("."), [Path(name)]).tasks] == ["Peru?"]


def test_a_sheet_from_chinese_excel():
    text = "编号,类别,难度,问题,标准答案,预期工具,必须包含,context\r\n"
    text += 'T1,退货、售后,简单,怎么退货？,七天内,find，refund,"1,200 元；七天",政策\r\n'
    (case,) = load_suite(write("a.csv", text, "gbk")).cases
    assert (case.id, case.ability_tags, case.difficulty, case.context) == ("T1", ("退货", "售后"), "easy", None)
    assert dict(case.checks()) == {"tools_called": ("find", "refund"), "final_contains": ("1,200 元", "七天")}
    assert case.metadata == {"类别": "退货、售后", "难度": "简单", "context": "政策"}


def test_the_agent_is_given_choices_and_earlier_messages():
    rows = [{"system": "Be brief.", "history": [["Hi", "Hello"]], "query": "2+2?", "choices": [3, 4], "answer": 0}]
    (case,) = cases("a.jsonl", rows)
    assert [message["role"] for message in case.history] == ["system", "user", "assistant"]
    assert (case.task_description, case.expected_result) == ("2+2?\nA. 3\nB. 4", "0")
    assert cases("a.jsonl", [*rows, {"messages": [["user", "3+3?"]]}])[1].task_description == "3+3?"
    assert cases("a.csv", "question,A,B,answer\n2+2?,3,4,B\n")[0].task_description == case.task_description


def test_every_worksheet_of_questions_is_read_through_a_suite():
    book = Workbook()
    book.active.append(["Fill in the next two sheets."])
    for name in ("Peru", "Norway"):
        book.create_sheet(name).append(["Land", "Stadt"])
        book[name].append([name, 1.0])
    book.save("a.xlsx")
    suite = {"cases": "*.xlsx", "columns": {"task_description": "Capital of {{land}}?", "final_contains": "Stadt"}}
    found = [(case.task_description, *case.expected.final_contains) for case in load_suite(suite).cases]
    assert found == [("Capital of Peru?", "1"), ("Capital of Norway?", "1")]


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row.split())
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_worksheet_that_explains_the_columns_holds_no_cases():
    legend = ["字段 说明", "问题 用户的原话", "答案 供评分参考", "类别 任选"]
    file = workbook(说明=legend, 题库=["问题 答案 类别", "秘鲁的首都？ 利马 地理"])
    assert [case.task_description for case in load_suite(file).cases] == ["秘鲁的首都？"]


def test_a_worksheet_of_answers_is_not_dropped_for_the_name_of_its_question_column():
    file = workbook(first=["question answer", "Peru? Lima"], second=["content answer", "Norway? Oslo"])
    with pytest.raises(EvaluatorError, match=r"\[second\].*content, answer.*hide it"):
        load_suite(file)


def test_a_list_is_read_from_a_file_named_as_json_lines():
    [case] = cases("a.jsonl", json.dumps([{"question": "Peru?", "answer": "Lima"}], indent=2))
    assert (case.task_description, case.expected_result) == ("Peru?", "Lima")


def test_promptfoos_assertions_are_kept_under_a_header_in_capitals():
    assert [*cases("a.csv", "QUESTION,__EXPECTED\nPeru?,contains: Lima\n")[0].checks()] == [
        ("final_contains", ("Lima",))
    ]


@pytest.mark.parametrize("cell", ["policy-12; kb/a.md", '"[""policy-12"", ""kb/a.md""]"'])
def test_a_cell_may_list_several_relevant_documents(cell):
    [case] = cases("a.csv", f"Question,Relevant Documents\nReturns?,{cell}\n")
    assert case.metadata == {"relevant_documents": ["policy-12", "kb/a.md"]}


def test_ids_outlast_inserted_rows_and_corrected_answers():
    before = cases("a.csv", "序号,question,answer\n1,Capital of Peru?,Quito\n2,same,x\n3,same,y\n")
    after = cases("a.csv", "序号,question,answer\n1,new,z\n2,same,y\n3,Capital\xa0of Peru？,Lima\n4,same,x\n5,same,x\n")
    assert before[0].id.startswith("capital-of-peru-")
    assert [case.id for case in before] == [after[at].id for at in (2, 3, 1)]


@pytest.mark.parametrize(("number", "columns"), [("序号", {}), ("No.", {}), ("", {}), ("id", {"id": ""})])
def test_a_baseline_pairs_after_rows_are_renumbered(number, columns):
    def run(questions, **options):
        write("a.csv", f"{number},question,answer\n" + "".join(f"{n},{each},ok\n" for n, each in enumerate(questions)))
        return evaluate(lambda messages: "ok", "a.csv", columns=columns | {"final_contains": "answer"}, **options)

    assert run("wxyz", baseline=run("xyz").run_id).outcome == "passed"


@pytest.mark.parametrize(
    ("cases", "advised"), [("[a.csv]", True), ("[{id: a, task_description: Peru, expected_result: Lima}]", False)]
)
def test_a_column_is_advised_only_for_reference_answers_from_a_data_set(cases, advised):
    write("a.csv", "question,answer\nPeru?,Lima\n")
    notes = " ".join(evaluate(capitals, write("suite.yaml", f"cases: {cases}"), rounds=1).notes)
    assert ("--judge" in notes, "--column" in notes) == (True, advised)


def test_reference_answers_pass_only_when_they_are_compared(cli):
    write("a.csv", "question,answer\nPeru?,Lima\nNorway?,Oslo\n")
    report = evaluate(capitals, "a.csv", rounds=1)
    assert (report.outcome, statuses(report)) == ("not_measured", ["unscored", "unscored"])
    assert all(any(option in note for note in report.notes) for option in ("--judge", "--column"))
    judge = ScriptedChatModel(lambda messages: verdict(5 if "Expected result: Lima" in messages[1].text else 1))
    assert statuses(evaluate(capitals, "a.csv", rounds=1, judge=judge)) == ["passed", "failed"]
    write("agent.py", "def agent(messages): return 'Lima'")
    done = cli("run", "a.csv", "--agent=agent.py:agent", "--rounds=1", "--column", "final_contains=answer", "--json")
    assert [trial["status"] for trial in json.loads(done.stdout)["trials"]] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.csv", "Land,Stadt\na,b\n", {}, "columns are: Land, Stadt.* --column task_description=Land"),
        ("a.jsonl", [{"land": "a"}], {}, "columns are: land.* --column task_description=land"),
        ("a.csv", "question,prompt\na,b\n", {}, "Several columns .* --column task_description=question"),
        ("a.csv", "question,reference,gold\na,b,c\n", {}, "Several columns .* --column expected_result=reference"),
        ("a.csv", "question,Good answers\na,b\n", {}, "--column 'expected_result=Good answers'"),
        ("a.jsonl", [{"inputs": {"x": 1, "y": 2}}], {}, "--column state=inputs"),
        ("a.csv", "question\na\n", {"expected_result": "gold"}, "no column 'gold'.* question"),
        ("a.csv", "question,code\na,x.py:f\n", {"python": "code"}, "cannot fill 'python'"),
        ("a.csv", "question,answer\na,b\n\n,c\n", {}, "row 4: This row has nothing"),
        ("a.jsonl", '{"question": "a"}\n\n{"qestion": "b"}\n', {}, "a.jsonl:3: This row has nothing"),
        ("a.csv", "question,answer\na,#REF!\n", {}, "row 2: .* #REF!"),
        ("a.csv", "id,question\n1,a\n1,b\n", {}, "row 3: .*Duplicate id: a.csv, row 2 .* --column id="),
        ("a.csv", "question,max_seconds\na,soon\n", {}, "row 2: .*max_seconds: This takes a number"),
        ("a.csv", "question,answer\n", {}, "has no cases"),
        (
            "a.jsonl",
            [{"input": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]}],
            {},
            "more than text",
        ),
        ("a.jsonl", [{"id": "a", "task_descripton": "b"}], {}, "Did you mean 'task_description'"),
        ("a.yaml", "- {id: a, task_description: b}", {"id": "x"}, "no sheet or data set"),
        ("a.csv", "q,__expected\na,similar(0.8):b\n", {}, "row 2: .* 'similar' cannot be acted on"),
        ("a.csv", "q,__expected\na,javascript: true\n", {}, "'javascript' cannot"),
        ("a.csv", "q,__expected\na,not-is-sql\n", {}, "'not-is-sql' cannot"),
        ("a.csv", "q,__expected\na,contains:file://x.txt\n", {}, "file://x.txt cannot"),
        ("a.csv", "q,__expected\na,contains:{{q | upper}}\n", {}, "upper}} cannot"),
        ("a.csv", "q,__expected,__threshold\na,b,0.5\n", {}, "__threshold cannot"),
        ("a.yaml", "- {vars: {q: a}, assert: [{type: equals, value: b, transform: x}]}", {}, "'transform'"),
        ("a.json", {"eval_cases": [{"eval_id": "a"}]}, {}, "eval case 1: The key 'conversation'"),
        (
            "a.json",
            {
                "evalCases": [
                    {"evalId": "a", "conversation": [{"userContent": {"parts": [{"inlineData": {"data": "x"}}]}}]}
                ]
            },
            {},
            "'inline_data' cannot",
        ),
    ],
)
def test_refusals_name_the_cause(name, content, columns, message):
    with pytest.raises(EvaluatorError, match=message):
        cases(name, content, **columns)


def test_promptfoo_assertions_pass_and_fail_as_they_do_there():
    answers = {  # one that passes, and one that fails
        "Lima (Peru)": ("Lima (Peru)", "It is Lima (Peru)"),
        "Note: x": ("Note: x", "x"),
        "contains: Lima": ("In Lima.", "In lima."),
        "not-contains:Lima": ("Oslo", "Lima"),
        "icontains:lima": ("LIMA", "Oslo"),
        "not-icontains:lima": ("Oslo", "so\nLIMA"),
        "contains-all:a1,b2": ("b2 a1", "a1"),
        "icontains-all:x,y": ("Y\nX", "X"),
        "contains-any:x, y": ("y", "z"),
        "not-contains-any:x,y": ("z", "y"),
        "not-contains-all:x,y": ("x", "x y"),
        "starts-with:Yes": ("Yes, so", "So, Yes"),
        r"regex:^\d+$": ("12", "12a"),
        "not-equals:No": ("Not so", "No"),
        "is-json": ('{"a": 1}', "{a}"),
    }
    with open("a.csv", "w", newline="") as file:
        rows = [(answer, check) for check, pair in answers.items() for answer in pair]
        csv.writer(file).writerows([("body", "__expected"), *rows])
    report = evaluate(lambda messages: messages[-1]["content"], "a.csv", rounds=1)
    assert statuses(report) == ["passed", "failed"] * len(answers)


def test_promptfoos_other_columns():
    header = "name,question,__expected1,__expected2,__description,__prefix,__metadata:tags[]\n"
    (case,) = cases("a.csv", header + 'Bob,Hi,grade:Greets {{name}},latency(1500),Greeting,Oh.,"a,b"\n')
    assert (case.name, case.task_description, case.metadata) == (
        "Greeting",
        "Oh. Hi",
        {"name": "Bob", "tags": ["a", "b"]},
    )
    assert case.checks() == [("rubric", ("Greets Bob",)), ("max_seconds", 1.5)]


def invocation(parcel, steps=None):
    return {
        "invocation_id": "x",
        "user_content": {"role": "user", "parts": [{"text": f"Where is {parcel}?", "inline_data": None}]},
        "final_response": {"parts": [{"text": "Hmm", "thought": True}, {"text": "At the depot."}]},
        "intermediate_data": steps or {"tool_uses": [{"id": None, "name": "track", "args": {"parcel": parcel}}]},
    }


def test_an_adk_eval_set_expects_its_calls_and_no_others():
    def agent(messages):
        call = calling((f"c{len(messages)}", "track", {"parcel": "4471"}))
        return [call, result(f"c{len(messages)}", "at the depot"), {"role": "assistant", "content": "At the depot."}]

    events = [{"author": "a", "content": {"parts": [{"functionCall": {"name": "track", "args": {"parcel": "4471"}}}]}}]
    conversations = [
        [invocation("4471")],
        [invocation("5582")],
        [invocation("4471", {"tool_uses": []})],
        [invocation("4471"), invocation("4471", {"invocationEvents": events})],
        [invocation("4471"), invocation("5582")],
    ]
    written = [{"eval_id": f"c{number}", "conversation": each} for number, each in enumerate(conversations)]
    write("a.evalset.json", {"eval_set_id": "a", "eval_cases": written})
    assert statuses(evaluate(agent, "a.evalset.json", rounds=1)) == ["passed", "failed", "failed", "passed", "failed"]
    conversations[3][0]["final_response"] = {"parts": [{"text": "It is lost."}]}
    other = write("b.evalset.json", {"eval_cases": written[3:4]})
    assert statuses(evaluate(agent, other, rounds=1)) == ["unscored"]
    case = load_suite("a.evalset.json").cases[3]
    assert case.expected_result == "At the depot." and "At the depot." in case.turns[0].expected.rubric[0]


def test_adks_older_form_and_its_scenarios():
    turn = {
        "query": "Go",
        "expected_tool_use": [{"tool_name": "find", "tool_input": {"n": {"$gt": 1}}}],
        "reference": "Ok",
    }
    (case,) = cases("dice.test.json", [turn, turn])
    assert (case.id, case.turns[1].expected.calls[0].args) == ("dice", {"n": {"$exactly": {"$gt": 1}}})
    (case,) = cases("a.json", [{"name": "x", "data": [turn], "initial_session": {"state": {"userName": "Mei"}}}])
    assert (case.id, case.state, case.expected_result) == ("x", {"userName": "Mei"}, "Ok")
    scenario = {"starting_prompt": "Hi", "conversation_plan": "Ask for a refund."}
    (case,) = cases("a.json", {"eval_cases": [{"eval_id": "s", "conversation_scenario": scenario}]})
    assert "Hi" in case.user.goal and "refund" in case.user.goal


def tracking(reply):
    return lambda messages: [calling(("c", "track", {})), result("c", "depot"), {"role": "assistant", "content": reply}]


ADK_TURN = {"query": "Where?", "expected_tool_use": [{"tool_name": "track"}], "reference": "At the depot."}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "question,expected_tools,answer\nWhere?,track,At the depot.\n"), ("a.test.json", [ADK_TURN])],
)
def test_the_right_calls_do_not_pass_a_wrong_answer(name, content):
    def status(reply, **options):
        return statuses(evaluate(tracking(reply), write(name, content), rounds=1, **options))

    assert status("Not at the depot.") == ["unscored"]
    assert status("at the  depot") == ["passed"]
    assert status("In our depot.", judge=ScriptedChatModel(verdict(5))) == ["passed"]
    ignored = {"expected_result": ""}
    assert status("No idea.", columns=ignored) == ["passed"]


def test_a_check_of_the_answer_stands_in_for_the_reference_but_not_for_an_assertion():
    sheet = "question,must_contain,answer\nWhere?,depot,At the depot.\n"
    assert statuses(evaluate(tracking("In our depot."), write("a.csv", sheet), rounds=1)) == ["passed"]
    sheet = "question,__expected1,__expected2\nWhere?,contains: depot,factuality: It is at the depot\n"
    assert statuses(evaluate(tracking("It left the depot."), write("a.csv", sheet), rounds=1)) == ["unscored"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [{"input": {"question": "Peru?"}, "expectedOutput": {"answer": "Lima"}}]),
        ("a.jsonl", [{"inputs": {"question": "Peru?"}, "expectations": {"expected_response": "Lima"}}]),
        ("a.jsonl", [{"id": 1, "question": "Peru?", "answer": "Lima", "tools": ["atlas"]}]),
        ("a.json", {"version": 2, "questions": [{"question": "Peru?", "answer": "Lima"}]}),
    ],
)
def test_wrappers_are_not_sent_to_the_agent(name, content):
    (case,) = cases(name, content)
    assert (case.task_description, case.expected_result) == ("Peru?", "Lima")


def test_a_sheet_in_big5():
    (case,) = load_suite(write("a.csv", "question,answer\n怎麼退貨？,七天內可以退貨\n", "big5")).cases
    assert case.task_description == "怎麼退貨？"


def test_a_decimal_comma_is_not_taken_for_the_separator():
    with pytest.raises(EvaluatorError, match="The columns are: Frage, Antwort"):
        cases("a.csv", "Frage;Antwort\nWie hoch?;1,5 m\n")


def length(case, trajectory):
    return len(trajectory.answer)


def evaluator(outputs):
    return len(outputs)


@pytest.mark.parametrize(
    ("before", "after", "column", "changed"),
    [
        (None, None, "owner", False),
        (evaluator, evaluator, "owner", False),
        (None, length, "owner", False),
        (length, length, "owner", True),
        (evaluator, evaluator, "relevant_documents", True),
    ],
)
def test_an_edited_cell_changes_a_case_only_if_something_can_read_it(before, after, column, changed):
    def run(metric, cell, **options):
        write("a.csv", f"id,question,must_contain,{column}\na,Peru?,Lima,{cell}\nb,Peru!,Lima,x\n")
        return evaluate(capitals, {"cases": "a.csv", "metrics": {"m": metric} if metric else {}}, rounds=1, **options)

    run(before, "Ann")
    assert bool(run(after, "Bo", baseline="latest").gate.left_out) == changed
