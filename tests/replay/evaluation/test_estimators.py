import msgspec
import numpy as np
import pytest
from scipy.stats import binomtest

from c3bandit.policies import make_policy
from c3bandit.protocol import Error
from c3bandit.replay.evaluation.estimators import DEFAULT
from c3bandit.replay.evaluation.run import Evaluation, evaluate
from c3bandit.replay.evaluation.sums import Sums
from c3bandit.replay.readers.logs.events import Source

from .market import SEGMENTS, Market, Ranker, study, write_log


def findings(events, **policies):
    evaluation = Evaluation(policies)
    for event in events:
        evaluation.add(event)
    return evaluation.finish()


def test_the_default_corrects_a_misspecified_model_where_prefixes_never_match():
    tally, truth = study(Market(1), 12_000)["best lists"]
    found = tally.estimates()
    low, high = found[DEFAULT].interval
    assert low < truth < high
    assert abs(found[DEFAULT].estimate - truth) < abs(tally.robust.model_alone.mean - truth) / 2
    assert all(found[name].estimate is None and found[name].refusal for name in found if name != DEFAULT)


@pytest.mark.parametrize("options", [{}, {"discount": 0.6}, {"leaving": 0.4}])
def test_every_estimator_finds_the_truth_where_it_has_the_data(options):
    market = Market(2, items=6, k=3, rate=0.7, **options)
    market.chances = np.minimum(market.chances * 6, 0.7)
    policies = {"best": Ranker(market.chances.tobytes()), "random": make_policy("random")}
    for tally, truth in study(market, 5_000, policies).values():
        for name, found in tally.estimates().items():
            low, high = found.interval
            assert abs(found.estimate - truth) < 0.75 * (high - low), name  # three standard errors
            assert high - low < (0.12 if name == DEFAULT else 0.7)


def test_the_prefix_estimators_equal_a_direct_calculation():
    market = Market(3, items=4, k=2, rate=0.8, discount=0.9)
    market.chances = np.minimum(market.chances * 10, 0.7)
    events = list(market.events(1_500))
    [result] = findings(events, fixed=Ranker(np.tile([4.0, 3, 2, 1], SEGMENTS).tobytes())).results

    agrees = np.array([[item.id for item in each.shown] for each in events]) == [0, 1]
    weights = (agrees / [each.propensities for each in events]).cumprod(1)
    rewards = np.array([[outcome or 0 for outcome in each.outcomes] for each in events]) * [1, 0.9]
    whole = weights[:, 1]
    expected = {
        "ips": np.mean(whole * rewards.sum(1)),
        "snips": np.average(rewards.sum(1), weights=whole),
        "rips": np.average(rewards, 0, weights).sum(),
    }
    assert {name: result.estimators[name].estimate for name in expected} == pytest.approx(expected)
    sample = result.estimators["snips"].effective_sample_size
    assert sample == pytest.approx(whole.sum() ** 2 / (whole**2).sum())


def test_random_on_a_uniform_log_earns_what_the_log_did():
    found = findings(Market(4, items=20, rate=1).events(600), random=make_policy("random"))
    assert found.logged.estimate > 0
    for each in found.results[0].estimators.values():
        assert (each.estimate, each.effective_sample_size) == pytest.approx((found.logged.estimate, 600))


def test_lists_of_several_lengths_are_pooled():
    markets = [Market(5, items=8, k=k, rate=1) for k in (1, 4)]
    events = [event for market in markets for event in market.events(400)]
    found = findings(events, random=make_policy("random"))
    clicks = sum(1 in event.outcomes for event in events)
    assert [each.estimate for each in found.results[0].estimators.values()] == pytest.approx(
        [clicks / 800] * 5
    )


def test_a_policy_does_not_see_an_outcome_before_it_answers():
    """Every context is new, so only a look ahead could beat the even chance."""
    market = Market(6, items=2, k=1, rate=1)
    market.chances[:] = 0.5
    events = [msgspec.structs.replace(each, context={"user": str(each.id)}) for each in market.events(1_000)]
    [result] = findings(events, auto=make_policy("c3ucb-auto")).results
    assert result.estimate == pytest.approx(0.5, abs=0.07)


def test_items_that_the_logger_could_never_show_get_a_refusal():
    market = Market(7, items=10, k=1, rate=1)
    market.ranking = list(range(5))
    [result] = findings(market.events(500), random=make_policy("random")).results
    assert (result.estimate, result.interval) == (None, None)
    assert "covers only 50%" in result.refusal


def test_a_log_without_exploration_is_refused():
    with pytest.raises(Error, match="50 have a propensity of 1"):
        findings(Market(8, rate=0).events(50), random=make_policy("random"))


@pytest.mark.parametrize("clicks", [0, 3, 100, 200])
def test_with_equal_weights_the_interval_spans_wilsons_and_the_normal_one(clicks):
    sums = Sums(normalised=True)
    sums.add(np.ones(200), np.ones(200), (np.arange(200) < clicks).astype(float))
    share = clicks / 200
    reach = 1.96 * (share * (1 - share) / 200) ** 0.5
    low, high = binomtest(clicks, 200).proportion_ci(method="wilson")
    expected = max(min(low, share - reach), 0), max(high, share + reach)
    assert sums.estimate(most=1).interval == pytest.approx(expected, abs=1e-5)


def test_readers_who_stop_early_without_saying_so_are_allowed_for(tmp_path):
    """The policy puts first what the logger mostly showed far down, where few got to see it."""
    market = Market(0, items=8, k=6, rate=0.3, leaving=0.35)
    market.chances[:] = np.linspace(0.05, 0.3, 8)[np.argsort(market.ranking)]
    events = [
        msgspec.structs.replace(each, outcomes=each.outcomes if 1 in each.outcomes else [0.0] * 6)
        for each in market.events(6_000)
    ]
    source = Source(write_log(tmp_path / "log.jsonl", events, 0.3))
    [result] = evaluate(source, {"best": Ranker(market.chances.tobytes())}).results
    assert result.estimate == pytest.approx(market.value([0], [market.ranking[:1:-1]]), rel=0.15)
