import pytest

from c3bandit.policies import snapshot
from c3bandit.policies.catalogue.lengths import SETTLED
from c3bandit.protocol import Edge, Error, Feedback, GraphPut, ItemsPut
from support.models import LINKS, list_model, play, request_for, route_model


def test_traffic_fixes_a_length_and_a_trial_does_not():
    model = list_model("ucb1")
    trial = model.decide(request_for(model, "trial", context=[1, 2]))
    play(model, 3, context=[1, 2, 3, 4])
    model.learn(trial, Feedback("m", "trial", clicked=[]))
    play(model := snapshot.load(snapshot.dump(model)), SETTLED, context=[1, 2, 3, 4])
    with pytest.raises(Error, match="an array of 2, but elsewhere an array of 4"):
        play(model, 1, context=[1, 2])

    model.apply(model.edit(ItemsPut(["a"])))
    assert play(model, 1, context=[1, 2]) == [["a"]]


def test_late_feedback_from_before_a_replacement_fixes_nothing():
    model = route_model("ucb1")
    play(model, SETTLED)
    old = [model.decide(request_for(model, number)) for number in range(2 * SETTLED)]
    model.apply(model.edit(GraphPut(False, [Edge(link, [1.0, 2.0], *ends) for link, *ends in LINKS])))
    for decision in old:
        model.learn(decision, Feedback("m", 0, delivered=True))
    assert model.lengths[1].fixed == {}
    assert len(play(model, 2, edges=[Edge("sa", [3.0, 4.0])])) == 2


def test_a_list_of_ids_is_refused_with_the_mend():
    model = list_model("ucb1")
    with pytest.raises(Error, match=r"embedding, so send a list of ids as strings"):
        for number in range(4 * SETTLED):
            play(model, 1, number, context={"basket": [7] * (1 + number % 3)})
