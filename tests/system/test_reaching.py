"""Daemons that are absent, refuse, have broken drivers, or die in mid-work."""

import os
import re
import shutil
import signal
import socket
import tempfile

import pytest
from harness import BUILD, CLSERVE, TRANSPORTS, is_running, wait_until
from system.wire import Wire

FIRST = BUILD / "examples/first"


@pytest.fixture(scope="module")
def fake_driver():
    """Gives a fake driver's path, in a folder that the workers' account can reach."""
    with tempfile.TemporaryDirectory(prefix="clserve-test-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        for driver in BUILD.glob("bin/libfake-driver-*.so"):
            os.chmod(shutil.copy(driver, folder), 0o755)
        yield lambda fault: f"{folder}/libfake-driver-{fault}.so"


def drivers_and(*fakes):
    return {"OCL_ICD_FILENAMES": ":".join([*fakes, os.environ.get("OCL_ICD_FILENAMES", "")])}


def complaint(client, **env):
    """What the command says, which a program that uses the library must be told too."""
    said = client.clserve("devices", env=env, expect=1).stderr
    assert client.run(FIRST, env=env, expect=1).stderr.splitlines()[0] in said
    return said


@pytest.mark.sanitize
def test_no_daemon_a_wrong_address_and_a_refused_token_differ(daemon):
    client = daemon.client("tcp")
    assert "no daemon is running" in complaint(client, CLSERVE_URL=f"{daemon.url}-absent")
    assert "not a clserve URL" in complaint(client, CLSERVE_URL="127.0.0.1:7420")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "nothing answers on port" in complaint(client, CLSERVE_URL=url)
    assert "needs a token" in complaint(client, CLSERVE_TOKEN="")
    assert "token was refused" in complaint(client, CLSERVE_TOKEN="cls1.tester." + "0" * 48)


@pytest.mark.sanitize
def test_another_kind_of_server_is_told_apart(daemon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        process = daemon.client("tcp").start(CLSERVE, "devices", "--url", url)
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert "does not answer as a clserve daemon" in process.communicate()[1]


def test_a_daemon_with_no_device_says_so(start_daemon, transport, tmp_path):
    empty = start_daemon(f"driver={tmp_path}")
    assert "has no OpenCL device" in complaint(empty.client(transport))


def test_broken_drivers_cost_the_others_nothing(start_daemon, transport, device, fake_driver):
    mixed = start_daemon(
        "spares=0", env=drivers_and(fake_driver("crashes"), fake_driver("refuses"))
    )
    client = mixed.client(transport)
    assert re.search("crashes.so.* crashed", mixed.log())
    assert client.run(FIRST, env={"CLSERVE_DEVICE": device["name"]}).stdout == "2 4 6\n8 10 12\n"
    refused = client.run(FIRST, env={"CLSERVE_DEVICE": "Fake"}, expect=1).stderr
    assert "clCreateContext failed with a vendor's own code (-4242): look" in refused


def test_a_hanging_driver_is_given_up(start_daemon, fake_driver):
    """The limit holds for the real driver too, so it is generous, and is waited for only once."""
    mixed = start_daemon("spares=0", "driver_seconds=10", env=drivers_and(fake_driver("hangs")))
    assert re.search("hangs.so.* did not answer", mixed.log())
    for transport in TRANSPORTS:
        assert mixed.client(transport).run(FIRST).stdout == "2 4 6\n8 10 12\n"


def test_a_crowd_on_a_stalled_driver_starts_few_workers(start_daemon, fake_driver, tmp_path):
    config = tmp_path / "clserved.conf"
    config.touch()
    stalled = start_daemon("spares=0", f"driver={fake_driver('stalls')}", config=config)
    config.write_text("driver_seconds = 3\n")
    stalled.reload()
    wires = [Wire(stalled) for _ in range(16)]
    for wire in wires:
        wire.send("hello", version=1, wait_ms=1)
    replies = [wire.receive() for wire in wires]
    for wire in wires:
        wire.close()
    assert {reply["message"][-19:] for reply in replies} == {"driver_seconds, 3 s"}
    wait_until(lambda: not stalled.children(), "the workers' end")
    assert stalled.log().count(": ended after") == 2


def test_a_driver_with_no_platform_is_named_with_its_code(start_daemon, transport, fake_driver):
    said = complaint(start_daemon(f"driver={fake_driver('vanishes')}").client(transport))
    assert "vanishes.so" in said
    assert "clGetPlatformIDs failed with CL_PLATFORM_NOT_FOUND_KHR (-1001)" in said


def start_working(client):
    process = client.start(BUILD / "bin/test-library-loss")
    assert "working\n" in iter(process.stdout.readline, ""), process.stderr.read()
    return process


def last_words(process):
    out, err = process.communicate(timeout=60)
    assert process.returncode == 0, out + err
    return out


def test_the_daemon_dies_in_mid_work(start_daemon, transport):
    doomed = start_daemon("spares=0")
    process = start_working(doomed.client(transport))
    children = doomed.children()
    doomed.kill()
    assert "disconnected: lost the daemon" in last_words(process)
    wait_until(lambda: not any(map(is_running, children)), "the workers to end too")


def test_the_worker_dies_in_mid_work(start_daemon, transport):
    daemon = start_daemon("spares=0")
    process = start_working(daemon.client(transport))
    os.kill(daemon.workers()[0], signal.SIGKILL)
    assert "crashed: the worker was killed" in last_words(process)
    daemon.client(transport).run(FIRST)


def test_the_command_fails_when_the_daemon_dies(start_daemon, transport, kernels, endless):
    doomed = start_daemon("spares=0", "log_level=trace")
    process = doomed.client(transport).start(CLSERVE, "run", kernels, *endless, "--out", "a")
    wait_until(lambda: ": launch " in doomed.log(), "the launch")
    doomed.kill()
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (1, "") and "lost the daemon" in err
