"""`clserve run` over each transport: arrays, arguments, builds and failures."""

import json
import re

import numpy as np
import pytest

PARTICLE = np.dtype([(name, "<f4", 4) for name in ("position", "velocity", "force")])
KEPT = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def refusal(done, *texts):
    assert done.stdout == ""
    for text in texts:
        assert text in done.stderr


def keep(run_kernel, folder, arrays):
    """Sends one array of each dtype through a kernel that changes nothing."""
    words = []
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        words += [f"{name}={name}.npy", "--out", f"{name}={name}-back.npy"]
    run_kernel("keep", *words, "--global", 1)
    return {name: np.load(folder / f"{name}-back.npy") for name in arrays}


def test_every_dtype_comes_back_bit_for_bit(run_kernel, tmp_path):
    bits = [0, 2**64 - 1, 2**63 - 1, 2**63, 0x7FF0000000001234, 0x7F80123480000000, 0x7C018000, 1]
    arrays = {code: np.array(bits, "u8").view(code) for code in KEPT}
    arrays["flags"] = np.array([True, False])
    for name, back in keep(run_kernel, tmp_path, arrays).items():
        assert (back.dtype, back.tobytes()) == (arrays[name].dtype, arrays[name].tobytes())


def test_shapes_orders_and_byte_orders_keep_their_elements(run_kernel, tmp_path):
    shapes = [(), (0, 3), (5, 4000), (2, 3, 4), (2, 3, 4, 5), (2, 3, 4, 5, 6), (2,) * 8]
    arrays = {"flags": np.asfortranarray(np.tri(3, 4, dtype=bool))}
    for i, code in enumerate(KEPT):
        shape = shapes[i % len(shapes)]
        values = np.random.default_rng(i).integers(0, 100, shape) * (1 + 2j if "c" in code else 1)
        arrays[code] = np.array(values, "<>"[i % 3 > 0] + code, order="CF"[i % 2])
    for name, back in keep(run_kernel, tmp_path, arrays).items():
        assert back.shape == arrays[name].shape and np.array_equal(back, arrays[name]), name


def test_a_literal_is_doubled_by_a_2d_launch(run_kernel):
    done = run_kernel("grid", "a=[[1,2,3],[4,5,6],[7,8,9]]", "--global", "3,3", "--out", "a")
    assert json.loads(done.stdout) == [[2, 4, 6], [8, 10, 12], [14, 16, 18]]
    refusal(run_kernel("grid", "a=[[1,2],[3,4]]", "--out", "a", expect=2), "--global")


def test_ragged_rows_go_as_values_and_offsets(run_kernel):
    offsets = [i * (i - 1) // 2 for i in range(51)]
    words = [f"values={[1] * 1225}", f"offsets={offsets}", "--out", "sums"]
    assert json.loads(run_kernel("sum_rows", "sums=zeros:50", *words).stdout) == list(range(50))
    refusal(run_kernel("scale", "a=[[1,2],[3]]", "k=1", expect=1), "1 items", "before it 2")


@pytest.fixture
def eight(run_kernel, tmp_path):
    """Runs the kernel `eight` with good arguments, but for those given."""
    particles = np.zeros(2, PARTICLE)
    particles["force"][1, 1] = 5000
    np.save(tmp_path / "particles.npy", particles)
    good = {"out": "zeros:1", "flags": "[0,1]", "small": "255", "whole": "-6", "tile": "local:1"}
    good |= {"vector": "[0,0,0,0.5]", "many": "particles.npy", "points": "[[0,0,0,0],[0,0,100,0]]"}

    def run(*words, expect=1, **changes):
        for name, value in changes.items():
            if isinstance(value, np.ndarray):
                np.save(tmp_path / "given.npy", value)
                changes[name] = "given.npy"
        settings = [f"{name}={value}" for name, value in (good | changes).items()]
        return run_kernel("eight", *settings, "--out", "out", *words, expect=expect)

    return run


def test_every_kind_of_argument_arrives(eight):
    assert json.loads(eight(expect=0).stdout) == [5350.5]


def test_a_wrong_dtype_is_refused_unless_it_is_cast(run_kernel, eight, tmp_path):
    np.save(tmp_path / "doubles.npy", np.array([1.5]))
    words = ["scale", "a=doubles.npy", "k=2", "--out", "a"]
    refusal(run_kernel(*words, expect=1), '"a"', "float32", "real", "float64", "--cast")
    assert json.loads(run_kernel(*words, "--cast").stdout) == [3]
    refusal(eight(flags=np.array([0, 1], "i4")), '"flags"', "uint8", "int32")
    refusal(eight("--cast", flags=np.array([0, 256], "i4")), '"flags"', "256")


def test_unpadded_vectors_and_structs_are_refused(eight):
    refusal(eight(points=np.zeros((2, 3), "f4")), '"points"', "Nx4", "[2x3]")
    refusal(eight(many=np.zeros(2, [("all", "<f4", 9)])), '"many"', "36", "48")


def test_a_ninth_argument_shows_the_signature(eight):
    refusal(eight(ninth=1, expect=2), "ninth", "8 arguments", "eight(global float* out, ")


def test_numbers_are_never_wrapped_or_cut(eight):
    refusal(eight(small=300), "argument 3", "300", "uint8")
    refusal(eight(whole=1.5), "argument 4", "1.5", "int32")
    refusal(eight(flags="[0,300]"), "element [1]", "300")


def test_local_sizes_and_memory_are_held_to_the_limits(eight, device):
    refusal(eight("--global", 100, "--local", 12), "dimension 0", "size 12", "size 100")
    refusal(eight("--global", 2**20, "--local", 2**20), f"limit of {device['max_group_size']}")
    refusal(eight(tile=f"local:{2**24}"), f"limit of {device['local_memory']}")


def test_an_array_past_the_device_is_refused(run_kernel):
    done = run_kernel("scale", f"a=zeros:{2**44}", "k=1", expect=1)
    refusal(done, f"{2**46} bytes", "available")


def test_headers_travel_and_64_arguments_run(client, tmp_path):
    names = [f"p{i}" for i in range(1, 64)]
    for folder in ("source", "detail"):
        (tmp_path / folder).mkdir()
    (tmp_path / "types.h").write_text('#include "detail/number.h"\n')
    (tmp_path / "detail/number.h").write_text("typedef int number;\n")
    (tmp_path / "source/wide.cl").write_text(
        f'#include "types.h"\nkernel void wide(global number *out, int {", int ".join(names)})'
        f"{{ out[0] = EXTRA + {' + '.join(names)}; }}\n"
    )
    words = [f"{name}={name[1:]}" for name in names] + ["-I", ".", "-D", "EXTRA=(5000 + 5000)"]
    done = client.clserve(
        "run", "source/wide.cl", "wide", "out=[0]", *words, "--out", "out", cwd=tmp_path
    )
    assert json.loads(done.stdout) == [10000 + sum(range(64))]


def test_build_errors_name_the_users_file_and_line(client, tmp_path):
    (tmp_path / "broken.h").write_text("\n\nint = 1;\n")
    for first_line, texts in [
        ('#include "broken.h"', ["mine.cl:7:", "broken.h:3:"]),
        ("#include <gmp.h>", ["mine.cl:1:", "gmp.h", "Host libraries cannot run on a device"]),
    ]:
        source = first_line + "\n" * 5 + "kernel void f(global int *a) {\n    a[0] = ;\n}\n"
        (tmp_path / "mine.cl").write_text(source)
        refusal(client.clserve("run", "mine.cl", "f", "a=[1]", cwd=tmp_path, expect=1), *texts)


def test_printf_goes_to_stdout_and_not_to_the_log(run_kernel, daemon):
    assert run_kernel("say", "number=31337", "--global", 1).stdout == "number 31337\n"
    assert "number 31337" not in daemon.log()


def test_a_crash_and_an_endless_loop_are_named(run_kernel, endless):
    refusal(run_kernel("stray", "a=[16]", "--out", "a", expect=1), "stray", "out of bounds")
    done = run_kernel(*endless, "--timeout", 0.3, "--wait", 100, "--out", "a", expect=1)
    refusal(done, "spin", "endless loop")
    assert json.loads(run_kernel("scale", "a=[4]", "k=2", "--out", "a").stdout) == [8]


def test_the_profile_adds_up(run_kernel, transport):
    done = run_kernel("scale", "a=[4]", "k=2", "--out", "a", "--profile")
    rows = re.findall(r"^  (\w[\w ]*?) +([\d.]+) ms", done.stderr, re.MULTILINE)
    times = {name: float(time) for name, time in rows}
    assert all(times[name] > 0 for name in ("waiting", "build", "upload", "kernel", "download"))
    assert times.pop("total") == pytest.approx(sum(times.values()), abs=0.01)
    assert f"over {transport}" in done.stderr and json.loads(done.stdout) == [8]
