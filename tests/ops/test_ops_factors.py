"""Factorisations and linear systems against NumPy, and the matrices that they refuse."""

import clserve
import numpy as np
import pytest
from ops_cases import adjoint, epsilon, values, widen

DTYPES = ["float64", "complex64"]
# A work-item for each matrix, twice; one block; several, with the last ragged.
SQUARES = [(3, 3), (1100, 7, 7), (2, 20, 20), (75, 75)]
# One leaf; two panels; a tree of two levels whose last block is short; more columns than rows.
RECTANGLES = [(2, 9, 4), (50, 40), (520, 35), (6, 300)]


def run(session, name, *inputs, **settings):
    return session.op(name, *map(session.asarray, inputs), **settings).get()


def assert_near(actual, expected, dtype, condition=1):
    """The work is done in double precision, and then rounded."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    error = epsilon(dtype) + 64 * epsilon("float64") * condition
    assert abs(actual - expected).max() <= error * abs(expected).max()


def check_square(session, dtype, shape):
    rng = np.random.default_rng(shape)
    a, b = values(rng, dtype, shape), values(rng, dtype, (*shape[:-1], 5))
    condition = np.linalg.cond(widen(a)).max()
    for name, inputs in [("solve", (a, b)), ("inv", (a,))]:
        expected = getattr(np.linalg, name)(*map(widen, inputs))
        assert_near(run(session, name, *inputs), expected, dtype, condition)
    expected = np.stack(np.linalg.slogdet(widen(a)), -1)
    assert_near(run(session, "slogdet", a), expected, dtype, condition)
    positive = a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)
    lower_only = np.where(np.tri(shape[-1], dtype=bool), positive, np.nan)
    expected = np.linalg.cholesky(widen(positive))
    assert_near(run(session, "cholesky", lower_only), expected, dtype, shape[-1])


def extended(a):
    """For sums over many rows, in which NumPy would err more than what it checks."""
    return a.astype(np.result_type(a, np.longdouble))


def least_squares(a, b):
    """NumPy's answer, after a step of iterative refinement."""
    inverse, a = np.linalg.pinv(widen(a)), extended(a)
    x = inverse @ b
    return x + inverse @ (adjoint(inverse) @ (adjoint(a) @ (b - a @ x)))


def check_rectangle(session, dtype, shape):
    rng = np.random.default_rng(shape)
    a, b = values(rng, dtype, shape), values(rng, dtype, (*shape[:-1], 3))
    condition = np.linalg.cond(widen(a)).max()
    assert_near(run(session, "lstsq", a, b), least_squares(a, b), dtype, condition**2)
    q, r = run(session, "qr", a, factor="q"), run(session, "qr", a)
    assert np.array_equal(r, np.triu(r))
    assert abs(widen(q) @ r - a).max() < 64 * epsilon(dtype) * abs(a).max()
    assert abs(adjoint(extended(q)) @ q - np.eye(q.shape[-1])).max() < 64 * epsilon(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_square_matrices(session, dtype, shape):
    check_square(session, dtype, shape)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", RECTANGLES, ids=str)
def test_rectangular_matrices(session, dtype, shape):
    check_rectangle(session, dtype, shape)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_large_matrices(session, dtype):
    for shape in [(1100, 1100), (5, 300, 300), (3000, 16, 16), (300, 33, 33)]:
        check_square(session, dtype, shape)
    for shape in [(140001, 20), (2500, 200), (3, 600, 300), (70, 5000)]:
        check_rectangle(session, dtype, shape)


@pytest.mark.parametrize("n", [300, pytest.param(4200, marks=pytest.mark.slow)])
def test_a_work_item_may_have_several_rows(session, n):
    a = np.random.default_rng(n).standard_normal((n, n))
    b = a[:, : n // 2]
    assert_near(run(session, "solve", a, b), np.eye(*b.shape), "float64", 100 * n)


def test_rows_are_exchanged(session):
    """Without pivoting, the first of these meets a zero, and the second loses every digit."""
    for n in (4, 70):
        shuffle = np.eye(n)[np.roll(np.arange(n), 1)]
        assert np.array_equal(run(session, "inv", shuffle), shuffle.T)
        assert run(session, "det", shuffle) == -1
        assert_near(run(session, "inv", shuffle + 1e-20), shuffle.T, "float64")


def test_batches_broadcast_and_inputs_may_be_views(session):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((3, 1, 6, 12)), rng.standard_normal((4, 2, 6))
    views = session.asarray(a)[..., ::-2], session.asarray(b).transpose(0, 2, 1)
    expected = np.linalg.inv(a[..., ::-2]) @ b.transpose(0, 2, 1)
    for name in ("solve", "lstsq"):
        assert_near(session.op(name, *views).get(), expected, "float64", 1000)
        vector = session.op(name, views[0], views[1][1, :, 0]).get()
        assert_near(vector, expected[:, 1:2, :, 0], "float64", 1000)


def test_a_complete_q_is_square_and_has_numpys_signs(session):
    a = np.random.default_rng(0).standard_normal((40, 7))
    expected = np.linalg.qr(a, "complete")[0]
    assert_near(run(session, "qr", a, factor="complete"), expected, "float64", 10)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_do_not_overflow(session, scale):
    rng = np.random.default_rng(0)
    a, x = rng.standard_normal((300, 6)), rng.standard_normal(6)
    assert_near(run(session, "lstsq", scale * a, scale * a @ x), x, "float64", 10)
    assert_near(run(session, "solve", scale * a[:6], scale * a[:6] @ x), x, "float64", 100)
    graded = np.diag([scale, scale, 1 / scale, -1 / scale, 3])
    assert_near(run(session, "det", graded), -3, "float64")
    assert_near(run(session, "inv", graded) @ graded, np.eye(5), "float64")


def test_empty_matrices(session):
    assert run(session, "det", np.zeros((2, 0, 0))).tolist() == [1, 1]
    assert run(session, "lstsq", np.zeros((0, 2)), np.zeros(0)).tolist() == [0, 0]
    assert np.array_equal(run(session, "qr", np.zeros((3, 0)), factor="complete"), np.eye(3))


def test_a_singular_matrix_has_a_determinant_and_nan_spreads(session):
    for n in (3, 40):
        assert run(session, "det", np.ones((n, n))) == 0
        assert run(session, "slogdet", np.ones((n, n))).tolist() == [0, -np.inf]
        a = np.eye(n)
        a[1, 1] = np.nan
        assert np.isnan(run(session, "det", a)) and np.isnan(run(session, "solve", a, a[0])[1])


def with_equal_columns(rows, columns):
    a = np.random.default_rng(0).standard_normal((rows, columns))
    a[:, -1] = a[:, 1]
    return a


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("inv", [np.arange(1.0, 10).reshape(3, 3)], "the matrix is singular"),
        ("inv", [np.stack([np.eye(40), np.ones((40, 40))])], "matrix 1 of 2.* is singular"),
        ("solve", [with_equal_columns(20, 20).T, np.ones(20)], "is singular"),
        ("solve", [np.zeros((1, 1)), np.ones(1)], "is singular"),
        ("cholesky", [np.ones((2, 2))], "is not positive definite"),
        ("cholesky", [np.diag(np.arange(49.5, -1, -1))], "is not positive definite"),
        ("cholesky", [np.full((9, 9), np.nan)], "is not positive definite"),
        ("lstsq", [with_equal_columns(300, 5), np.ones(300)], "rank-deficient"),
        ("lstsq", [with_equal_columns(300, 5).T, np.ones(5)], "rank-deficient"),
        ("lstsq", [np.zeros((4, 2)), np.ones(4)], "rank-deficient"),
        ("lstsq", [np.full((4, 2), np.inf), np.ones(4)], "NaN or infinity"),
    ],
)
def test_a_matrix_without_an_answer_is_an_error(own_session, name, inputs, message):
    result = own_session.op(name, *map(own_session.asarray, inputs))
    with pytest.raises(np.linalg.LinAlgError, match=f"{name}: .*{message}"):
        result.get()


def test_rank_goes_by_singular_values_not_by_the_diagonal(own_session):
    """This triangle has ones on its diagonal, and a condition number of 2^60."""
    a = np.eye(60) - np.triu(np.ones((60, 60)), 1)
    with pytest.raises(np.linalg.LinAlgError, match="rank-deficient"):
        run(own_session, "lstsq", a, np.ones(60))


def test_rcond_decides_what_is_rank_deficient(own_session):
    a = np.diag([1, 1e-5])
    assert_near(run(own_session, "lstsq", a, np.ones(2), rcond=1e-6), [1, 1e5], "float64")
    with pytest.raises(np.linalg.LinAlgError, match="rank-deficient"):
        run(own_session, "lstsq", a, np.ones(2), rcond=1e-4)


@pytest.mark.parametrize(
    ("name", "shapes", "dtype", "message"),
    [
        ("inv", [(2, 3)], "f8", "square"),
        ("det", [(3,)], "f8", "a matrix or a stack"),
        ("cholesky", [(2, 2)], "f2", "float16"),
        ("solve", [(2, 2), (3,)], "f8", "as many rows"),
        ("lstsq", [(2, 2), ()], "f8", "as many rows"),
        ("solve", [(2, 2, 2), (3, 2, 2)], "f8", "broadcast"),
    ],
)
def test_what_does_not_fit_is_refused_at_once(session, name, shapes, dtype, message):
    with pytest.raises(clserve.ArgumentError, match=message):
        session.op(name, *(session.zeros(shape, dtype) for shape in shapes))


@pytest.mark.parametrize(
    ("square", "tall"), [((5, 5), (5, 1)), pytest.param((35, 35), (260, 2), marks=pytest.mark.slow)]
)
def test_the_kernels_run_clean(checker, square, tall):
    """Oclgrind finds no race, no access out of bounds and no use of unwritten memory."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal(square), rng.standard_normal(tall)
    assert_near(run(checker, "solve", a, a[:, 0]), np.eye(len(a))[0], "float64", 100)
    assert_near(run(checker, "cholesky", a @ a.T), np.linalg.cholesky(a @ a.T), "float64", 100)
    assert_near(run(checker, "lstsq", b, b), np.eye(tall[1]), "float64")
    assert [str(finding) for finding in checker.findings()] == []
