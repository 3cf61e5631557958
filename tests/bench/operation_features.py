"""Times the map-reduce example of docs/reference/operations.md against NumPy, transfers included.

PYTHONPATH=build/python build/bin/clserved -- python3 tests/bench/operation_features.py
"""

import os
import timeit

import clserve
import numpy as np

DIMENSIONS, FEATURES = 9000, 1000


def on_host(samples, features, squares):
    return (squares - 2 * (samples @ features.T)).argmin(axis=1)


def on_device(session, samples, features):
    distances = session.op("cdist", samples, features, metric="sqeuclidean", dtype="float32")
    return session.op("argmin", distances, axis=1).get()


def by_product(session, samples, turned, squares):
    products = session.op("matmul", samples, turned)
    scores = session.op("evaluate", squares, products, expr="s - 2*p")
    return session.op("argmin", scores, axis=1).get()


def compare(session, samples, features):
    squares, kept = (features**2).sum(axis=1), session.asarray(features)
    turned, kept_squares = session.op("transpose", kept), session.asarray(squares)
    ways = [
        lambda: on_host(samples, features, squares),
        lambda: on_device(session, samples, features),
        lambda: on_device(session, samples, kept),
        lambda: by_product(session, samples, turned, kept_squares),
    ]
    assert all(np.array_equal(way(), ways[0]()) for way in ways)
    times = [np.median(timeit.repeat(way, number=1, repeat=7)) * 1e3 for way in ways]
    print(f"| {len(samples)} | {len(features)} |", " | ".join(f"{t:.2f}" for t in times), "|")


def main():
    rng = np.random.default_rng(0)
    with clserve.connect() as session:
        print(f"{session.device.name}; NumPy {np.__version__} on {os.cpu_count()} cores; ms")
        print("| Samples | Features | NumPy | Features sent | Features kept | Kept, by `matmul` |")
        print("|---|---|---|---|---|---|")
        for count, known in [
            (1, 10),
            (1, FEATURES),
            (100, FEATURES),
            (10000, 10),
            (10000, FEATURES),
        ]:
            features = rng.standard_normal((known, DIMENSIONS), "float32")
            samples = rng.standard_normal((count, DIMENSIONS), "float32")
            compare(session, samples + features[rng.integers(known, size=count)], features)


if __name__ == "__main__":
    main()
