import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.policies import snapshot
from c3bandit.policies.catalogue.features import encode, merge
from c3bandit.policies.catalogue.ragged import Ragged
from c3bandit.policies.numeric.slots import Slots
from c3bandit.protocol import Edge, Error, GraphPatch, Item, ItemsPatch, Recommend
from support.models import list_model, route_model

IDS = st.integers(0, 9)
FEATURES = st.sampled_from(
    [None, [1.5, 2.0], {"a": 1}, {"a": None, "b": 2}, {"kind": "x"}, {"tags": ["p", "q"]}]
)


def totals(arms):
    return np.nansum(arms.table.numbers, 1) + arms.table.tokens.counts * 100


@given(st.lists(st.tuples(st.dictionaries(IDS, FEATURES, max_size=4), st.sets(IDS, max_size=4)), max_size=12))
def test_edits_match_a_dict(edits):
    model, expected = list_model("ucb1", []), {}
    for changed, removed in edits:
        removed -= changed.keys()
        model.apply(model.edit(ItemsPatch([Item(*each) for each in changed.items()], list(removed))))
        expected = {key: value for key, value in expected.items() if key not in removed}
        expected |= {key: merge(expected.get(key), value) or None for key, value in changed.items()}

        catalogue = model.catalogue
        packed = catalogue.as_edit().arms
        assert list(zip(packed.ids, packed.features(), strict=True)) == list(expected.items())
        assert (
            catalogue.derived("totals", totals)[catalogue.live].tolist()
            == totals(catalogue)[catalogue.live].tolist()
        )
        assert catalogue.table.fields == encode(list(expected.values())).fields
        assert len(catalogue) <= 2 * len(expected)


def test_inline_features_lie_over_stored_ones_and_leave_them():
    model = list_model("ucb1", [Item("a", {"price": 1, "kind": "tea"}), Item(7, [1.0, 2.0])])
    decision = model.decide(
        Recommend("m", items=[Item("a", {"price": 2, "kind": None, "new": True}), "7", "z"])
    )
    features = dict(zip(decision.arms.ids, decision.arms.features(), strict=True))
    assert features == {"a": {"price": 2, "new": True}, "7": [1, 2], "z": None}
    assert model.catalogue.features(0) == {"price": 1, "kind": "tea"}


def test_a_graph_follows_its_edits():
    model = route_model("greedy", directed=True)

    def route(**fields):
        return model.decide(Recommend("m", source="s", destination="t", **fields))

    model.apply(model.edit(GraphPatch([Edge("direct", None, "s", "t")], remove=["sa", "sb"])))
    assert route().nodes == ["s", "t"]
    model.apply(model.edit(GraphPatch([Edge("direct", target="a")])))
    assert route().arms.ids == ["direct", "at"]
    model.apply(model.edit(GraphPatch([Edge("twin", None, "s", "a")], remove=["ab", "bt"])))
    assert route(exclude=["direct"]).arms.ids == ["twin", "at"]
    with pytest.raises(Error, match="No path"):  # a node outlives its links, also in a snapshot
        snapshot.load(snapshot.dump(model)).decide(Recommend("m", source="s", destination="b"))


@given(st.lists(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 40).map(lambda n: n << 20), max_size=30)))
def test_slots_match_a_dict(batches):
    slots, expected = Slots(1), {}
    for batch in batches:
        keys = np.array(batch, np.uint64)
        assert slots.find(keys).tolist() == [expected.get(key, -1) for key in batch]
        assert slots.add(keys).tolist() == [expected.setdefault(key, len(expected)) for key in batch]


def test_memory_follows_the_tags_that_there_are():
    model = list_model("c3ucb-auto", list(range(60_000)))
    tracemalloc.start()
    for patch in (
        ItemsPatch(remove=list(range(28_000))),
        ItemsPatch([Item(30_000, {"tags": [f"t{i}" for i in range(4_000)]})]),
        ItemsPatch(["new"]),
    ):
        model.apply(model.edit(patch))
    assert len(snapshot.load(snapshot.dump(model)).decide(Recommend("m")).arms.ids) == 3
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20


ROWS = st.lists(st.integers(1, 99), max_size=5)


@given(st.lists(st.dictionaries(st.integers(0, 6), ROWS, max_size=3), max_size=20))
def test_ragged_rows_match_lists_and_leave_earlier_copies_alone(edits):
    ragged, expected, copies = Ragged.empty(0), [], []
    for edit in edits:
        expected = expected + [[]] * (max(edit, default=-1) + 1 - len(expected))
        expected = [edit.get(row, keys) for row, keys in enumerate(expected)]
        counts, keys = [*map(len, edit.values())], [key for row in edit.values() for key in row]
        ragged.lengthen(len(expected))
        ragged.write(
            np.array([*edit], np.intp), Ragged.of(np.array(counts, np.intp), np.array(keys, np.uint64))
        )
        copies.append((ragged.take(np.arange(len(expected))), expected))
    for taken, rows in copies:
        assert [taken.row(row).tolist() for row in range(len(rows))] == rows
        assert taken.flat().tolist() == [key for row in rows for key in row]
