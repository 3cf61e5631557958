"""Random numbers have their distributions, and depend on nothing but the seed."""

import clserve
import numpy as np
import pytest
from clserve import array_api
from scipy import stats

N = 20_000
# The seeds are fixed, so this is the chance that a test was wrong when it was written.
UNLIKELY = 1e-4


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("method", "arguments", "distribution"),
    [
        ("random", {}, stats.uniform()),
        ("normal", {"loc": 3, "scale": 2}, stats.norm(3, 2)),
        ("standard_normal", {"dtype": "f4"}, stats.norm()),
        slow("random", {"dtype": "f4"}, stats.uniform()),
        slow("uniform", {"low": -1, "high": 3}, stats.uniform(-1, 4)),
        slow("lognormal", {"sigma": 0.5}, stats.lognorm(0.5)),
        slow("exponential", {"scale": 3}, stats.expon(0, 3)),
        slow("standard_exponential", {}, stats.expon()),
        slow("rayleigh", {"scale": 2}, stats.rayleigh(0, 2)),
        slow("weibull", {"a": 1.5}, stats.weibull_min(1.5)),
        slow("pareto", {"a": 3}, stats.lomax(3)),
        slow("gumbel", {"loc": 1}, stats.gumbel_r(1)),
        slow("laplace", {"scale": 2}, stats.laplace(0, 2)),
        slow("logistic", {}, stats.logistic()),
        slow("standard_cauchy", {}, stats.cauchy()),
        slow("gamma", {"shape": 4.5, "scale": 2}, stats.gamma(4.5, 0, 2)),
        slow("standard_gamma", {"shape": 0.3}, stats.gamma(0.3)),
        slow("chisquare", {"df": 3}, stats.chi2(3)),
        slow("standard_t", {"df": 4}, stats.t(4)),
        slow("beta", {"a": 0.5, "b": 3}, stats.beta(0.5, 3)),
        slow("integers", {"low": 3 << 62, "dtype": "u8"}, stats.uniform(0, 3.0 * 2**62)),
        slow("integers", {"low": -(2**63), "high": 2**63}, stats.uniform(-(2.0**63), 2.0**64)),
    ],
)
def test_continuous_distributions(gpu, method, arguments, distribution):
    drawn = getattr(gpu.random(1), method)(size=N, **arguments).get()
    assert drawn.dtype == getattr(np.random.default_rng(), method)(size=1, **arguments).dtype
    drawn = drawn.astype(float)
    assert stats.kstest(drawn, distribution.cdf).pvalue > UNLIKELY
    assert stats.spearmanr(drawn[1:], drawn[:-1]).pvalue > UNLIKELY


CHANCES = [0.1, 0, 0.6, 0.3, 0]


@pytest.mark.parametrize(
    ("method", "arguments", "distribution"),
    [
        ("integers", {"low": -3, "high": 7}, stats.randint(-3, 7)),
        slow("integers", {"low": 255, "dtype": "u1", "endpoint": True}, stats.randint(0, 256)),
        slow("integers", {"low": np.full(N, 2), "high": 9}, stats.randint(2, 9)),
        slow("choice", {"a": 5, "p": CHANCES}, stats.rv_discrete(values=(range(5), CHANCES))),
        slow("choice", {"a": [4, 5, 6]}, stats.randint(4, 7)),
        slow("poisson", {"lam": 2.5}, stats.poisson(2.5)),
        slow("poisson", {"lam": 4000}, stats.poisson(4000)),
        slow("binomial", {"n": 30, "p": 0.9}, stats.binom(30, 0.9)),
        slow("binomial", {"n": 1, "p": 0.2}, stats.binom(1, 0.2)),
        slow("binomial", {"n": 4, "p": np.full(N, 0.3)}, stats.binom(4, 0.3)),
        slow("geometric", {"p": 0.3}, stats.geom(0.3)),
    ],
)
def test_discrete_distributions(gpu, method, arguments, distribution):
    drawn = getattr(gpu.random(2), method)(size=N, **arguments).get()
    assert drawn.dtype == getattr(np.random.default_rng(), method)(size=N, **arguments).dtype
    drawn = drawn.astype(int)
    assert distribution.pmf(drawn).min() > 0
    # Spreading each count over its share of the unit interval makes it uniform.
    spread = distribution.cdf(drawn) - distribution.pmf(drawn) * np.random.default_rng(0).random(N)
    assert stats.kstest(spread, "uniform").pvalue > UNLIKELY


def test_a_seed_gives_the_same_numbers_however_they_are_drawn(gpu):
    whole = gpu.random(7).random(6000).get()
    rng = gpu.random(7)
    parts = [rng.random(size) for size in (1, 999, (50, 100))]
    assert np.array_equal(np.concatenate([part.get().ravel() for part in parts[::-1]][::-1]), whole)
    others = [gpu.random(8), gpu.random(), gpu.random(), *gpu.random(7).spawn(2)]
    streams = [whole, *(other.random(6000).get() for other in others)]
    assert len(np.unique(streams)) == 6 * 6000


def test_the_stream_is_philox_of_a_running_counter(gpu):
    key = np.random.SeedSequence(7).generate_state(1, "u8")[0]
    bits = clserve.ops.philox(gpu.asarray(np.arange(9, dtype="u8")), key).get()
    assert np.array_equal(gpu.random(7).random(9).get(), (bits >> np.uint64(11)) * 2.0**-53)


def test_permutations(gpu):
    order = gpu.random(3).permutation(2000).get()
    assert sorted(order) == list(range(2000))
    assert stats.spearmanr(order, range(2000)).pvalue > UNLIKELY
    rows = gpu.asarray(np.arange(4000.0).reshape(2000, 2))
    gpu.random(3).shuffle(rows)
    assert np.array_equal(rows.get(), np.arange(4000.0).reshape(2000, 2)[order])
    assert np.array_equal(gpu.random(3).choice(2000, 50, replace=False).get(), order[:50])


@pytest.mark.slow
def test_draws_with_structure(gpu):
    rng = gpu.random(4)
    lines = rng.permuted(np.tile([0, 1, 2], (6000, 1)), axis=1).get()
    counts = np.unique(lines, axis=0, return_counts=True)[1]
    assert len(counts) == 6 and stats.chisquare(counts).pvalue > UNLIKELY
    assert sorted(rng.choice(5, 3, replace=False, p=CHANCES).tolist()) == [0, 2, 3]
    cov = [[2, -1], [-1, 1]]
    points = rng.multivariate_normal([5, 0], cov, N).get()
    assert np.allclose(np.cov(points.T), cov, atol=0.1)
    assert np.allclose(points.mean(0), [5, 0], atol=0.1)
    assert np.allclose(rng.normal([0, 100], 1e-3).get(), [0, 100], atol=0.1)


def test_the_older_functions_share_a_generator(gpu):
    array_api.random.seed(5)
    drawn = array_api.random.rand(2, 3)
    assert np.array_equal(drawn.get().ravel(), array_api.random.default_rng(5).random(6).get())


@pytest.mark.parametrize(
    ("draw", "error"),
    [
        (lambda rng: rng.integers(3, 3), ValueError),
        (lambda rng: rng.integers(257, dtype="u1"), ValueError),
        (lambda rng: rng.normal(0, -1), ValueError),
        (lambda rng: rng.normal([0, 1], size=3), ValueError),
        (lambda rng: rng.random(3, "i4"), TypeError),
        (lambda rng: rng.choice(3, 4, replace=False), ValueError),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), ValueError),
        (lambda rng: rng.gamma(np.nan), ValueError),
        (lambda rng: rng.zipf(2), clserve.UnsupportedError),
    ],
)
def test_bad_parameters_are_refused(gpu, draw, error):
    with pytest.raises(error):
        draw(gpu.random(0))
