import numpy as np
import pytest
from helpers import CONTRASTS
from scipy import linalg, sparse

from omica._ica.contrasts import BuiltinContrast, resolve_contrast
from omica._ica.orthogonal import gram_schmidt, symmetric_orthogonalize
from omica._ica.passes import make_pass
from omica._kernels.rotations import rotate
from omica._matrix import as_matrix, dense
from omica._matrix.corrected import CorrectedMatrix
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
@pytest.mark.parametrize(("n", "p", "width"), [(2, 1, 1), (49, 7, 3), (300, 65, 40)])
def test_matrix_products_equal_numpy(monkeypatch, dtype, storage, n, p, width):
    monkeypatch.setattr(dense, "_KERNEL_FROM", 0)
    rng = np.random.default_rng(n)
    values = (rng.random((n, p)) * (rng.random((n, p)) < 0.2)).astype(dtype)
    matrix, mean = as_matrix(storage(values), Workers()), values.mean(axis=0, dtype=float)
    v, centred = rng.standard_normal((p, width)).astype(dtype), values - mean
    origin, cross = matrix.cross_products(mean, np.dtype(dtype))
    for found, right in [
        (matrix.product(mean, v), centred @ v),
        (matrix.gram_product(mean, v), centred.T @ centred @ v),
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
