"""Deferred work: what runs as one kernel, what it sees, and what it costs."""

import json
import os
import time

import clserve
import numpy as np
import pytest
from clserve import _primitives
from harness import BUILD, Daemon, wait_until
from python_support import PACKAGE, assert_same, script
from random_programs import SOURCE, RandomProgram
from wiretap import Wiretap, created, kinds

X = np.arange(1, 25, dtype="f4").reshape(4, 6) / np.float32(7)
FIRST_SEED = int(os.environ.get("FUSION_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("FUSION_PROGRAMS", "3")))


@pytest.mark.parametrize("transport", ["ring", "tcp"])
def test_random_programs_give_what_numpy_does(connect):
    with connect() as gpu:
        kernels = gpu.build(SOURCE)
        for seed in SEEDS:
            RandomProgram(gpu, kernels, seed).run(40)


def test_random_programs_keep_their_order_across_queues(daemon):
    with clserve.connect(daemon.url) as gpu:
        queues = [gpu.queue(), gpu.queue()]
        program = RandomProgram(gpu, gpu.build(SOURCE), FIRST_SEED)
        for turn in range(12):
            with queues[turn % 2]:
                program.move(3)
        program.check_all()


def test_views_elementwise_work_and_a_reduction_are_one_kernel(tap):
    a = tap.gpu.asarray(X)
    with tap.listening() as heard:
        total = (np.sqrt(a * a + 1).T[1:] - a[0, ::-1][1:, None]).max(axis=1)
    assert (kinds(heard), created(heard)) == (["fused"], [(5,)])
    assert_same(total.get(), (np.sqrt(X * X + 1).T[1:] - X[0, ::-1][1:, None]).max(axis=1))


def test_an_assignment_is_one_kernel_and_allocates_nothing(tap):
    a, b, x = tap.gpu.asarray(X), tap.gpu.asarray(X), X.copy()
    with tap.listening() as heard:
        a[1:, ::2] += 2 * b[:-1, 1::2] + a[0, ::2]
        a[0] = a[0] * 3 - b[3]
    assert (kinds(heard), created(heard)) == (["fused", "fused"], [])
    x[1:, ::2] += 2 * X[:-1, 1::2] + x[0, ::2]
    x[0] = x[0] * 3 - X[3]
    assert_same(a.get(), x)


@pytest.mark.parametrize(
    "fails",
    [lambda n, kept: n[kept + 3], lambda n, kept: 2 ** (kept - 3)],
    ids=["index", "exponent"],
)
def test_a_failed_check_spares_the_arrays_that_lead_to_it(gpu, fails):
    n = gpu.asarray(np.arange(6))
    plain = 5 - n
    checked = n[plain]
    result = fails(n, checked)
    with pytest.raises(clserve.Error, match=r"out of bounds|negative integer power"):
        gpu.finish()
    assert plain.tolist() == checked.tolist() == [5, 4, 3, 2, 1, 0]
    with pytest.raises(clserve.Error, match=r"out of bounds|negative integer power"):
        result.get()
    with pytest.raises(clserve.Error):
        gpu.finish()


def assign(spoiled, good):
    spoiled[...] = spoiled + good
    return spoiled


@pytest.mark.parametrize("size", [6, 300_000])
@pytest.mark.parametrize(
    "use",
    [np.add, lambda spoiled, good: (spoiled * good).sum(), assign],
    ids=["store", "reduction", "assignment"],
)
def test_a_poisoned_input_spares_the_arrays_that_do_not_read_it(tap, use, size):
    gpu, x = tap.gpu, np.arange(size)
    n = gpu.asarray(x)
    spoiled = n[n + 3]
    with pytest.raises(IndexError):
        gpu.finish()
    with tap.listening() as heard:
        good = n * n % 7
        good.sum().item()  # the next kernel that computes it also stores it
        tainted = good - spoiled
        result = use(spoiled, tainted)
        with pytest.raises(IndexError):
            gpu.finish()
    assert max(len(request.get("outputs", [])) for request in heard) > 1
    assert_same(good.get(), x * x % 7)
    for array in (tainted, result):
        with pytest.raises(IndexError):
            array.get()
    with pytest.raises(IndexError):
        gpu.finish()


def test_an_input_that_lacked_memory_spares_the_arrays_that_do_not_read_it(start_daemon):
    with clserve.connect(start_daemon("device_memory_per_user=96M", "spares=0").url) as gpu:
        n = gpu.asarray(np.arange(6))
        missing = gpu.zeros(1, "i8") + np.broadcast_to(n[0], 1 << 25)
        with pytest.raises(MemoryError):
            gpu.finish()
        good = n + 1
        result = missing[:6] + good
        with pytest.raises(MemoryError):
            gpu.finish()
        assert good.tolist() == [1, 2, 3, 4, 5, 6]
        with pytest.raises(MemoryError):
            result.get()


def test_arrays_that_follow_from_a_check_share_its_kernel(tap):
    n = tap.gpu.asarray(np.arange(6))
    with tap.listening() as heard:
        taken = n[5 - n]
        doubled = 2 * taken
        tap.gpu.finish()
    assert kinds(heard).count("fused") == 1
    assert (taken.tolist(), doubled.tolist()) == ([5, 4, 3, 2, 1, 0], [10, 8, 6, 4, 2, 0])


def test_a_product_with_a_vector_fuses_with_what_feeds_it(tap):
    n = np.arange(24, dtype="i4").reshape(4, 6)
    a = tap.gpu.asarray(n)
    with tap.listening() as heard:
        product = (a + 1).T @ (a[:, 0] * 2)
    assert (kinds(heard), created(heard)) == (["fused"], [(6,)])
    assert_same(product.get(), (n + 1).T @ (n[:, 0] * 2))


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ("a @ (v + 1)", 0),
        ("a @ (v / 2)", 1),
        ("a[:, 3] @ a", 1),
        ("(a * a[:, 3]).sum(0)", 1),
        ("(a * (a[:, 3] + v)).sum(0)", 1),
    ],
)
def test_a_vector_that_is_slow_to_make_is_stored_before_a_large_broadcast(tap, line, stored):
    host = {"a": np.arange(1500**2).reshape(1500, 1500) % 7.0, "v": np.arange(1500.0)}
    arrays = {name: tap.gpu.asarray(values) for name, values in host.items()}
    with tap.listening() as heard:
        result = eval(line, arrays)
    assert kinds(heard).count("fused") == stored + 1
    assert_same(result.get(), eval(line, host))


def test_a_large_expansion_that_is_still_named_is_never_stored(tap):
    points = tap.gpu.asarray(np.arange(900, dtype="i4").reshape(300, 3))
    with tap.listening() as heard:
        offsets = points[:, None] - points[None]
        for _ in range(3):
            spread = (offsets * offsets).sum(axis=1)
        points += 1
    assert set(created(heard)) == {(300, 3)}
    assert offsets[299, 0, 2].item() == 897
    assert spread[0, 0].item() == sum((3 * i) ** 2 for i in range(300))


def test_each_step_rounds_and_wraps_to_its_own_dtype(gpu):
    x = np.array([1 + 2.0**-12, 3.1, 1e20], "f4")
    y, a = -(x[:2] * x[:2]), gpu.asarray(x)
    assert_same((a[:2] * a[:2] + y).get(), np.zeros(2, "f4"))  # a fused multiply-add is not 0
    assert (a * a / a).get()[2] == np.inf
    small = gpu.asarray([100, 127], "i1")
    assert ((small + small) // 2).tolist() == [-28, -1]
    assert ((gpu.asarray([2048], "f2") + 1) - 2048).item() == 0


@pytest.mark.parametrize("size", [6, 300_000])
@pytest.mark.parametrize(
    "write",
    ["a += 1", "a[1] = 9", "a.fill(0)", "a.set(x[::-1])", "scale(a, 3)", "scale(a[::2], 3)"],
)
def test_a_deferred_result_sees_its_inputs_as_they_were(gpu, program, write, size):
    x = np.arange(size, dtype="f4")
    a = gpu.asarray(x)
    whole, element = a * 2, a[1]
    exec(write, {"a": a, "x": x, "scale": program.scale})
    assert_same(whole.get(), x * 2)
    assert element.item() == 1


def test_nothing_waits_until_a_value_is_needed(tap):
    with tap.listening() as heard:
        a = tap.gpu.asarray(X)
        a[1] = a.sum() / a[0, 0]
        b = _primitives.take(a @ a.T, a.argmax(axis=1)[:, None], 1, "raise")
        b[...] = tap.gpu.zeros((4, 1), "f4")
    assert not {"read", "finish", "marker"} & set(kinds(heard))
    assert not any("tag" in request for request in heard if request["op"] != "write")


def test_a_loop_over_shapes_and_numbers_builds_nothing(start_daemon, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    daemon = start_daemon(f"cache_dir={cache}", "spares=0")

    def run(sizes):
        with clserve.connect(daemon.url) as gpu:
            for size in sizes:
                a = gpu.asarray(np.arange(size + 1, dtype="i4"))
                assert (a[1:] * size - a[:-1]).sum().item() == size**2 * (size + 1) // 2 - sum(
                    range(size)
                )
        return {path for path in cache.rglob("*") if path.is_file() and path.stat().st_size > 999}

    built = run([5])
    assert built
    assert run(range(2, 60)) == built


def test_a_long_chain_is_cut_into_copies_of_a_few_kernels(tap):
    def chain(x, v):
        for step in range(400):
            x = x + v * step
            v = v - (x >> 3) + 1
        return x - v

    start = np.arange(8, dtype="i4")
    with tap.listening() as heard:
        result = chain(tap.gpu.asarray(start), tap.gpu.asarray(start)).get()
    assert_same(result, chain(start, start))
    kernels = [request["steps"] for request in heard if request["op"] == "fused"]
    assert len(kernels) < 400 / 3
    assert len(set(kernels)) <= 4  # two that start it, the repeated one and the last


def test_deferred_work_holds_no_more_memory_than_its_results_would(start_daemon):
    daemon = start_daemon("device_memory_per_user=20MiB", "spares=0")
    block = np.ones(1 << 20, "f4")
    with clserve.connect(daemon.url) as gpu:
        total, firsts = 0, []
        for _ in range(12):
            a = gpu.asarray(block)
            total = total + a
            firsts.append(a[0] * 2)
        assert (total.min().item(), sum(firsts).item()) == (12, 24)


def test_a_loops_memory_goes_back_soon_after_it(start_daemon):
    daemon = start_daemon("spares=0")

    def memory_used():
        return json.loads(daemon.client().clserve("status", "--json").stdout)["sessions"][0][
            "memory_used"
        ]

    with clserve.connect(daemon.url) as gpu:
        a = gpu.ones(1 << 20, "f4")
        for _ in range(100):
            a.copy().get_async()
        gpu.finish()
        assert memory_used() <= 64 << 20
        wait_until(lambda: memory_used() == a.nbytes, "the pool to empty")


def test_an_index_outside_its_axis_is_an_error_that_spoils_only_the_result(gpu):
    a = gpu.asarray([10, 20, 30])
    wrong = _primitives.take(a, gpu.asarray([0, 3]), 0, "raise")
    with pytest.raises(IndexError, match="index 3 is out of bounds for an axis with size 3"):
        (wrong + 1).get()
    del wrong
    with pytest.raises(IndexError):
        gpu.finish()
    assert (_primitives.take(a, gpu.asarray([-3, 2]), 0, "raise") + 1).tolist() == [11, 31]


def test_a_loop_gets_only_so_far_ahead_of_the_device(daemon):
    text = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gpu = clserve.connect()
        a, sent = gpu.ones(1 << 24, "f4"), 0
        gpu.build(KERNELS).spin.submit(gpu.zeros(1, "i4"))
        try:
            threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
            while sent < 5000:
                a += a
                sent += 1
        except KeyboardInterrupt:
            print("held back", gpu.ping())
    """
    assert daemon.client().run(*script(text), env=PACKAGE).stdout == "held back None\n"


def test_ctrl_c_drops_the_work_that_does_not_begin_soon(daemon):
    text = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gpu = clserve.connect()
        a, other = gpu.ones(1 << 22, "f4"), gpu.ones(2)
        slow = gpu.build('''kernel void slow(global float *a) {
            for (int i = 0; i < 2000000; i++) a[1] = sin(a[1]) + a[0];
        }''').slow
        for _ in range(20000):
            last = slow.submit(a, global_size=1)
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            gpu.finish()
        except KeyboardInterrupt:
            gpu.finish()
        for read in (last.result, a.get):
            try:
                read()
            except clserve.Error as error:
                print(error.code, "Ctrl-C" in str(error))
        print(other.tolist())
    """
    done = daemon.client().run(*script(text), env=PACKAGE)
    assert done.stdout == "cancelled True\npoisoned True\n[1.0, 1.0]\n"


def test_a_daemon_that_knows_no_views_is_refused_and_sent_none(daemon):
    old = Wiretap(daemon, lambda data: data.replace(b"\xa5fused", b"\xa5other"))
    with old.gpu as gpu:
        a = gpu.asarray(X[:, :4])
        assert_same(a[1].get(), X[1, :4])
        for work in (lambda: clserve.ops.matmul(a.T, a, out=a), a.T.get, a.sum):
            with pytest.raises(clserve.UnsupportedError, match="too old"):
                work()
        assert_same(a.get(), X[:, :4])
    assert not {"fused", "operation"} & set(kinds(old.requests))


def test_a_timer_covers_deferred_work_and_leaves_fusion_on(tap):
    a = tap.gpu.asarray(X)
    with tap.listening() as heard:
        before = time.monotonic()
        with tap.gpu.timer() as timer:
            doubled = a * 2
    assert kinds(heard) == ["timestamp", "fused", "timestamp"]
    assert 0 < timer.seconds < time.monotonic() - before
    assert_same(doubled.get(), X * 2)
    with pytest.raises(clserve.InvalidError):
        assert tap.gpu.timer().seconds


@pytest.fixture(scope="module")
def as_gpu(tmp_path_factory):
    """The kernels that a GPU gets, with batches and lanes, whatever the device is."""
    library = BUILD / "bin/libposing-as-gpu.so"
    settings = [f"driver_env=LD_PRELOAD={library}", "sandbox=no"]
    with (
        Daemon(tmp_path_factory.mktemp("posing"), *settings) as daemon,
        clserve.connect(daemon.url) as gpu,
    ):
        assert gpu.device.type == "gpu"
        yield gpu


LARGE = {
    "runs with a tail": lambda a: a.ravel()[:-3] * 3,
    "shifted rows": lambda a: a[1:, 1:] - a[:-1, :-1],
    "a broadcast column": lambda a: a + a[:, :1],
    "transposed": lambda a: a[::-1, 1:].T.copy(),
    "all": lambda a: a.ravel()[:-3].sum(),
    "rows": lambda a: (a * 2).max(axis=1),
    "columns": lambda a: a[:, 1:].sum(axis=0),
    "three columns": lambda a: a.reshape(-1, 3).argmin(axis=0),
    "short rows": lambda a: a.reshape(-1, 3).sum(axis=1),
    "apart axes": lambda a: a.reshape(30, 10, -1).min(axis=(0, 2)),
    "the first of equals": lambda a: a.argmax(),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_work_on_a_gpus_kernels(as_gpu, name):
    x = np.random.default_rng(1).integers(-999, 999, (300, 1200), "i4")
    assert_same(LARGE[name](as_gpu.asarray(x)).get(), LARGE[name](x))
