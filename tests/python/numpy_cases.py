"""Lines of NumPy, which must give on the device what they give on the host.

A line is statements and a last expression. Its result is compared, and so is every input
afterwards. `H` has the inputs on the host, whichever side the line runs on.
"""

import warnings
from types import SimpleNamespace

import clserve
import numpy as np
from clserve import array_api

_rng = np.random.default_rng(15)
INPUTS = {
    "a": _rng.normal(size=(4, 5)),
    "b": _rng.normal(size=(4, 5)),
    "t": _rng.normal(size=(3, 4, 5)),
    "v": _rng.normal(size=7),
    "w": np.sort(_rng.random(7)),
    "z": _rng.normal(size=(4, 5)) + 1j * _rng.normal(size=(4, 5)),
    "f": _rng.normal(size=(4, 5)).astype("f4"),
    "n": _rng.integers(-9, 9, (4, 5)),
    "k": np.array([3, 0, 3, 1, 2, 3, 0]),
    "i": np.array([2, 0, -1, 2]),
    "m": _rng.random((4, 5)) < 0.5,
    "g": np.array([[1, np.nan, 3, -np.inf], [np.nan] * 4, [2, 2, np.nan, 0.5]]),
    "e": np.zeros((0, 3)),
}

# Each new line costs builds of its own. Those that start with + are the sample that always runs.
SUBJECTS = {
    "creation": """
        + np.zeros((2, 3)), np.ones(3, "i4"), np.full((2, 2), 1.5), np.zeros(())
        + np.arange(5), np.arange(2, 11, 3), np.arange(0, 1, 0.3), np.arange(5, 0)
        np.arange(10, 0, -3, dtype="u1"), np.arange(0.5, 4, dtype=int), np.arange(3, dtype="f4")
        + np.linspace(0, 1, 7), np.linspace(2, 3, 4, endpoint=False, retstep=True)
        np.linspace(0, 10, 4, dtype=int), np.linspace(0, 1, 1), np.linspace(0, 1, 0)
        np.linspace(v, w, 3, axis=1), np.logspace(0, 2, 5), np.geomspace(-1, -1000, 4)
        + np.eye(3, 4, 1), np.identity(2), np.tri(3, k=-1), np.triu(a, 1), np.tril(t)
        np.triu_indices(4, 1), np.tril_indices(3), np.diag_indices(2), np.triu(v)
        + np.meshgrid(v, w[:3]), np.meshgrid(v, k, w, indexing="ij", sparse=True)
        np.mgrid[0:3, 0:1:4j], np.ogrid[:2, 1:4], np.indices((2, 3)), np.ix_(i, k)
        np.fromfunction(lambda y, x: 10 * y + x, (2, 3)), np.vander(v, 3)
        + np.zeros_like(a), np.ones_like(n, float), np.full_like(n, 2.5), np.empty_like(a).shape
        np.full((2, 7), v), np.zeros_like(a, shape=3), np.array([1, 2.5], ndmin=2)
        + x = np.copy(a); x += 1; x
        x = np.zeros(3); x[1] = 2; y = np.zeros(()); y[...] = 3; x, y
        np.hstack([v[0], 2.0, v]), np.stack([v.sum(), v.max()])
    """,
    "views": """
        + np.reshape(t, (-1, 5)), a.reshape(2, -1), a.T.reshape(20), a.reshape(5, 4, order="F")
        + a.ravel()[3] = 9; a.flatten()[4] = 9; a.T.ravel()[5] = 9; a[1].ravel("K"), a.ravel("F")
        + b = np.array(a, order="F"); b.ravel("F")[1] = 9; b.ravel()[2] = 9; b, b.strides
        + a.copy("F").strides, a.astype("f4", "F").strides, np.zeros_like(a, order="F").strides
        + np.full((2, 3), 1.0, order="F").strides, np.eye(2, 3, order="F").strides
        + np.moveaxis(t, 0, -1), np.swapaxes(t, 0, 2), t.transpose(1, 0, 2), np.rollaxis(t, 2)
        + np.expand_dims(a, (0, 3)), np.squeeze(a[:1, None]), np.atleast_2d(v), np.atleast_3d(v)
        + np.flip(t), np.flip(t, 1), np.fliplr(a), [np.rot90(a, turns) for turns in range(4)]
        + np.broadcast_to(v, (2, 7)), np.broadcast_arrays(v, i[:, None])
        + np.diagonal(a, 1), np.diagonal(t, -1, 2, 1), np.diagonal(a, 9), np.diag(a)
        + np.split(t, 2, 1), np.array_split(v, 3), np.split(v, [2, 5]), np.hsplit(a, [1])
        + np.lib.stride_tricks.sliding_window_view(a, (2, 3))
        np.lib.stride_tricks.sliding_window_view(t, 2, axis=1).mean(-1)
        + x = a.T[::-1]; np.lib.stride_tricks.as_strided(x, (2, 4, 2), x.strides[:1] + x.strides)
        + a.view("u8"), z.view(float), a.view(), a.T.tobytes(), np.shape(t), np.size(t, 1)
        + [np.may_share_memory(a[1:], x) for x in (a, a.T, a[0], b, H.a)]
        + [np.shares_memory(z.real[:, 1], x) for x in (z, z[::-1, ::2], z.imag, z[0], z[0, 1])]
        + list(np.ndenumerate(n)), v[0].__trunc__(), v[0].is_integer(), g[0, 0].is_integer()
        + [(x.flags.c_contiguous, x.flags["F"]) for x in (a, a.T, a[:, 1], a[1:2], e)]
        a.flat[::6] = [1, 2]; b.T.flat[[1, 3]] = 0; a.flat[7], b.T.flat[2:9], len(a.flat)
    """,
    "joining": """
        + np.concatenate([a, b, H.a]), np.concatenate((a, b), 1), np.stack([a, b], -1)
        np.concatenate([a, n], None), np.concatenate([e, e]), np.append(v, [1, 2])
        np.hstack([v, w]), np.vstack([v, w]), np.dstack([a, b]), np.column_stack([v, w])
        np.block([[a, b], [n, a]]), np.block([v, 1]), np.r_[v, 0, 1:4], np.c_[v, w]
        + np.roll(a, 2, 1), np.roll(a, -7), np.roll(t, (1, -2), (0, 2))
        np.roll(a, (1, 2), (0, 0)), np.roll(a.T, 1, (0, 1)), np.roll(e, 1, 0), np.roll(v[0], 1)
        + np.tile(v, 2), np.repeat(a, 2, 0), np.repeat(v, k)
        np.tile(a, (2, 1, 3)), np.tile(v, (3, 1)), np.tile(v, 0), np.resize(a, (3, 9))
        np.repeat(a, [1, 0, 2, 1], 0), np.repeat(a, 0), a.repeat(3)
        + np.pad(a, 1), np.pad(a, ((1, 2), (0, 3)), "reflect")
        np.pad(a, (1, 2), constant_values=((1, 2), (3, 4))), np.pad(n, 1, constant_values=2.5)
        [np.pad(a, r, x) for r in (2, 3, 11) for x in ("edge", "wrap", "reflect", "symmetric")]
        np.pad(t, ((1, 1), (0, 0), (2, 2)), "edge"), np.pad(v[:1], 2, "reflect")
        np.delete(a, 1, 0), np.delete(v, [0, -1]), np.delete(a, slice(None, None, 2))
        np.insert(v, 2, 9), np.insert(v, [1, 1, 5], [7, 8, 9]), np.insert(a, 1, v[:4], 1)
    """,
    "ufuncs": """
        + np.sin(a) * np.maximum(a, 0) + np.arctan2(H.a, b), np.sqrt(2.0)
        + np.add(a, 1, out=b) is b, np.multiply(a, 2, b), np.add(v[:5], 1, out=a)
        + np.divide(a, b, out=np.zeros_like(a), where=m)
        + x = H.a.copy(); x += b; np.exp(a, out=x, where=H.m); x.tolist()
        np.add(n, n, dtype="f4"), np.less(a, b, dtype=bool), np.add(1, 2, out=a)
        np.multiply(a, 9, out=n, casting="unsafe"), np.sqrt(f, out=a)
        + np.add.reduce(a), np.maximum.reduce(t, (0, 2)), np.logical_or.reduce(m, 1)
        np.bitwise_xor.reduce(n, None), np.logaddexp.reduce(t, 2, keepdims=True), np.gcd.reduce(n)
        np.fmax.reduce(g, 1), np.hypot.reduce(e), np.bitwise_and.reduce(n, 1, where=m)
        + np.add.accumulate(a, 1), np.maximum.accumulate(v), np.subtract.outer(v, w)
        np.multiply.accumulate(a), np.logical_and.accumulate(m), np.bitwise_or.accumulate(k)
        + np.add.reduceat(v, [0, 2, 2, 5, 1]), np.maximum.reduceat(a, k[:3], axis=1)
        np.add.reduceat(m, [0, 3]), np.add.reduceat(z, [1], 1), np.add.reduceat(v, k[:0])
        np.minimum.reduceat(g, [0, 2], 1), np.add.reduceat(n, [3, 2], dtype="f4")
        + np.add.at(v, k, w); np.add.at(a, (i, i), 1)
        np.subtract.at(a, i, b); np.maximum.at(v, k, w); np.minimum.at(n, (slice(None), i), 0)
        np.add.at(a, m, 1); np.add.at(v, slice(2), 1); np.add.at(b, (1, 2), 3)
        x = H.v.copy(); np.add.at(x, k, w); x.tolist()
        np.deg2rad(a) + np.degrees(n) + np.fabs(n) + np.sinc(n) + np.float_power(n, 2)
        np.heaviside(g - 2, 0.5), np.lcm(n, 6), np.logaddexp2(a, b), np.modf(g), divmod(n, 4)
        np.angle(z, deg=True), np.real(z), np.imag(a), np.conj(z), np.isreal(z), np.fix(a * 3)
        + np.clip(a, -0.5, 0.5), a.clip(max=b), np.round(a, 2), np.where(m, a, 0)
        np.clip(a, a_min=0, a_max=None), np.round(n * 7, -1), np.round(a * 9), np.round(n)
        np.nan_to_num(g), np.nan_to_num(g, nan=5, neginf=-7), np.isposinf(-g), np.isneginf(g)
        + np.allclose(a, H.a + 1e-9), np.array_equal(a, b), np.array_equal(a, v)
        np.isclose(g, g), np.isclose(g, g, equal_nan=True), np.isclose(n, 3), np.isclose(2, g)
        np.select([a > 1, a < 0], [a, n], 7), np.where(H.m, 1, a), np.where(n, 1.0, 0)
    """,
    "reductions": """
        + a.sum(), np.sum(t, (0, 2), keepdims=True), a.mean(0), a.max(1), np.argmin(a, 1)
        np.sum(a, 1, where=m, initial=2), np.prod(n, 0), np.sum(m), np.sum(a, dtype=int), e.sum(0)
        np.sum(a, 0, out=b[0]), np.mean(a, 1, where=m), np.mean(n, dtype="f4"), v[0].sum(0)
        np.max(a, 0, initial=0, where=m), np.min(e, 0, initial=3), np.ptp(a, 1), e.max(1)
        t.argmax(), np.argmax(t, 1, keepdims=True), np.amin(t, -1), np.max(g, 1)
        + m.any(), np.all(a > -1, 0), np.count_nonzero(n, axis=1)
        np.any(e), np.all(e, 0), np.any(n, 1, where=m), np.all(z), 3 in k, 9 in k
        + a.std(), np.var(a, 1, ddof=1)
        np.var(z, 0), np.std(n, keepdims=True), np.std(f, 0), np.var(a, where=m), np.std(m)
        np.average(a, 1, w[:5]), np.average(n, weights=abs(b), returned=True), np.average(a, 0)
        + np.cumsum(a), a.cumprod(1)
        np.cumsum(m, 0), np.cumsum(a * 3, 1, int), np.cumsum(v[0]), np.cumprod(e, 0)
        + np.nansum(g, 0), np.nanmean(g, 1), np.nanmax(g, 1)
        np.nanmin(g, 0), np.nanprod(g), np.nanstd(g[:, :3], 1), np.nanvar(g[:, :3], 0, ddof=1)
        np.nanargmax(g, 0), np.nanargmin(g), np.nancumsum(g, 1), np.nancumprod(g), np.nanmean(n)
    """,
    "selection": """
        + np.nonzero(m), np.argwhere(m), np.flatnonzero(k)
        np.where(t > 0), np.argwhere(v[0]), np.nonzero(e), np.nonzero(a > 9)
        + np.take(a, i, 1), np.take_along_axis(a, a.argsort(1), 1)
        np.take(a, n, mode="wrap"), np.take(v, n, mode="clip"), a.take([[1], [-2]], 0), v.take(2)
        np.put(a, k, v); np.put(b.T, [1, 40], [5], "clip"); np.put(v, [0, 1, 2], [8, 9])
        np.put_along_axis(a, a.argmax(1)[:, None], 0, 1); np.put_along_axis(b, n % 4, a, 0)
        np.copyto(a, b, where=m); np.putmask(b, m, v); np.place(n, m, [1, 2]); np.copyto(v, 2)
        np.compress([0, 1, 1], a, 0), np.extract(m, a), np.choose(n % 3, [a, b, 0])
        np.fill_diagonal(a, 0); np.fill_diagonal(b, v[:4]); np.diag(v, -1), np.diagflat(a[:2, :2])
        np.piecewise(v, [v < 0, v > 1], [np.exp, 2, lambda x: -x]), np.trim_zeros(k[1:])
        np.piecewise(v[:2], [True, False], [2, 3]), np.insert(v, [], []), np.hanning(np.uint8(5))
        np.apply_along_axis(np.diff, 1, t[:2, :, :2]), np.apply_along_axis(np.sum, 0, a)
        np.triu_indices_from(a, 1), np.diag_indices_from(a[:, 1:]), np.asfortranarray(a).strides
        np.unravel_index(t.argmax(), t.shape), np.unravel_index(k, (2, 2), "F")
        np.ravel_multi_index((k, k), (4, 5)), np.ravel_multi_index((i, i), (2, 3), "wrap")
    """,
    "sorting": """
        + np.sort(a), np.argsort(v), np.searchsorted(w, a)
        a.sort(0); np.sort(g, None), np.sort(z.round()), np.argsort(n, 0, kind="stable")
        np.lexsort((v, k)), np.partition(v, 3)[3], np.argpartition(v, -2)[-2]
        np.searchsorted(v, 0.3, "right", v.argsort()), np.digitize(a, w), np.digitize(a, [1, 0, -1])
        + np.unique(k, return_index=True, return_inverse=True, return_counts=True)
        np.unique(g), np.unique(g, equal_nan=False), np.unique(e), np.unique(n, return_counts=True)
        np.unique(m[:, :2], axis=0, return_counts=True), np.unique(n % 2, axis=1)
        np.isin(n, k), np.isin(n, [], invert=True), np.union1d(n, k), np.intersect1d(n, k)
        np.setdiff1d(n, k), np.setxor1d(k, i)
    """,
    "statistics": """
        + np.median(a, 1), np.percentile(v, [10, 75])
        np.median(t, (0, 2), keepdims=True), np.median(n), np.median(g, 1), np.nanmedian(g, 1)
        [np.quantile(n, 0.3, 1, method=x) for x in ("lower", "higher", "nearest", "midpoint")]
        np.nanpercentile(g[:, :3], [0, 40, 100], 0), np.quantile(a, w, 0), np.median(f, 0)
        + np.bincount(k), np.bincount(k, v, 6), np.histogram(a, 4)
        + x = np.tile(k, 20000); np.bincount(x * 1365), np.bincount(x, minlength=9)
        np.histogram(a, [-1, 0, 0.5, 2]), np.histogram(k, 3, (0, 3), weights=v), np.bincount(k[:0])
        np.histogram(a, 5, density=True), np.histogram2d(v, w, (2, 3))
        np.histogramdd(a[:, :3], 2, density=True), np.histogram2d(v, w, [0, 0.5, 1], weights=w)
        np.cov(a), np.cov(v, w, ddof=0), np.cov(z, rowvar=False), np.corrcoef(a), np.cov(v)
        np.cov(a, fweights=k[:5], aweights=w[:5])
    """,
    "calculus": """
        + np.diff(a), np.gradient(v, 0.5), np.interp(v, w, k)
        np.diff(t, 2, 1), np.diff(m), np.diff(v, prepend=0, append=w), np.ediff1d(a, 1, 2)
        np.gradient(a), np.gradient(v, w), np.gradient(n, 2, axis=1, edge_order=2)
        np.gradient(a, w[:4], w[:5], edge_order=2)
        np.interp(g, [0, 2, 3], [1, 5, 2], -1, 9), np.interp(v * 9, w, v, period=0.7)
        np.unwrap(v * 5), np.polyval([1, -2, 3], a), np.polyval(k, 2), np.hamming(6), np.blackman(5)
        + np.polyfit(w, v, 2), np.polyder(k, 2)
        np.polyfit(v[:4], a, 1, w=w[:4], cov=True), np.polyfit(k, v, 1, cov="unscaled")
        np.polyfit(w, v, 1, cov=True), np.polyder(v[:1], 2)
        np.convolve(v[:3], w, "same"), np.correlate(v, w[:2]), np.correlate(z[0, :2], z[1], "same")
        + np.dot(v, w), np.outer(v, w), np.trace(a)
        np.dot(a, b.T), np.dot(n, 2), np.matmul(H.a, v[:5]), H.a @ b.T, np.dot(k, k), np.dot(b.T, t)
        np.cross(a[:, :3], b[0, :3]), np.cross(a[:3], b[:3], axis=0)
    """,
    "fourier": """
        + np.fft.fft2(z), np.fft.fftshift(v), np.fft.fftfreq(5, 0.1)
        np.fft.ifft(z, 4, 0, "ortho"), np.fft.rfft(a), np.fft.irfft(z), np.fft.rfftfreq(6)
        np.fft.rfft2(a), np.fft.irfft2(z, (4, 8)), np.fft.fftn(t, (2, 8), (0, 2))
        np.fft.hfft(z), np.fft.ihfft(a, norm="forward"), np.fft.ifftshift(a)
    """,
    "reading by index": """
        + a[i], a[:, [4, -1]], a[i, i], a[H.i, 1:], v[k[:, None]]
        + a[m], a[H.m], a[m[:, 0]], a.T[m.T], a[a > 9]
        t[:, m], t[..., m[0]], t[True], t[False, 1], v[v[0] > 0], a[m[:, 0], 1], a[[]]
        t[i, :, i], t[1, :, i], t[:, i, 1], t[i, None, i], t[i, ..., 0], t[:, i[:, None], i]
        t[::-1, ::2][i, i % 2], t.T[i, :, [0]], a[np.ix_(i, i)], t[:, H.i == 2, [0, 1]]
        + v[v.argmax()], a[i[0], i[1]], "abcdefg"[v.argmax()], H.v.tolist()[k[0]]
        + row = a[i[0]]; row += 1; a[i[1]][2] = 7; v[k[0]:], v[i[1], ...]
        v[k.astype("u1")], v[k.astype("i2")][::2], m[i], z[:, i], np.broadcast_to(v, (3, 7))[i, i]
    """,
    "writing by index": """
        + a[np.where(v[:4] > 0), 1] *= -1; a[np.where(v > 9), 0] = 1; b[[k[0], k[1]]]
        + v[k] = w; a[H.i] = b
        + a[m] = 0; b[m] += 1; n[H.m] = 2.5
        a[m] = b[m]; t[:, m] = v[:3, None]; b[m[:, 0]] = v[:5]; v[v > 9] = []; n[m] = n.max()
        a[i, i] = v[:4]; t[i, :, i] = a[:, :4]; b[:, i] = 1; n[i[:, None], i] = a[:, :4] * 9
        a[i] += 1; b.T[m.T] *= 2; t[::-1, ::2][i, i % 2] = a
        v[v.argmax()] = 0; a[i[0]] = v[:5]; b[True] = 1; n[False] = 1; t[1, i[0], 2:] = [1, 2, 3]
        m[i, i] = [True, False, True, False]; z[i] = 1j; f[m] = 0.1; a[[]] = 1; v[k] = w[None]
    """,
    # These need NumPy 2 for their names or their result types, or for an overlapping write.
    "NumPy 2": """
        np.choose(n % 2, [f, 0])
        + np.unique_all(n)[2:], np.unique_counts(k)[1].sum(), np.unstack(a, axis=1), t.mT
        np.cumulative_sum(a, axis=1, include_initial=True)
        np.cumulative_prod(v), np.trapezoid(a, w[:5])
        v[v.argsort()] = v
        np.vecdot(z, z), np.concat([a, b]), np.permute_dims(t, (1, 0, 2)), np.astype(a, "f4")
        np.matvec(t, v[:5]), np.vecmat(z[:, 0], t)
        np.fft.fft(f), f.sum() * 2.0, np.percentile(f, 30)
        np.linspace(f[0, 0], 1, 3), np.r_[f[0], 1]
        np.clip(n.astype("u1"), -1, 300), np.where(m, f, 0.5), np.result_type(f, 1j), np.sign(z)
    """,
}

# A line, and what it must raise. No line needs a kernel.
REFUSALS = [
    ("a[[4]]", IndexError),
    ("a[:, [0, -6]] = 0", IndexError),
    ("a[i, i, i]", IndexError),
    ("a[i, k]", IndexError),
    ("a[v]", IndexError),
    ("a[m.T]", IndexError),
    ("a[[0.5]]", IndexError),
    ("e[i]", IndexError),
    ("np.take(v, [7])", IndexError),
    ("a[i] = v", ValueError),
    ("a.sum(2)", IndexError),
    ("a.sum((0, 0))", ValueError),
    ("e.max(0)", ValueError),
    ("e.argmax()", ValueError),
    ("a.reshape(3, -1)", ValueError),
    ("np.concatenate([a, a.T])", ValueError),
    ("np.stack([a, v])", ValueError),
    ("np.split(v, 2)", ValueError),
    ("np.squeeze(a, 0)", ValueError),
    ("np.broadcast_to(v, (7, 2))", ValueError),
    ("np.diagonal(a)[0] = 1", ValueError),
    ("np.add(a, 1, out=n)", TypeError),
    ("np.add(a, 1, out=v)", ValueError),
    ("np.add(a, 1, dtype=int)", TypeError),
    ("np.quantile(a, 1.5)", ValueError),
    ("np.pad(a, -1)", ValueError),
    ("np.bincount(v)", TypeError),
    ("np.polyfit(v, i, 1)", TypeError),
    ("f'{a:.2f}'", TypeError),
]


def lines(subject, *, sample):
    """The subject's sample, or its other lines."""
    found = [line.strip() for line in SUBJECTS[subject].strip().splitlines()]
    return [line.removeprefix("+ ") for line in found if line.startswith("+ ") == sample]


def run(line, namespace, convert):
    arrays = {name: convert(values.copy()) for name, values in INPUTS.items()}
    scope = {"np": namespace, "H": SimpleNamespace(**INPUTS), **arrays}
    *statements, last = line.split("; ")
    try:
        ending = compile(last, line, "eval")
    except SyntaxError:
        ending = compile(last, line, "exec")
    exec("\n".join(statements), scope)
    return eval(ending, scope), list(arrays.values())


def assert_same(actual, expected, on_device):
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, on_device)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(actual, clserve.Array) or not (on_device and expected.ndim)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        inexact = expected.dtype.kind in "fc"
        tolerance = 1000 * np.finfo(expected.dtype).eps if inexact else 0
        np.testing.assert_allclose(np.asarray(actual), expected, tolerance, tolerance / 10)
        assert inexact or np.array_equal(np.asarray(actual), expected)
    elif isinstance(expected, float):
        np.testing.assert_allclose(float(actual), expected, 1e-13)
    else:
        assert actual == expected


def check(session, line):
    """Through NumPy's dispatch, and with the namespace in NumPy's place."""
    with warnings.catch_warnings(action="ignore"):
        expected = run(line, np, np.asarray)
    for namespace in (np, array_api):
        try:
            actual = run(line, namespace, session.asarray)
            assert_same(actual, expected, on_device=namespace is array_api)
        except Exception as error:
            error.add_note(f"with {namespace.__name__}: {line}")
            raise
