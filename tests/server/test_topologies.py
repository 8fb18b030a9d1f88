"""Several servers on a real cluster and a real Sentinel group, with TLS and a password."""

import contextlib
import shutil

import pytest

from c3bandit.client import Client, Error
from c3bandit.server.process.redis_program import conda_program
from support.processes import RedisServer, Server, certificate, eventually, free_port
from support.traffic import Traffic

PASSWORD = "s3cret"
QUICK_SYNC = "--save", "", "--repl-diskless-sync-delay", 0, "--masterauth", PASSWORD


@pytest.fixture(params=["redis", "valkey"])
def program(request):
    name = f"{request.param}-server"
    return shutil.which(name) or conda_program(name, name)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as running:
        yield running


@pytest.fixture
def start_redis(stack, tmp_path, program):
    tls = certificate(tmp_path)

    def start(name, *options):
        return stack.enter_context(
            RedisServer(tmp_path / name, *options, program=program, password=PASSWORD, tls=tls)
        )

    return start


def start_servers(stack, tmp_path, url):
    return [stack.enter_context(Server(tmp_path / f"server-{i}", "--redis-url", url)) for i in range(2)]


def cluster(node, *command):
    return node.client.execute_command("CLUSTER", *command)


def is_following(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def test_a_cluster_through_a_slot_migration_and_a_failover(stack, tmp_path, start_redis):
    options = "--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-node-timeout", 5_000, *QUICK_SYNC
    buses = [free_port() for _ in range(6)]
    nodes = [start_redis(f"node-{bus}", *options, "--cluster-port", bus) for bus in buses]
    primaries, replicas = nodes[:3], nodes[3:]
    for i, primary in enumerate(primaries):
        cluster(primary, "ADDSLOTSRANGE", 16_384 * i // 3, 16_384 * (i + 1) // 3 - 1)
    for node in nodes[1:]:
        cluster(node, "MEET", "127.0.0.1", nodes[0].port, buses[0])
    for primary, replica in zip(primaries, replicas, strict=True):
        eventually(lambda: cluster(replica, "REPLICATE", cluster(primary, "MYID")))  # noqa: B023
    eventually(lambda: all(map(is_following, replicas)))
    eventually(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in nodes))

    servers = start_servers(stack, tmp_path, nodes[0].url)
    assert (
        servers[0].http.get("/readyz").json()["redis"].items()
        >= {"topology": "cluster", "replicas": 1}.items()
    )
    with Traffic([each.url for each in servers], padding=2_000) as traffic:
        traffic.advance(300)
        slot = cluster(nodes[0], "KEYSLOT", "counts")
        shard = next(i for i, node in enumerate(primaries) if cluster(node, "COUNTKEYSINSLOT", slot))
        source, target = primaries[shard], primaries[shard - 1]
        cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
        cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
        while keys := cluster(source, "GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 10_000, auth=PASSWORD)
            traffic.advance(0)
        for node in (target, source, primaries[shard - 2]):
            cluster(node, "SETSLOT", slot, "NODE", cluster(target, "MYID"))
        traffic.advance(300)
        assert target.client.exists("c3bandit:{counts}:meta")

        cluster(heir := replicas[shard - 1], "FAILOVER")
        eventually(lambda: heir.client.info("replication")["role"] == "master")
        traffic.advance(300)
    assert not any("Traceback" in each.log for each in servers)

    # One full shard shows, though the others have no limit.
    source.client.config_set("maxmemory", source.client.info()["used_memory"] // 2)
    eventually(lambda: "Redis is full" in servers[0].http.get("/dashboard/models").text, 20)
    source.client.config_set("maxmemory", 0)

    # Staging shares the cluster, as a user who may do nothing dangerous.
    for node in nodes:
        node.client.execute_command("ACL SETUSER app on >pw ~staging:* +@all -@dangerous")
    options = "--redis-url", source.url.replace(f":{PASSWORD}@", "app:pw@"), "--redis-prefix", "staging"
    with Server(tmp_path / "staging", *options) as staging, Client(staging.url) as client:
        assert client.put_model("counts", kind="list").version == 0
        assert client.observe("counts", decision_id=1, shown=["a"], clicked=[]).version == 1
        assert [each.name for each in client.list_models()] == ["counts"]


def test_a_sentinel_failover_that_rolls_the_log_back(stack, tmp_path, start_redis):
    primary = start_redis("primary", *QUICK_SYNC)
    replicas = [
        start_redis(f"replica-{i}", *QUICK_SYNC, "--replicaof", "127.0.0.1", primary.port) for i in range(2)
    ]
    eventually(lambda: all(map(is_following, replicas)))
    (configuration := tmp_path / "sentinel.conf").write_text(
        f"sentinel monitor group 127.0.0.1 {primary.port} 1\nsentinel auth-pass group {PASSWORD}\n"
        "sentinel down-after-milliseconds group 3000\nsentinel failover-timeout group 5000\n"
    )
    sentinel = start_redis("sentinel", configuration, "--sentinel")
    eventually(lambda: len(sentinel.client.sentinel_slaves("group")) == 2)
    url = sentinel.url.replace("rediss:", "rediss+sentinel:").replace(
        "?", f"/group?sentinel_password={PASSWORD}&"
    )

    servers = start_servers(stack, tmp_path, url)
    with Traffic([each.url for each in servers]) as traffic, Client(servers[0].url, retries=0) as client:
        client.put_model("probe", kind="list")
        traffic.advance(300)

        # Cut the replicas off. What the primary takes from now on is never acknowledged, and dies with it.
        traffic.may_lose_decisions = True
        for replica in replicas:
            replica.client.config_set("masterauth", "wrong")
        primary.client.client_kill_filter(_type="replica")
        with pytest.raises(Error, match="0 of 1 replicas"):
            client.observe("probe", decision_id=1, shown=["a"], clicked=[])
        with pytest.raises(Error, match="0 of 1 replicas"):
            client.observe("probe", decision_id=1, shown=["a"], clicked=[])
        assert client.get_model("probe").version == 1
        primary.kill()
        for replica in replicas:
            replica.client.config_set("masterauth", PASSWORD)

        traffic.advance(600)
        assert client.get_model("probe").version == 0
        assert client.observe("probe", decision_id=1, shown=["a"], clicked=[]).status == "learned"
    assert not any("Traceback" in each.log for each in servers)
