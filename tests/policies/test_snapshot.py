import pickle

import msgspec
import numpy as np
import pytest

from c3bandit.policies import snapshot
from c3bandit.policies.counts import Counts
from c3bandit.policies.published.greedy import Greedy
from c3bandit.protocol import Error
from support.models import play, route_model


@pytest.fixture(scope="module")
def model():
    play(trained := route_model(), 10)
    return trained


def test_any_flipped_byte_or_cut_is_refused(model):
    data = snapshot.dump(model)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(Error):
                snapshot.load(damaged)
    with pytest.raises(Error, match="past its end"):
        snapshot.load(data + b"0")


def test_a_pickle_and_a_later_format_are_refused(model):
    with pytest.raises(Error, match="not a c3bandit snapshot"):
        snapshot.load(pickle.dumps({"theta": [1]}))
    with pytest.raises(Error, match="format 99"):
        snapshot.load(snapshot.header(99) + snapshot.dump(model)[12:])


def resealed(model, arrays=(), **change):
    learned = msgspec.msgpack.decode(snapshot.learned_section(model)[16:])
    learned["estimator"]["arrays"].update(arrays)
    return snapshot.header() + snapshot.framed(learned | change) + snapshot.catalogue_section(model)


@pytest.mark.parametrize(
    "change",
    [
        {"version": -1},
        {"lengths": []},
        {"settings": {"kind": "list"}},
        {"settings": {"kind": "route", "policy": "os.system"}},
        {"estimator": {}},
        {"estimator": {"version": 1, "arrays": {}}},
        {"estimator": {"version": 99, "arrays": {}}},
        {"arrays": {"b": ["|O", [1], b"12345678"]}},
        {"arrays": {"b": ["<f8", [10**15], b""]}},
        {"arrays": {"b": ["<f8", [1], bytes(8)]}},
        {"arrays": {"b": ["<f8", [5], b"\xff" * 40]}},
        {"arrays": {"surplus": ["<f8", [1], bytes(8)]}},
    ],
)
def test_a_well_sealed_file_with_wrong_contents_is_refused(model, change):
    assert snapshot.load(resealed(model)).version == model.version
    with pytest.raises(Error, match="damaged"):
        snapshot.load(resealed(model, **change))


def test_what_could_not_be_loaded_is_not_dumped():
    play(broken := route_model(), 3)
    broken.estimator.b[0] = np.nan
    with pytest.raises(Error, match=r"cannot be saved.*b is not finite"):
        snapshot.dump(broken)


class Streaks(Counts):
    def __init__(self):
        super().__init__()
        self.streak = 0

    def learn(self, observation):
        super().learn(observation)
        self.streak += 1


class RenamedStreaks(Streaks):
    upgrades = (lambda old: {path.replace("streak", "run"): array for path, array in old.items()},)

    def __init__(self):
        Counts.__init__(self)
        self.run = 0


def test_an_estimator_of_ones_own_stores_its_attributes_and_may_upgrade_them(monkeypatch):
    monkeypatch.setattr(Greedy, "estimator", lambda _: Streaks())
    play(own := route_model("greedy"), 7)
    data = snapshot.dump(own)
    assert snapshot.load(data).estimator.streak == 7

    monkeypatch.setattr(Greedy, "estimator", lambda _: RenamedStreaks())
    upgraded = snapshot.load(snapshot.dump(snapshot.load(data))).estimator
    assert (upgraded.run, upgraded.decisions) == (7, 7)
