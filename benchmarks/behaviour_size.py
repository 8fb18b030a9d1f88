"""How a worker, a snapshot and Redis grow with items, users and what they did.

    python benchmarks/behaviour_size.py 0.01 0.1

Each argument is a share of a million items, ten million users and a hundred million uses of an item.
Those come in baskets of ten, by users drawn evenly, of items that follow a power law.
"""

import sys
import time

import numpy as np
import psutil

from c3bandit.client import Client
from c3bandit.protocol import Interaction
from c3bandit.server.process.temporary import temporary_server


def measure(share: float) -> str:
    items, users, baskets = (int(share * each) for each in (1e6, 1e7, 1e7))
    rng = np.random.default_rng(0)
    with temporary_server(is_durable=False) as url, Client(url) as client:
        client.put_model("shop", kind="list")
        client.put_items("shop", [*range(items)])
        began = time.monotonic()
        for start in range(0, baskets, 1_000):
            drawn = (items * rng.random((1_000, 10)) ** 3).astype(int).tolist()
            client.interact_batch(
                [Interaction("shop", each, (start + at) % users) for at, each in enumerate(drawn)]
            )
        taken_s, snapshot = time.monotonic() - began, len(client.export_model("shop"))
        family = psutil.Process().children(recursive=True)
        sizes = {
            kind: max(each.memory_info().rss for each in family if ("python" in each.exe()) == kind)
            for kind in (True, False)
        }
        cells = (f"{each / 2**20:,.0f} MB" for each in (sizes[True], snapshot, sizes[False]))
        return f"| {items:,} | {users:,} | {10 * baskets:,} | {' | '.join(cells)} | {taken_s:.0f} s |"


if __name__ == "__main__":
    print("| Items | Users | Items in baskets | Worker | Snapshot | Redis | Loading |")
    for each in sys.argv[1:]:
        print(measure(float(each)), flush=True)
