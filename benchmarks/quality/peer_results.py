"""Tunes each peer in each scenario and keeps its results, so that only what is missing is played."""

import json
import sys
from pathlib import Path
from statistics import mean

from peers import PEERS
from scenarios import CASES, REPORTED_SEEDS, TUNING_SEED
from told import Told

CACHE = Path(__file__).with_name("peer_results.json")


def result(name, peer, settings, seed):
    key = f"{name} {peer} {' '.join(f'{k}={v}' for k, v in settings.items())} seed={seed}"
    results = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if key not in results:
        case, player = CASES[name], PEERS.get(peer, Told)
        results[key] = round(case.result(player(case.world(seed), case.rounds, **settings), seed), 1)
        CACHE.write_text(json.dumps(results, indent=0, sort_keys=True) + "\n")
        print(key, results[key], file=sys.stderr)
    return results[key]


def reported(name, peer, settings):
    return mean(result(name, peer, settings, seed) for seed in REPORTED_SEEDS)


def tuned(name):
    """Each peer's mean on the reported seeds, at the settings that did best on the tuning seed."""
    world, means = CASES[name].world(TUNING_SEED), {}
    for peer, player in PEERS.items():
        if peer != "vw-ccb" or world.settings.kind == "list":
            best = min if world.knows_truth else max
            settings = best(player.grid, key=lambda each: result(name, peer, each, TUNING_SEED))
            means[peer] = reported(name, peer, settings)
    return means


def told(name):
    """The yardstick's mean on the reported seeds, at the radius that did best on those very seeds."""
    return min(reported(name, "told", settings) for settings in Told.grid)
