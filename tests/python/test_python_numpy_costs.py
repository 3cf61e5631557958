"""What NumPy's functions cost: their waits and their kernels."""

import numpy as np
import numpy_cases
import pytest
from clserve import array_api
from wiretap import created, kinds


def requests_of(tap, line):
    arrays = {name: tap.gpu.asarray(values) for name, values in numpy_cases.INPUTS.items()}
    with tap.listening() as heard:
        exec(line, {"np": array_api, **arrays})
    return heard


@pytest.mark.parametrize(
    ("line", "waits"),
    [
        ("a[m] = 0; a[[0, 2]] = b[i[:2]]; v[v.argmax()]; np.median(a, 1); np.interp(v, w, k)", 0),
        ("np.nanmean(g, 1); np.concatenate([a, [v[:5]]]); np.random.permutation(9)", 0),
        ("a[m] += 1", 1),
        ("a[m] = a[m] ** 2 + b[m]", 1),
        ("a[m]; m[0] = True; a[m]", 2),
        ("np.unique(k, return_counts=True)", 1),
    ],
)
def test_only_a_shape_that_depends_on_values_waits(tap, line, waits):
    assert kinds(requests_of(tap, line)).count("read") == waits


@pytest.mark.parametrize(
    "line",
    [
        "(np.roll(a, 1, 0) + np.roll(a, (1, 1), (0, 1)) - np.pad(a, 1, 'wrap')[1:-1, 1:-1]).sum()",
        "np.where(np.eye(4, 5) > 0, np.linspace(0, 1, 5), np.clip(a, 0, 1)).sum()",
        "(np.random.default_rng(0).normal(size=1000) > 1).mean()",
    ],
)
def test_a_composition_is_one_kernel_with_no_temporaries(tap, line):
    heard = requests_of(tap, line)
    assert (kinds(heard), created(heard)) == (["fused"], [()])


def test_a_mask_is_searched_again_after_any_write(gpu):
    flip = gpu.build("kernel void flip(global uchar *m) { m[get_global_id(0)] ^= 1; }").flip
    a, whole = gpu.asarray(np.arange(4.0)), gpu.asarray([True, False, False, False, True])
    mask = whole[1:]
    assert a[mask].tolist() == [3]
    np.flatnonzero(mask)[0] = 0
    assert a[mask].tolist() == [3]
    whole[1] = True
    assert a[mask].tolist() == [0, 3]
    flip(mask.view("u1"))
    assert a[mask].tolist() == [1, 2]
    mask.set(np.array([False, True, False, False]))
    assert a[mask].tolist() == [1]
    mask &= a > 1
    assert a[mask].tolist() == []
