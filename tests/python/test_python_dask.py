"""Kernels and operations over Dask arrays, with a real scheduler, two workers and two daemons."""

import pickle

import clserve
import numpy as np
import pytest
from harness import Daemon, wait_until
from python_support import KERNELS, assert_same

BLUR = """
kernel void blur(global const int *in, global long *out, int width, int height, constant int *w) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
        for (int j = 0; j < 3; j++)
            for (int i = 0; i < 3; i++)
                out[y * width + x] += w[j * 3 + i] * in[(y + j - 1) * width + x + i - 1];
}
"""


class Cluster:
    """Worker 0 reaches its daemon on a UNIX socket, and worker 1 by TCP with a token."""

    def __init__(self, client, daemons):
        import clserve.dask
        import dask.array

        self.client, self.daemons = client, daemons
        self.da, self.cd = dask.array, clserve.dask

    def on_each_worker(self, function):
        return [
            self.client.submit(function, workers=[name], pure=False).result() for name in (0, 1)
        ]


# Dask is imported here, so that collecting other tests does not pay for it.
@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    import clserve.dask as cd
    from distributed import Client, LocalCluster

    folder = tmp_path_factory.mktemp("dask")
    with (
        Daemon(tmp_path_factory.mktemp("daemon"), "spares=0") as first,
        Daemon(tmp_path_factory.mktemp("daemon"), "spares=0") as second,
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=folder,
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        (folder / "token").write_text(second.token())
        remote = cd.Daemon(f"tcp://127.0.0.1:{second.port}", token_file=str(folder / "token"))
        client.register_plugin(cd.Daemons({0: cd.Daemon(first.url, patience=200), 1: remote}))
        yield Cluster(client, [first, second])


def test_a_kernel_over_blocks_reuses_connections_and_builds(cluster):
    def state():
        from clserve._dask_workers import _link, _worker, session

        gpu = session()
        return gpu.transport, id(gpu), [id(p) for p in _link(_worker()).programs.values()]

    x = np.arange(60_000, dtype="f4").reshape(200, 300)
    scale = cluster.cd.Kernel(KERNELS, "scale")
    blocks = cluster.da.from_array(x, chunks=(64, 128))
    states = []
    for k in (2, 3):
        for name in (0, 1):
            result = cluster.client.compute(scale(blocks, k=k + name), workers=[name]).result()
            assert_same(result, x * np.float32(k + name))
        states.append(cluster.on_each_worker(state))
    assert states[0] == states[1]
    assert [transport for transport, _, _ in states[0]] == ["ring", "tcp"]
    assert all(programs for _, _, programs in states[0])


def test_a_stencil_with_overlap(cluster):
    cd, rng = cluster.cd, np.random.default_rng(1)
    x, weights = rng.integers(-99, 99, (50, 70), "i4"), rng.integers(1, 9, (3, 3), "i4")
    width, height = cd.Extent(1), cd.Extent(0)
    blur = cd.Kernel(BLUR, "blur", depth=1, boundary="periodic", global_size=(width, height))
    lazy = blur(cluster.da.from_array(x, chunks=(25, 35)), cd.Zeros("i8"), width, height, w=weights)
    expected = sum(
        weights[j, i] * np.roll(x, (1 - j, 1 - i), (0, 1)) for j in range(3) for i in range(3)
    )
    assert_same(cluster.client.compute(lazy).result(), expected.astype("i8"))


def test_arrays_with_different_chunks_and_a_named_result(cluster):
    x = np.arange(100, dtype="i4")
    a, b = cluster.da.from_array(x, chunks=50), cluster.da.from_array(x[::-1], chunks=25)
    add = cluster.cd.Kernel(KERNELS, "add", result="sum")
    assert_same(cluster.client.compute(add(a, b, sum=a)).result(), np.full(100, 99, "i4"))
    with pytest.raises(ValueError, match="result='sum' is no Dask array"):
        add(a, b, a)
    with pytest.raises(TypeError, match="one shape"):
        add(a, b[:50], sum=a)


def test_operations_over_blocks(cluster):
    cd, x = cluster.cd, np.random.default_rng(2).random((40, 30), "f4")
    blocks = cluster.da.from_array(x, chunks=(10, 30))
    cases = [
        (cd.map_blocks("sqrt", blocks), np.sqrt(x)),
        (cd.map_blocks("sum", blocks, axis=1, drop_axis=1), x.sum(1)),
        (
            cd.map_blocks(lambda a, b, k: np.sqrt(a) * k + b, blocks, blocks[0], k=2),
            np.sqrt(x) * 2 + x[0],
        ),
    ]
    for lazy, expected in cases:
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(cluster.client.compute(lazy).result(), expected, rtol=1e-5)
    with pytest.raises(TypeError, match="give `chunks` or `drop_axis`"):
        cluster.client.compute(cd.map_blocks("sum", blocks, axis=1)).result()


def test_an_operation_with_overlap_matches_the_whole_array(cluster, gpu):
    x = np.random.default_rng(3).random((40, 30), "f4")
    blocks = cluster.da.from_array(x, chunks=(20, 15))
    lazy = cluster.cd.map_blocks(
        "gaussian_filter", blocks, sigma=1, depth=4, boundary="reflect", dtype=x.dtype
    )
    whole = gpu.op("gaussian_filter", x, sigma=1).get()
    np.testing.assert_allclose(cluster.client.compute(lazy).result(), whole, rtol=1e-5)


def test_errors_reach_the_caller(cluster):
    broken = cluster.cd.Kernel("kernel void f(global int *a) { nonsense; }", "f")
    with pytest.raises(clserve.BuildError) as caught:
        cluster.client.compute(broken(cluster.da.zeros(4, dtype="i4"))).result()
    assert "nonsense" in caught.value.log


def test_a_crash_is_not_retried_and_the_worker_recovers(cluster):
    zeros = cluster.da.zeros(1, dtype="i4")
    crash, add = cluster.cd.Kernel(KERNELS, "crash"), cluster.cd.Kernel(KERNELS, "add", result=2)
    with pytest.raises(clserve.CrashedError):
        cluster.client.compute(crash(zeros, 1 << 44), workers=[0]).result()
    assert cluster.client.compute(add(zeros + 1, zeros + 2, zeros), workers=[0]).result() == [3]


def test_tokens_stay_out_of_graphs(cluster, monkeypatch):
    import cloudpickle

    token = cluster.daemons[1].token()
    monkeypatch.setenv("CLSERVE_TOKEN", token)
    lazy = cluster.cd.Kernel(KERNELS, "scale")(cluster.da.ones(8, dtype="f4", chunks=4), 2)
    graph = cloudpickle.dumps(dict(lazy.dask))
    plugins = cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.worker_plugins)
    assert b"kernel void scale" in graph
    assert b"token_file" in plugins["clserve"]
    assert token.encode() not in graph + plugins["clserve"]
    with (
        clserve.connect(f"tcp://127.0.0.1:{cluster.daemons[1].port}") as gpu,
        pytest.raises(TypeError, match="cannot be pickled"),
    ):
        pickle.dumps(gpu)


def test_a_daemon_is_killed_and_restarted_in_mid_run(cluster, tmp_path):
    victim, held = cluster.daemons[0], tmp_path / "held"
    source = KERNELS.read_text()

    def triple(a):
        """On worker 0, the second block stays in a kernel until its daemon dies."""
        program = a.session.build(source)
        if a.session.transport == "ring" and not held.exists():
            with open(tmp_path / "count", "ab") as count:
                count.write(b".")
                second = count.tell() == 2
            if second:
                running = program.spin.submit(a.session.zeros(1, "i4"))
                held.touch()
                running.result()
        program.scale(a, 3)
        return a

    x = np.arange(40_000, dtype="f4")
    blocks = cluster.da.from_array(x, chunks=1000)
    lazy = cluster.cd.Kernel(KERNELS, "scale")(cluster.cd.map_blocks(triple, blocks, dtype="f4"), 2)
    future = cluster.client.compute(lazy)
    wait_until(lambda: held.exists() or future.done(), "a task to be in its kernel", 200)
    assert not future.done()
    victim.kill()
    wait_until(
        lambda: any(
            "reschedule" in str(entry).lower()
            for log in cluster.client.run(lambda dask_worker: list(dask_worker.state.log)).values()
            for entry in log
        ),
        "the task to go back to the scheduler",
    )
    victim.start()
    assert_same(future.result(200), x * np.float32(6))
    again = cluster.cd.Kernel(KERNELS, "scale")(blocks, 5)
    assert_same(cluster.client.compute(again, workers=[0]).result(), x * np.float32(5))


def test_dasks_threads_need_no_cluster(daemon, monkeypatch):
    import clserve.dask as cd
    import dask.array as da

    monkeypatch.setenv("CLSERVE_URL", daemon.url)
    monkeypatch.setattr("clserve._dask_workers._links", {})
    x = np.ones(8, "f4")
    lazy = cd.Kernel(KERNELS, "scale")(da.from_array(x, chunks=4), 2)
    assert lazy.compute(scheduler="threads").tolist() == [2] * 8
    assert x.tolist() == [1] * 8


SCALE = "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }"


@pytest.mark.parametrize("case", ["lazy scalar", "unknown length", "one block", "block_id"])
def test_what_dasks_map_blocks_takes(cluster, case):
    da, cd = cluster.da, cluster.cd
    x = da.arange(8, dtype="f4", chunks=4)
    tall, square = da.ones((4, 3), dtype="f4", chunks=(2, 3)), da.ones((3, 3), dtype="f4")

    def numbered(a, block_id=None):
        return a + block_id[0]

    ours, dasks = {
        "lazy scalar": lambda: (cd.Kernel(SCALE, "scale")(x, x.max()), x * x.max()),
        "unknown length": lambda: (cd.map_blocks("add", x[x > 1], x[x > 1]), x[x > 1] * 2),
        "one block": lambda: (cd.map_blocks("matmul", tall, square, chunks=(2, 3)), tall @ square),
        "block_id": lambda: (cd.map_blocks(numbered, x, dtype="f4"), x + x // 4),
    }[case]()
    np.testing.assert_array_equal(*cluster.client.compute([ours, dasks], sync=True))
