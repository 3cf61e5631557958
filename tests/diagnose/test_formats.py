"""Streams, archives, JPEG and records on the command line."""

import io
import socket
import subprocess

import numpy as np
import pytest
from harness import CLSERVE, ENVIRONMENT
from PIL import Image

pytestmark = pytest.mark.sanitize

VALUES = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def clserve(daemon, tmp_path):
    return lambda *words, **options: daemon.client().clserve(*words, cwd=tmp_path, **options)


def pipe(daemon, data, *words):
    env = {**ENVIRONMENT, **daemon.client().env}
    return subprocess.run([CLSERVE, *words], input=data, env=env, capture_output=True, check=True)


def saved(save, *values):
    file = io.BytesIO()
    save(file, *values)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        saved(np.save, VALUES),
        saved(np.savez, VALUES),
        b"a,b,c\n0,1,2\n3,4,5\n",
        b"[[0,1,2],[3,4,5]]",
    ],
    ids=["npy", "npz", "table", "list"],
)
def test_a_pipe_carries_any_format_in_and_npy_out(daemon, data):
    out = pipe(daemon, data, "op", "add", "-", "0.5", "-o", "-").stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(out)), VALUES + 0.5)


def test_what_a_kernel_prints_stays_out_of_a_piped_array(daemon):
    source = b'kernel void k(global int *a) { *a = 7; printf("hello\\n"); }'
    done = pipe(daemon, source, "run", "-", "k", "a=[0]", "--out", "a=-")
    assert (list(np.load(io.BytesIO(done.stdout))), done.stderr) == ([7], b"hello\n")


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_the_standard_input_may_be_a_socket(clserve, name):
    def given(data, *words):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(data)
            ours.shutdown(socket.SHUT_WR)
            return clserve(*words, stdin=theirs).stdout

    source = b"kernel void k(global int *a) { *a = 7; }"
    assert given(source, "run", name, "k", "a=[0]", "--out", "a") == "[7]\n"
    assert given(b"3\n4\n", "op", "sum", name) == "7\n"


def test_the_source_and_an_array_cannot_share_the_standard_input(clserve):
    source = "kernel void k(global int *a) { *a = 7; }"
    assert "only one input" in clserve("run", "-", "k", "a=-", input=source, expect=1).stderr


def test_an_archive_gives_one_array_and_keeps_its_others(clserve, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=VALUES, y=-VALUES)
    assert "x y" in clserve("op", "sum", "a.npz", expect=1).stderr
    assert "no array of that name" in clserve("op", "sum", "a.npz:z", expect=1).stderr
    clserve("op", "add", "a.npz:x", "1", "-o", "a.npz:z")
    with np.load(tmp_path / "a.npz") as archive:
        assert {name: archive[name].sum() for name in archive} == {"x": 15, "y": -15, "z": 21}


def test_a_damaged_archive_is_refused(clserve, tmp_path):
    data = saved(np.savez, VALUES)
    (tmp_path / "a.npz").write_bytes(data.replace(VALUES.tobytes(), (VALUES + 1).tobytes()))
    assert "damaged" in clserve("op", "sum", "a.npz", expect=1).stderr


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_jpeg_gives_the_pixels_that_pillow_gives(clserve, tmp_path, mode):
    noise = np.random.default_rng(1).integers(0, 256, (9, 17, 3), np.uint8)
    path = tmp_path / "a.JPG"
    Image.fromarray(noise).convert(mode).save(path, "JPEG")
    clserve("op", "evaluate", "x", "x=a.JPG", "-o", "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), Image.open(path))
    path.write_bytes(path.read_bytes()[:-40])
    assert "damaged" in clserve("op", "sum", "a.JPG", expect=1).stderr


@pytest.mark.parametrize(("name", "advice"), [("a.xlsx", "as CSV"), ("a.mat", "loadmat")])
def test_another_format_is_refused_with_a_way_to_convert_it(clserve, tmp_path, name, advice):
    (tmp_path / name).write_text("1")
    assert advice in clserve("op", "sum", name, expect=1).stderr


RECORD = "typedef struct { float v; int n; } S; kernel void k(global S *s) { s->v += 2; }"


@pytest.mark.parametrize(
    "fields",
    [
        [("größe", "f4"), ("n", "i4")],
        [("величина", "f4"), ("n", "i4")],
        [("v", ">f4"), (("a title", "n"), ">i4")],
    ],
)
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_a_record_comes_back_with_its_dtype(clserve, tmp_path, fields):
    np.save(tmp_path / "a.npy", np.array([(1.5, 3)], fields))
    clserve("run", "-", "k", "s=a.npy", "--out=s=b.npy", input=RECORD)
    back = np.load(tmp_path / "b.npy")
    assert (back.dtype, back.tolist()) == (np.dtype(fields), [(3.5, 3)])


def test_records_are_checked_and_described_by_their_fields(clserve, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(1, [("n", "i4"), ("v", "f4")]))
    assert "on the host" in clserve("run", "-", "k", "s=a.npy", input=RECORD, expect=1).stderr
    clserve("run", "-", "k", "s=zeros:1", "--out=s=b.npy", input=RECORD)
    assert np.load(tmp_path / "b.npy")["v"][0] == 2


def test_two_outputs_cannot_share_a_file(clserve):
    source = "kernel void k(global int *a, global int *b) {}"
    words = ("run", "-", "k", "a=[1]", "b=[2]")
    refused = clserve(*words, "--out=a=o.csv", "--out=b=./o.csv", input=source, expect=2)
    assert "both a and b" in refused.stderr
    clserve(*words, "--out=a=o.npz", "--out=b=./o.npz", input=source)
    assert [clserve("op", "sum", f"o.npz:{name}").stdout for name in "ab"] == ["1\n", "2\n"]
