import time

import numpy as np
import pytest

from c3bandit.client import EdgeColumns, Error
from support.models import LINKS
from support.processes import eventually


@pytest.fixture
def backbone(client, name):
    client.put_model(name, kind="route", seed=0)
    client.put_graph(name, [{"id": i, "source": s, "target": t} for i, s, t in LINKS], directed=False)
    return name


def test_the_documented_shapes(http, backbone):
    edges = [{"id": "sb", "features": {"utilisation": 0.93}}]
    request = {"model": backbone, "source": "s", "destination": "t", "edges": edges, "exclude": ["sa", "ab"]}
    reply = http.post("/recommend", json=request).json()
    assert reply.keys() == {
        "decision_id",
        "model",
        "version",
        "recorded",
        "estimate",
        "nodes",
        "edges",
        "unproven",
    }
    assert (reply["nodes"], [edge["id"] for edge in reply["edges"]]) == (["s", "b", "t"], ["sb", "bt"])
    assert reply["estimate"] == pytest.approx(reply["edges"][0]["estimate"] * reply["edges"][1]["estimate"])
    feedback = {"model": backbone, "decision_id": reply["decision_id"]}
    assert http.post("/feedback", json=feedback | {"failed_at": "sb"}).json()["status"] == "learned"
    assert http.post("/feedback", json=feedback | {"delivered": False}).json()["status"] == "duplicate"
    assert http.post("/feedback", json=feedback | {"delivered": True}).status_code == 409


def test_probes_teach_it_to_go_around_a_bad_link(client, backbone):
    for number in range(40):
        client.observe(backbone, decision_id=f"bad {number}", shown=["sa", "at"], failed_at="at")
        client.observe(backbone, decision_id=f"good {number}", shown=["sb", "bt"], delivered=True)
    assert client.recommend(backbone, source="t", destination="s").ids[0] == "bt"


def test_direction_parallel_links_and_columns(client, name):
    client.put_model(name, kind="route")
    edges = EdgeColumns.of(["one", "two"], np.eye(2), sources=[1, 1], targets=[2, 2])
    client.put_graph(name, edges, directed=True)
    assert client.recommend(name, source="1", destination=2, exclude=["one"]).ids == ["two"]
    assert client.recommend(name, source=1, destination=1).edges == []
    with pytest.raises(Error) as refusal:
        client.recommend(name, source=2, destination=1)
    assert refusal.value.code == "no_route"
    client.patch_graph(name, [{"id": "two", "source": 2, "target": 1}], remove=["one"])
    assert client.recommend(name, source=2, destination=1).nodes == [2, 1]
    graph = client.get_graph(name)
    assert (graph.directed, [(each.id, each.features) for each in graph.edges]) == (True, [("two", [0, 1])])


def test_a_new_node_is_known_to_every_server_at_once(client, other_client, backbone):
    for node in range(10):
        other_client.recommend(backbone, source="s", destination="t")
        client.patch_graph(backbone, [{"id": node, "source": "t", "target": node}])
        assert other_client.recommend(backbone, source="s", destination=node).nodes[-1] == node


def test_silence_can_mean_delivered(client, backbone):
    client.put_model(backbone, kind="route", on_silence="delivered", feedback_window_s=0.05)
    hops = len(client.recommend(backbone, source="s", destination="t").ids)
    assert eventually(lambda: client.get_model(backbone).stats.observations) == hops


def test_costs_backups_counts_and_estimates_reach_every_server(client, other_client, http, name):
    client.put_model(name, kind="route", cost="ms", value=1_000)
    edges = [
        {"id": at, "source": s, "target": t, "features": {"ms": 1 + at}} for at, (_, s, t) in enumerate(LINKS)
    ]
    client.put_graph(name, edges, directed=False)
    request = {
        "model": name,
        "source": "s",
        "destination": "t",
        "paths": 3,
        "current": [0, 1],
        "limits": {"hops": 2},
    }
    reply = http.post("/recommend", json=request).json()
    assert (reply["cost"], reply["changed"], reply["unproven"]) == (3, False, [0, 1])
    [backup] = reply["backups"]
    assert (backup.keys(), backup["cost"]) == ({"nodes", "edges", "estimate", "cost"}, 7)

    began = time.time()
    for sender, fields, status in (
        (client, {"sent": 1_000, "lost": {1: 300}}, "learned"),
        (other_client, {"path": 1, "sent": 500}, "learned"),
        (client, {"sent": 900, "lost": {1: 200}}, "duplicate"),
        (other_client, {"sent": 2_000, "lost": {1: 600}}, "learned"),
    ):
        assert sender.feedback(name, reply["decision_id"], **fields).status == status
    found = other_client.estimates(name)
    assert {each.id: each.trials for each in found} == {0: 2_000, 1: 2_000, 2: 500, 3: 500, 4: 0}
    assert (found[0].id, found[0].failures, found[0].estimate) == (1, 600, pytest.approx(0.7, abs=0.05))
    assert found[0].last_failed == pytest.approx(began, abs=30)

    moved = other_client.recommend(name, source="s", destination="t", current=[0, 1])
    assert (moved.ids, moved.changed, moved.changed_by) == ([2, 3], True, 1)
    table = other_client.recommend(name, source="s", record=False)
    assert {each.destination: each.first_edge for each in table.routes} == {"a": 0, "b": 2, "t": 2}
    other_client.patch_graph(name, forget=[1])
    assert {each.id: each.trials for each in client.estimates(name)}[1] == 0


def test_a_mistyped_exclusion_is_refused(http, backbone):
    for field, code in (("exclude", "unknown_edge"), ("exclude_nodes", "unknown_node")):
        reply = http.post(
            "/recommend", json={"model": backbone, "source": "s", "destination": "t", field: ["A"]}
        )
        assert (reply.status_code, reply.json()["code"]) == (422, code)
