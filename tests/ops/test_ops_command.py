"""`clserve op`, which also takes the library's and the worker's code under the sanitizers."""

import json

import numpy as np
import pytest
from harness import CLSERVE, run


@pytest.fixture
def op(daemon):
    return lambda *words, **options: daemon.client().clserve("op", *words, **options)


def test_runs_over_each_transport(client):
    assert client.clserve("op", "sum", "[[1,2],[3,4]]", "--axis", "0").stdout == "[4, 6]\n"


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("add [1,2,3] -2", [-1, 0, 1]),
        ("evaluate -a*x+y y=[[0],[1]] a=2 x=[1.5,2]", [[-3, -4], [-2, -3]]),
        ("sum [[1,2],[3,4]] --axis -1 --keepdims", [[3], [7]]),
        ("argsort [3,1,2] --as float32", [1, 2, 0]),
        ("cumsum [1,2,3] --as float32", [1, 3, 6]),
        ("histogram [1,2,3,3] --bins 3 --range 1,4 --as float32", [1, 1, 2]),
        ("matmul [[[1,2]],[[3,4]]] [[[1],[1]],[[2],[0]]] --as int32", [[[3]], [[6]]]),
        ("irfft [4,0,0] --as float32", [1, 1, 1, 1]),
        ("convolve [1,2,3] [0,1,0.5] --mode same --as float32", [1, 2.5, 4]),
        ("sobel [1,2,4] --mode nearest --as float32", [1, 3, 2]),
    ],
)
def test_literals(op, words, expected):
    assert json.loads(op(*words.split()).stdout) == expected


def test_files_of_any_layout(op, tmp_path):
    a = np.asfortranarray(np.arange(12, dtype="float32").reshape(3, 4))
    np.save(tmp_path / "a.npy", a)
    (tmp_path / "b.csv").write_text("1,2,3,4\n5,6,7,8\n9,10,11,12\n")
    op("add", "a.npy", "b.csv", "--as", "float32", "-o", "c.npy", cwd=tmp_path)
    result = np.load(tmp_path / "c.npy")
    assert result.dtype == "float32"
    assert np.array_equal(result, 2 * a + 1)


def test_a_blur_keeps_a_pictures_colours_apart(op, tmp_path):
    red = np.zeros((6, 5, 3), "uint8")
    red[..., 0] = 200
    np.save(tmp_path / "red.npy", red)
    op("reshape", "red.npy", "--shape", "6,5,3", "-o", "red.png", cwd=tmp_path)
    op("gaussian_filter", "red.png", "--sigma", "1", "-o", "out.npy", cwd=tmp_path)
    assert np.abs(np.load(tmp_path / "out.npy").astype(int) - red).max() <= 2


def test_results_stay_in_a_named_session(start_daemon):
    client, named = start_daemon().client(), ("--session", "chain")
    assert not client.clserve("op", "add", "[1,2,3]", "-2", "--keep", "x", *named).stdout
    assert client.clserve("op", "add", "@x", "10", *named).stdout == "[9, 10, 11]\n"


@pytest.mark.sanitize
def test_the_list_needs_no_daemon():
    listing = run(CLSERVE, "op", "--list").stdout
    assert "matmul(a, b)" in listing
    assert "--sigma --truncate" in listing
    one = run(CLSERVE, "op", "--list", "fft").stdout
    assert "default: backward" in one
    assert "matmul" not in one


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "name an operation"),
        ("nope 1", 2, 'no operation "nope"'),
        ("add 1", 2, "add takes 2 inputs, got 1"),
        ("sum @x", 2, "need --session"),
        ("sum [1] --as text", 2, "--as takes a real dtype"),
        ("sum missing.npy", 1, "missing.npy"),
        ("sum [1] --sigma 2", 1, "it takes axis=, keepdims=, dtype="),
        ("matmul [[1,2]] [[1,2]]", 1, "got int64 [1x2] and int64 [1x2]"),
        ("evaluate x+(2**70*9**99-1e999)//(y x=[1]", 1, 'no input is given for "y"'),
    ],
)
def test_mistakes(op, words, status, message):
    assert message in op(*words.split(), expect=status).stderr
