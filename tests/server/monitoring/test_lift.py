import numpy as np
import pytest

from c3bandit.server.monitoring.lift import ERROR_RATE, Sample, lift

RUNS, DECISIONS = 300, 20_000
LOOKS = np.unique(np.geomspace(2, DECISIONS, 250).astype(int)) - 1
LEARNING = 0.3 - 0.2 * np.exp(-np.arange(DECISIONS) / 2_000)


def looks(rng, policy, baseline, holdout, scale=1.0):
    """The lift at each look of one experiment, with the true mean difference until then."""
    held = rng.random(DECISIONS) < holdout
    rewards = (rng.random(DECISIONS) < np.where(held, baseline, policy)) * scale
    sides = [
        np.cumsum([side, side * rewards, side * rewards**2], axis=1)[:, LOOKS].T.tolist()
        for side in (~held, held)
    ]
    truths = np.cumsum(np.broadcast_to((policy - baseline) * scale, DECISIONS))[LOOKS] / (LOOKS + 1)
    found = [lift(Sample(*ours), Sample(*theirs)) for ours, theirs in zip(*sides, strict=True)]
    return [(each, truth) for each, truth in zip(found, truths.tolist(), strict=True) if each]


@pytest.mark.parametrize(
    ("policy", "baseline", "holdout", "scale"),
    [
        (0.3, 0.3, 0.5, 1),
        (0.01, 0.01, 0.05, 1),
        (0.99, 0.9, 0.1, 1),
        (0.5, 0.4, 0.1, 0.6),
        (LEARNING, 0.2, 0.2, 1),
    ],
    ids=["no lift", "rare clicks", "reliable routes", "discounted", "a policy that improves"],
)
def test_the_interval_holds_at_every_look_at_once(policy, baseline, holdout, scale):
    rng = np.random.default_rng(0)
    misses = sum(
        any(
            not each.low <= truth <= each.high for each, truth in looks(rng, policy, baseline, holdout, scale)
        )
        for _ in range(RUNS)
    )
    assert misses <= ERROR_RATE * RUNS


@pytest.mark.parametrize("users", [30, 300, 5_000])
def test_it_holds_for_units_that_differ_and_come_back(users):
    """There is no lift, but some users click far more than others, and some come far more often."""
    rng, misses = np.random.default_rng(0), 0
    for _ in range(RUNS):
        chances, activity, held = rng.beta(1, 3, users), rng.lognormal(size=users), rng.random(users) < 0.2
        visitors = rng.choice(users, DECISIONS, p=activity / activity.sum())
        cells, rewards = visitors % 64 + 64 * held[visitors], rng.random(DECISIONS) < chances[visitors]
        found = []
        for look in LOOKS[::-15]:
            sizes, totals = (
                np.bincount(cells[:look], each, 128).reshape(2, 64) for each in (None, rewards[:look])
            )
            groups = [
                list(map(Sample, n, total, total))
                for n, total in zip(sizes.tolist(), totals.tolist(), strict=True)
            ]
            found.append(lift(*map(Sample, sizes.sum(1), totals.sum(1), totals.sum(1), groups)))
        misses += any(not each.low <= 0 <= each.high for each in found if each)
    assert misses <= ERROR_RATE * RUNS


def test_it_holds_for_values_with_a_heavy_tail():
    """There is no lift. One list in twenty gets a click, whose value is lognormal, and each costs 0.1."""
    rng, misses = np.random.default_rng(0), 0
    for _ in range(RUNS):
        held = rng.random(DECISIONS) < 0.1
        values = (rng.random(DECISIONS) < 0.05) * rng.lognormal(3, 1.2, DECISIONS) - 0.1
        looks, most = LOOKS[::5], np.maximum.accumulate(values.clip(0))
        sides = [
            np.cumsum([side, side * values, side * values**2], 1)[:, looks].T.tolist()
            for side in (~held, held)
        ]
        found = [
            lift(Sample(*a), Sample(*b), (-0.1, most[at])) for a, b, at in zip(*sides, looks, strict=True)
        ]
        misses += any(not each.low <= 0 <= each.high for each in found if each)
    assert misses <= ERROR_RATE * RUNS


def test_a_real_lift_is_found_with_an_interval_under_twice_the_fixed_one():
    last, _ = looks(np.random.default_rng(0), 0.35, 0.3, 0.2)[-1]
    fixed = 1.96 * np.sqrt(0.35 * 0.65 / 16_000 + 0.3 * 0.7 / 4_000)
    assert last.low > 0
    assert fixed < (last.high - last.low) / 2 < 2 * fixed


def test_there_is_no_lift_until_both_sides_have_an_outcome():
    assert lift(Sample(100, 30, 30), Sample(0, 0, 0)) is None
    few = lift(Sample(3, 3, 3), Sample(3, 0, 0))
    assert (few.low, few.high) == (-1, 1)
