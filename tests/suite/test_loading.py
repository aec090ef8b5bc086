import json
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from evaluator_agent._util.references import resolve
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.assertions import ExpectedCall
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Case, Suite

A = {"id": "a", "task_description": "你好"}
B = {"id": "b", "task_description": "Hello"}


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def ids(suite):
    return [case.id for case in suite.cases]


def one_case(fields):
    return load_suite(write("suite.yaml", f"- id: a\n  task_description: hi\n  {fields}")).cases[0]


FILES = {
    "s.yaml": "cases:\n  - id: a\n    task_description: 你好\n  - {id: b, task_description: Hello}\n",
    "s.yml": "---\n- id: a\n  task_description: 你好\n- id: b\n  task_description: Hello\n---\n",
    "s.json": json.dumps({"$schema": "suite.schema.json", "cases": [A, B]}, indent="\t"),
    "s.JSON": json.dumps([A, B]),
    "s.jsonl": f"{json.dumps(A)}\n{json.dumps(B)}",
    "s.Json": f"{json.dumps(A)}\n{json.dumps(B)}\n",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n\r\n")])
def test_every_format_reads_alike_however_it_was_saved(name, saved):
    assert load_suite(write(name, saved(FILES[name]))) == Suite(name="s", cases=[Case(**A), Case(**B)])


@pytest.mark.parametrize("source", [[A, B], (Case(**A), B), {"cases": [A, B]}, Suite(cases=[A, B])])
def test_python_data_is_a_suite(source):
    assert load_suite(source) == Suite(cases=[A, B])


def test_cases_come_from_paths_globs_and_the_suite_itself():
    write("evals/more/2.jsonl", json.dumps(B))
    write("evals/more/1.yaml", json.dumps({"cases": [A]}))
    write("evals/[one].yaml", "id: c\ntask_description: hi")
    path = write("evals/suite.yaml", "cases: ['[one].yaml', {id: d, turns: hi}, more/*, '**/*.yaml']")
    assert ids(load_suite(path)) == ["c", "d", "a", "b"]
    assert ids(load_suite({"cases": "evals/more/2.jsonl"})) == ["b"]


def test_paths_are_relative_to_the_file_that_holds_them(tmp_path):
    write("evals/neighbour.py", "VALUE = 7")
    write("evals/cases/a.yaml", "- {id: a, turns: hi, assertions: [{type: python, value: 'checks.py:ok'}]}")
    settings = "agent: ../agent.py:build()\nsetup: neighbour:VALUE\nlexicon: words.yaml\ntunable: [prompt.md]"
    suite = load_suite(write("evals/suite.yaml", f"{settings}\ncases: cases/a.yaml"))
    assert suite.agent == f"{tmp_path}/agent.py:build()"
    assert (suite.lexicon, suite.tunable) == ((f"{tmp_path}/evals/words.yaml",), (f"{tmp_path}/evals/prompt.md",))
    assert suite.cases[0].checks() == [("python", f"{tmp_path}/evals/cases/checks.py:ok")]
    assert str(tmp_path / "evals") in sys.path
    assert resolve(suite.setup) == 7


def test_only_json_spellings_are_converted():
    written = (
        "[012345, NO, on, 2024-01-15, 12:30, 0x1F, 1_000, .5, +1, ~, '7', !!str 8, 7, -1.10, 1e3, True, false, null]"
    )
    returned = one_case(f"tools: {{t: {{returns: {written}}}}}").tools["t"].returns
    assert returned[:12] == ["012345", "NO", "on", "2024-01-15", "12:30", "0x1F", "1_000", ".5", "+1", "~", "7", "8"]
    assert [repr(value) for value in returned[12:]] == ["7", "-1.1", "1000.0", "True", "False", "None"]
    assert type(returned[13]) is float


@pytest.mark.parametrize("name", ["s.yaml", "s.json", "s.jsonl"])
def test_where_a_field_takes_text_a_number_is_the_text_as_typed(name):
    numbers = "[1.10, 12e345, 123456789012345678901234567890]"
    checks = f'"expected": {{"final_contains": {numbers}}}, "assertions": [{{"type": "final_contains", "value": 2.50}}]'
    [case] = load_suite(write(name, f'{{"id": 1.0, "task_description": 1E3, {checks}}}')).cases
    assert (case.id, case.task_description) == ("1.0", "1E3")
    assert [value for _, value in case.checks()] == [("1.10", "12e345", "123456789012345678901234567890"), ("2.50",)]


def test_checks_that_only_look_alike_stay_apart():
    checks = ["final_contains: 1.10", "final_contains: 1.1", "end_state: 1", "end_state: true", "end_state: 1"]
    text = "".join(f"- {{id: {number}, turns: hi, expected: {{{check}}}}}\n" for number, check in enumerate(checks))
    values = [repr(case.checks()[0][1]) for case in load_suite(write("s.yaml", text)).cases]
    assert values == ["('1.10',)", "('1.1',)", "1", "True", "1"]


def test_both_spellings_of_an_assertion_give_the_same_value():
    case = one_case(
        "expected: {calls: find, no_tools: true}\n  assertions: [{type: Calls, value: [{tool: find}]}, no_tools]"
    )
    assert case.checks() == [("calls", (ExpectedCall(tool="find"),)), ("no_tools", True)] * 2


@pytest.mark.parametrize(
    ("written", "difficulty", "seconds"),
    [("L1", "easy", 60), ("Easy", "easy", 60), ("l2", "medium", 180), ("HARD", "hard", 180), ("none", None, 180)],
)
def test_difficulty_sets_the_time_limit(written, difficulty, seconds):
    case = one_case(f"difficulty: {written}")
    assert (case.difficulty, case.time_limit) == (difficulty, seconds)


def test_short_forms_of_settings():
    suite = load_suite({"judge": "big", "real_tools": ["all"], "forbidden_tools": "drop", "cases": [A]})
    assert (suite.judge.model, suite.real_tools, suite.forbidden_tools) == ("big", "all", ("drop",))
    assert load_suite({"agent": {"url": "u", "model": "m"}, "cases": [A]}).agent == Endpoint(url="u", model="m")


def test_any_object_may_stand_in_for_a_reference():
    live = object()
    suite = load_suite({"agent": live, "setup": live, "cases": [A]})
    assert suite.agent is suite.setup is live


def test_a_merged_mapping_gives_way_to_what_is_written_beside_it():
    text = "- &base {id: a, task_description: hi, timeout: 5}\n- {id: b, <<: [{timeout: 9}, *base]}"
    assert load_suite(write("s.yaml", text)).cases[1] == Case(id="b", task_description="hi", timeout=9)


def test_a_case_that_swaps_a_mock_keeps_the_facts_about_the_tool():
    case = A | {"tools": {"pay": {"replies": [{"error": "down"}]}, "find": {"confirm": True}}}
    suite = load_suite({"tools": {"pay": {"returns": 1, "confirm": True}, "find": {"returns": None}}, "cases": [case]})
    pay, find = suite.tools_for(suite.cases[0]).values()
    assert (pay.returns, pay.replies[0].error, pay.confirm) == (None, "down", True)
    assert find.mocked and find.confirm


def test_a_suite_for_scoring_needs_no_input():
    assert load_suite({"forbidden_tools": ["drop"]}, to_run=False).cases == ()
    assert ids(load_suite([{"id": "a", "expected": {"no_tools": True}}], to_run=False)) == ["a"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Case(id="a", task="hi"), "Unknown key 'task'"),
        (lambda: Case(**A, turns=["hi"]), "only one of"),
        (lambda: Case(**A, assertions=[{"type": "max_tokens", "value": "many"}]), "integer"),
        (lambda: Suite(cases=[A, A]), "Two cases have the id 'a'"),
    ],
)
def test_models_built_in_python_are_validated(build, message):
    with pytest.raises(ValidationError, match=message):
        build()


def test_cases_whose_checks_only_look_alike_keep_their_own():
    values = ["1", "true", "1.0", '"1"', "1.1", "1.10", "1", "1.10", str(2**70)]
    lines = (
        f'{{"id": "c{n}", "task_description": "hi", "expected": {{"end_state": {value}}}, '
        f'"assertions": [{{"type": "final_contains", "value": {"0" if value == "true" else value}}}]}}\n'
        for n, value in enumerate(values)
    )
    cases = load_suite(write("cases.jsonl", "".join(lines))).cases
    assert [repr(case.expected.end_state) for case in cases] == [repr(json.loads(value)) for value in values]
    assert [case.assertions[0].value[0] for case in cases[4:8]] == ["1.1", "1.10", "1", "1.10"]


def test_a_changed_copy_of_a_case_leaves_the_other_cases_alone():
    first, second = load_suite(write("cases.json", json.dumps([A, B]))).cases
    assert first.model_copy(update={"name": "Greeting"}).model_dump(exclude_unset=True) == A | {"name": "Greeting"}
    assert second.model_dump(exclude_unset=True) == B


def test_checks_come_in_one_order_however_they_are_written():
    case = one_case("expected: {rubric: Polite, no_tools: false, calls: null, tools_called: a}\n  assertions: no_tools")
    assert case.checks() == [("tools_called", ("a",)), ("no_tools", False), ("rubric", ("Polite",)), ("no_tools", True)]
    assert case.has_check("calls", "rubric")
    assert not case.has_check("calls")
