import pytest

from c3bandit.protocol import Edge, Error, Item
from c3bandit.replay.live import loading

ITEMS = [Item(f"item {at}", {"price": at}) for at in range(60)]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(loading, "PART_BYTES", 400)


def test_a_catalogue_goes_in_parts(client, name):
    client.put_model(name, kind="list")
    client.put_items(name, ["old"])
    assert loading.load_items(client, name, ITEMS, merge=True) == 61
    assert loading.load_items(client, name, ITEMS) == 60
    assert client.get_items(name) == ITEMS
    assert client.get_model(name).version > 6


def test_a_graph_goes_in_parts(client, name):
    edges = [Edge(f"link {at}", None, at, at + 1) for at in range(60)]
    client.put_model(name, kind="route")
    assert loading.load_graph(client, name, edges, directed=True) == 60
    assert (client.get_graph(name).edges, client.get_graph(name).directed) == (edges, True)


def test_a_bad_last_item_is_found_before_anything_is_sent(client, name):
    client.put_model(name, kind="list")
    with pytest.raises(Error, match="price"):
        loading.load_items(client, name, [*ITEMS, Item("bad", {"price": [1, 2]})])
    assert client.get_model(name).version == 0


@pytest.mark.parametrize("merge", [False, True])
def test_a_part_that_the_server_refuses_brings_the_old_catalogue_back(client, name, merge):
    old = [Item("old", {"look": [1, 2]})]
    client.put_model(name, kind="list", policy="c3ucb")
    client.put_items(name, old)
    with pytest.raises(Error, match="2,048"):  # more than this policy takes
        loading.load_items(client, name, [*ITEMS, Item("new", {"wide": [1] * 3_000})], merge)
    assert client.get_items(name) == old
