"""Random arrays, as pandas, NumPy and clserve write them, are read rightly or refused."""

import csv
import os
import random

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.sanitize

ROUNDS = int(os.environ.get("TABLE_ROUNDS", 14))
NAMES = ["x", "Na", "true", "2theta", "a b", "größe", "T (K)", "%", "n/a", "inf", "3rd", "id"]


def random_array(rng):
    pick = random.Random(int(rng.integers(1 << 30))).choice
    shape = (pick([2, 3, 7]), pick([1, 2, 3, 5]))
    return pick(
        [
            lambda: rng.standard_normal(shape) * 10.0 ** pick([-8, 0, 3, 20]),
            lambda: rng.integers(0, 3, shape),
            lambda: rng.integers(0, 3, shape).astype(float),
            lambda: rng.integers(-(2**62), 2**62, shape),
            lambda: rng.integers(1990, 2030, shape),
            lambda: np.arange(np.prod(shape)).reshape(shape[::-1]).T,
            lambda: np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape)),
            lambda: rng.integers(0, 9999, shape) / 1000,
            lambda: rng.random(shape) < 0.5,
        ]
    )()


def named(a):
    return pd.DataFrame(a, columns=random.Random(a.tobytes()).sample(NAMES, a.shape[1]))


def saved_twice(path, a):
    named(a).to_csv(path)
    pd.read_csv(path, float_precision="round_trip").to_csv(path)


def exact(a):
    return "%.17g" if a.dtype == float else "%d"


# Each writer, and whether what it writes is always clear enough to be read with no option.
WRITERS = {
    "pandas": (lambda path, a: pd.DataFrame(a).to_csv(path), True),
    "pandas, no index": (lambda path, a: pd.DataFrame(a).to_csv(path, index=False), False),
    "pandas, no header": (lambda path, a: pd.DataFrame(a).to_csv(path, header=False), False),
    "pandas, bare": (lambda p, a: pd.DataFrame(a).to_csv(p, header=False, index=False), False),
    "pandas, names": (lambda path, a: named(a).to_csv(path), False),
    "pandas, names only": (lambda path, a: named(a).to_csv(path, index=False), False),
    "pandas, tabs": (lambda path, a: named(a).to_csv(path, sep="\t"), False),
    "pandas, blanks": (lambda path, a: named(a).to_csv(path, sep=" "), False),
    "pandas, German": (lambda path, a: named(a).to_csv(path, sep=";", decimal=","), False),
    "pandas, quoted": (lambda path, a: named(a).to_csv(path, quoting=csv.QUOTE_ALL), False),
    "pandas, twice": (saved_twice, False),
    "numpy": (lambda path, a: np.savetxt(path, a), True),
    "numpy, commas": (lambda p, a: np.savetxt(p, a, exact(a), ",", header="x, y"), False),
}


@pytest.fixture
def read_back(daemon, tmp_path):
    def read(name):
        words = ("op", "evaluate", "x", f"x={name}", "-o", "back.npy")
        done = daemon.client().clserve(*words, cwd=tmp_path, expect=None)
        assert not done.returncode or "line" in done.stderr, done.stderr
        return None if done.returncode else np.load(tmp_path / "back.npy")

    return read


@pytest.mark.parametrize("writer", WRITERS)
def test_other_tools_tables_are_never_misread(read_back, tmp_path, writer):
    write, is_clear = WRITERS[writer]
    rng, path = np.random.default_rng(list(writer.encode())), tmp_path / "t.csv"
    for _ in range(ROUNDS):
        a = random_array(rng)
        write(path, a)
        got = read_back("t.csv")
        if got is None:
            assert not is_clear or np.isnan(a).any(), path.read_text()
            continue
        wanted = a.astype(float) if writer == "numpy" else a
        assert got.shape == wanted.squeeze().shape, path.read_text()
        np.testing.assert_array_equal(got, wanted.squeeze(), path.read_text())


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "t.dat", "t.npz"])
def test_what_clserve_writes_comes_back_unchanged(daemon, read_back, tmp_path, name):
    rng = np.random.default_rng(list(name.encode()))
    for _ in range(ROUNDS):
        a = random_array(rng)
        a = [a, a[:1], a[:, 0], a[:0]][rng.integers(4)]
        np.save(tmp_path / "a.npy", a)
        daemon.client().clserve("op", "evaluate", "x", "x=a.npy", "-o", name, cwd=tmp_path)
        got = read_back(name)
        assert got is not None and got.shape == a.shape, (tmp_path / name).read_bytes()
        assert got.dtype == a.dtype or a.dtype == bool or not a.size
        np.testing.assert_array_equal(got, a)
