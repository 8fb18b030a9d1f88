import signal
import socket
import stat
import time

import psutil
import pytest
import redis

from c3bandit.client import Client
from c3bandit.server.process.private_redis import private_redis
from c3bandit.server.process.redis_program import conda_program, find_redis
from support.processes import Server, eventually, free_port, run


def teach(url, first, count):
    with Client(url, retries=12) as client:
        client.put_model("m", kind="list", k=2, seed=1)
        replies = []
        for number in range(first, first + count):
            version = client.get_model("m").version
            replies.append(
                client.recommend("m", {"n": number % 3}, [*"abcd"], decision_id=number, min_version=version)
            )
            client.feedback("m", number, clicked=replies[-1].ids[number % 3 :][:1])
        return replies


def have_ended(processes):
    return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)


def redis_of(server):
    return [each for each in server.family if each.name().endswith("-server")]


def test_it_continues_exactly_after_a_stop_a_crash_and_a_torn_file(tmp_path):
    with Server(tmp_path / "steady") as steady:
        expected = teach(steady.url, 0, 40)

    with Server(tmp_path / ("a long folder name, with spaces " * 4), "--workers", 2) as server:
        replies, family = teach(server.url, 0, 10), server.family
        assert server.stop() == 0
        eventually(lambda: have_ended(family))

        server.start()
        replies += teach(server.url, 10, 10)
        family = server.family
        server.kill()
        eventually(lambda: have_ended(family))
        [journal] = server.data_dir.glob("redis/appendonlydir/*.incr.aof")
        with journal.open("ab") as file:
            file.write(b"*1\r\n$5\r\nMULTI\r\n*3\r\n$5\r\nRPUSH\r\n$40\r\nc3ban")

        server.start()
        replies += teach(server.url, 20, 10)
        redis_of(server)[0].kill()
        replies += (
            teach(server.url, 30, 10) if eventually(lambda: server.http.get("/readyz").is_success) else []
        )
    assert replies == expected


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("own")) as running:
        yield running


def test_only_its_owner_can_reach_it(own):
    paths = [own.data_dir, *own.data_dir.rglob("*")]
    assert any(stat.S_ISSOCK(path.stat().st_mode) for path in paths)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert redis_of(own)[0].net_connections("inet") == []
    assert own.http.get("/readyz").json()["redis"]["persistence"] == "always"


def test_a_second_server_on_the_folder_or_the_port_is_refused(own, tmp_path):
    for port, folder, cause in (
        (free_port(), own.data_dir, "Another c3bandit"),
        (own.port, tmp_path, "in use"),
    ):
        result = run("serve", "--port", port, "--data-dir", folder)
        assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    assert own.http.get("/readyz").is_success


def test_sigterm_lets_a_request_in_flight_finish(tmp_path):
    with Server(tmp_path) as server, socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b'PUT /models/m HTTP/1.1\r\nHost: localhost\r\nContent-Length: 15\r\n\r\n{"kind":')
        server.http.get("/healthz")
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        connection.sendall(b'"list"}')
        assert connection.recv(1_000).startswith(b"HTTP/1.1 201")
        assert server.process.wait(60) == 0


def test_a_silence_whose_window_closed_during_a_stop_is_learned(tmp_path):
    with Server(tmp_path) as server, Client(server.url) as client:
        client.put_model("m", kind="list", feedback_window_s=3)
        client.recommend("m", items=["a"])
        server.stop()
        time.sleep(3)
        server.start()
        eventually(lambda: client.read_log("m").lines)  # closed, though no request loaded the model
        assert (client.get_model("m").stats.pending, client.get_model("m").stats.observations) == (0, 1)


def test_the_folder_opens_after_the_program_on_path_changes(tmp_path, monkeypatch):
    programs = [
        conda_program("redis-server", "redis-server"),
        conda_program("valkey-server", "valkey-server"),
        find_redis(),
    ]
    for turn, program in enumerate(programs):
        monkeypatch.setenv("PATH", str(program.parent))
        with private_redis(tmp_path) as url, redis.Redis.from_url(url) as store:
            assert store.incr("turns") == turn + 1
            store.bgrewriteaof()
            eventually(
                lambda store=store: (
                    store.info("persistence")["aof_rewrites"]
                    and not store.info("persistence")["aof_rewrite_in_progress"]
                )
            )
