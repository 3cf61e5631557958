"""clserved's own life: configuration, sockets, tokens, spares, stopping and the private form."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CACHE, CLSERVE, CLSERVED, ROOT, Client, run, wait_until
from system.wire import Wire

pytestmark = pytest.mark.sanitize


@pytest.fixture
def clserved(tmp_path):
    """Runs a private daemon, in the test's own folders."""

    def private(*words, command=("true",), **options):
        own = ["--state-dir", tmp_path / "state", "--set", f"cache_dir={CACHE}"]
        return run(CLSERVED, *own, *words, "--", *command, **options)

    return private


def session(daemon, transport="unix"):
    return contextlib.closing(Wire(daemon, transport).greet())


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("sparse = 1", 'unknown option "sparse"'),
        ("spares = many", 'spares must be a whole number, not "many"'),
        ("spares = 17", "spares must be from 0 to 16"),
        ("drain_seconds = nan", "drain_seconds must be from"),
        ("allow_remote_tcp = perhaps", "allow_remote_tcp must be yes or no"),
        ("log_level = debug", "log_level is set twice"),
        ("spares", "expected KEY = VALUE"),
        ("state_dir = /" + "long" * 2000, "the line is longer"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_setting_is_named_with_its_line(clserved, tmp_path, line, complaint):
    config = tmp_path / "clserved.conf"
    config.write_text(f"# a comment\n[clserved]\nlog_level = info\n\n{line}\nspare_seconds = 1\n")
    assert f"{config}:5: {complaint}" in clserved("--config", config, expect=2).stderr


def test_the_command_line_overrides_the_file(clserved, tmp_path):
    config = tmp_path / "clserved.conf"
    config.write_text("log_level = info\nlisten = tcp://127.0.0.1:0\n")
    assert "listening on tcp://" in clserved("--config", config).stderr
    assert clserved("--config", config, "--set", "log_level=error").stderr == ""
    assert "cannot read" in clserved("--config", tmp_path / "absent", expect=2).stderr
    assert "KEY=VALUE" in clserved("--set", "spares", expect=2).stderr


def test_the_printed_defaults_load(clserved, tmp_path):
    config = tmp_path / "clserved.conf"
    config.write_text(re.sub(r"(?m)^#(?=\w)", "", run(CLSERVED, "--print-config").stdout))
    assert "\nspares = 1\n" in config.read_text()
    clserved("--config", config)


def test_plain_tcp_stays_on_loopback(clserved):
    assert "allow_remote_tcp" in clserved("--listen", "tcp://0.0.0.0:0", expect=1).stderr


def test_ipv6(start_daemon):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"this machine has no IPv6 loopback: {error}")
    daemon = start_daemon("listen=tcp://[::1]:0", "spares=0")
    url = re.search(r"tcp://\[::1\]:\d+", daemon.log())[0]
    client = Client({"CLSERVE_URL": url, "CLSERVE_TOKEN": daemon.token()})
    assert client.run(BUILD / "examples/first").stdout == "2 4 6\n8 10 12\n"


def test_a_stale_socket_is_replaced_and_a_live_one_or_a_file_is_not(start_daemon, clserved):
    daemon = start_daemon("spares=0")
    assert "already listening" in clserved("--listen", daemon.url, expect=1).stderr
    daemon.client().clserve("devices")
    daemon.kill()
    assert daemon.socket.is_socket()
    daemon.start()
    daemon.client().clserve("devices")
    file = daemon.sockets / "notes"
    file.write_text("precious")
    assert "no socket" in clserved("--listen", f"unix://{file}", expect=1).stderr
    assert file.read_text() == "precious"


def test_tokens_are_hashed_and_revoked_without_a_restart(start_daemon, tmp_path):
    daemon = start_daemon("spares=0")

    def token(*words, **options):
        return run(CLSERVED, "token", *words, "--state-dir", daemon.state, **options)

    secret = daemon.token("tester").split(".")[2]
    (tmp_path / "token").write_text(daemon.token("other") + "\n")
    assert token("list").stdout == "other\ntester\n"
    assert "already" in token("add", "tester", expect=1).stderr
    assert "name" in token("add", "../tester", expect=2).stderr
    with session(daemon, "tcp") as wire:
        token("revoke", "tester")
        assert wire.receive() is None
    client = daemon.client("tcp")
    assert "revoked" in client.clserve("devices", expect=1).stderr
    client.clserve("devices", "--token-file", tmp_path / "token")
    assert "there is none" in token("revoke", "tester", expect=1).stderr
    stored = b"".join(path.read_bytes() for path in daemon.state.rglob("*") if path.is_file())
    assert stored and daemon.token("other").split(".")[2].encode() not in stored
    assert secret not in daemon.log()


def test_sigterm_lets_sessions_finish_and_admits_no_more(start_daemon):
    daemon = start_daemon("drain_seconds=600")
    with session(daemon) as wire:
        daemon.process.terminate()
        wait_until(lambda: not daemon.socket.exists(), "the socket to go")
        daemon.client("tcp").clserve("devices", expect=1)
        wire.send("array", id=1, dtype="uint8", shape=[3])
        assert wire.call("read", array=1)["data"] == bytes(3)
    assert daemon.process.wait(60) == 0


def test_the_drain_has_an_end(start_daemon):
    daemon = start_daemon("drain_seconds=0.2")
    with session(daemon) as wire:
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert wire.receive() is None


def ready_spares(daemon):
    return re.findall(r"a spare is ready for \S+ worker (\d+)", daemon.log())


def test_a_session_takes_the_spare_and_another_follows(start_daemon):
    daemon = start_daemon()
    (spare,) = wait_until(lambda: ready_spares(daemon), "a spare")
    with session(daemon):
        wait_until(lambda: len(ready_spares(daemon)) == 2, "the next spare")
        assert re.search(rf"session \d+: .* worker {spare}\b", daemon.log())
    wait_until(lambda: int(spare) not in daemon.children(), "the used worker to end")


def test_a_spare_expires(start_daemon):
    daemon = start_daemon("spare_seconds=0.1")
    wait_until(lambda: ready_spares(daemon) and not daemon.children(), "the spare's expiry")
    daemon.client().run(BUILD / "examples/first")


def test_a_dead_spare_is_not_handed_out(start_daemon):
    daemon = start_daemon()
    os.kill(int(wait_until(lambda: ready_spares(daemon), "a spare")[0]), signal.SIGKILL)
    wait_until(lambda: re.search("a spare for .* ended", daemon.log()), "its death")
    daemon.client().run(BUILD / "examples/first")


def test_the_supervisor_leaks_no_descriptor_and_loads_no_driver(start_daemon, kernels):
    daemon = start_daemon("spares=0")
    process = Path(f"/proc/{daemon.process.pid}")

    def count():
        return len(os.listdir(process / "fd"))

    def use():
        for transport in ("ring", "unix", "tcp"):
            client = daemon.client(transport)
            client.clserve("devices")
            client.clserve("run", kernels, "scale", "a=[1]", "k=2")
            client.clserve("run", kernels, "stray", "a=[16]", expect=1)
            client.clserve("run", kernels, "scale", "--device", "abacus", expect=1)
            Wire(daemon).close()
        wait_until(lambda: not daemon.children(), "the workers to end")

    use()  # each new user costs a descriptor
    before = count()
    use()
    wait_until(lambda: count() <= before, "descriptors to close", seconds=20)
    assert not re.search("OpenCL|pocl", (process / "maps").read_text())


def test_a_private_daemon_serves_its_command_and_cleans_up(clserved, device):
    script = f'echo "$CLSERVE_URL"; cat; "{CLSERVE}" devices; exit 7'
    done = clserved(command=["sh", "-c", script], input="from stdin\n", expect=7)
    url, echoed, *devices = done.stdout.splitlines()
    assert echoed == "from stdin" and device["name"] in devices[device["index"]]
    assert not Path(url.removeprefix("unix://")).parent.exists()


def test_a_private_daemon_exits_as_a_shell_would(clserved):
    assert "cannot run" in clserved(command=[ROOT / "absent"], expect=127).stderr
    clserved(command=["sh", "-c", "kill -USR1 $$"], expect=128 + signal.SIGUSR1)


def test_a_private_daemon_passes_sigterm_on(tmp_path):
    words = [CLSERVED, "--state-dir", tmp_path, "--", "sh", "-c", "echo started; exec sleep 60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
