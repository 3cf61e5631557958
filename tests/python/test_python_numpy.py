"""NumPy's functions and methods give NumPy's results on the device."""

import os
import subprocess
import sys
from pathlib import Path

import clserve
import numpy as np
import numpy_cases
import pytest
from clserve import array_api
from harness import BUILD, ROOT

SUBJECTS = [subject for subject in numpy_cases.SUBJECTS if subject != "NumPy 2"]
X = numpy_cases.INPUTS["a"]


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(line, marks=[] if sample else pytest.mark.slow)
        for subject in SUBJECTS
        for sample in (True, False)
        for line in numpy_cases.lines(subject, sample=sample)
    ],
)
def test_a_line_gives_what_it_gives_in_numpy(gpu, line):
    numpy_cases.check(gpu, line)


@pytest.mark.parametrize(("line", "error"), numpy_cases.REFUSALS)
def test_a_mistake_raises_what_it_raises_in_numpy(gpu, line, error):
    for convert in (np.asarray, gpu.asarray):
        with pytest.raises(error):
            numpy_cases.run(line, np, convert)


@pytest.mark.parametrize(
    "arguments",
    [
        ["cases", *(f"+{subject}" for subject in numpy_cases.SUBJECTS)],
        pytest.param(["cases", *numpy_cases.SUBJECTS], marks=pytest.mark.slow, id="other cases"),
        ["printing_and_dlpack"],
        ["scikit_learn"],
        ["matplotlib"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_with_numpy_2(daemon, tmp_path, arguments):
    script = Path(__file__).with_name("with_numpy_2.py")
    given = {"CLSERVE_URL": daemon.url, "PYTHONPATH": BUILD / "python", "MPLCONFIGDIR": tmp_path}
    python = ROOT / "build/applications/bin/python"
    subprocess.run([python, script, *arguments], env=os.environ | given, check=True)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.i0, "i0"),
        (np.spacing, "spacing"),
        (np.emath.sqrt, "sqrt"),
        (np.subtract.reduce, "subtract.reduce"),
        (lambda a: np.multiply.at(a, [0], 2), "multiply.at"),
        (lambda a: np.pad(a, 1, "mean"), "pad with mode='mean'"),
        (lambda a: array_api.vectorize, "vectorize"),
    ],
)
def test_what_is_not_there_is_refused_by_name(gpu, call, name):
    with pytest.raises(clserve.UnsupportedError, match=f"{name} is not built in"):
        call(gpu.asarray(X))


def test_the_default_session_is_the_newest_open_one(gpu, daemon):
    with clserve.connect(daemon.url) as older:
        with clserve.connect(daemon.url) as newer:
            assert array_api.zeros(1).device is newer
            assert array_api.zeros(1, device=gpu).device is gpu
            assert np.zeros(1, like=older.zeros(1)).device is older
            assert array_api.concatenate([X, older.asarray(X)]).device is older
            moved = newer.asarray(X).to_device(older)
        assert array_api.asarray(X).device is older is moved.device
        assert np.array_equal(moved.get(), X)


def test_a_program_that_never_connects_gets_one_session(daemon):
    program = "import clserve.array_api as np; print(np.asarray([1]).device is np.empty(2).device)"
    given = {"CLSERVE_URL": daemon.url, "PYTHONPATH": BUILD / "python"}
    output = subprocess.check_output([sys.executable, "-c", program], env=os.environ | given)
    assert output == b"True\n"


def test_numpy_converts_a_list_of_device_arrays(gpu):
    assert np.array_equal(np.array(list(gpu.asarray(X))), X)


def test_dlpack_goes_through_host_memory(gpu):
    a = array_api.from_dlpack(X.T, device=gpu)
    assert a.device is gpu and np.array_equal(np.from_dlpack(a), X.T)
    with pytest.raises(BufferError):
        a.__dlpack__(copy=False)
    with pytest.raises(BufferError):
        array_api.from_dlpack(X, copy=False)


def test_files(gpu, tmp_path):
    np.save(tmp_path / "a.npy", gpu.asarray(X))
    loaded = array_api.load(tmp_path / "a.npy")
    assert isinstance(loaded, clserve.Array) and np.array_equal(loaded.get(), X)
    loaded.T.tofile(tmp_path / "a.raw")
    assert (tmp_path / "a.raw").read_bytes() == X.T.tobytes()


@pytest.mark.parametrize("index", [-1, 4])
def test_reduceat_refuses_an_index_outside_the_axis(gpu, index):
    with pytest.raises(IndexError, match="axis with size 4"):
        np.add.reduceat(gpu.asarray(X), [0, index])


def test_another_librarys_array_gets_its_turn(gpu):
    class Other:
        def __array_ufunc__(self, *arguments, **named):
            return "ufunc"

        def __array_function__(self, *arguments):
            return "function"

    a = gpu.asarray(X)
    assert (np.add(a, Other()), np.concatenate([a, Other()])) == ("ufunc", "function")


@pytest.mark.parametrize(
    "line",
    ["(a.T * 1).ravel('K')", "a.tobytes('A')", "xp.errstate(over='raise')", "xp.seterr('call')"],
)
def test_what_would_differ_from_numpy_in_silence_is_refused(gpu, line):
    with pytest.raises(clserve.UnsupportedError):
        eval(line, {"xp": array_api, "a": gpu.zeros((2, 3))})
