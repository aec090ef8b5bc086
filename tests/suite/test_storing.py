"""A suite is stored as JSON, and read back by other processes."""

import json
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from langchain_core.runnables import RunnableLambda

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.suite.assertions import Expected
from evaluator_agent.suite.documents import read_document
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.suite.schema import SCHEMA_PATH, schema_text

ROOT = Path(__file__).parents[2]
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)

words = st.text(st.characters(categories=["L", "P", "Zs", "So"], exclude_characters="$<"), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.integers().map(lambda n: n / 8 % 1000) | words
data = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=8)
names = st.from_regex(r"[a-z_]{1,8}", fullmatch=True)
calls = st.lists(st.fixed_dictionaries({"tool": names, "args": st.dictionaries(words, data, max_size=2)}), max_size=2)
cases = st.fixed_dictionaries(
    {"id": names, "turns": st.lists(st.fixed_dictionaries({"user": words}, optional={"resume": data}), min_size=1)},
    optional={
        "expected": st.fixed_dictionaries({}, optional={"calls": calls, "end_state": data}),
        "assertions": st.lists(st.fixed_dictionaries({"type": st.just("calls"), "value": calls}), max_size=2),
        "tools": st.dictionaries(names, st.fixed_dictionaries({}, optional={"returns": data}), max_size=2),
    },
)


def stored(suite):
    return suite.model_dump_json(exclude_unset=True)


@seeded
@given(st.lists(cases, min_size=1, max_size=3, unique_by=lambda case: case["id"]))
def test_every_format_and_the_store_give_the_same_suite(written):
    suite = load_suite({"name": "s", "cases": written})
    files = {
        "s.yaml": yaml.safe_dump(written, allow_unicode=True),
        "s.json": json.dumps(written, indent=1),
        "s.jsonl": "\n".join(json.dumps(case, ensure_ascii=False) for case in written),
    }
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
        assert load_suite(name) == suite
    read_back = Suite.model_validate_json(stored(suite))
    assert read_back == suite
    assert stored(read_back) == stored(suite)


@seeded
@given(st.sampled_from([*Suite.model_fields]), st.sampled_from([*Case.model_fields, *Expected.model_fields]), data)
def test_any_value_in_any_field_is_loaded_or_refused_clearly(setting, field, value):
    case = {"id": "a", "task_description": "hi"}
    changed = {field: value} if field in Case.model_fields else {"assertions": [{"type": field, "value": value}]}
    for written in ({"cases": [case], setting: value}, [case | changed]):
        Path("s.json").write_text(json.dumps(written))
        try:
            assert Suite.model_validate_json(stored(load_suite("s.json"))).cases
        except EvaluatorError as error:
            assert str(error).startswith("s.json")


@seeded
@given(st.lists(st.sampled_from([*"\n\t -:,[]{}&*!|>?#'\"", "a", "<<", "cases", "id: ", "---"])).map("".join))
def test_any_yaml_that_is_no_suite_is_refused_clearly(text):
    Path("s.yaml").write_text(text)
    with pytest.raises(EvaluatorError, match=r"^s\.yaml"):
        load_suite("s.yaml")


class Unprintable:
    def __str__(self):
        raise RuntimeError


def test_live_objects_are_stored_by_name_and_odd_values_as_json():
    odd = [object(), Unprintable(), (n for n in ()), {"b", "a"}, {(1, 2): Decimal("1.50")}, date(2024, 1, 15), "\ud800"]
    suite = Suite(
        agent=RunnableLambda(str),
        setup=partial(stored),
        tools={"pay": {"function": lambda: 1}, "find": {"returns": odd}},
        cases=[Case(id="a", turns="hi", assertions=[{"type": "python", "value": json.loads}])],
    )
    assert suite.tools["find"].returns[0] is odd[0]
    assert " at 0x" not in stored(suite)
    read_back = Suite.model_validate_json(stored(suite))
    assert read_back.agent == "langchain_core.runnables.base:<RunnableLambda object>"
    assert read_back.cases[0].checks() == [("python", "json:loads")]
    assert read_back.tools["pay"].mocked
    assert read_back.tools["find"].returns[3:] == [["a", "b"], {"[1, 2]": "1.50"}, "2024-01-15", "?"]


def test_the_shipped_schema_is_current():
    default = ("additionalProperties", True)  # pydantic spells it out from 2.11 on

    def read(text):
        return json.loads(text, object_pairs_hook=lambda pairs: [each for each in pairs if each != default])

    shipped = SCHEMA_PATH.read_text(encoding="utf-8")
    assert read(shipped) == read(schema_text()), "Run: python -m evaluator_agent.suite.schema"


def test_the_schema_accepts_real_suites_and_refuses_mistakes():
    validator = Draft202012Validator(json.loads(schema_text()))
    files = [ROOT / "samples/suite.yaml", ROOT / "evaluator_agent/starter/suite.yaml", *ROOT.glob("samples/cases/*")]
    for path in files:
        validator.validate(read_document(path).data)
    validator.validate({"judge": "big", "cases": [{"id": 1, "turns": "hi", "difficulty": "L1"}]})
    for mistake in ({"round": 1}, {"rounds": 0}, [{"id": "a", "assertions": [{"type": "nope"}]}]):
        assert not validator.is_valid(mistake)
