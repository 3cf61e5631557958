"""Arrays and scalars print as NumPy's do."""

import clserve
import numpy as np
import pytest

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "host",
    [
        np.array([[1.5, np.nan], [-np.inf, 1e-9]], "f4"),
        np.array(7, "u1"),
        np.zeros((0, 3)),
        np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")]),
        np.arange(100_000),
        RNG.random(2000).astype("f4"),
        RNG.normal(size=(300, 7)),
        RNG.integers(999, size=(11, 6, 40), dtype="i2"),
        np.arange(2000).astype("M8[s]"),
    ],
    ids=lambda host: f"{host.dtype}{list(host.shape)}",
)
def test_arrays(gpu, host):
    a = gpu.asarray(host)
    for options in ({}, {"edgeitems": 1, "precision": 2}, {"linewidth": 60, "threshold": 3}):
        with np.printoptions(**options):
            assert (repr(a), str(a), f"{a}") == (repr(host), str(host), f"{host}")


def test_scalars(gpu):
    for host in (np.array([0.1, 2.675], "f4"), np.array([3, 1234567]), np.array([True, False])):
        a = gpu.asarray(host)
        for show in (repr, str, "{}".format, "{:>12,.2f}".format):
            assert [show(x) for x in a] == [show(x) for x in host]
    assert round(gpu.asarray([2.5])[0]) == 2


def test_a_large_array_downloads_only_its_edges(gpu, monkeypatch):
    sizes, get_async = [], clserve.Array.get_async
    monkeypatch.setattr(clserve.Array, "get", None)
    monkeypatch.setattr(clserve.Array, "get_async", lambda a: sizes.append(a.size) or get_async(a))
    assert str(gpu.zeros((1000, 1000))) == str(np.zeros((1000, 1000)))
    assert sum(sizes) == 36


def test_an_array_that_cannot_be_read_says_why(daemon):
    with clserve.connect(daemon.url) as session:
        a = session.zeros(3, "f4")
    assert repr(a).startswith("<clserve.Array float32 (3,): ") and "closed" in repr(a)
