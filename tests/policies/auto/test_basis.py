import numpy as np
import pytest

from c3bandit.policies.auto.coordinates.basis import NORM, RARE
from c3bandit.policies.auto.coordinates.sample import SIZE, Sample
from c3bandit.policies.auto.coordinates.sides import MOST_WEIGHTS, fit_bases
from c3bandit.policies.catalogue.features import Table, encode


def sample_of(table):
    (sample := Sample()).add(table)
    return sample


def basis_of(table):
    return fit_bases(Sample(), sample_of(table))[1]


def first_number(values):
    table = encode([{"x": value} for value in values.tolist()])
    return basis_of(table).encode(table)[:, 1]


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize(("factor", "shift"), [(1e-20, 0), (1e20, 0), (1.8, 32)])
def test_a_unit_changes_nothing(draw, factor, shift):
    x = getattr(np.random.default_rng(0), draw)(size=300)
    assert first_number(x * factor + shift) == pytest.approx(first_number(x), abs=1e-3)


def test_a_light_tail_stays_linear_and_a_heavy_one_is_tamed():
    z = np.random.default_rng(0).normal(size=400)
    assert np.corrcoef(first_number(z), z)[0, 1] > 0.999_999
    assert np.corrcoef(first_number(np.exp(2 * z)), z)[0, 1] > 0.97


@pytest.mark.parametrize("size", [8, 300])
def test_an_absurd_value_leaves_the_others_apart(size):
    x = np.linspace(1, 2, size)
    z = first_number(np.append(x, 3e38))
    assert z[-1] == 5
    assert 0.7 < z[:-1].std() < 1.3


def mixed_rows(count):
    rng = np.random.default_rng(0)
    return [
        {
            "price": rng.lognormal(),
            "kind": f"k{i % 3}",
            "serial": f"s{i}",
            "wide": rng.normal(size=200).tolist(),
        }
        | ({"rating": rng.random(), "sale": True} if i % 2 else {})
        for i in range(count)
    ]


def test_a_row_is_encoded_alike_in_any_company():
    rows = mixed_rows(300)
    basis = basis_of(table := encode(rows))
    together = basis.encode(table)
    for row in (0, 1, 129, 299):
        assert (basis.encode(encode([rows[row]]))[0] == together[row]).all()
        assert (basis.encode(encode([{"a": 1, "z": "new"}, rows[row]]))[1] == together[row]).all()
    assert together[:, 1:NORM].mean(0) == pytest.approx(0, abs=0.02)
    assert together[:, NORM] == pytest.approx((together[:, :NORM] ** 2).sum(1), rel=1e-5)
    assert (together[:, RARE] == 1).all()


def test_the_map_between_two_scales_is_exact():
    rng = np.random.default_rng(0)
    old, new = (Table.of_matrix(rng.uniform(low, 10, (n, 12)).astype("f4")) for low, n in ((0, 99), (4, 12)))
    old_basis, new_basis = basis_of(old), basis_of(new)
    fresh = Table.of_matrix(rng.uniform(6.5, 7.5, (20, 12)).astype("f4"))
    mapped = old_basis.encode(fresh)[:, :NORM] @ new_basis.map_from(old_basis, sample_of(new)).T
    assert mapped == pytest.approx(new_basis.encode(fresh)[:, :NORM], abs=0.02)


def test_wide_embeddings_keep_their_principal_directions_within_the_budget():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(400, 10))
    table = Table.of_matrix((latent @ rng.normal(size=(10, 768)) + rng.normal(size=(400, 768))).astype("f4"))
    context, item = fit_bases(sample_of(table), sample_of(table))
    assert len(context) * (len(item) - item.has_depth) <= MOST_WEIGHTS
    unexplained = np.linalg.lstsq(item.encode(table)[:, : NORM - item.has_depth], latent)[1] / 400
    assert unexplained.max() < 0.01


def test_the_sample_is_bounded_spread_over_a_catalogue_and_follows_the_present():
    sample = sample_of(Table.of_matrix(np.arange(100_000, dtype="f4")[:, None]))
    assert len(sample) == SIZE
    assert sample.values.mean() == pytest.approx(50_000, rel=0.1)
    for _ in range(40):
        sample.add(encode([{"later": 1}] * 1_000))
    assert sample.present.sum(0).min() == 0
    assert len(sample) == SIZE
