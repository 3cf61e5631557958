"""numpy.linalg and the contractions, called through NumPy's own names on device arrays."""

import clserve
import numpy as np
import pytest
from clserve import array_api as xp

RNG = np.random.default_rng(0)
A, TALL, STACK = (RNG.standard_normal(shape) for shape in [(6, 6), (9, 6), (2, 6, 6)])
V, Z = RNG.standard_normal(6), A + 1j * A[::-1].T
HERMITIAN = Z @ Z.conj().T
L = np.linalg


def assert_same(actual, expected):
    if isinstance(expected, tuple):
        for got, wanted in zip(actual, expected, strict=True):
            assert_same(got, wanted)
        return
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-9, atol=1e-12)


CALLS = {
    "solve": (L.solve, A, V),
    "solve for a host vector": (lambda a: L.solve(a, V), A),
    "inv": (L.inv, STACK),
    "det of integers": (L.det, np.array([[1, 2], [3, 4]])),
    "slogdet": (L.slogdet, Z),
    "cholesky": (L.cholesky, HERMITIAN),
    "qr": (L.qr, TALL),
    "complete qr": (lambda a: L.qr(a, "complete"), TALL),
    "r": (lambda a: L.qr(a, mode="r"), Z),
    "lstsq": (lambda a: L.lstsq(a[:, :4], a[:, 4:], rcond=None)[:2], TALL),
    "lstsq for a vector": (lambda a: L.lstsq(a[:, :4], a[:, 4], rcond=-1)[:2], TALL),
    "wide lstsq": (lambda a, b: L.lstsq(a.T, b, rcond=None)[:2], TALL, V),
    "powers": (lambda a: tuple(L.matrix_power(a, n) for n in (0, 1, 5, -2)), STACK),
    "multi_dot": (lambda v, a, t: L.multi_dot([v, t.T, t, a, v]), V, A, TALL),
    "multi_dot into out": (lambda a, out: (L.multi_dot([a, a, a], out=out), out), A, 0 * A),
    "tensorinv": (L.tensorinv, A.reshape(2, 3, 6)),
    "tensorsolve": (lambda a, b: L.tensorsolve(a, b, (0, 1)), A.reshape(2, 3, 6), V),
    "norm": (L.norm, Z),
    "norm of integers": (L.norm, np.arange(5)),
    "vector norms": (lambda a: tuple(L.norm(a, p, 1) for p in (0, 1, 3, np.inf, -np.inf)), A),
    "matrix norms": (lambda a: tuple(L.norm(a, p) for p in ("fro", 1, -1, np.inf)), TALL),
    "norm over two axes": (lambda a: L.norm(a, 1, (2, 0), keepdims=True), STACK),
    "tensordot": (np.tensordot, STACK, A),
    "tensordot by axes": (lambda a, b: np.tensordot(a, b, ([1, 0], [2, 0])), STACK, STACK),
    "tensordot of none": (lambda a, b: np.tensordot(a, b, 0), V, TALL),
    "inner": (np.inner, STACK, TALL),
    "vdot": (np.vdot, Z, A.ravel()),
    "kron": (np.kron, TALL, V),
}


@pytest.mark.parametrize("name", CALLS)
def test_matches_numpy(gpu, name):
    function, *inputs = CALLS[name]
    assert_same(function(*map(gpu.asarray, inputs)), function(*inputs))


def test_the_standards_own_names(gpu):
    stack, tall, linalg = gpu.asarray(STACK), gpu.asarray(TALL), xp.linalg
    upper = linalg.cholesky(gpu.asarray(np.triu(HERMITIAN)), upper=True)
    assert_same(upper, L.cholesky(HERMITIAN).conj().T)
    assert_same(linalg.trace(stack, offset=1), np.trace(STACK, 1, 1, 2))
    assert_same(linalg.diagonal(stack), np.diagonal(STACK, 0, 1, 2))
    assert_same(linalg.matrix_norm(stack), L.norm(STACK, axis=(1, 2)))
    assert_same(linalg.vector_norm(stack, axis=(0, 2), ord=1), abs(STACK).sum((0, 2)))
    assert_same(linalg.outer(tall[0], tall[1]), np.outer(TALL[0], TALL[1]))
    assert_same(linalg.cross(tall[:, :3], tall[0, 3:]), np.cross(TALL[:, :3], TALL[0, 3:]))
    assert_same(linalg.vecdot(tall, tall[0]), TALL @ TALL[0])


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(3, 4), (4, 5)]),
        ("kj,ji", [(3, 4), (4, 5)]),
        ("ij,ij->i", [(3, 4), (3, 4)]),
        ("bhqd, bhkd -> bhkq", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i...", [(3, 2), (3, 1)]),
        ("ij,jk->ik", [(3, 1), (4, 5)]),
        ("iij,k->kj", [(3, 3, 2), (4,)]),
        ("ii", [(4, 4)]),
        ("ijk->kj", [(2, 3, 4)]),
        ("i,ij,j", [(3,), (3, 4), (4,)]),
        (",i", [(), (3,)]),
        ("ij,jk", [(3, 0), (0, 5)]),
    ],
)
def test_einsum(gpu, subscripts, shapes):
    inputs = [np.asarray(RNG.standard_normal(shape)) for shape in shapes]
    assert_same(np.einsum(subscripts, *map(gpu.asarray, inputs)), np.einsum(subscripts, *inputs))


def test_einsum_wraps_in_its_dtype_and_fills_out(gpu):
    a, out = np.full((3, 40), 100, "int8"), gpu.zeros(3, "int8")
    assert np.einsum("ij,ij->i", gpu.asarray(a), gpu.asarray(a), out=out) is out
    assert_same(out, np.einsum("ij,ij->i", a, a))


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.einsum("ij,jk", a, a),
        lambda a: np.einsum("ii", a),
        lambda a: np.einsum("ij->ik", a),
        lambda a: np.einsum("ij->ii", a),
        lambda a: np.einsum("...j->j", a),
        lambda a: np.einsum("i", a),
        lambda a: np.einsum("i1", a),
        lambda a: np.einsum("ij,ij", a),
        lambda a: np.tensordot(a, a, 1),
        lambda a: np.vdot(a, a[0]),
        lambda a: L.norm(a, 3),
        lambda a: L.norm(a[0], "fro"),
    ],
)
def test_what_numpy_refuses_is_refused(gpu, call):
    for a in (TALL, gpu.asarray(TALL)):
        with pytest.raises(ValueError):
            call(a)


def test_a_matrix_that_is_not_square_is_numpys_error(gpu):
    with pytest.raises(L.LinAlgError, match=r"square matrices, got shape \(9, 6\)"):
        L.inv(gpu.asarray(TALL))


def test_a_singular_matrix_raises_at_the_call_and_only_once(gpu):
    with pytest.raises(L.LinAlgError, match="inv: the matrix is singular"):
        L.inv(gpu.ones((6, 6)))
    gpu.finish()


def test_what_follows_from_an_operation_on_a_singular_matrix_raises_too(gpu):
    inverse = clserve.ops.inv(gpu.ones((6, 6)))
    for read in ((inverse @ gpu.asarray(V)).sum().item, gpu.finish):
        with pytest.raises(L.LinAlgError, match="inv: the matrix is singular"):
            read()


@pytest.mark.parametrize("name", ["eig", "eigh", "eigvalsh", "svd", "pinv", "matrix_rank", "cond"])
def test_what_needs_eigenvalues_is_refused_by_name(gpu, name):
    with pytest.raises(clserve.UnsupportedError, match=f"linalg.{name} needs eigenvalues or"):
        getattr(L, name)(gpu.asarray(A))


def test_singular_values_are_refused_where_they_are_used(gpu):
    _, _, rank, singular_values = L.lstsq(gpu.asarray(A), gpu.asarray(V), rcond=None)
    assert rank == 6
    for use in (lambda: singular_values[0], lambda: L.norm(gpu.asarray(A), 2)):
        with pytest.raises(clserve.UnsupportedError, match="SVD"):
            use()
