import joblib
import numpy as np
import pytest
from scipy import stats

from c3bandit.protocol import Error
from c3bandit.replay.experiment import Experiment, run
from c3bandit.replay.live.remote import borrowed
from c3bandit.replay.measures import Mean
from c3bandit.replay.options import parse_policy
from c3bandit.replay.simulators import make_scenario
from c3bandit.replay.simulators.shop import Shop
from c3bandit.replay.simulators.synthetic import Synthetic
from c3bandit.replay.summary import as_json

SWEEP = Experiment(Synthetic(form="featureless"), ["thompson", "ucb1"], 50, range(2))


def rows(result):
    return {row["policy"]: row for row in as_json(result)["results"]}


@pytest.mark.parametrize(
    ("scenario", "data"),
    [
        (
            make_scenario("shop", churn=7, clicks_only=True, window=10, delay=2, persistence=0.5, drift=True),
            None,
        ),
        (make_scenario("synthetic", form="weights", items=20), None),
        (make_scenario("movielens", unseen=0.01), None),
        (make_scenario("isp"), "topozoo/Geant2012"),
        (make_scenario("telemetry"), "topozoo/Abilene"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_server_decides_as_this_process_does(server, client, scenario, data):
    experiment = Experiment(scenario, rounds=40, data=data)
    experiment = experiment._replace(policies=[*experiment.policies, "c2ucb", "lin-ts"])
    with borrowed(server.url) as remote:
        over_http = run(experiment, remote)
        models = [each for each in client.list_models() if each.name.startswith(remote.prefix)]
    assert [each.stats.feedback for each in models] == [40] * 5
    np.testing.assert_equal(over_http.runs, run(experiment).runs)


def test_an_interrupted_run_deletes_its_own_models_alone(server, client, name):
    def interrupt(_):
        raise KeyboardInterrupt

    client.put_model(name, kind="list")
    before = [each.name for each in client.list_models()]
    with pytest.raises(KeyboardInterrupt), borrowed(server.url) as remote:
        run(SWEEP, remote, jobs=1, advance=interrupt)
    assert [each.name for each in client.list_models()] == before


def test_jobs_do_not_change_the_result():
    progress = []
    assert rows(run(SWEEP, jobs=4, advance=progress.append)) == rows(run(SWEEP, jobs=1))
    assert sum(progress) == 3 * 2 * 50


def test_a_dask_cluster_takes_a_sweep():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        on_cluster = run(SWEEP)
        assert cluster.scheduler.n_tasks >= 1
    assert rows(on_cluster) == rows(run(SWEEP, jobs=1))


def test_greedy_has_linear_regret_and_the_index_policies_do_not():
    scenario = Synthetic(form="featureless", items=6, k=2, best=0.5, gap=0.4)
    result = run(Experiment(scenario, ["greedy", "ucb1", "kl-ucb", "thompson"], 2_000, range(5)), jobs=1)
    curves = {policy: np.mean([each.regret for each in runs], 0) for policy, runs in result.runs.items()}
    growth = {policy: curve[-1] / curve[len(curve) // 2] for policy, curve in curves.items()}
    assert growth["greedy"] > 1.9
    assert max(growth["ucb1"], growth["kl-ucb"], growth["thompson"]) < 1.3


def test_the_error_of_theta_shrinks():
    short, long = (rows(run(Experiment(Synthetic(form="weights", d=5), ["c3ucb"], n))) for n in (5, 400))
    assert long["c3ucb"]["theta_error"] < min(short["c3ucb"]["theta_error"], 0.05)
    assert long["baseline"]["theta_error"] is None


def test_regret_in_one_fixed_world_is_not_bayesian():
    drawn, fixed = (rows(run(Experiment(Shop(world=world), [], 5)))["baseline"] for world in (None, 3))
    assert drawn["bayesian_regret"] == drawn["regret"] > 0
    assert fixed["bayesian_regret"] is None


def test_the_interval_is_students():
    values = [3.0, 5.0, 4.5, 9.0]
    assert Mean.of(values)[1:] == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_policy_options():
    assert parse_policy("c3ucb:scale=0.1", regularization=2) == {
        "name": "c3ucb",
        "scale": 0.1,
        "regularization": 2,
    }
    assert parse_policy("c3ucb:regularization=3", regularization=2)["regularization"] == 3
    assert parse_policy("random", regularization=2) == {"name": "random"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("best", "unknown"), ("c3ucb:scale", "NAME=VALUE"), ("c3ucb:scale=big", "scale"), ("ucb1:x=1", "none")],
)
def test_a_bad_policy_is_named(text, cause):
    with pytest.raises(Error, match=cause):
        parse_policy(text)
