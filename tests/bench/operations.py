"""Times the built-in operations beside PyTorch and CuPy, with the data on an NVIDIA GPU.

    PYTHONPATH=build/python build/bin/clserved -- python3 tests/bench/operations.py [WORD...]

Each time is the median of 5 rounds of 20 calls, or 2 factorisations, and one wait. The rival is the
faster of the two libraries. clserve writes to an `out` array; the last column has it allocate each
result.
"""

import itertools
import statistics
import sys
import time

import clserve
import cupy
import numpy as np
import torch
from cupyx.scipy import ndimage

ROUNDS, CALLS, FACTOR_CALLS = 5, 20, 2
FACTORS = ("solve", "inv", "cholesky", "lstsq")
RNG = np.random.default_rng(0)


def milliseconds(call, wait, calls):
    times = []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        times.append((time.perf_counter() - start) / calls * 1e3)
    return statistics.median(times[1:])


def noise(dtype, *shape):
    parts = 2 if np.dtype(dtype).kind == "c" else 1
    numbers = torch.randn(*shape[:-1], parts * shape[-1], device="cuda").cpu().numpy()
    return numbers.view(dtype) if parts == 2 else numbers.astype(dtype, copy=False)


def same_call(name, **settings):
    def rival(library):
        function = getattr(library.fft if "fft" in name else library, name)
        return lambda *inputs: function(*inputs, **settings)

    return {"PyTorch": rival(torch), "CuPy": rival(cupy)}


def works():
    """Each is a label, the operation, its inputs and settings, and the rivals' calls."""
    x, y = noise("f4", 2**28), noise("f4", 2**28)
    square = x.reshape(2**14, 2**14)
    yield "add, 1 GiB", "add", [x, y], {}, same_call("add")
    yield "exp, 1 GiB", "exp", [x], {}, same_call("exp")
    fused = {"CuPy": cupy.ElementwiseKernel("T x, T y", "T z", "z = 2.5f * x + sin(y)")}
    yield "2.5*x + sin(y), 1 GiB", "evaluate", [x, y], {"expr": "2.5*x + sin(y)"}, fused
    yield "sum, 1 GiB", "sum", [x], {}, same_call("sum")
    for axis in (0, 1):
        yield f"sum, axis {axis}", "sum", [square], {"axis": axis}, same_call("sum", axis=axis)
    yield "argmax, 1 GiB", "argmax", [x], {}, same_call("argmax")
    turn = {"PyTorch": lambda a: a.T.contiguous(), "CuPy": lambda a: a.T.copy()}
    yield "transpose, 1 GiB", "transpose", [square], {}, turn
    yield "cumsum, 1 GiB", "cumsum", [x], {}, same_call("cumsum", axis=0)
    yield "sort, 2^26", "sort", [x[: 2**26]], {}, same_call("sort")
    yield "argsort, 2^26", "argsort", [x[: 2**26]], {}, same_call("argsort")
    image = [x[: 2**26].reshape(8192, 8192), noise("f4", 7, 7)]
    slide = {"CuPy": lambda a, b: ndimage.convolve(a, b, mode="constant")}
    yield "convolve, 8192^2 by 7x7", "convolve", image, {"mode": "same"}, slide
    signal = x.view("c8")[: 2**26]
    for n in (2**8, 2**10, 2**12, 2**13, 2**14, 2**16, 2**20):
        yield f"fft, rows of {n}", "fft", [signal.reshape(-1, n)], {}, same_call("fft")
    yield "fftn, 8192^2", "fftn", [signal.reshape(8192, 8192)], {}, same_call("fftn")
    yield "rfft, rows of 1024", "rfft", [x[: 2**26].reshape(-1, 1024)], {}, same_call("rfft")


def product_works():
    for dtype in ("float32", "float64", "float16"):
        pair = [noise(dtype, 4096, 4096), noise(dtype, 4096, 4096)]
        yield f"matmul {dtype}, 4096^2", "matmul", pair, {}, same_call("matmul")
    for dtype in ("float32", "float64"):
        for m, k, n in [(256, 784, 256), (4096, 784, 512), (10**6, 32, 16), (32, 10**6, 32)]:
            pair = [noise(dtype, m, k), noise(dtype, k, n)]
            yield f"matmul {dtype}, {m}x{k} by {k}x{n}", "matmul", pair, {}, same_call("matmul")


def factor_works():
    def cupy_call(name):
        return {"CuPy": getattr(cupy.linalg, name)}

    for shape in [(32, 32), (256, 256), (1024, 1024), (4096, 4096), (100000, 4, 4)]:
        size, a = "x".join(map(str, shape)), noise("f8", *shape)
        yield f"solve, {size}", "solve", [a, noise("f8", *shape[:-1], 1)], {}, cupy_call("solve")
        if shape[0] in (256, 4096):
            yield f"inv, {size}", "inv", [a], {}, cupy_call("inv")
            yield f"cholesky, {size}", "cholesky", [a @ a.T], {}, cupy_call("cholesky")
    for m, n in [(10**6, 32), (20000, 500)]:
        fit = {"CuPy": lambda a, b: cupy.linalg.lstsq(a, b, rcond=None)[0]}
        yield f"lstsq, {m}x{n}", "lstsq", [noise("f8", m, n), noise("f8", m)], {}, fit


def compare(session, label, name, inputs, settings, rivals):
    tensors = [torch.from_numpy(x).cuda() for x in inputs]
    arrays = {"PyTorch": tensors, "CuPy": [cupy.asarray(x) for x in tensors]}
    calls = FACTOR_CALLS if name in FACTORS else CALLS
    times = {
        rival: milliseconds(
            lambda f=f, rival=rival: f(*arrays[rival]), torch.cuda.synchronize, calls
        )
        for rival, f in rivals.items()
    }
    best = min(times, key=times.get)
    own = [session.asarray(x) for x in inputs]
    out = session.op(name, *own, **settings)
    session.finish()
    ours = milliseconds(lambda: session.op(name, *own, out=out, **settings), session.finish, calls)

    def allocating():
        result = session.op(name, *own, **settings)
        if result_is_deferred:
            session.barrier()
        return result

    result_is_deferred = name in ("add", "exp", "evaluate")
    fresh = milliseconds(allocating, session.finish, calls)

    expected = cupy.asarray(rivals["CuPy"](*arrays["CuPy"])).ravel()
    difference = abs(cupy.asarray(out.get()).ravel() - expected).max() / abs(expected).max()
    assert difference < 0.01, f"{label}: the results differ by {difference}"
    print(
        f"| {label} | {ours:.3f} | {times[best]:.3f} ({best}) | {times[best] / ours:.2f} "
        f"| {fresh:.3f} |",
        flush=True,
    )


def main():
    torch.backends.cuda.matmul.allow_tf32 = False
    with clserve.connect(device="gpu") as session:
        print(f"{session.device.name}, PyTorch {torch.__version__}, CuPy {cupy.__version__}")
        print("| Work | clserve, ms | Rival, ms | Speed ratio | Allocating, ms |")
        print("|---|---|---|---|---|")
        for work in itertools.chain(works(), product_works(), factor_works()):
            if not sys.argv[1:] or work[1] in sys.argv[1:]:
                compare(session, *work)


if __name__ == "__main__":
    main()
