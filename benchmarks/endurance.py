"""Memory over a million decisions, and the largest requests under a cap on memory. Linux only.

python benchmarks/endurance.py [soak] [limits [WORD OF A TITLE]]
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import psutil
import urllib3

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from c3bandit.client import Client, Columns, Feedback, Recommend
from support.processes import Server

CAP_BYTES = 4 * 2**30


def megabytes(process):
    return f"{process.memory_info().rss / 2**20:,.0f} MB"


@contextmanager
def serving():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        Client(server.url, timeout_s=60) as client,
    ):
        yield server, client


def soak(server, client):
    """Four in five decisions get feedback, and the rest close in silence."""
    rng = np.random.default_rng(0)
    client.put_model("m", kind="list", k=4, feedback_window_s=10)
    client.put_items("m", Columns.of(range(1_000), rng.standard_normal((1_000, 10))))
    [redis] = [each for each in server.family if each.name().endswith("-server")]
    print("| Decisions | Worker | Redis |\n| --- | --- | --- |")
    for done in range(500, 1_000_001, 500):
        replies = client.recommend_batch([Recommend("m", each) for each in rng.random((500, 10)).tolist()])
        clicks = [[item for item in reply.ids if rng.random() < item / 10_000][:1] for reply in replies]
        client.feedback_batch(
            [
                Feedback("m", reply.decision_id, click)
                for reply, click in zip(replies, clicks[:400], strict=False)
            ]
        )
        if done % 200_000 == 0:
            print(
                f"| {done:,} | {megabytes(psutil.Process(server.process.pid))} | {megabytes(redis)} |",
                flush=True,
            )


def items(count, features):
    return [{"id": i, "features": features} for i in range(count)]


def ask(**fields):
    return "POST /recommend", {"model": "m", **fields}


def batch(count, **fields):
    return "POST /recommend/batch", {"requests": [ask(**fields)[1]] * count}


def put(given):
    return "PUT /models/m/items", {"items": given}


def ones(rows, columns):
    return {"ids": [*range(rows)], "features": [[1] * columns] * rows}


NAMED, FOUR = {f"feature_{i}": 0.5 for i in range(30)}, [0.1, 0.2, 0.3, 0.4]
NONE, WIDE, TALL = (0, 0), (40_000, 768), (1_000_000, 4)
# A title, the rows and columns of the stored catalogue, and the call with its body.
LARGEST = {
    "A batch of 300 on 40,000 × 768 items": (WIDE, lambda: batch(300, context=FOUR)),
    "A batch of 30 on them with k = 1,000": (WIDE, lambda: batch(30, k=1_000)),
    "`explain` on them with k = 1,000": (WIDE, lambda: ask(k=1_000, explain=True)),
    "A batch of 1,000 with 1,000 candidates each": (NONE, lambda: batch(1_000, items=items(1_000, FOUR))),
    "100,000 candidates of 30 named features": (NONE, lambda: ask(items=items(100_000, NAMED))),
    "The same under `random_rate`": (NONE, lambda: ask(items=items(100_000, NAMED))),
    "13,000 of them under `random_rate`": (NONE, lambda: ask(items=items(13_000, NAMED))),
    "A first decision on 40,000 × 768 items under `random_rate`": (WIDE, ask),
    "100,001 such candidates": (NONE, lambda: ask(items=items(100_001, NAMED))),
    "9.6 million one-byte numbers in MessagePack": (NONE, lambda: ask(items=ones(100_000, 96))),
    "60 million one-byte numbers in MessagePack": (NONE, lambda: ask(items=ones(100_000, 600))),
    "64 MB of empty maps in MessagePack": (NONE, lambda: ask(context={"a": [{}] * (2**26 - 99)})),
    "Storing 100,000 items of 30 named features": (NONE, lambda: put(items(100_000, NAMED))),
    "Storing a raw matrix in MessagePack": (
        NONE,
        lambda: put(Columns.of(range(20_000), np.ones((20_000, 820)))),
    ),
    "Storing 1,000,000 items of 4 features": (NONE, lambda: put(items(1_000_000, FOUR))),
    "Reading them": (TALL, lambda: ("GET /models/m/items", None)),
}


def send(url, title):
    """Gives the status, the body's size, and when it began and ended."""
    (call, body), codec = LARGEST[title][1](), "msgpack" if "MessagePack" in title else "json"
    (method, path), content = call.split(), body and getattr(msgspec, codec).encode(body)
    began, headers = time.monotonic(), {"content-type": f"application/{codec}"}
    reply = urllib3.request(method, url + path, body=content, headers=headers, timeout=600, retries=False)
    assert b'"recorded":false' not in reply.data
    return reply.status, len(content or b""), began, time.monotonic()


def peak_bytes(server):
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 2**10


def one_against_another(server, client, title):
    """The other caller keeps asking another model, until the snapshots that follow have been written too."""
    client.put_model("m", kind="list", random_rate=0.1 * ("random_rate" in title))
    client.put_model("other", kind="list")
    (rows, columns), rng = LARGEST[title][0], np.random.default_rng(0)
    for ids in np.array_split(np.arange(rows), 2) if rows else ():
        client.patch_items("m", Columns.of(ids.tolist(), rng.standard_normal((len(ids), columns))))
    time.sleep(4 if rows else 0)
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # starts the peak anew
    before, waits = peak_bytes(server), []
    with ProcessPoolExecutor(1) as pool:
        sent = pool.submit(send, server.url, title)
        while not sent.done() or time.monotonic() < sent.result()[3] + 3:
            asked = time.perf_counter()
            assert client.recommend("other", items=["a"]).recorded
            waits.append(time.perf_counter() - asked)
            time.sleep(0.005)
    status, size, began, ended = sent.result()
    sizes = (
        f"{each / 2**20:,.{int(each < 2**20) * 2}f} MB"
        for each in (size, max(peak_bytes(server) - before, 0))
    )
    return title, str(status), f"{ended - began:.1f} s", *sizes, f"{1_000 * max(waits):,.0f} ms"


def limits(word=""):
    print("| Request | Status | Time | Body | Added memory | The other caller's longest wait |")
    print("| --- | --- | --- | --- | --- | --- |")
    for title in [each for each in LARGEST if word in each]:
        with serving() as running:
            print("|", " | ".join(one_against_another(*running, title)), "|", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["soak", "limits"]
    if "soak" in chosen:
        with serving() as running:
            soak(*running)
    if "limits" in chosen:
        limits(*chosen[chosen.index("limits") + 1 :])
