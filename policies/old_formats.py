"""Upgrades of a snapshot's learned section, from each released format to the next.

They work on plain decoded MessagePack, so that they stay right when the classes change. An estimator upgrades
its own state: see `Estimator.upgrades`.
"""

import math
from typing import Any

import msgspec

Fields = dict[str, Any]


def _from_format_1(old: Fields) -> Fields:
    """States get a version. Clicks that waited for their silences keep the version that they were due at."""
    lag, waiting = old.pop("waiting")
    lessons = list(map(msgspec.msgpack.decode, waiting))  # [tag, [id, version, …], before, after]
    observed = {}
    for table in ("recent", "older"):
        dtype, shape, data = old["observed"][f"{table}.values"]
        observed[f"{table}.ids"] = old["observed"][f"{table}.keys"]
        observed[f"{table}.fingerprints"] = dtype, shape[:1], data
    attachments = old.pop("notes")
    return old | {
        "estimator": {"version": 1, "arrays": old["estimator"]},
        "observed": {"version": 1, "arrays": observed},
        "audience": None,
        "lengths": [{"fixed": old["lengths"][side]} for side in ("context", "item")],
        "replaced": 0,
        "postponed": [(lesson[1][1] + math.ceil(lag), lesson) for lesson in lessons],
        "attachments": attachments,
    }


UPGRADES = (_from_format_1,)
