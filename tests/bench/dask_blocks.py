"""Measures what limits clserve.dask, with workers and daemons that all run on this machine.

PYTHONPATH=build/python:tests python3 tests/bench/dask_blocks.py

Each daemon stands for a machine: its CPU device is given a few cores' worth of threads. The default
device, such as one GPU, serves a single worker.
"""

import argparse
import contextlib
import tempfile
import time

import clserve.dask as cd
import dask.array as da
from distributed import Client, LocalCluster, wait
from harness import Daemon

SOURCE = """
kernel void churn(global uint *a, int rounds) {
    uint x = a[get_global_id(0)];
    for (int i = 0; i < rounds; i++)
        x = (x ^ x >> 15) * 2654435761u + 1;
    a[get_global_id(0)] = x;
}
"""


def churned(x, rounds):
    for _ in range(rounds):
        x = ((x ^ x >> 15) * 2654435761 + 1) % 2**32
    return x


def seconds(client, workers, blocks, size, rounds):
    """The best of two passes over blocks that are already on the workers."""
    x = client.persist(da.arange(blocks * size, chunks=size, dtype="u4"), workers=workers)
    wait(x)
    times = []
    for extra in (0, 1):  # so that Dask cannot reuse a result
        start = time.perf_counter()
        y = client.persist(cd.Kernel(SOURCE, "churn")(x, rounds + extra), workers=workers)
        wait(y)
        times.append(time.perf_counter() - start)
        assert y[-1].compute() == churned(blocks * size - 1, rounds + extra)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--cores", type=int, default=3, help="for each CPU device")
    parser.add_argument("--blocks", type=int, default=32)
    options = parser.parse_args()
    most, blocks = max(options.workers), options.blocks
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        threads = {"POCL_MAX_PTHREAD_COUNT": str(options.cores)}
        folders = [enter(tempfile.TemporaryDirectory()) for _ in range(most)]
        daemons = [enter(Daemon(f, "spares=0", "log_level=info", env=threads)) for f in folders]
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        client = enter(Client(enter(LocalCluster(n_workers=most, threads_per_worker=2, **local))))

        def use(device):
            client.register_plugin(
                cd.Daemons({i: cd.Daemon(d.url, device) for i, d in enumerate(daemons)})
            )
            found = client.submit(lambda: cd.session().device, workers=[0], pure=False).result()
            print(f"\n{found.name}, {found.compute_units} compute units")

        use("cpu")
        seconds(client, list(range(most)), 4 * most, 1 << 16, 1)  # connects and compiles
        print("workers   compute-bound, s   4 KiB blocks, tasks/s")
        for count in options.workers:
            heavy = seconds(client, list(range(count)), blocks, 1 << 16, 2000)
            light = 8 * blocks / seconds(client, list(range(count)), 8 * blocks, 1024, 1)
            print(f"{count:7}{heavy:19.2f}{light:24.0f}")

        use(None)
        print("one worker, a trivial kernel: MiB a block, ms a block, GB/s of input")
        for mib in (1, 16, 64):
            taken = seconds(client, [0], blocks, mib << 18, 1) / blocks
            print(f"{mib:7}{taken * 1e3:10.1f}{(mib << 20) / taken / 1e9:10.2f}")


if __name__ == "__main__":
    main()
