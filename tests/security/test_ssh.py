"""ssh://, through a real sshd on loopback."""

import glob
import os
import re
import shlex
from pathlib import Path

import pytest
from harness import CLSERVE, CLSERVED, Client, run, shared_sshd, wait_until
from security.tools import doubles, needs, needs_root, refusal
from sshd import Sshd, free_port

pytestmark = [pytest.mark.sanitize, needs("sshd")]
COUNT_PLATFORMS = """
import ctypes
count = ctypes.c_uint()
ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(count))
print(count.value)
"""


def installed_drivers():
    names = [path.read_text().strip() for path in Path("/etc/OpenCL/vendors").glob("*.icd")]
    return [path for name in names for path in glob.glob(os.path.join("/usr/lib/*", name))]


@pytest.fixture(scope="module")
def host(public):
    """A machine with clserve on its PATH, where only root and `nobody` may load the drivers."""
    script = "; ".join(
        f"install -o nobody -m 500 {path} $0/driver{i}; mount --bind $0/driver{i} {path}"
        for i, path in enumerate(installed_drivers())
    )
    server = Sshd(f"SetEnv=PATH={public}/bin:/usr/bin:/bin", script=script)
    yield server
    server.close()


@pytest.fixture
def system_daemon(host, start_daemon):
    enter = ["nsenter", "--mount", f"--target={host.processes[0].pid}"]
    listen = "listen=unix:///run/clserve/clserve.sock"
    return start_daemon(listen, "spares=0", command=[*enter, CLSERVED])


def login(host, name):
    return Client({"CLSERVE_URL": f"ssh://{name}@127.0.0.1:{host.port}", "CLSERVE_SSH": host.ssh})


@needs_root
def test_an_account_that_cannot_load_the_driver_is_served(host, system_daemon, public):
    def remotely(name, *command):
        return run(*host.ssh.split(), f"{name}@fresh", shlex.join(map(str, command))).stdout

    assert remotely("root", "python3", "-c", COUNT_PLATFORMS) != "0\n"
    assert remotely("alice", "python3", "-c", COUNT_PLATFORMS) == "0\n"
    words = ["run", public / "scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a"]
    assert remotely("alice", "clserve", *words) == "[2, 4]\n"
    assert doubles(login(host, "alice"))
    assert re.findall(r"session \d+: (\w+) \(", system_daemon.log()) == ["alice", "alice"]


@needs_root
def test_a_login_script_that_prints_is_tolerated_or_named(host, system_daemon):
    script = host.folder / "home/bob/.bashrc"
    script.write_text("seq 100000; seq 100000 >&2; printf 'no newline'\n")
    assert doubles(login(host, "bob"))
    script.write_text("echo 'Your account has expired.'; exit\n")
    said = refusal(login(host, "bob"))
    assert "login script" in said and "Your account has expired." in said


@needs_root
def test_what_is_missing_on_the_other_machine_is_named(host):
    assert "no daemon is running at unix:///run/clserve" in refusal(login(host, "alice"))
    said = refusal(login(host, "alice"), CLSERVE_RELAY="absent relay")
    assert "absent: not found" in said and "CLSERVE_RELAY" in said


def test_the_errors_of_ssh_reach_the_user(daemon):
    client, server = daemon.client("ssh"), shared_sshd()
    assert "Permission denied" in refusal(client, CLSERVE_URL="ssh://stranger@fresh")
    assert "Connection refused" in refusal(client, CLSERVE_URL=f"ssh://fresh:{free_port()}")
    unknown = f"{server.ssh} -oHostKeyAlias=unknown"
    said = refusal(client, CLSERVE_URL="ssh://fresh", CLSERVE_SSH=unknown)
    assert "Host key verification failed" in said


@pytest.mark.parametrize("authority", ["-V", "-V@fresh", "me@-V", "[-V]", "a b", "$x", "fresh:-1"])
def test_no_part_of_a_url_becomes_an_option(authority, tmp_path):
    client = Client({"CLSERVE_SSH": f"touch {tmp_path}/started; :"})
    assert "is not a clserve URL" in refusal(client, CLSERVE_URL=f"ssh://{authority}")
    assert not (tmp_path / "started").exists()


def test_a_jump_host_from_the_users_configuration(daemon):
    jumping = f"{shared_sshd().ssh} -oProxyJump=shared"
    env = {"CLSERVE_URL": "ssh://fresh", "CLSERVE_SSH": jumping}
    assert doubles(daemon.client("ssh"), env=env)


@pytest.mark.parametrize("scheme", ["unix", "tcp"])
def test_a_forwarded_socket(daemon, scheme):
    server = shared_sshd()
    near = server.folder / "forwarded" if scheme == "unix" else f"127.0.0.1:{free_port()}"
    forward = ["-L", f"{near}:{daemon.socket}", "shared"]
    run(*server.ssh.split(), "-O", "forward", *forward)
    try:
        assert doubles(Client({"CLSERVE_URL": f"{scheme}://{near}"}))
    finally:
        run(*server.ssh.split(), "-O", "cancel", *forward)


def test_the_relay_ends_with_its_daemon(start_daemon):
    daemon = start_daemon("spares=0", "greeting_seconds=3600")
    reading, writing = os.pipe()
    relay = daemon.client().start(CLSERVE, "relay", stdin=reading)
    try:
        wait_until(lambda: "clserve relay" in relay.stdout.readline(), "the relay's mark")
        daemon.kill()
        relay.communicate(timeout=60)
        assert relay.returncode == 0
    finally:
        relay.kill()
        os.close(reading)
        os.close(writing)
