import itertools

import msgspec
import pytest

from c3bandit.policies import Decision
from c3bandit.policies.catalogue.arms import Packed
from c3bandit.policies.tasks import TASKS
from c3bandit.protocol import Error, Feedback

LIST = Decision("d", 0, 0, 0, 1.0, Packed([0]), Packed(["a", "b", 3]), [0.9, 0.5, 0.8], [1, 1, 1])
ROUTE = msgspec.structs.replace(LIST, nodes=list("wxyz"))


def taught(decision, *reports):
    """(id, position, outcome, weight) of each examined arm."""
    report = None
    for fields in reports:
        report = TASKS[decision.kind].merge(decision, report, Feedback("m", "d", **fields))
    return [
        (decision.arms.ids[index], *rest) for index, *rest in TASKS[decision.kind].examined(decision, report)
    ]


@pytest.mark.parametrize(
    ("reports", "outcomes"),
    [
        ([], {"a": 0, "b": 0, 3: 0}),
        ([{"clicked": []}], {"a": 0, "b": 0, 3: 0}),
        ([{"clicked": ["b"]}], {"a": 0, "b": 1}),
        ([{"clicked": ["3", "a"]}], {"a": 1, "b": 0, 3: 1}),
        ([{"seen": 2}], {"a": 0, "b": 0}),
        ([{"seen": 9}], {"a": 0, "b": 0, 3: 0}),
        ([{"seen": 0}], {}),
        ([{"shown": ["b", "a"]}], {"b": 0, "a": 0}),
        ([{"shown": ["b", "a"]}, {"clicked": ["b"]}], {"b": 1}),
        ([{"outcomes": {3: 1}}], {3: 1}),
        ([{"clicked": ["a"], "seen": 2}], {"a": 1, "b": 0}),
        ([{"outcomes": {"3": 0.4}}], {3: 0.4}),
        ([{"clicked": ["a"]}, {"clicked": [3]}], {"a": 1, "b": 0, 3: 1}),
        ([{"clicked": []}, {"clicked": ["a"]}], {"a": 1}),
        ([{"seen": 1}, {"seen": 2}, {"clicked": ["a"]}], {"a": 1, "b": 0}),
        ([{"seen": 1}, {"clicked": ["b"]}], {"a": 0, "b": 1}),
        ([{"outcomes": {"a": 0.2}}, {"outcomes": {"a": 0.5, "b": 0}}], {"a": 0.5, "b": 0}),
    ],
)
def test_what_list_feedback_teaches_in_any_order(reports, outcomes):
    for order in itertools.permutations(reports):
        assert {each[0]: each[2] for each in taught(LIST, *order)} == outcomes


@pytest.mark.parametrize(
    ("reports", "outcomes"),
    [
        ([{"outcomes": {"b": 1}}], {"a": 0, "b": 1}),
        ([{"outcomes": {"b": 0.4}}], {"a": 0, "b": 0.4}),
        ([{"outcomes": {"b": 0.4, 3: 0}}], {"b": 0.4, 3: 0}),
        ([{"clicked": ["b"]}, {"outcomes": {"b": 0.1}}], {"a": 0, "b": 1}),
    ],
)
def test_outcomes_are_clicks_where_silence_means_none(reports, outcomes):
    decision = msgspec.structs.replace(LIST, learns_silence=True)
    for order in itertools.permutations(reports):
        assert {each[0]: each[2] for each in taught(decision, *order)} == outcomes


def test_a_pinned_item_holds_its_position_and_is_not_learned():
    assert taught(LIST, {"shown": ["ad", 3, "a"], "clicked": ["a"]}) == [(3, 1, 0, 1), ("a", 2, 1, 1)]
    assert taught(LIST, {"shown": [3, "ad", "a"], "clicked": ["ad"]}) == [(3, 0, 0, 1)]


def test_what_route_feedback_teaches():
    assert taught(ROUTE, {"delivered": True}) == [("a", 0, 1, 1), ("b", 1, 1, 1), (3, 2, 1, 1)]
    assert taught(ROUTE, {"delivered": False}, {"failed_at": "b"}) == [("a", 0, 1, 1), ("b", 1, 0, 1)]


def test_blame_is_each_links_chance_of_having_been_the_one():
    first_failures = [0.1, 0.9 * 0.5, 0.9 * 0.5 * 0.2]
    shares = [each / sum(first_failures) for each in first_failures]
    rows = taught(ROUTE, {"delivered": False})
    assert [weight * (1 - outcome) for *_, outcome, weight in rows] == pytest.approx(shares)
    assert [weight for *_, weight in rows] == pytest.approx([1, shares[1] + shares[2], shares[2]])


@pytest.mark.parametrize(
    ("decision", "reports", "code"),
    [
        (LIST, [{}], "invalid_feedback"),
        (LIST, [{"clicked": ["z"]}], "invalid_feedback"),
        (LIST, [{"clicked": ["b"], "shown": ["a"]}], "invalid_feedback"),
        (LIST, [{"clicked": ["b"], "seen": 1}], "invalid_feedback"),
        (LIST, [{"outcomes": {"z": 1}}], "invalid_feedback"),
        (LIST, [{"shown": ["a", "a"]}], "duplicate_id"),
        (LIST, [{"shown": ["a", "b"]}, {"shown": ["b", "a"]}], "feedback_conflict"),
        (LIST, [{"outcomes": {"b": 1}}, {"shown": ["a"]}], "feedback_conflict"),
        (LIST, [{"shown": ["a"]}, {"outcomes": {"b": 1}}], "invalid_feedback"),
        (LIST, [{"delivered": True}], "wrong_kind"),
        (ROUTE, [{"clicked": []}], "wrong_kind"),
        (ROUTE, [{"failed_at": "z"}], "invalid_feedback"),
        (ROUTE, [{"failed_at": "a", "delivered": True}], "invalid_feedback"),
        (ROUTE, [{"delivered": True}, {"failed_at": "a"}], "feedback_conflict"),
        (ROUTE, [{"failed_at": "b"}, {"failed_at": "a"}], "feedback_conflict"),
    ],
)
def test_refusals(decision, reports, code):
    with pytest.raises(Error) as refusal:
        taught(decision, *reports)
    assert refusal.value.code == code
