"""Runs the project's own kernels under Oclgrind: right answers, and nothing for it to find."""

import numpy as np
import pytest
from ops_cases import check_family, product_case

RUNS = [
    ("broadcast", "float32", 700, {}),
    ("fused", "int16", 3, {}),
    ("totals", "float32", 5000, {}),
    ("extremes", "float32", 5000, {"names": ["argmax", "min"]}),
    ("cumsum", "int32", 4000, {}),
    ("search", "float32", 100, {}),
    ("sort", "int16", 100, {"only": [((3900,), 0), ((3, 5), 1)]}),
    ("histogram", "float32", 600, {}),
    ("transpose", "uint8", 5000, {}),
    ("cdist", "float32", 1, {"metrics": ["cosine"]}),
    ("convolution", "float32", 150, {}),
    ("images", "uint8", 300, {}),
]


@pytest.mark.parametrize(("family", "dtype", "size", "narrowing"), RUNS, ids=[r[0] for r in RUNS])
def test_runs_clean(checker, family, dtype, size, narrowing):
    check_family(checker, family, dtype, size, **narrowing)
    assert [str(finding) for finding in checker.findings()] == []


def test_the_portable_product_runs_clean(checker):
    rng = np.random.default_rng(0)
    product_case(rng, "matmul", "float16", (2, 5, 19), (2, 19, 7)).check(checker)
    product_case(rng, "dot", "int32", (300,), (300, 2)).check(checker)
    assert checker.findings() == []


def test_cutting_and_padding_runs_clean(checker):
    """A transform of one point needs no plan, which leaves only the step that fits the rows."""
    a = checker.asarray([[1 + 2j, 3], [4 - 1j, 5]])
    assert checker.op("irfft", a, n=1).tolist() == [[1], [4]]
    assert checker.op("fft", checker.zeros((2, 0)), n=1).tolist() == [[0], [0]]
    assert checker.findings() == []
