import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.policies.catalogue.arms import Arms
from c3bandit.policies.catalogue.features import column_names, encode, merge, names_by_key
from c3bandit.protocol import Error

NUMBERS = st.floats(-1e6, 1e6, width=32)
NAMED = st.fixed_dictionaries(
    {},
    optional={
        "price": NUMBERS | st.none() | st.booleans(),
        "kind": st.sampled_from(["tea", "mug", ""]),
        "tags": st.lists(st.sampled_from("abc"), max_size=4),
        "vector": st.lists(NUMBERS, min_size=2, max_size=2),
        "size": st.fixed_dictionaries({}, optional={"w": NUMBERS}),
    },
)
FEATURES = NAMED | st.lists(NUMBERS, min_size=3, max_size=3) | st.none()


def contents(table, row):
    numbers = zip(column_names(table.fields), table.numbers[row].tolist(), strict=True)
    return {name: value for name, value in numbers if not math.isnan(value)}, [
        t for t in table.tokens.row(row) if t
    ]


def test_each_kind_of_value():
    features = {
        "price": 2,
        "new": True,
        "none": None,
        "size": {"w": 3.5},
        "v": [1, 2],
        "kind": "tea",
        "tags": ["a", "a", "b"],
    }
    numbers, tokens = contents(encode([features]), 0)
    assert numbers == {"price": 2, "new": 1, "size.w": 3.5, "v[0]": 1, "v[1]": 2}
    assert {names_by_key(features)[int(token)] for token in tokens} == {"kind=tea", "tags=a", "tags=b"}


@given(st.lists(FEATURES, min_size=1, max_size=6))
def test_a_row_is_the_same_alone_among_others_and_after_storage(rows):
    arms = Arms.of(list(range(len(rows))), rows)
    stored = Arms.unpack(arms.pack())
    for row, features in enumerate(rows):
        assert contents(arms.table, row) == contents(encode([features]), 0) == contents(stored.table, row)


def test_names_that_look_alike_stay_apart():
    table = encode([{"a.b": 1, "a": {"b": 2}, "v": [3], "v[0]": 4, "x": "y=z", "x=y": "z"}])
    assert len(set(column_names(table.fields))) == 4
    assert len(set(table.tokens.row(0))) == 2


def test_a_number_past_single_precision_is_clipped():
    assert np.isfinite(encode([{"absurd": 1e300}, {"absurd": -1e300}]).numbers).all()


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[math.nan]], "NaN"),
        ([{"a": math.inf}], "infinite"),
        ([{"a": [1, "b"]}], "'a' must be"),
        ([{"a": [[1]]}], "'a' must be"),
        ([{"a": b"bytes"}], "'a' must be"),
        ([{"": 1}], "name"),
        ([{"a": 10**400}], "64 bits"),
        ([[1, 2], [1]], "array of"),
        ([{"a": 1}, {"a": [1, 2]}], "single number"),
        ([nested(9)], "deeper than 8"),
        ([[0] * 4_097], "4,096"),
        ([{f"n{i}": 1} for i in range(4_097)], "4,096"),
    ],
)
def test_bad_features_are_named(rows, message):
    with pytest.raises(Error, match=message):
        Arms.of(list(range(len(rows))), rows)


def test_the_limits_themselves_are_allowed():
    assert encode([nested(8)]).numbers.shape == (1, 1)
    assert encode([[0] * 4_096]).numbers.shape == (1, 4_096)


def test_merging():
    stored = {"a": 1, "b": 2, "n": {"x": 1, "y": 2}, "tags": ["p"]}
    assert merge(stored, {"a": None, "n": {"y": 3}, "tags": ["q"]}) == {
        "b": 2,
        "n": {"x": 1, "y": 3},
        "tags": ["q"],
    }
    assert merge(stored, [1.0]) == [1.0]
    assert merge([1.0], {"a": 1}) == {"a": 1}
    assert merge(stored, None) == stored
