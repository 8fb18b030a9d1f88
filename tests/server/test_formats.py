"""What a release stored must open whole in every later one, so its samples are never rewritten."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from c3bandit.client import Client
from support.processes import Server, run
from support.stored import MODELS, contents, shop_contents, teach

SAMPLES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=SAMPLES, ids=lambda folder: folder.name)
def sample(request):
    return request.param


def check(client, sample, name, error=1e-4):
    found, expected = (
        json.loads(json.dumps(contents(client, name))),
        json.loads((sample / "contents.json").read_text())[name],
    )
    assert found["facts"] == expected["facts"]
    assert found["estimates"] == pytest.approx(expected["estimates"], abs=error)
    teach(client, name, [101])
    assert client.get_model(name).stats.feedback == expected["facts"][2] + 1


@pytest.mark.parametrize("name", MODELS)
def test_a_snapshot(client, sample, name):
    client.restore_model(name, (sample / f"{name}.c3b").read_bytes())
    check(client, sample, name)
    client.delete_model(name)


def test_a_data_folder_and_its_decision_logs(sample, tmp_path):
    shutil.copytree(sample / "appendonlydir", tmp_path / "data/redis/appendonlydir")
    with Server(tmp_path) as server, Client(server.url) as client:
        for name in MODELS:
            stored = map(json.loads, (sample / f"{name}.jsonl").read_bytes().splitlines())
            found = map(json.loads, client.read_log(name).lines.splitlines())
            assert all(now.items() >= then.items() for now, then in zip(found, stored, strict=True))
            check(client, sample, name, 1e-3)  # today's learner goes through the log since the snapshot


@pytest.mark.parametrize("sample", SAMPLES[1:], ids=lambda folder: folder.name)
def test_a_shop_with_users(sample, tmp_path):
    shutil.copytree(sample / "appendonlydir", tmp_path / "data/redis/appendonlydir")
    items, interactions = json.loads((sample / "shop.json").read_text())
    with Server(tmp_path) as server, Client(server.url) as client:
        assert b'"type":"earned"' in client.read_log("shop").lines
        for _ in ("from Redis", "from the snapshot"):
            assert shop_contents(client) == {
                key: pytest.approx(each, rel=0.01) for key, each in items.items()
            }
            assert msgspec.to_builtins(client.get_user("shop", "u1").interactions) == interactions
            assert client.interact("shop", [1], interaction_id=7).status == "duplicate"
            client.restore_model("shop", (sample / "shop.c3b").read_bytes())


def test_a_saved_decision_log(client, sample, name):
    client.put_model(name, kind="list")
    result = run("models", "warm-start", name, sample / "default.jsonl", "--url", client.url)
    assert result.returncode == 0, result.stderr
    assert client.get_model(name).stats.feedback == 6
