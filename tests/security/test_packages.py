"""The .deb files, installed with dpkg under a real systemd that runs in scratch namespaces."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CLSERVE, CLSERVED, ROOT, Client, run, wait_until
from security.tools import SCALE, as_account, needs, needs_root
from sshd import ACCOUNTS, DIES_WITH_US

ALICE = [*as_account(ACCOUNTS["alice"]), "env", "HOME=/home/alice"]
JOB = ["clserve", "run", "/tmp/scale.cl", "scale", "a=[1,2,3]", "k=2", "--out", "a"]


class Machine:
    def __init__(self, pid):
        self.pid, self.root = pid, Path(f"/proc/{pid}/root")
        self.enter = ["nsenter", "--all", f"--target={pid}", "env", "-i", "PATH=/usr/sbin:/usr/bin"]

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def write(self, path, text):
        self.run("sh", "-c", 'mkdir -p "${0%/*}"; cat >"$0"', path, input=text)

    def show(self, name):
        return self.run("systemctl", "show", "--value", "-p", name, "clserved").stdout.strip()

    def journal(self, *options):
        return self.run("journalctl", "-o", "cat", "-u", "clserved", *options).stdout

    def serves(self, *prefix):
        return self.run(*ALICE, *prefix, *JOB).stdout == "[2, 4, 6]\n"


@contextlib.contextmanager
def scratch_cgroup():
    mount = re.search(r"(\S+) cgroup2 ", Path("/proc/mounts").read_text())[1]
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    group = Path(f"{mount}{own}/clserve-test-{os.getpid()}")
    group.mkdir()
    try:
        yield group
    finally:
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), "its end")
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


@contextlib.contextmanager
def booted(folder):
    boot = [*DIES_WITH_US, "unshare", "--mount", "sh", Path(__file__).with_name("boot.sh"), folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with scratch_cgroup() as group, subprocess.Popen([*boot, group], **pipes) as process:
        try:
            assert process.stdout.readline()
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{process.pid}/{name}").write_text("0 0 65536")
            process.stdin.write(b"\n")
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            machine = Machine(int(wait_until(children.read_text, "its first process")))
            ready = machine.root / "run/systemd/private"
            wait_until(lambda: process.poll() is not None or ready.exists(), "systemd")
            assert process.poll() is None
            active = ["systemctl", "is-active", "multi-user.target"]
            wait_until(lambda: not machine.run(*active, expect=None).returncode, "the boot")
            yield machine
        finally:
            process.kill()


def check_installation(machine, folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    client, daemon = sorted(folder.glob("*.deb"), key=lambda path: path.name.startswith("clserved"))
    assert "opencl-icd" not in run("dpkg-deb", "-f", client, "Depends").stdout
    for path in (client, daemon, SCALE):
        (machine.root / "tmp" / path.name).write_bytes(path.read_bytes())
    machine.run("dpkg", "--no-triggers", "-i", f"/tmp/{client.name}")
    assert "no daemon is running" in machine.run(*ALICE, *JOB, expect=1).stderr
    machine.run("dpkg", "--no-triggers", "-i", f"/tmp/{daemon.name}")
    assert machine.show("ActiveState") == "active", machine.journal()
    assert machine.show("UnitFileState") == "enabled"
    assert "code=exited ; status=0" in machine.show("ExecStartPre")
    machine.run(
        "systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "clserved.service"
    )
    machine.run(
        "systemd-analyze", "security", "--offline=true", "--threshold=25", "clserved.service"
    )
    status = (machine.root / f"proc/{machine.show('MainPID')}/status").read_text()
    account = machine.run("id", "-G", "clserve").stdout.split()
    assert {*re.search(r"Groups:(.*)", status)[1].split()} == {*account}
    assert {*machine.run("id", "-Gn", "clserve").stdout.split()} == {"clserve", "render", "video"}


def check_activation(machine):
    machine.run("systemctl", "stop", "clserved.service")
    assert machine.show("ActiveState") == "inactive"
    assert machine.serves()
    assert machine.show("ActiveState") == "active"
    assert "Landlock" in machine.run(*ALICE, "clserve", "status").stdout
    wait_until(lambda: ": alice (clserve) on device" in machine.journal(), "the journal")


def check_detached_job(machine):
    job = machine.run(*ALICE, *JOB, "--detach").stdout.strip()
    machine.run(*ALICE, "clserve", "wait", job)
    assert machine.run(*ALICE, "clserve", "fetch", job).stdout == "[2, 4, 6]\n"


def check_restarts_under_a_program(machine):
    """A restart, or an upgrade, comes at each of the model's pauses or just after it."""
    machine.write("/tmp/model.py", (ROOT / "tests/sharing/model.py").read_text())
    model = [*ALICE, "clserve", "exec", "--", "python3", "/tmp/model.py", 1, 1]
    undisturbed = machine.run(*model, stdin=subprocess.DEVNULL).stdout.splitlines(keepends=True)
    (package,) = (machine.root / "tmp").glob("clserved*.deb")
    upgrade = ["dpkg", "--no-triggers", "-i", f"/tmp/{package.name}"]
    daemons = {machine.show("MainPID")}
    with Client({}).start(*machine.enter, *model, stdin=subprocess.PIPE) as program:
        for number, line in enumerate(undisturbed[:-1]):
            assert program.stdout.readline() == line, machine.journal()
            if number % 2:
                print(file=program.stdin, flush=True)
            machine.run("systemctl", "reset-failed")  # it would refuse so many starts
            machine.run(*(upgrade if number == 2 else ["systemctl", "restart", "clserved"]))
            daemons.add(machine.show("MainPID"))
            if not number % 2:
                print(file=program.stdin, flush=True)
        assert program.communicate(timeout=120)[0] == undisturbed[-1] == "agreed\n"
    assert program.returncode == 0 and len(daemons) == len(undisturbed)
    # The program may have ended before the last restart could save it.
    wait_until(lambda: machine.journal().count("found saved") >= len(daemons) - 2, "the journal")
    machine.run("systemctl", "reset-failed")


def check_reload(machine):
    pid = machine.show("MainPID")
    machine.write("/etc/clserve/clserved.conf", "allow_group = missing\n")
    machine.run("systemctl", "reload", "clserved")
    wait_until(
        lambda: '"missing", which is no group' in machine.journal("-p", "warning"), "the log"
    )
    assert "reloaded" not in machine.journal("-p", "warning")
    assert "allow_group" in machine.run(*ALICE, *JOB, expect=1).stderr
    machine.write("/etc/clserve/clserved.conf", "")
    assert machine.show("MainPID") == pid


def check_tls_socket_and_environment(machine):
    machine.write("/etc/default/clserved", "POCL_DEVICES=basic\n")
    machine.write(
        "/etc/systemd/system/clserved.socket.d/tls.conf", "[Socket]\nListenStream=127.0.0.1:7421\n"
    )
    machine.write("/etc/systemd/system/clserved.service.d/test.conf", "[Service]\nWatchdogSec=3\n")
    machine.run("systemctl", "daemon-reload")
    machine.run("systemctl", "stop", "clserved.socket")
    machine.run("systemctl", "start", "clserved.socket")
    token = machine.run("clserved", "token", "add", "guest").stdout.strip()
    remote = ["CLSERVE_URL=tls://127.0.0.1", f"CLSERVE_TOKEN={token}"]
    assert re.search("basic|minimal", machine.run(*ALICE, *remote, "clserve", "devices").stdout)
    machine.write("/etc/default/clserved", "")


def check_restart_after(machine, sent):
    pid = machine.show("MainPID")
    machine.run("sh", "-c", f"kill -{sent} {pid}")
    wait_until(lambda: machine.show("MainPID") not in (pid, "0"), "a new daemon")
    assert machine.serves()


def check_watchdog(machine):
    pings = set()
    wait_until(
        lambda: pings.add(machine.show("WatchdogTimestampMonotonic")) or len(pings) > 2, "pings"
    )
    check_restart_after(machine, int(signal.SIGSTOP))
    assert "Watchdog timeout" in machine.journal()


def check_user_unit(machine):
    runtime = "XDG_RUNTIME_DIR=/run/alice"
    properties = ["User=alice", "Type=notify", "Delegate=yes", "RuntimeDirectory=alice"]
    options = [f"--property={item}" for item in [*properties, f"Environment={runtime}"]]
    machine.run("systemd-run", *options, "/lib/systemd/systemd", "--user")
    machine.run(*ALICE, runtime, "systemctl", "--user", "start", "clserved.socket")
    assert machine.serves(runtime)
    machine.run(*ALICE, runtime, "systemctl", "--user", "is-active", "clserved.service")
    assert (machine.root / "home/alice/.cache/clserve/user-alice").is_dir()


def check_purge(machine):
    machine.run("dpkg", "--no-triggers", "--purge", "clserved")
    assert "no daemon is running" in machine.run(*ALICE, *JOB, expect=1).stderr
    for path in ("var/lib/clserve", "var/cache/clserve", "etc/clserve", "usr/bin/clserved"):
        assert not (machine.root / path).exists()


@needs_root
@needs("systemd-analyze")
def test_the_packaged_service_from_installation_to_purge(tmp_path):
    """One test, since the steps share a boot and each builds on the last."""
    (tmp_path / "machine").mkdir()
    with booted(tmp_path / "machine") as machine:
        check_installation(machine, tmp_path)
        check_activation(machine)
        check_detached_job(machine)
        check_restarts_under_a_program(machine)
        check_reload(machine)
        check_tls_socket_and_environment(machine)
        check_watchdog(machine)
        check_restart_after(machine, int(signal.SIGKILL))
        check_user_unit(machine)
        check_purge(machine)


def commands():
    return re.findall(r"^  ([a-z]+) ", run(CLSERVE, "--help").stdout, re.MULTILINE)


@needs("man")
def test_the_manuals_cover_every_command_and_option():
    def rendered(name):
        done = run(
            "man", "--warnings", "-l", BUILD / f"packaging/{name}.gz", env={"MANWIDTH": "200"}
        )
        assert not done.stderr
        return done.stdout

    page = rendered("clserve.1")
    assert "run" in commands() and all(f"usage: clserve {name}" in page for name in commands())
    options = re.findall(r"^#(\w+) =", run(CLSERVED, "--print-config").stdout, re.MULTILINE)
    page = rendered("clserved.8")
    assert "listen" in options and all(f" {name} =" in page for name in options)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("clserve dev", "devices"),
        ("clserve --url x rel", "relay"),
        ("clserve run k.cl --glo", "--global"),
        ("clserve run --device g", "gpu"),
        ("clserve run k", ""),
        ("clserved token re", "revoke"),
        ("clserved --set allow_g", "allow_group="),
    ],
)
def test_completion(line, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _clserve "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    program, *words = line.split()
    done = run(
        "bash", "-c", script, ROOT / "packaging/completion.bash", BUILD / "bin" / program, *words
    )
    assert done.stdout.strip() == expected
