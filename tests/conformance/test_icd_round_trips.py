"""Unmodified programs wait for a remote daemon once for each result, and get the right ones."""

import getpass
import os

import pytest
from harness import CLSERVE, ROOT
from trips import CountingLink

PYTHON = ROOT / "build/applications/bin/python"

PYOPENCL = """
import numpy as np, pyopencl as cl, pyopencl.array
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
source = '''typedef struct { int a, b, c; } three; typedef int whole;
kernel void add(global int *a, whole n, three t) { a[get_global_id(0)] += n + t.c + %d; }'''
kernels = [cl.Program(context, source % i).build().add for i in range(4)]
cl.get_supported_image_formats(context, cl.mem_flags.READ_ONLY, cl.mem_object_type.IMAGE2D)
host = np.arange(30_000, dtype=np.int32)
a = cl.array.to_device(queue, host)

def launch():
    for kernel in kernels:
        event = kernel(queue, a.shape, None, a.data, np.int32(1), np.int32([0, 0, 2]).tobytes())
    return event

launch()
print("RESULT", (a * 2).get()[:2])
def read():
    assert a.get()[-1] == host[-1] + 18
def peek():
    flags = cl.map_flags.READ | cl.map_flags.WRITE
    mapped, _ = cl.enqueue_map_buffer(queue, a.data, flags, 0, a.shape, a.dtype)
    assert mapped[-1] == host[-1] + 18
    mapped.base.release()
steps = {
    "read": lambda: (a.set(host), launch(), read()),
    "finish and read": lambda: (a.set(host), launch(), queue.finish(), read()),
    "finish and map": lambda: (a.set(host), launch(), queue.finish(), peek(), queue.finish()),
    "wait and read": lambda: (a.set(host), launch().wait(), read()),
    "no result": lambda: (a.set(host), launch(), cl.array.to_device(queue, host)),
}
for name, step in steps.items():
    step()
    print("BEGIN", name)
    for _ in range(3):
        step()
    print("END", name)
"""

BINARY = """
import sys, pathlib, numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, file = cl.CommandQueue(context), pathlib.Path(sys.argv[1])
if not file.exists():
    table = ",".join(map(str, np.random.default_rng(1).integers(1 << 30, size=15_000)))
    source = "constant int t[] = {5,%s}; kernel void k(global int *a) { *a = t[*a]; }" % table
    file.write_bytes(cl.Program(context, source).build().binaries[0])
    sys.exit()
a = np.zeros(1, np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a)
cl.Program(context, context.devices, [file.read_bytes()]).build().k(queue, [1], None, buffer)
cl.enqueue_copy(queue, a, buffer)
print("RESULT", a)
"""

CANCELLED = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
gate = cl.UserEvent(context)
gate.set_status(-1)
try:
    cl.enqueue_copy(queue, buffer, np.int32([1]), wait_for=[gate])
except cl.Error as error:
    print("refused")
"""


@pytest.fixture
def run(daemon, tmp_path):
    """Runs Python through the ICD, with all its caches empty at first."""
    # The account's compiler cache already has the applications' kernels.
    user = getpass.getuser()
    with CountingLink(daemon, "tcp", user) as plain, CountingLink(daemon, "tls", user) as secure:
        homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "CLSERVE_CACHE_DIR"], tmp_path)

        def run(*words, tls=False):
            link = secure if tls else plain
            return link.run(CLSERVE, "exec", "--", PYTHON, *words, env=homes, timeout=900)

        yield run


def check_first_result(counted):
    """Over TLS, its handshake and TCP's come on top."""
    assert counted.first_seen["result"] == counted.first_seen["session"] + 1
    assert counted.first_seen["result"] + 2 <= 5


def test_pyopencl_waits_once_for_each_result(run):
    run("-c", PYOPENCL)
    warm = run("-c", PYOPENCL)
    assert warm.lines[0][0] == "RESULT [36 38]"
    check_first_result(warm)
    assert run("-c", PYOPENCL, tls=True).at("RESULT").trips + 1 <= 5
    expected = dict.fromkeys(["read", "finish and read", "finish and map", "wait and read"], 3)
    expected["no result"] = 0
    assert expected == {
        name: (warm.at(f"END {name}") - warm.at(f"BEGIN {name}")).trips for name in expected
    }


# The results that each waits for: up to its first line RESULT, and in one step of its loop.
APPLICATIONS = {
    # Five losses and the weights; a loss.
    "tinygrad_training": (64, 6, 1),
    # OpenCV maps the grey picture and waits for one kernel, besides the two that are asked for.
    "opencv_frames": (240, 4, 4),
    # OpenMM checks the accuracy of functions, sorts atoms and counts neighbours on the host. It
    # waits for that count after each of four steps, and then come the positions.
    "openmm_water": (1.3, 9, 5),
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application_waits_once_for_each_result(run, name):
    size, at_start, in_a_step = APPLICATIONS[name]
    script = ROOT / f"tests/bench/applications/{name}.py"
    # OpenCV's first run fills its own cache of binaries, and only the second loads those.
    runs = 3 if name == "opencv_frames" else 2
    cold, *_, warm = (run(script, size, "--seconds", 0) for _ in range(runs))
    assert warm.stdout.splitlines()[:-1] == cold.stdout.splitlines()[:-1]
    check_first_result(warm)
    assert warm.at("RESULT").trips - warm.first_seen["session"] <= at_start
    # It runs two steps for its rate, and OpenMM one before those.
    steps = 3 if name == "openmm_water" else 2
    (_, before), (_, after) = warm.lines[-2:]
    assert (after - before).trips <= steps * in_a_step


def test_a_binary_is_sent_once(run, start_daemon, tmp_path):
    file = tmp_path / "binary"
    run("-c", BINARY, file)
    size = file.stat().st_size
    assert size > 60_000
    # The daemon that made it has it already.
    assert run("-c", BINARY, file).total.up < size / 10
    with CountingLink(start_daemon(f"cache_dir={tmp_path / 'other'}")) as link:
        first, second = (
            link.run(CLSERVE, "exec", "--", PYTHON, "-c", BINARY, file) for _ in range(2)
        )
    assert first.stdout == second.stdout == "RESULT [5]\n"
    assert size < first.total.up < 1.1 * size and second.total.up < size / 10


def test_a_program_cannot_tell_that_commands_end_early(run):
    seed, rounds = os.environ.get("REMOTE_SEED", 1), os.environ.get("REMOTE_ROUNDS", 300)
    assert run(ROOT / "tests/conformance/remote_model.py", seed, rounds).stdout == "agreed\n"
    assert run("-c", CANCELLED).stdout == "refused\n"
