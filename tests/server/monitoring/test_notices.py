import numpy as np
import pytest

from c3bandit.protocol import Settings
from c3bandit.server.monitoring import notices
from c3bandit.server.monitoring.history import Sums
from c3bandit.server.monitoring.outcomes import Side
from c3bandit.server.monitoring.summaries import Reading, Summary
from c3bandit.server.monitoring.tally import Tally
from c3bandit.server.monitoring.trend import Totals, Trend
from c3bandit.server.storage.database import Health

NOW_S = 1e6


def followed(*steps, step_s=100):
    """A trend after so many more trials and events in each step. The last step is one step ago."""
    trend = Trend()
    for at, totals in enumerate(np.cumsum(steps, 0).tolist()):
        trend = trend.advanced(Totals(*totals), NOW_S - step_s * (len(steps) - at))
    return trend


def titles(reading=None, **fields):
    summary = {
        "settings": Settings("list", holdout=0.1),
        "feedback": 1,
        "tally": Tally(),
        "grace_s": 30,
    } | fields
    summary = Summary(version=1, size=1, observations=0, uncertainty=None, concentration=None, **summary)
    return [each.title for each in notices.about_model(Reading("m", summary=summary, **reading or {}), NOW_S)]


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        (followed((1_000, 1_000), (100, 0)), ["Feedback has stopped"]),
        (followed((1_000, 1_000), (1_000, 10)), ["Feedback has dropped"]),
        (followed((1_000, 400), *[(10_000, 40)] * 100), ["Feedback has dropped"]),
        (followed((1_000, 1_000), (100, 0), step_s=10), []),  # it may still come
        (followed((1_000, 1_000), (100, 0), (0, 90)), []),  # it came late
        (followed((1_000, 1_000), (90_000, 0), (100, 100)), []),  # it is back
        (followed((1_000, 20), (100, 0)), []),  # an application that reports clicks only
        (followed((2, 2), (500, 5), (500, 5)), []),  # its first clicks were luck
        (followed((1_000, 1_000), *[(1_000, 50)] * 30, step_s=3_600), []),  # it has been so for a day
        (followed((1_000, 1_000), *[(1_000, 0)] * 30, step_s=3_600), ["Feedback has stopped"]),
    ],
)
def test_feedback_that_falls_off(reports, expected):
    assert titles(reports=reports) == expected


@pytest.mark.parametrize("share", [0.002, 0.05, 0.9])
def test_a_steady_share_raises_no_alarm(share):
    rng, trend, totals, lapses = (
        np.random.default_rng(0),
        followed((100 / share, 100)),
        np.array([100 / share, 100]),
        0,
    )
    for second, trials in enumerate(rng.poisson(5 / share, 5_000).tolist()):
        totals += trials, rng.binomial(trials, share)
        trend = trend.advanced(Totals(*totals), NOW_S + second)
        lapses += trend.lapsed_s is not None
    assert lapses == 0


def test_other_notices_about_a_model():
    worse = Tally(holdout=0.1, compared=(Side(5_000, 500, 500), Side(5_000, 1_500, 1_500)))
    assert titles(tally=worse) == ["The baseline is doing better"]
    assert titles(feedback=0, reports=followed((50, 0))) == ["No feedback has come"]
    assert titles(successes=followed((900, 0))) == ["Nothing has succeeded yet"]
    assert titles(successes=followed((900, 300), (900, 3))) == ["Clicks have dropped"]
    assert titles({"decided_s": NOW_S - 1_000}) == ["No traffic"]
    assert titles({"damage": "Its keys are damaged"}) == ["The model is damaged"]


@pytest.mark.parametrize(
    ("ever", "decisions", "refused", "is_problem"),
    [
        (0, 0, 0, True),
        (9, 0, 0, False),
        (9, 0, 1, True),
        (9, 5, 1, False),
        (900, 90, 10, True),
        (900, 900, 10, False),
    ],
)
def test_refusals_are_a_problem_while_they_are_common(ever, decisions, refused, is_problem):
    reading = {
        "decisions": ever,
        "lately": Sums(decisions, refused_decisions=refused),
        "refusals": ("no_items", None),
    }
    assert titles(reading) == ["Requests are refused"] * is_problem


def test_a_nearly_full_redis_is_a_problem():
    health = Health("single", "Valkey", "always", 0, 95, 100)
    assert [each.level for each in notices.about_redis(health)] == ["problem"]
    assert not list(notices.about_redis(health._replace(max_memory_bytes=0)))
