"""ssh:// to a host with nothing installed. tests/packaged does this with the wheel, and Slurm."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from bare_host import BareHost, make_release
from harness import BUILD, ROOT, run, wait_until
from security.tools import SCALE, doubles, needs, needs_root, refusal

pytestmark = [needs_root, needs("sshd")]
CLSERVE = ["clserve"]
SCALING = ["clserve", "run", SCALE, "scale", "a=[1,2,3]", "k=2", "--out", "a"]
HOLDS_AN_ARRAY = """
import clserve, sys
with clserve.connect() as gpu:
    a = gpu.asarray([1, 2, 3], "int32")
    print(a.tolist(), flush=True)
    sys.stdin.readline()
    print(a.tolist())
"""
PREFIXES = pytest.mark.parametrize("prefix", ["", "A='!\"\\ %41'"], ids=["plain", "prefix"])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    prefix = make_release(tmp_path_factory.mktemp("release"))
    shutil.copytree(BUILD / "python/clserve", prefix / "lib/python3/site-packages/clserve")
    return prefix


@pytest.fixture
def start_host():
    started = []

    def start(*arguments, **options):
        started.append(BareHost(*arguments, **options))
        return started[-1]

    yield start
    for host in reversed(started):
        host.close()


@pytest.fixture
def host(start_host):
    return start_host()


def releases(host):
    return sorted(host.home.glob(".cache/clserve/releases/*"))


def await_leaving(host):
    wait_until(lambda: not host.running("clserve"), "the daemon to leave")


def hold_an_array(host, release, **env):
    client = host.client(release, PYTHONPATH=f"{release}/lib/python3/site-packages", **env)
    program = client.start(sys.executable, "-c", HOLDS_AN_ARRAY, stdin=subprocess.PIPE)
    assert program.stdout.readline() == "[1, 2, 3]\n", program.communicate()
    return program


def test_the_daemon_is_sent_once_and_leaves(host, release):
    host.configure("linger_seconds = 1")
    client = host.client(release)
    first = client.run(*SCALING)
    (tree,) = releases(host)
    assert first.stdout == "[2, 4, 6]\n" and host.logins() == 1
    assert f"in {tree} on gpu1" in first.stderr
    assert "started a daemon for alice on gpu1, which has no GPU" in first.stderr
    await_leaving(host)
    second = client.run(*SCALING)
    assert second.stdout == first.stdout and "sent" not in second.stderr
    assert releases(host) == [tree]


def test_the_daemon_is_the_accounts_alone(host, release):
    host.client(release).run("clserve", "devices")
    socket = "/tmp/clserve-ssh-61001/gpu1.sock"
    (clserve,) = host.home.glob(".cache/clserve/releases/*/bin/clserve")
    shutil.copy(clserve, host.folder / "bin")
    words = ["/run/bin/clserve", "devices", "--url", f"unix://{socket}"]
    for number, expected in ((61001, 0), (61002, 1)):
        account = ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]
        run(*host.inside(*account, *words), expect=expected)


def test_a_socket_folder_of_someone_elses_is_refused(start_host, release):
    host = start_host(script="install -d -o bob -m 777 /mnt/clserve-ssh-61001")
    assert "not a folder of your account alone" in refusal(host.client(release), CLSERVE)


@PREFIXES
def test_a_session_keeps_the_daemon_through_a_lost_link(host, release, prefix):
    host.configure("linger_seconds = 0.5")
    with hold_an_array(host, release, CLSERVE_SSH_PREFIX=prefix) as program:
        daemon = host.running("clserved")
        program.send_signal(signal.SIGSTOP)
        host.cut_links()
        wait_until(lambda: not host.running("sshd"), "the login's end")
        with pytest.raises(AssertionError, match="still waiting"):
            wait_until(lambda: host.running("clserved") != daemon, "it to leave", seconds=2.5)
        program.send_signal(signal.SIGCONT)
        assert program.communicate("\n", timeout=60)[0] == "[1, 2, 3]\n"
    assert host.logins() == 2
    await_leaving(host)


@PREFIXES
def test_a_job_keeps_the_daemon_and_outlasts_it(host, release, prefix, tmp_path):
    host.configure("linger_seconds = 0.5", "running_jobs = 0")
    client = host.client(release, CLSERVE_SSH_PREFIX=prefix)
    job = client.run(*SCALING, "--detach").stdout.split()[0]
    with pytest.raises(AssertionError, match="still waiting"):
        wait_until(lambda: not host.running("clserved"), "it to leave", seconds=2.5)
    host.configure("linger_seconds = 0.5")
    os.kill(*host.running("clserved"), signal.SIGTERM)
    await_leaving(host)
    client.run("clserve", "wait", job)
    await_leaving(host)
    assert client.run("clserve", "fetch", job, cwd=tmp_path).stdout == "[2, 4, 6]\n"


@PREFIXES
def test_clients_at_once_share_one_daemon(host, release, prefix):
    client = host.client(release, CLSERVE_SSH_PREFIX=prefix)
    for program in [client.start("clserve", "devices") for _ in range(4)]:
        printed, said = program.communicate(timeout=120)
        assert program.returncode == 0 and "cpu" in printed, said
    assert len(host.running("clserved")) == len(releases(host)) == 1


def test_hosts_that_share_a_home_keep_their_jobs_apart(host, start_host, release):
    other = start_host("gpu2", f'mount --bind {host.home} "/mnt/${{0##*/}}/home/alice"')
    first, second = (each.client(release).run(*SCALING, "--detach") for each in (host, other))
    assert "sent" in first.stderr and "sent" not in second.stderr
    for each, own, foreign in ((host, first, second), (other, second, first)):
        listed = each.client(release).run("clserve", "jobs").stdout
        assert own.stdout.split()[0] in listed and foreign.stdout.split()[0] not in listed


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
def test_another_login_shell(start_host, release, shell):
    script = (
        f"sed '/^alice/s|/bin/sh|/usr/bin/{shell}|' /etc/passwd > $0/new; cat $0/new > /etc/passwd"
    )
    host = start_host(script=script)
    assert f"/usr/bin/{shell}" in (host.folder / "passwd").read_text()
    client = host.client(release, CLSERVE_SSH_PREFIX="echo 'under \\ \"$it\"!' >&2;")
    assert 'under \\ "$it"!' in client.run("clserve", "devices").stderr


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("ro", "Read-only file system"),
        ("size=64k", "No space left"),
        ("size=3m", "cannot unpack"),
        ("noexec", "Permission denied"),
    ],
)
def test_a_home_that_cannot_hold_it(start_host, release, options, reason):
    host = start_host(script=f'mount -t tmpfs -o {options} none "/mnt/${{0##*/}}/home/alice"')
    said = refusal(host.client(release), CLSERVE)
    assert "cannot put clserve on gpu1" in said and reason in said and "XDG_CACHE_HOME" in said
    assert not run(*host.inside("find", host.home, "-type", "f")).stdout


def test_another_processor(host, release):
    uname = host.folder / "bin/uname"
    uname.unlink()
    uname.write_text('#!/bin/sh\n[ "$1" = -m ] && echo riscv64 || /bin/uname "$@"\n')
    uname.chmod(0o755)
    assert "it is Linux-riscv64, and this clserve carries" in refusal(host.client(release), CLSERVE)
    assert not list(host.home.iterdir())

    run("cp", "-r", release / "bin", release / "libexec", host.folder)
    said = host.client(release).run("clserve", "devices").stderr
    assert "started a daemon" in said and not releases(host)


def test_a_login_starts_the_daemon_again_when_it_has_left(host, release):
    host.configure("linger_seconds = 0.5")
    lists_twice = (
        "import clserve; print(len(clserve.devices()), flush=True); input(); clserve.devices()"
    )
    client = host.client(release, PYTHONPATH=f"{release}/lib/python3/site-packages")
    with client.start(sys.executable, "-c", lists_twice, stdin=subprocess.PIPE) as program:
        assert int(program.stdout.readline())
        wait_until(lambda: not host.running("clserved"), "the daemon to leave")
        said = program.communicate("\n", timeout=60)[1]
    assert program.returncode == 0 and host.logins() == 1, said


def test_nothing_is_sent_if_the_user_says_so(host, release):
    said = refusal(host.client(release), CLSERVE, CLSERVE_SSH_INSTALL="no")
    assert "is missing" in said and "CLSERVE_SSH_INSTALL" in said
    assert "yes or no" in refusal(host.client(release), CLSERVE, CLSERVE_SSH_INSTALL="off")
    assert not list(host.home.iterdir())


def test_a_damaged_archive_is_never_run(host, release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    (archive,) = tmp_path.glob("share/clserve/*.tar.gz")
    archive.write_bytes(archive.read_bytes() + b"\0")
    assert "checksum" in refusal(host.client(tmp_path), CLSERVE)
    assert not releases(host)


def test_a_damaged_copy_is_replaced_and_old_releases_go(host, release):
    host.configure("linger_seconds = 0.5")
    host.client(release).run("clserve", "devices")
    await_leaving(host)
    (tree,) = releases(host)
    for name in ("old", "recent"):
        run("cp", "-a", tree, tree.with_name(name))
    os.utime(tree.with_name("old") / "SHA256SUMS", (0, 0))
    os.truncate(tree / "libexec/clserve/clserve-worker", 1000)
    assert "sent" in host.client(release).run("clserve", "devices").stderr
    assert releases(host) == [tree, tree.with_name("recent")]


def test_a_mistake_in_the_configuration_is_shown(host, release):
    host.configure("spars = 1")
    for prefix in ("", "A=1"):
        assert 'unknown option "spars"' in refusal(
            host.client(release), CLSERVE, CLSERVE_SSH_PREFIX=prefix
        )


def test_a_gpu_that_the_account_may_not_open_is_no_reason_for_the_cpu(start_host, release):
    nodes = "cp -a /dev/null /dev/zero /dev/urandom /run; install -m 600 /dev/null /run/nvidiactl"
    host = start_host(script=f"{nodes}; mount --bind /run /dev")
    client = host.client(release)
    said = client.run(*SCALING, expect=1).stderr
    assert "an administrator's clserve service is needed" in said
    assert "no permission to open /dev/nvidiactl" in said
    assert doubles(client, "--device", "cpu", program=CLSERVE)


def start_service(host, release):
    """Installs clserve there, with a daemon that admits only alice. Returns its process."""
    run("cp", "-r", release / "bin", release / "libexec", host.folder)
    options = ["--config=/dev/null", "--state-dir=/tmp/state", "--set=allow_user=alice"]
    host.start(*host.inside(host.folder / "bin/clserved", *options))
    host.wait_for(lambda: "clserved: info: ready" in host.log())
    return host.running("clserved", "root")[0]


def test_a_daemon_that_serves_the_account_is_used(host, release):
    start_service(host, release)
    assert doubles(host.client(release), program=CLSERVE)
    assert not list(host.home.iterdir()) and not host.running("clserved")
    assert (
        "started a daemon for bob" in host.client(release, "bob").run("clserve", "devices").stderr
    )

    (host.folder / "bin/clserve").unlink()
    said = host.client(release).run("clserve", "devices").stderr
    assert "sent" in said and not host.running("clserved")


def test_a_program_starts_no_daemon_in_place_of_one_that_has_served_it(host, release):
    service = start_service(host, release)
    with hold_an_array(host, release) as program:
        program.send_signal(signal.SIGSTOP)
        host.cut_links()
        os.kill(service, signal.SIGKILL)
        wait_until(lambda: not host.running("sshd"), "the login's end")
        program.send_signal(signal.SIGCONT)
        assert "lost the daemon" in program.communicate("\n", timeout=60)[1]
    assert host.logins() > 1 and not list(host.home.iterdir())


def test_a_prefix_that_fails_is_named(host, release):
    said = refusal(host.client(release), CLSERVE, CLSERVE_SSH_PREFIX="srun --gres=gpu:1")
    assert "CLSERVE_SSH_PREFIX, `srun --gres=gpu:1`" in said and "srun: not found" in said


def test_a_key_for_the_relay_alone_is_served_but_not_under_a_prefix(host, release):
    start_service(host, release)
    key = host.folder / "key.pub"
    key.write_text('restrict,command="clserve relay" ' + key.read_text())
    host.client(release).run("clserve", "devices")
    said = refusal(host.client(release), CLSERVE, CLSERVE_SSH_PREFIX="srun")
    assert "did not heed CLSERVE_SSH_PREFIX" in said


@PREFIXES
def test_a_daemon_whose_socket_is_removed_still_leaves(host, release, prefix):
    host.configure("linger_seconds = 2")
    host.client(release, CLSERVE_SSH_PREFIX=prefix).run("clserve", "devices")
    run(*host.inside("rm", "-r", "/tmp/clserve-ssh-61001"))
    await_leaving(host)


def test_a_read_only_home_serves_with_a_cache_elsewhere(start_host, release):
    host = start_host(script='mount -t tmpfs -o ro none "/mnt/${0##*/}/home/alice"')
    key = host.folder / "key.pub"
    command = r"XDG_CACHE_HOME=/tmp/cache sh -c \"$SSH_ORIGINAL_COMMAND\""
    key.write_text(f'command="{command}" {key.read_text()}')
    assert doubles(host.client(release), program=CLSERVE)
    assert "Read-only" in host.client(release).run(*SCALING, "--detach", expect=1).stderr


def test_a_later_service_says_where_the_earlier_work_is(daemon, tmp_path):
    def said():
        env = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}", "XDG_STATE_HOME": str(tmp_path)}
        command = ("sh", ROOT / "client/link/bootstrap.sh", "m", "r", "sum", 0, "--start")
        return daemon.client().run(*command, env=env, input="", expect=None).stderr

    state = tmp_path / "clserve/hosts" / os.uname().nodename
    (state / "sessions").mkdir(parents=True)
    (state / "sessions/lock").touch()
    assert "service" not in said()
    (state / "jobs/1").mkdir(parents=True)
    assert f"They are in {state};" in said()
