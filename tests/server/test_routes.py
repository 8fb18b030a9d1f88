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
