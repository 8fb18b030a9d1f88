"""Upgrades of the default policy's saved state. Their numbers describe old layouts, and never change."""

from typing import Any

import numpy as np

from ..state import Arrays, Tree


def _from_version_1(old: Arrays) -> Tree:
    """Columns get names, and items a depth. The level joins the intercept, and a jumped id gets a regime."""
    level, _, match, match_variance, bend, bend_variance, pivot, usual_curve, information, *_ = old[
        "drift.gauges"
    ]
    now, upset, rows, m = old["now"], old["upset"], old["ids.rows.values"], len(old["ids.prior"])
    means, p, h, pulls, centres = np.split(rows[:, 10:], np.cumsum([m, m * m, m * m, m]), 1)
    p, h = p.reshape(-1, m, m), h.reshape(-1, m, m)
    changed_at, offsets = rows[:, 2], 0.3 * np.sinh(np.arange(-8, 5) / 2)
    regime = np.where(changed_at > 0, abs(means[:, :1] - offsets).argmin(1), 8)
    moved, weights, known = h[:, :, 0] * offsets[regime, None], old["head.mean"].copy(), h[:, 0, 0]
    weights[0, 0] += level

    def widened(array: np.ndarray) -> np.ndarray:
        return np.pad(array, ((0, 0), (0, 1)))

    prior = widened(old["head.prior"].reshape(weights.shape))
    is_old = prior.ravel() > 0
    prior[:, -1] = 1e-7
    prior[0, -1] = 1e-4
    covariance = np.diag(prior.ravel())
    covariance[np.ix_(is_old, is_old)] = old["head.covariance"]

    def filters(regime: np.ndarray, began_at: np.ndarray) -> Tree:
        return {"chances": np.eye(13)[regime], "began_at": began_at, "aged_at": np.where(began_at, now, 0.0)}

    def side(name: str) -> Tree:
        found: dict[str, Any] = {
            path.removeprefix(f"{name}."): old[path] for path in old if path.startswith(f"{name}.")
        }
        del found["basis.tokens.values"]
        found["basis.tokens"] = found.pop("basis.tokens.keys")
        found["basis.scales"] = dict(
            zip(("origin", "bend", "centre", "gain"), found["basis.scales"].T, strict=True)
        )
        if name == "item":
            found["basis.blank"] = np.append(found["basis.blank"], 0.0)
            found["basis.groups"] = np.append(found["basis.groups"], found["basis.groups"].max() + 1)
        return found

    def tokens(name: str) -> Tree:
        values = old[f"{name}.rows.values"]
        precisions, pulls = np.split(values[:, 1:], 2, 1)
        whole = {"keys": old[f"{name}.rows.keys"], "prior": old[f"{name}.prior"]}
        return whole | {"seen": values[:, 0], "precisions": precisions, "pulls": pulls}

    posterior = {
        "shared": {"mean": widened(weights), "prior": prior.ravel(), "covariance": covariance},
        "ids": {
            "keys": old["ids.rows.keys"],
            "prior": old["ids.prior"],
            "welcomed": old["ids.welcomed"],
            "seen": rows[:, 0],
            "least_prior": np.where(changed_at > 0, rows[:, 9], 0.04 * (changed_at < 0)),
            "regimes": filters(regime, np.where(regime != 8, np.minimum(changed_at, now), 0.0)),
            "means": means - np.einsum("nij,nj->ni", p, moved),
            "covariances": p,
            "precisions": h,
            "pulls": pulls + h[:, :, 0] * level - moved,
            "centres": widened(centres),
        },
        "context_tokens": tokens("context_tokens"),
        "item_tokens": tokens("item_tokens"),
        "scalars": {
            "match": match,
            "match_variance": match_variance,
            "bend": bend,
            "bend_variance": bend_variance,
            "pivot": pivot,
            "usual_curve": usual_curve,
            "information": information,
            "clock": float(now),
            "succeeded_at": float(now),
            "typical": known @ known / max(known.sum(), 1.0),
        },
        "level": filters(np.array([8]), np.zeros(1)),
        "decisions": now - upset,
        "revised": max(old["revised"] - upset, 0),
    }
    contest = {"incumbent": posterior, "regime": 8, "is_blackout": False, "has_rival": False}
    sides = {"context": side("context"), "item": side("item")}
    empty = {"keys": np.empty(0, np.uint64), "clock": 0.0}
    habits = np.column_stack(([*np.log([3e-4, 5e-5, 60]), 1.0], [1.0, 1.0, 1.0, 0.0]))
    outages = empty | {"rows": np.empty((0, 31)), "habits": habits}
    headroom = empty | {"rows": np.empty((0, 46)), "leads": np.zeros(15)}
    parts = {"contest": contest, "outages": outages, "headroom": headroom, "successes": 0.5}
    return sides | parts | {"now": now, "lag": old["drift.lag"]}


UPGRADES = (_from_version_1,)
