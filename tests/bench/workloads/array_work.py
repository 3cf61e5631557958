"""One piece of work with many views or deferred values, for growth.py.

    array_work.py WORK COUNT

It compares the result with NumPy's, prints the seconds, and stays until its input ends.
"""

import sys
import time

import clserve
import numpy as np

WIDTH = 16


def start_with(make, count):
    return make(np.arange(count * WIDTH, dtype=np.int32).reshape(count, WIDTH))


def views(make, count):
    """Each row of one array is a live view, and is written through."""
    whole = start_with(make, count)
    rows = [whole[i] for i in range(count)]
    for i, row in enumerate(rows):
        row += i
    return [whole]


def chain(make, count):
    """Nothing needs a value until the last."""
    term, total = start_with(make, 1), start_with(make, 1)
    for _ in range(count):
        total = total * 3 + term
    return [total]


def independent(make, count):
    """Live results that each read a row of one array, which is then overwritten."""
    whole = start_with(make, count)
    results = [whole[i] * 3 for i in range(count)]
    for i in range(count):
        whole[i] = -1
    return [whole, *results]


def bystanders(make, count):
    """Live results that all read one row of an array, while its other rows are written."""
    whole, results = start_with(make, count), []
    for i in range(1, count):
        results.append(whole[0] + i)
        whole[i] = -1
    return [whole, *results]


def main():
    works = {work.__name__: work for work in (views, chain, independent, bystanders)}
    work, count = works[sys.argv[1]], int(sys.argv[2])
    expected = work(np.array, count)
    with clserve.connect() as session:
        for _ in range(2):  # the first compiles the kernels
            start = time.perf_counter()
            found = [array.get() for array in work(session.asarray, count)]
            seconds = time.perf_counter() - start
            assert all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
        print(seconds, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
