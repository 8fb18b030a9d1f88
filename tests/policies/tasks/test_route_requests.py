"""Cost, value, exclusions and the route in use."""

import numpy as np
import pytest

from c3bandit.policies import snapshot
from c3bandit.protocol import Edge, Error, Feedback, GraphPatch, Item, Observe
from support.networks import ask, network, send

TWO_WAYS = {"sa": 5, "at": 5, "sb": 10, "bt": 10}


def test_with_no_loss_the_quick_path_gets_the_traffic():
    model = network({"sa": 5, "at": 5, "st": 200})
    replies = [send(model) for _ in range(300)]
    assert sum(reply.ids == ["st"] for reply in replies) < 3
    assert (replies[-1].cost, [link.cost for link in replies[-1].edges]) == (10, [5, 5])


def test_a_request_overrides_the_value_the_cost_and_its_features():
    model = network(TWO_WAYS)
    for link in TWO_WAYS:
        model.apply(
            model.observe(Observe("m", decision_id=link, shown=[link], sent=10**4, lost=500 * (link == "at")))
        )
    assert ask(model).nodes == [*"sbt"]
    assert ask(model, value=100).nodes == [*"sat"]
    assert ask(model, value=100, edges=[Item("sa", {"ms": 50.1})]).nodes == [*"sbt"]
    assert ask(model, value=100, cost=0.1).reply("m").cost == 0.2
    assert (
        ask(model, value=0, edges=[Item("sa", {"ms": 0.1}), Item("at", {"ms": 0.2})]).reply("m").cost == 0.3
    )


def test_the_holdout_takes_the_cheapest_path_within_the_limits():
    model = network({"sa": 5, "at": 5, "st": 200}, holdout=1.0)
    assert [send(model, dead=["at"]).ids for _ in range(20)] == [["sa", "at"]] * 20
    assert send(model, limits={"hops": 1}).ids == send(model, baseline=["st"]).ids == ["st"]
    assert send(model, baseline=["st"], limits={"ms": 100}).ids == ["sa", "at"]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"exclude": ["sa", "ta"]}, "unknown_edge", "`exclude` names 'ta'"),
        ({"exclude_nodes": ["A"]}, "unknown_node", "`exclude_nodes` 'A'"),
        ({"exclude_nodes": ["s"]}, "no_route", "exclude less"),
        ({"exclude_nodes": ["s"], "ends": "ss"}, "no_route", "exclude less"),
        ({"cost": "fee"}, "invalid_features", "`cost` names the feature 'fee', but 'sa' lacks"),
        ({"edges": [Item("bt", {"ms": -1})]}, "invalid_features", "'bt' has -1"),
        ({"limits": {"fee": 5}}, "invalid_features", "`limits` names the feature 'fee'"),
        ({"limits": {"ms": 9}}, "no_route", "loosen `limits`"),
        ({"value": "ms"}, "invalid_request", "`value` of a route is a number"),
        ({"current": ["sa", "bt"]}, "invalid_request", "`current` must be the links of a path"),
        ({"ends": ("s", None)}, "invalid_request", "needs `destination`"),
        (
            {"ends": ("s", None), "record": False, "paths": 2},
            "invalid_request",
            "`paths` needs a `destination`",
        ),
    ],
)
def test_a_request_that_does_not_fit_is_refused(fields, code, words):
    with pytest.raises(Error, match=words) as refusal:
        ask(network(TWO_WAYS), **fields)
    assert refusal.value.code == code


def change(reply):
    return "".join(reply.nodes), reply.changed, reply.changed_by


def test_the_reply_names_the_link_that_forced_a_change():
    model, upper, lower = network(TWO_WAYS | {"bt": 11}), ["sa", "at"], ["sb", "bt"]
    for _ in range(500):
        assert change(send(model, current=upper)) == ("sat", False, None)
    assert change(send(model)) == ("sat", None, None)
    assert change(send(model, current=upper, exclude=["at"])) == ("sbt", True, "at")
    assert change(send(model, current=lower, limits={"ms": 20})) == ("sat", True, "bt")
    assert change(ask(model, current=upper, edges=[Item("at", {"ms": 500})]).reply("m")) == (
        "sbt",
        True,
        "at",
    )
    model.apply(model.edit(GraphPatch(remove=["at"])))
    assert change(send(model, current=upper)) == ("sbt", True, "at")


@pytest.mark.parametrize("paths", [1, 2])
def test_a_flow_leaves_a_dead_link_at_once_and_returns_when_it_heals(paths):
    model, replies = network(TWO_WAYS), []

    def flow(packets, dead=()):
        for _ in range(packets):
            replies.append(send(model, dead=dead, current=replies[-1].ids if replies else None, paths=paths))
        return [change(reply) for reply in replies[-packets:] if reply.changed]

    flow(2_000)
    assert flow(3, ["at"]) == [("sbt", True, "at")]
    assert len(flow(300, ["at"])) <= 6
    assert flow(700) == [("sat", True, "at")]


@pytest.mark.parametrize("flows", [1, 20])
@pytest.mark.parametrize("noise", [0.03, 0.4])
def test_noisy_telemetry_moves_few_packets_and_a_real_change_moves_them(noise, flows):
    """With 20, many packets share each reading."""
    latencies = dict.fromkeys(TWO_WAYS, 10)
    model, rng, routes = network(latencies), np.random.default_rng(0), [None] * flows

    def changes(packets):
        count = 0
        for number in range(packets):
            if number % flows == 0:
                edges = [Item(link, {"ms": ms * rng.lognormal(0, noise)}) for link, ms in latencies.items()]
            reply = send(model, current=routes[number % flows], edges=edges)
            routes[number % flows], count = reply.ids, count + bool(reply.changed)
        return count

    changes(100 + 10 * flows)
    assert changes(1_000) < 10
    latencies[slow := routes[0][0]] *= 2 + 20 * noise
    changes(10 * flows)
    assert not any(slow in route for route in routes)
    assert snapshot.dump(snapshot.load(snapshot.dump(model))) == snapshot.dump(model)


def test_the_route_in_use_keeps_its_place_among_its_backups():
    model = network(dict.fromkeys(TWO_WAYS, 10))
    for current, backup in (["sa", "at"], "sbt"), (["sb", "bt"], "sat"):
        reply = ask(model, current=current, paths=2).reply("m")
        assert (reply.ids, reply.changed, reply.backups[0].nodes) == (current, False, [*backup])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_rare_change_of_cost_is_not_taken_for_noise(is_stored):
    model, route = network(TWO_WAYS | {"sb": 6, "bt": 6}), None
    for ms, nodes in [(5, "sat"), (500, "sbt")] * 3:
        edges = [Edge("at", {"ms": ms})]
        if is_stored:
            model.apply(model.edit(GraphPatch(edges)))
        for _ in range(400):
            route = (reply := send(model, current=route, edges=None if is_stored else edges)).ids
        assert reply.nodes == [*nodes]


@pytest.mark.parametrize(
    ("fields", "worth"),
    [
        ({"delivered": True}, 990),
        ({"failed_at": "at"}, -10),
        ({"delivered": False}, -10),
        ({"sent": 50, "lost": 5}, 890),
    ],
)
def test_a_route_is_worth_its_deliveries_less_its_cost(fields, worth):
    decision = ask(model := network(TWO_WAYS))
    report = model.learn(decision, Feedback("m", 0, **fields))
    assert model.task.worth(decision, report) == pytest.approx(worth)
