import json
from pathlib import Path

import pytest

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.suite.documents import MAX_FILE_BYTES
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Case, Suite

GOOD = "cases:\n  - id: a\n    task_description: hi\n"
LINE = '{"id": "a", "task_description": "hi"}\n'


def refusal(source):
    with pytest.raises(EvaluatorError) as caught:
        load_suite(source)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def refusal_of(text, name="s.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return refusal(name)


@pytest.mark.parametrize(
    ("field", "line", "says"),
    [
        ("expectd: {}", 4, "Unknown key 'expectd'. Did you mean 'expected'?"),
        ("final_contains: x", 4, "It belongs under 'expected'"),
        ("expected:\n      no_tools: true\n      tool_called: [x]", 6, "Did you mean 'tools_called'?"),
        ("assertions:\n      - no_tools\n      - {type: final_contain, value: x}", 6, "Did you mean 'final_contains'?"),
        ("assertions:\n      - type: calls\n        value:\n          - {tool: t, arg: {}}", 7, "Did you mean 'args'?"),
        ("assertions: [{type: final_contains}]", 4, "needs a value"),
        ("assertions: [{type: max_tool_calls, value: few}]", 4, "takes a whole number, not 'few'"),
        ("expected: {final_matches: '(a'}", 4, "not a regular expression"),
        ("expected: {final_json_schema: {type: objekt}}", 4, "not a JSON Schema: at $.type"),
        ("expected: {final_contains: ['']}", 4, "not empty"),
        ("expected: {final_contains: [true]}", 4, "put quotes around it"),
        ("expected: {end_state: {total: {$near: 1}}}", 4, "$near and $within go together"),
        ("expected: {python: check}", 4, "Write file.py:name"),
        ("allowed_tools: find, pay", 4, "Write several as a list"),
        ("difficulty: eazy", 4, "Did you mean 'easy'?"),
        ("faults: [{kind: slow}]", 4, "Known: empty, error"),
        ("faults: [{probability: 10}]", 4, "less than or equal to 1"),
        ("timeout: 0", 4, "greater than 0"),
        ("milestones: [{name: found}]", 4, "needs 'expected' or 'assertions'"),
        ("milestones: [{weight: 1}]", 4, "milestones[0].name: This key is missing"),
        ("tools: {pay: {returns: 1, function: 'm.py:f'}}", 4, "not both"),
        ("tools:\n      pay:", 5, "tools.pay: This has no value"),
        ("injection: {}", 4, "needs 'calls' or 'says'"),
        ("turns: [hi]", 2, "only one of"),
        ("user: {goal: a refund}", 2, "only one of"),
    ],
)
def test_a_bad_case_is_named_with_its_file_line_and_fix(field, line, says):
    message = refusal_of(f"{GOOD}    {field}\n")
    assert message.startswith(f"s.yaml:{line}: case 'a'")
    assert says in message


@pytest.mark.parametrize(
    ("text", "starts", "says"),
    [
        (GOOD + "round: 2", "s.yaml:4:", "Did you mean 'rounds'?"),
        (GOOD + "rounds: 0", "s.yaml:4: rounds:", "greater than or equal to 1"),
        (GOOD + "real_tools: find; pay", "s.yaml:4: real_tools", "Write several as a list"),
        (GOOD + "agent: agent.py", "s.yaml:4: agent:", "Write file.py:name"),
        (GOOD + "agent: http://localhost/v1", "s.yaml:4: agent:", "{url:"),
        (GOOD + "agent:\n  url: u\n  modle: m", "s.yaml:6: agent:", "Did you mean 'model'?"),
        (GOOD + "    task_description: again", "s.yaml:4:", "'task_description' stands twice"),
        (GOOD + "  - id: a\n    turns: [hi]", "s.yaml:4: case 'a'", "Duplicate id: s.yaml:2"),
        (GOOD + "  - id: b", "s.yaml:4: case 'b'", "nothing to say"),
        (GOOD + "  - {id: b, task_description: ' '}", "s.yaml:4: case 'b'", "nothing to say"),
        (GOOD + "  - {id: b, turns: [{resume: ok}]}", "s.yaml:4: case 'b'", "first turn needs 'user'"),
        (GOOD + "  - {id: b, turns: [{slots: {}}]}", "s.yaml:4: case 'b', turns[0]", "A turn needs 'user'"),
        (GOOD + "  - task_description: hi", "s.yaml:4: case 2, id", "missing"),
        (GOOD + "  - more/*.yaml", "s.yaml:4:", "No file matches 'more/*.yaml'"),
        (GOOD + "    name: Refund: twice", "s.yaml:4:", "Put quotes around"),
        (GOOD + "    name：退款\n    timeout: 5", "s.yaml:5:", "full-width colon"),
        (GOOD + "\tname: tabbed", "s.yaml:4:", "Indent with spaces"),
        (GOOD + "    name: {{customer}}", "s.yaml:4:", "Put quotes around"),
        (GOOD + "    name: a\x07", "s.yaml:4:", "control character"),
        (GOOD + "    name: !!python/name:os.getcwd", "s.yaml:4:", "not supported"),
        (GOOD + "    name: &loop [*loop]", "s.yaml:4:", "*loop"),
        (GOOD + "---\nrounds: 1", "s.yaml:5:", "second YAML document"),
        ("cases:\n  a: {task_description: hi}", "s.yaml:1:", "takes a list"),
        ("id;task_description\na;hi", "s.yaml:1:", "not a suite"),
        ("cases: []", "s.yaml", "has no cases"),
        ("# later", "s.yaml", "has no cases"),
    ],
)
def test_a_bad_yaml_file_is_refused_at_its_line(text, starts, says):
    message = refusal_of(text)
    assert message.startswith(starts)
    assert says in message


@pytest.mark.parametrize(
    ("name", "text", "starts"),
    [
        ("s.jsonl", LINE + '\n{"id": "b", "turn": []}', "s.jsonl:3: case 'b': Unknown key 'turn'"),
        ("s.jsonl", LINE + '{"id": "b",\n', "s.jsonl:2: This is not valid JSON"),
        ("s.jsonl", LINE + '{"id": "b", "id": "c"}', "s.jsonl:2: The key 'id' stands twice"),
        ("s.jsonl", LINE + '{"id": "b", "name": NaN}', "s.jsonl:2: This is not valid JSON: NaN"),
        ("s.jsonl", LINE + "[]", "s.jsonl:2: case 2: This takes a mapping"),
        ("s.jsonl", LINE * 2, "s.jsonl:2: case 'a': Duplicate id: s.jsonl:1"),
        ("s.json", json.dumps([{"id": "😀", "turn": []}], indent="\t"), "s.json:4: case '😀': Unknown key 'turn'"),
        ("s.json", '{"name": "\\ud83d\\ude00",\n"rounds": 1,\n"rounds": 2}', "s.json:3: The key 'rounds' stands twice"),
        ("s.json", '{\n"rounds": 1,\nname}', "s.json:3: This is not valid JSON"),
    ],
)
def test_a_bad_json_file_is_refused_at_its_line(name, text, starts):
    assert refusal_of(text, name).startswith(starts)


def test_a_fault_in_a_file_of_cases_names_that_file():
    Path("more.jsonl").write_text(LINE)
    assert refusal_of(GOOD + "  - more.jsonl").startswith("more.jsonl:1: case 'a': Duplicate id: s.yaml:2")


def test_settings_in_a_file_of_cases_are_not_silently_dropped():
    Path("more.yaml").write_text(GOOD + "forbidden_tools: [drop]")
    assert refusal_of("cases: more.yaml").startswith("more.yaml:4: forbidden_tools")


def test_files_that_cannot_be_read():
    Path("suite.yaml").write_bytes("name: 客服".encode("gbk"))
    assert "not UTF-8" in refusal("suite.yaml")
    assert "Did you mean 'suite.yaml'?" in refusal("suit.yaml")
    assert "is a folder" in refusal(".")


def test_python_data_is_refused_as_clearly():
    assert refusal([{"id": "a", "turns": "hi", "tags": []}]).startswith("case 'a': Unknown key 'tags'")
    assert "nothing to say" in refusal(Suite(cases=[Case(id="a")]))
    assert "has no cases" in refusal([])
    assert "not a suite" in refusal(7)


def test_a_file_past_the_size_limit_is_refused_unread():
    with open("s.jsonl", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "over 100 MB" in refusal("s.jsonl")


@pytest.mark.parametrize("name", ["s.yaml", "s.json", "s.jsonl"])
@pytest.mark.parametrize("depth", [100, 200_000])
def test_nesting_is_limited(name, depth):
    text = '{"id": "a", "turns": "hi", "expected": {"end_state": ' + "[" * depth + "]" * depth + "}}"
    assert " nest" in refusal_of(text, name)


def test_nesting_through_aliases_is_limited():
    chain = "".join(f"      - &l{n} [*l{n - 1}]\n" for n in range(1, 1500))
    assert "more than 64 levels" in refusal_of(f"{GOOD}    assertions:\n      - &l0 x\n{chain}")


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    assert "more than 64 levels" in refusal({"tools": {"t": {"returns": loop}}})


def test_alias_expansion_is_limited():
    levels = "".join(f"  l{n}: &l{n} [{f'*l{n - 1}, ' * 9}]\n" for n in range(1, 12))
    assert "Aliases expand to over 50 MB" in refusal_of(f"model_params:\n  l0: &l0 x\n{levels}")


def test_a_number_after_a_hash_is_not_silently_dropped():
    message = refusal_of("- id: 退款\n  task_description: 请退款 order #12345\n")
    assert message.startswith("s.yaml:2") and "quotes" in message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("// my cases\n[]", "no comments"),
        ('[{"id": "a"},\n]', "comma after the last item"),
        ('{"rounds": 1, }', "comma after the last item"),
        ("```json\n[]\n```", "Markdown fence"),
    ],
)
def test_what_json_does_not_allow_is_named(text, says):
    assert says in refusal_of(text, "s.json")
