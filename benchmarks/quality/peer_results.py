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


def best_settings(name, peer):
    """The best of the grid on the tuning seed, then one step at a time along each axis while that helps."""
    player, sign = PEERS[peer], 1 if CASES[name].world(TUNING_SEED).knows_truth else -1

    def loss(settings):
        return sign * result(name, peer, settings, TUNING_SEED)

    best, before = min(player.grid, key=loss), None
    while best != before:
        before = best
        for axis, values in player.axes.items():
            at = values.index(best[axis])
            best = min([best, *(best | {axis: value} for value in values[max(at - 1, 0) : at + 2])], key=loss)
    return best


def tuned(name):
    """Each peer's mean on the reported seeds, at the settings that did best on the tuning seed."""
    # CCB cannot route, and on movielens one run of it takes minutes.
    peers = [peer for peer in PEERS if peer != "vw-ccb" or CASES[name].data is None]
    return {peer: reported(name, peer, best_settings(name, peer)) for peer in peers}


def told(name):
    """The yardstick's mean on the reported seeds, at the radius that did best on those very seeds."""
    return min(reported(name, "told", settings) for settings in Told.grid)
