import numpy as np
import pytest
from helpers import CONTRASTS
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import integrate, linalg, optimize, sparse, stats

from omica._assay.detection_limit import Detection
from omica._ica.contrasts import BuiltinContrast, resolve_contrast
from omica._ica.orthogonal import gram_schmidt, symmetric_orthogonalize
from omica._ica.passes import make_pass
from omica._kernels.poisson import non_negative_solutions
from omica._kernels.rotations import rotate
from omica._matrix import as_matrix, as_sparse, dense
from omica._matrix.corrected import CorrectedMatrix
from omica._programs.identities import _gains
from omica._stats.vectors import orthonormal
from omica._workers import Workers

TOLERANCE = {np.float32: 3e-6, np.float64: 1e-13}


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("fun", CONTRASTS)
@pytest.mark.parametrize(("n", "k", "rows"), [(5, 1, 1), (384, 3, 3), (1000, 7, 7), (2500, 12, 5)])
def test_fused_pass_equals_numpy(dtype, fun, n, k, rows):
    rng = np.random.default_rng(n)
    z, w = rng.laplace(size=(n, k)).astype(dtype), rng.standard_normal((rows, k)) / np.sqrt(k)
    primitive, g, slope = CONTRASTS[fun]
    y = w @ z.T
    nodes, weights = np.polynomial.hermite_e.hermegauss(200)
    data = make_pass(z, BuiltinContrast(fun), np.dtype(dtype), Workers())
    expected = [
        g(y) @ z / n,
        primitive(y).mean(axis=1) - primitive(nodes) @ weights / weights.sum(),
        slope(y).mean(axis=1),
        slope(y) @ (y**2).T / n,
    ]
    for found, right in zip([*data(w), data.curvature(w)], expected, strict=True):
        np.testing.assert_allclose(found, right, rtol=0, atol=TOLERANCE[dtype] * max(1, np.abs(right).max()))


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 5e-7), (np.float64, 1e-14)])
@pytest.mark.parametrize("alpha", [1.0, 1.7])
def test_error_of_tanh_and_exp_is_bounded(dtype, bound, alpha):
    # With one observation at 1, each row of W is one argument.
    u = np.r_[np.linspace(-30, 30, 6001), 1e-20, -1e-8, 1e4, -1e6].astype(dtype).astype(float)[:, None]
    tanh, bell = (
        make_pass(np.ones((1, 1)), BuiltinContrast(name, alpha), np.dtype(dtype), Workers())(u).weighted
        for name in ("logcosh", "exp")
    )
    assert np.abs(tanh - np.tanh(alpha * u)).max() < bound
    assert (np.abs(bell - u * np.exp(-(u**2) / 2)) < bound + 1e-19 * np.abs(u)).all()


@pytest.mark.parametrize("fun", CONTRASTS)
def test_own_contrast_gets_its_primitive_by_integration(fun):
    primitive, g, slope = CONTRASTS[fun]
    u = np.linspace(-40, 40, 101)[None]
    found = resolve_contrast((g, slope), 1.0, allow_custom=True).primitive(u)
    np.testing.assert_allclose(found, primitive(u) - primitive(0.0), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("k", [1, 2, 9, 60])
def test_symmetric_orthogonalization_is_the_polar_factor(k):
    w = np.random.default_rng(k).standard_normal((k, k)) * np.logspace(0, 3, k)[:, None]
    np.testing.assert_allclose(symmetric_orthogonalize(w), linalg.polar(w)[0], atol=1e-9)


@pytest.mark.parametrize("w", [np.ones((4, 4)), np.diag([1e12, 1, 1e-9])])
def test_symmetric_orthogonalization_of_a_singular_matrix(w):
    out = symmetric_orthogonalize(w)
    np.testing.assert_allclose(out @ out.T, np.eye(len(w)), atol=1e-10)


def test_gram_schmidt_equals_qr():
    rows = np.random.default_rng(0).standard_normal((6, 6))
    q, r = np.linalg.qr(rows.T)
    for i in range(6):
        assert gram_schmidt(rows[i], rows[:i]) == pytest.approx(abs(r[i, i]))
    np.testing.assert_allclose(rows, (q * np.sign(np.diag(r))).T, atol=1e-12)


@pytest.mark.parametrize("k", [2, 7, 80])
@pytest.mark.parametrize("size", [0, 1e-4, 0.02, 0.5])
def test_a_rotation_is_orthogonal_and_near_the_exponential(k, size):
    rng = np.random.default_rng(k)
    skew, w = np.triu(rng.uniform(-size, size, (k, k)), 1), linalg.polar(rng.standard_normal((k, k)))[0]
    turned = rotate(skew[np.triu_indices(k, 1)], w, 1e-12)
    np.testing.assert_allclose(turned @ turned.T, np.eye(k), atol=1e-11)
    np.testing.assert_allclose(turned, linalg.expm(skew - skew.T) @ w, atol=0.03 * size + 1e-14)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("n", "p", "width"), [(2, 1, 1), (49, 7, 3), (300, 65, 40), (30, 300, 70)])
def test_matrix_products_equal_numpy(monkeypatch, dtype, storage, n, p, width):
    monkeypatch.setattr(dense, "_TILE_VALUES", 1)
    monkeypatch.setattr(dense, "_KERNEL_FROM", 0)
    rng = np.random.default_rng(n)
    values = (rng.random((n, p)) * (rng.random((n, p)) < 0.2)).astype(dtype)
    matrix, mean = as_matrix(storage(values), Workers()), values.mean(axis=0, dtype=float)
    v, centred = rng.standard_normal((p, width)).astype(dtype), values - mean
    u = rng.standard_normal((n, width)).astype(dtype)
    origin, cross = matrix.cross_products(mean, np.dtype(dtype))
    for found, right in [
        (matrix.product(mean, v), centred @ v),
        (matrix.gram_product(mean, v), centred.T @ centred @ v),
        (matrix.transposed_product(mean, u), centred.T @ u),
        *zip(matrix.both_products(mean, v, v.dtype), [centred @ v, centred.T @ centred @ v], strict=True),
        (np.triu(cross), np.triu((values - origin).T.astype(float) @ (values - origin))),
    ]:
        np.testing.assert_allclose(found, right, rtol=0, atol=TOLERANCE[dtype] * max(1, np.abs(right).max()))


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize("corrected", [False, True])
def test_chosen_rows_and_their_squares_equal_numpy(storage, corrected):
    rng = np.random.default_rng(0)
    values = rng.random((90, 20)) * (rng.random((90, 20)) < 0.3)
    matrix = as_matrix(storage(values), Workers())
    if corrected:
        removed, loadings = rng.normal(size=(90, 3)), rng.normal(size=(20, 3))
        matrix, values = CorrectedMatrix(matrix, removed, loadings), values - removed @ loadings.T
    for rows in (np.arange(0, 90, 2), np.arange(5, 30)):
        matrix, values = matrix.of_rows(rows) or as_matrix(matrix.rows(rows), Workers()), values[rows]
    mean, by_row, by_gene = rng.random(20), rng.random(25), rng.random(20)
    centred = values - mean
    for found, right in [
        (matrix.moments().mean, values.mean(axis=0)),
        (matrix.moments().variance, values.var(axis=0)),
        (matrix.row_sums(), values.sum(axis=1)),
        (matrix.gram_product(mean, by_gene[:, None])[:, 0], centred.T @ centred @ by_gene),
        (matrix.squares_by_gene(mean, by_row), by_row @ centred**2),
        (matrix.squares_by_row(mean, by_gene), centred**2 @ by_gene),
    ]:
        np.testing.assert_allclose(found, right, atol=1e-10)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    arrays.arrays(
        st.sampled_from([np.uint16, np.float32, np.float64]), arrays.array_shapes(min_dims=2, max_dims=2)
    ),
    st.sampled_from("CF"),
)
def test_the_sparse_form_is_scipys(values, order):
    found, right = as_sparse(np.asarray(values, order=order), Workers()), sparse.csr_array(values)
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, name), getattr(right, name))


@pytest.mark.parametrize("overlap", [0, 0.5, 1e8])
def test_orthonormal_columns_are_those_of_qr(overlap):
    rng = np.random.default_rng(0)
    values = (rng.standard_normal((200, 8)) + overlap * rng.standard_normal((200, 1))) * np.logspace(0, 6, 8)
    np.testing.assert_allclose(
        np.abs(orthonormal(values).T @ linalg.qr(values, mode="economic")[0]), np.eye(8), atol=1e-6
    )


@pytest.mark.parametrize("predicted", [-40.0, 17.0, 19.5, 21.0, 24.0, 90.0])
def test_a_gap_gets_the_integral_over_what_may_be_missing(predicted):
    rate, limit, width, noise = 0.05, 20.0, 0.8, 0.6

    def missing_at(value):
        chance = rate + (1 - rate) * stats.norm.cdf((limit - value) / width)
        return chance * stats.norm.pdf(value, predicted, np.sqrt(noise))

    span = predicted - 8, predicted + 8
    right = integrate.quad(lambda x: x * missing_at(x), *span)[0] / integrate.quad(missing_at, *span)[0]
    fill = Detection(rate, limit, width).filler(np.array([noise]), typical_noise=0)
    filled = fill(np.array([[np.nan], [7.0]]), np.full((2, 1), predicted))
    np.testing.assert_allclose(filled[:, 0], [right, 7], atol=1e-5)


def test_non_negative_solutions_equal_scipys():
    rng = np.random.default_rng(0)
    design, genes = rng.gamma(0.3, size=(80, 6)), rng.normal(0.3, 1, (80, 37))
    found = non_negative_solutions(np.float32(design.T @ design), np.float32(genes.T @ design), 100)
    np.testing.assert_allclose(found, [optimize.nnls(design, gene)[0] for gene in genes.T], atol=1e-5)


def test_an_identity_gains_what_is_lost_between_the_groups_without_it():
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((300, 6))
    first, second = np.argsort(-sources[:, :5], axis=1)[:, :2].T

    def between(groups):
        members = [sources[groups == group] for group in np.unique(groups)]
        return sum(len(own) * own.mean(axis=0) ** 2 for own in members) / sources.size

    right = [between(first) - between(np.where(first == at, second, first)) for at in range(6)]
    np.testing.assert_allclose(_gains(sources, first, second), right, atol=1e-12)
