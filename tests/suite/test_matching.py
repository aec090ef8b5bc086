from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator_agent.suite.matching import assign, differences, hashable, matches, validate

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
keys = st.sampled_from("abc")
scalars = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "", "1", "订单"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner), max_leaves=4)


@pytest.mark.parametrize(
    ("expected", "same", "other"),
    [
        (1, 1.0, True),
        (False, False, 0),
        ("1", "1", 1),
        ([1, 2], [1.0, 2], [2, 1]),
        ({"to": "Ann"}, {"to": "Ann"}, {"to": "Ann", "cc": "Bo"}),
        ({"$pattern": r"^R-\d+$"}, "R-17", "R-17b"),
        ({"$near": 10.2, "$within": 0.1}, 10.1, 10.09),
        ({"$near": 1, "$within": 0.5}, "1.25", True),
        ({"$at_least": 1, "$at_most": 500}, 500, 500.01),
        ({"$at_most": 500}, -3, "NaN"),
        ({"$date": "2024-01-15"}, "2024年1月15日", "2024-01-16"),
        ({"$date": "2024-01-15"}, "Jan 15, 2024 9:30 pm", "January 15"),
        ({"$date": "2000-01-01"}, "2000/1/1", "soon"),
        ({"$date": "2024-01-15 09:00"}, "15 January 2024, 9 am", "2024-01-15T09:30"),
        ({"$one_of": ["a", {"$pattern": "^b"}]}, "bc", "c"),
        ({"$unordered": [{"$any": True}, 1]}, [1, 2], [2, 2]),
        ({"$exactly": {"$any": 1}}, {"$any": 1}, 1),
        ({"$gt": 5}, {"$gt": 5}, 6),
    ],
)
def test_an_argument_is_compared_by_meaning(expected, same, other):
    validate(expected)
    assert matches({"x": expected}, {"x": same, "extra": 0})
    assert not matches({"x": expected}, {"x": other})


def test_any_value_must_still_be_given():
    assert matches({"x": {"$any": True}}, {"x": None})
    assert differences({"x": {"$any": True}}, {}) == ['x should be {"$any":true} but is absent']


@pytest.mark.parametrize(
    ("matcher", "message"),
    [
        ({"$patern": "a"}, "Did you mean '\\$pattern'"),
        ({"$pattern": "("}, "regular expression"),
        ({"$near": 3}, "go together"),
        ({"$at_most": "many"}, "takes a number"),
        ({"$date": "whenever"}, "takes a date"),
        ({"$one_of": "a"}, "takes a list"),
        ({"$any": False}, "takes true"),
        ({"$any": True, "b": 1}, "beside a matcher"),
    ],
)
def test_a_matcher_that_cannot_work_is_refused(matcher, message):
    with pytest.raises(ValueError, match=message):
        validate({"items": [matcher]})


@seeded
@given(st.dictionaries(keys, values), values)
def test_arguments_match_themselves_whatever_is_added(args, extra):
    assert matches(args, args | {"extra": extra})


@seeded
@given(values, values)
def test_hashable_keys_are_equal_exactly_when_they_match(one, other):
    assert matches({"x": one}, {"x": other}) == (hashable(one) == hashable(other))
    assert matches({"x": one}, {"x": other}) == (not differences({"x": other}, {"x": one}))


@seeded
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(st.integers(0, 3), min_size=n, max_size=n), max_size=4)))
def test_no_pairing_gains_more_than_the_assignment(gains):
    pairs = assign(gains)
    padded = [line + [0] * (4 - len(line)) for line in gains]
    best = max(sum(line[c] for line, c in zip(padded, order, strict=False)) for order in permutations(range(4)))
    assert len(set(pairs.values())) == len(pairs)
    assert sum(gains[row][column] for row, column in pairs.items()) == best
