import json

import numpy as np
import pytest

from c3bandit.protocol import Error
from c3bandit.replay.simulators import make_scenario
from support.processes import run
from support.shops import orders


@pytest.fixture
def table(tmp_path):
    rows = (f"{n},{user},p{item}" for n, (items, user) in enumerate(orders(300, aisles=8)) for item in items)
    (path := tmp_path / "orders.csv").write_text(
        "\n".join(["order_id,user_id,product_id", *rows, "300,u,p1"])
    )
    return path


def test_a_round_shows_two_items_and_wants_the_rest(table):
    scenario = make_scenario("baskets")
    world = scenario.build(data := scenario.read(table), seed=0)
    assert scenario.most_rounds(data) == 300
    for round, (user, names) in zip(world.rounds(300), data.baskets, strict=True):
        wanted = np.flatnonzero(round.outcomes).tolist()
        assert (round.request.user, len(round.request.history)) == (user, 2)
        assert sorted(round.request.history + wanted) == sorted(round.interaction.items)
        assert {world.names[row] for row in round.interaction.items} == set(names)
    with pytest.raises(Error, match="No basket has 9"):
        make_scenario("baskets", least=9).read(table)


def test_a_server_plays_it_as_a_process_does_and_beats_popularity(table):
    served, local = (
        json.loads(run("replay", "baskets", "--data", table, "--json", *more).stdout)
        for more in ([], ["--in-process"])
    )
    assert served["results"] == local["results"]
    rewards = {each["policy"]: each["reward"] for each in local["results"]}
    assert rewards.keys() == {"c3ucb-auto", "popularity", "co-occurrence", "own-history", "baseline"}
    assert min(rewards["c3ucb-auto"], rewards["co-occurrence"]) > 3 * rewards["popularity"]
