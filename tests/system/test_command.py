"""What the command does the same way over any transport: files, text, usage and the terminal."""

import io
import json
import os
import pty
import re
import select

import numpy as np
import pytest
from harness import CLSERVE
from system.relay import Relay

pytestmark = pytest.mark.sanitize


@pytest.fixture
def client(daemon):
    return daemon.client()


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    ("dtype", "order"), [("<f4", "C"), (">f4", "C"), ("<f4", "F"), (">f4", "F")]
)
def test_npy_versions_and_orders(run_kernel, tmp_path, version, dtype, order):
    array = np.array(np.arange(24).reshape(2, 3, 4), dtype, order=order)
    (tmp_path / "a.npy").write_bytes(npy(array, (version, 0)))
    run_kernel("scale", "a=a.npy", "k=2", "--out", "a=a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), array * 2)


GOOD = npy(np.ones(100, "f4"))
DAMAGED = {
    "truncated: float32 [100] needs 400 bytes": GOOD[:-1],
    "truncated inside its header": GOOD[:40],
    "not a .npy file": b"",
    "more than one array": GOOD * 2,
    "header is damaged": GOOD.replace(b"shape", b"shade"),
    "format version 9": GOOD.replace(b"NUMPY\1", b"NUMPY\x09"),
    "overflows": GOOD.replace(b"(100,), }" + b" " * 20, b"(4294967296, 4294967296), }  "),
    "'<U1'": npy(np.array(["a"])),
    "'|O'": npy(np.array([None])),
}


@pytest.mark.parametrize("complaint", DAMAGED)
def test_a_damaged_file_is_named_and_nothing_is_lost(run_kernel, tmp_path, complaint):
    (tmp_path / "bad.npy").write_bytes(DAMAGED[complaint])
    (tmp_path / "old.npy").write_bytes(GOOD)
    done = run_kernel("scale", "a=bad.npy", "k=2", "--out", "a=old.npy", expect=1)
    assert "bad.npy" in done.stderr and complaint in done.stderr
    assert (tmp_path / "old.npy").read_bytes() == GOOD
    assert sorted(os.listdir(tmp_path)) == ["bad.npy", "old.npy"]


def test_printed_floats_read_back_exactly(run_kernel):
    values = np.random.default_rng(1).integers(2**23, 2**31 - 2**23, 24, "u4").view("f4")
    done = run_kernel("scale", f"a={values.tolist()}", "k=1", "--out", "a")
    assert np.array_equal(np.array(json.loads(done.stdout), "f4"), values)


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("scale a=[1]", 2, 'no value for "k"'),
        ("scale a=[1] k=1 k=2", 2, "two values"),
        ("scale a=[1] k=1 --out k", 2, "no array"),
        ("scale a=[1] k=1 --out a=a.doc", 2, ".npy"),
        ("scale a=[1] k=1 --global 0", 2, "--global"),
        ("scale a=[1] k=1 --timeout soon", 2, "seconds"),
        ("scale a=[1] k=1 --frobnicate", 2, "--frobnicate"),
        ("scale a=[1] k=1 --out a=missing/a.npy", 1, "cannot write"),
        ("scale a=missing.npy k=1", 1, "missing.npy"),
        ("scale a=[1,x] k=1", 1, '"x" is not a number'),
        ("scale a=[1 k=1", 1, "character 3"),
        ("scale a=[1] k=1e39", 1, "out of range for float32"),
        ("scael a=[1] k=1", 1, "scale"),
    ],
)
def test_mistakes_are_named(run_kernel, words, status, text):
    done = run_kernel(*words.split(), expect=status)
    assert text in done.stderr and done.stdout == ""


def test_help_and_usage(client):
    assert "devices" in client.clserve("--help").stdout
    assert "--global" in client.clserve("run", "--help").stdout
    assert "usage" in client.clserve(expect=2).stderr
    assert "frobnicate" in client.clserve("frobnicate", expect=2).stderr


def test_a_device_is_chosen_by_index_type_or_name(client, device):
    for wanted in (device["index"], device["type"], device["name"][1:].upper()):
        lines = client.clserve("devices", "--device", wanted).stdout.splitlines()
        assert lines[device["index"]].startswith(f"{device['index']}* {device['type']}")
    done = client.clserve("devices", env={"CLSERVE_DEVICE": "abacus"}, expect=1)
    assert "abacus" in done.stderr and device["name"] in done.stderr


def test_a_full_stdout_is_a_failure(client):
    with open("/dev/full", "w") as full, client.start(CLSERVE, "devices", stdout=full) as process:
        assert "cannot write" in process.stderr.read() and process.wait() == 1


@pytest.mark.parametrize("megabytes", [15, 32])
def test_a_slow_transfer_shows_a_bar_on_a_terminal(
    daemon, run_kernel, kernels, tmp_path, megabytes
):
    np.save(tmp_path / "a.npy", np.frombuffer(os.urandom(megabytes << 20), "f4"))
    words = ["scale", "a=a.npy", "k=2", "--global", 1]
    assert run_kernel(*words).stderr == ""
    terminal, its_end = pty.openpty()
    with Relay(daemon, 2**22, pause=0.05) as relay, open(terminal, "rb", buffering=0) as screen:
        process = relay.client.start(CLSERVE, "run", kernels, *words, cwd=tmp_path, stderr=its_end)
        shown = b""
        while not re.search(rb"sending a \[#+\.*\] +\d+% \d+ MB/s", shown):
            assert select.select([screen], [], [], 60)[0], shown
            shown += screen.read(4096)
        relay.resume()
        assert process.communicate()[0] == "" and process.returncode == 0
        os.write(its_end, b"$")
        while not shown.endswith(b"$"):
            shown += screen.read(4096)
        os.close(its_end)
    assert shown.endswith(b"\r\x1b[K$")
