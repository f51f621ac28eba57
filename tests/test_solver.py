from pathlib import Path

import numpy as np
import pytest
from helpers import CONTRASTS, correlations, planted, recovery, textbook_change
from scipy import signal, sparse, stats
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import omica

ALGORITHMS = ["symmetric", "deflation"]
R_RESULTS = Path(__file__).parent / "fixtures" / "r_fastica"


def pairing(expected, found):
    """The order and the signs that turn the found sources into the expected ones."""
    r = correlations(expected, found)
    order = np.abs(r).argmax(axis=1)
    return order, np.sign(r[range(len(r)), order])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_sine_square_and_sawtooth(algorithm):
    t = np.linspace(0, 40, 4000)
    waves = np.c_[np.sin(2 * t), signal.square(3 * t), signal.sawtooth(2 * np.pi * t)]
    found = omica.fastica(waves @ np.array([[1, 1, 1], [0.5, 2, 1], [1.5, 1, 2]]), 3, algorithm=algorithm)
    assert recovery(waves, found.S).min() > 0.99


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_two_laplace_sources_from_300_starts(algorithm):
    sources = np.random.default_rng(0).laplace(size=(2000, 2))
    values = sources @ np.array([[1, 0.6], [0.4, 1]])
    for seed in range(300):
        assert (
            recovery(sources, omica.fastica(values, 2, algorithm=algorithm, random_state=seed).S).min() > 0.98
        )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("fun", CONTRASTS)
def test_a_start_exactly_on_a_saddle_leaves_it(algorithm, fun):
    half = np.random.default_rng(0).exponential(size=(1500, 2))
    # With both orders of every pair, the diagonals are exact fixed points, and they are the PCA axes.
    sources = np.r_[half, half[:, ::-1]]
    values = sources @ np.array([[1, 0.5], [0.5, 1]])
    found = omica.fastica(values, 2, algorithm=algorithm, fun=fun, w_init=np.eye(2))
    assert found.converged
    assert recovery(sources, found.S).min() > 0.98


@pytest.mark.parametrize("fun", CONTRASTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_safeguard_converges_on_noise_where_the_textbook_cycles(fun, dtype, seed):
    found = omica.fastica(np.random.default_rng(seed).normal(size=(500, 15)).astype(dtype), 15, fun=fun)
    assert found.converged
    assert "safeguard" in set(found.trace["phase"])
    assert textbook_change(found.S, fun) < 1e-4


@pytest.mark.parametrize("fun", CONTRASTS)
def test_deflation_ends_at_a_fixed_point_of_every_row(fun):
    y = omica.fastica(np.random.default_rng(1).normal(size=(500, 10)), 10, fun=fun, algorithm="deflation").S
    _, g, slope = CONTRASTS[fun]
    update, left = g(y).T @ y / len(y) - np.diag(slope(y).mean(axis=0)), list(range(10))
    while left:
        changes = 1 - np.abs(update[left, left]) / np.linalg.norm(update[np.ix_(left, left)], axis=1)
        assert changes.min() < 1e-4
        left.pop(changes.argmin())


@pytest.mark.parametrize("name", ["pbmc3k", "kang_ifnb"])
@pytest.mark.parametrize("k", [10, 20, 50])
def test_every_fit_converges_on_real_cells(real, name, k):
    adata = real(name)
    for seed in range(8):
        omica.tl.ica(adata, k, n_runs=1, independent="obs", random_state=seed)
        assert omica.get.components(adata)["converged"].all()
        assert textbook_change(adata.obsm["X_ica"]) < 1e-4


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("logcosh", {"algorithm": "parallel"}),
        ("logcosh_alpha2", {"alpha": 2}),
        ("exp", {"fun": "exp"}),
        ("deflation", {"algorithm": "deflation"}),
    ],
)
def test_equals_r(case, options):
    values, stacked = (np.loadtxt(R_RESULTS / f"{name}.csv", delimiter=",") for name in ("X", case))
    k_matrix, signatures, sources = stacked[:6], stacked[6:12], stacked[12:]
    if case == "deflation":
        # Deflation depends on the order in which rows are found, so start near R's order.
        whitened = omica.fastica(values, 3)
        options = {**options, "w_init": sources.T @ whitened.X @ whitened.K / len(values) + 0.05}
    found = omica.fastica(values, 3, tol=1e-14, **options)
    order, signs = pairing(sources, found.S)
    assert found.converged
    np.testing.assert_allclose(found.S[:, order] * signs, sources, atol=1e-5)
    np.testing.assert_allclose(found.A.T[:, order] * signs, signatures, atol=1e-5)
    np.testing.assert_allclose(found.K * np.sign((found.K * k_matrix).sum(axis=0)), k_matrix, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_row_norm_equals_rs_c_code(dtype):
    values, prepared, stacked = (
        np.loadtxt(R_RESULTS / f"{name}.csv", delimiter=",") for name in ("X", "row_norm_X", "row_norm")
    )
    signatures, sources = stacked[6:12], stacked[12:]
    found = omica.fastica(values.astype(dtype), 3, row_norm=True, tol=1e-10)
    order, signs = pairing(sources, found.S)
    # R's C code works in single precision.
    np.testing.assert_allclose(found.X, prepared, atol=1e-4)
    np.testing.assert_allclose(found.S[:, order] * signs, sources, atol=2e-3)
    np.testing.assert_allclose(found.A.T[:, order] * signs, signatures, atol=2e-3)
    np.testing.assert_allclose(found.X @ found.K @ found.W, found.S, atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 400), (3000, 700)])
def test_row_norm_whitens_about_zero_at_any_shape(shape):
    rng = np.random.default_rng(0)
    values = rng.exponential(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1])) + rng.normal(size=shape)
    found = omica.fastica(values, 3, row_norm=True)
    _, singular, axes = np.linalg.svd(found.X, full_matrices=False)
    np.testing.assert_allclose(
        np.abs(found.K), np.abs(axes[:3].T) / singular[:3] * shape[0] ** 0.5, atol=1e-6
    )
    np.testing.assert_allclose(found.S.T @ found.S / shape[0], np.eye(3), atol=1e-6)


def test_row_norm_refuses_a_row_that_equals_the_column_means():
    values, _ = planted()
    with pytest.raises(ValueError, match="cannot scale row 0"):
        omica.fastica(np.r_[values.mean(axis=0, keepdims=True), values], 3, row_norm=True)


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance", False])
def test_estimator_equals_scikit_learns(whiten):
    values, k = np.loadtxt(R_RESULTS / "X.csv", delimiter=","), 3
    if whiten is False:
        values, k = stats.zscore(decomposition.PCA(3).fit_transform(values)), None
    ours = omica.FastICA(k, whiten=whiten, tol=1e-14)
    theirs = decomposition.FastICA(k, whiten=whiten, tol=1e-14, max_iter=2000, random_state=0)
    found, expected = ours.fit_transform(values), theirs.fit_transform(values)
    order, signs = pairing(expected, found)
    np.testing.assert_allclose(found[:, order] * signs, expected, atol=1e-5)
    np.testing.assert_allclose(ours.transform(values), found, atol=1e-9)
    np.testing.assert_allclose(ours.components_[order] * signs[:, None], theirs.components_, atol=1e-5)
    np.testing.assert_allclose(ours.mixing_[:, order] * signs, theirs.mixing_, atol=1e-4)
    np.testing.assert_allclose(ours.inverse_transform(found), theirs.inverse_transform(expected), atol=1e-6)
    if whiten:
        np.testing.assert_allclose(np.abs(ours.whitening_), np.abs(theirs.whitening_), atol=1e-8)


def test_estimator_says_what_is_wrong_with_whiten():
    white = np.random.default_rng(0).laplace(scale=0.5**0.5, size=(500, 3))
    with pytest.warns(UserWarning, match="n_components is ignored"):
        assert omica.FastICA(2, whiten=False).fit_transform(white).shape == (500, 3)
    with pytest.raises(ValueError, match="must be 3 × 3"):
        omica.FastICA(whiten=False, w_init=np.eye(2)).fit(white)
    with pytest.raises(ValueError, match="whiten=True is unknown"):
        omica.FastICA(whiten=True).fit(white)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_the_fields_fit_together(storage):
    values, _ = planted(noise=0)
    found = omica.fastica(storage(values), 4)
    np.testing.assert_allclose(found.X, values - values.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(found.X @ found.K @ found.W, found.S, atol=1e-9)
    np.testing.assert_allclose(found.S @ found.A, found.X, atol=1e-9)
    assert omica.fastica(values, 4, w_init=found.W.T).n_iter <= 2


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "fun",
    [
        CONTRASTS["logcosh"],
        CONTRASTS["logcosh"][1:],
        lambda u: (np.tanh(u), 1 - np.tanh(u) ** 2),
        lambda u: (np.tanh(u), (1 - np.tanh(u) ** 2).mean(axis=-1)),
    ],
)
def test_own_contrast_equals_the_built_in_one(algorithm, fun):
    values, _ = planted()
    own = omica.FastICA(4, fun=fun, algorithm=algorithm, tol=1e-10).fit_transform(values)
    np.testing.assert_allclose(own, omica.fastica(values, 4, algorithm=algorithm, tol=1e-10).S, atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_too_few_iterations_warn(algorithm):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        found = omica.fastica(planted()[0], 4, algorithm=algorithm, max_iter=1)
    assert not found.converged
    assert found.n_iter == 1


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance", False])
def test_estimator_passes_scikit_learns_checks(whiten):
    checks = check_estimator(omica.FastICA(whiten=whiten), on_skip=None)
    assert {check["status"] for check in checks} <= {"passed", "skipped"}


def test_estimator_round_trip():
    values, sources = planted(noise=0)
    model = omica.FastICA().fit(values[:600])
    held_out = model.transform(values[600:])
    assert model.components_.shape == model.whitening_.shape == model.mixing_.T.shape == (4, 60)
    assert recovery(sources[600:], held_out).min() > 0.98
    np.testing.assert_allclose(model.inverse_transform(held_out), values[600:], atol=1e-8)
