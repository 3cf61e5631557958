"""Who may connect, and what a reload changes."""

import fcntl
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import CLSERVED, ROOT, run, wait_until
from security.tools import SCALE, as_account, doubles, needs_root, refusal
from sshd import ACCOUNTS, GPU_GROUP, with_accounts, write_accounts

pytestmark = pytest.mark.sanitize
SYSTEM_SOCKET = "unix:///run/clserve/clserve.sock"


class Site:
    """A daemon of root's with a configuration file, scratch accounts and a /run of its own."""

    def __init__(self, start_daemon, folder, public):
        write_accounts(folder)
        self.public, self.config = public, folder / "clserved.conf"
        self.passwd, self.uids = folder / "passwd", dict(ACCOUNTS)
        self.config.touch()
        command = [*with_accounts(folder, "mount -t tmpfs none /run"), CLSERVED]
        self.daemon = start_daemon(
            f"listen={SYSTEM_SOCKET}", "spares=0", command=command, config=self.config
        )
        self.daemon.sockets.chmod(0o755)

    def configure(self, text):
        self.config.write_text(text)
        return self.daemon.reload()

    def enter(self):
        return ["nsenter", "--mount", f"--target={self.daemon.process.pid}"]

    def program(self, name, *groups):
        return [*self.enter(), *as_account(self.uids[name], *groups), self.public / "bin/clserve"]

    def clserve(self, name, *words, **options):
        return run(*self.program(name), *words, "--url", SYSTEM_SOCKET, **options).stdout

    def change_uid(self, name, uid):
        self.passwd.write_text(self.passwd.read_text().replace(str(self.uids[name]), str(uid)))
        self.uids[name] = uid

    def add_account(self, name, uid):
        with self.passwd.open("a") as passwd:
            passwd.write(f"{name}:*:{uid}:{uid}::/:/bin/sh\n")
        self.uids[name] = uid

    def admits(self, name, *groups, url=SYSTEM_SOCKET):
        done = run(*self.program(name, *groups), "devices", "--url", url, expect=None)
        assert not done.returncode or "allow_user" in done.stderr, done.stderr
        return not done.returncode


@pytest.fixture
def site(start_daemon, tmp_path, public):
    return Site(start_daemon, tmp_path, public)


@needs_root
def test_the_system_socket_serves_everyone_and_any_other_its_owner(site):
    assert site.admits("alice")
    assert not site.admits("alice", url=site.daemon.url)
    site.configure("allow_user = *")
    assert site.admits("alice", url=site.daemon.url)


@needs_root
def test_lists_of_users_and_groups(site):
    site.configure("allow_user = alice")
    assert site.admits("alice") and not site.admits("bob", GPU_GROUP)
    site.configure("allow_group = gpu")
    assert site.admits("bob", GPU_GROUP) and not site.admits("alice")
    site.configure("allow_group = alice")
    assert site.admits("alice")
    site.configure("allow_user = alice bob")
    assert site.admits("alice") and site.admits("bob")
    site.configure("allow_user = absent")
    wait_until(lambda: '"absent", which is no account' in site.daemon.log(), "the warning")
    assert not site.admits("alice")


@needs_root
def test_a_reload_sends_away_those_no_longer_listed(site):
    top = site.daemon.client().start(*site.program("alice"), "top", "--url", SYSTEM_SOCKET)
    try:
        assert top.stdout.readline()
        site.configure("allow_user = bob")
        assert "allow_user" in top.communicate(timeout=60)[1]
    finally:
        top.kill()


SCALING = ["run", "-", "scale", "a=[31,41]", "k=1", "--out", "a"]


@needs_root
def test_a_later_account_of_the_same_name_is_a_new_user(site):
    def submit():
        job = site.clserve("alice", *SCALING, "--detach", input=SCALE.read_text()).strip()
        site.clserve("alice", "wait", job)
        return job

    def listed(listing):
        return [job["id"] for job in json.loads(listing)]

    earlier = submit()
    site.clserve("alice", "op", "sqrt", "[4]", "--session", "mine", "--keep", "a")
    site.change_uid("alice", 61020)
    site.clserve("alice", "fetch", earlier, expect=1)
    site.clserve("alice", "op", "sum", "@a", "--session", "mine", expect=1)
    later = submit()
    assert listed(site.clserve("alice", "jobs", "--json")) == [later]

    add = [CLSERVED, "token", "add", "alice", "--same-user", "--state-dir", site.daemon.state]
    site.daemon.tokens["alice"] = run(*site.enter(), *add).stdout.strip()
    assert listed(site.daemon.client("tcp", "alice").clserve("jobs", "--json").stdout) == [later]

    (site.daemon.state / "accounts/alice").unlink()  # it is the same person after all
    assert site.clserve("alice", "fetch", earlier) == "[31, 41]\n"


@needs_root
def test_queued_jobs_do_not_run_on_the_strength_of_a_later_account(site):
    site.configure("running_jobs = 0")
    site.clserve("alice", *SCALING, "--detach", input=SCALE.read_text())
    site.change_uid("alice", 61020)
    later = site.clserve("alice", *SCALING, "--detach", input=SCALE.read_text()).strip()
    site.configure("")
    site.clserve("alice", "wait", later)
    jobs = json.loads(site.daemon.client().clserve("jobs", "--all", "--json").stdout)
    states = {job["user"]: (job["state"], job["attempts"]) for job in jobs}
    assert states == {"alice": ("queued", 0), "alice:#61020": ("done", 1)}


@needs_root
@pytest.mark.parametrize("stored", ["jobs", "tokens", "a token made with --same-user"])
def test_an_account_made_later_is_not_the_earlier_user_of_its_name(site, stored):
    """Release 0.1's samples belong to the user `sample`, who has no account."""
    daemon, samples = site.daemon, ROOT / "tests/compatibility/0.1"
    if stored == "jobs":
        shutil.copytree(ROOT / "tests/jobs/format-1/done", daemon.state / "jobs/done")
    elif stored == "tokens":
        shutil.copytree(samples / "tokens", daemon.state / "tokens")
        daemon.tokens["sample"] = (samples / "token.txt").read_text().strip()
    else:
        daemon.token("sample")
    site.config.write_text("job_expiry_seconds = 1e9")
    daemon.kill()
    daemon.start()
    if stored != "jobs":
        daemon.client("tcp", "sample").clserve(*SCALING, "--detach", input=SCALE.read_text())
    assert len(json.loads(daemon.client().clserve("jobs", "--all", "--json").stdout)) == 1

    wait_until((daemon.state / "accounts/sample").exists, "the look-up at the start")
    site.add_account("sample", 61020)
    assert json.loads(site.clserve("sample", "jobs", "--json")) == []

    if stored != "jobs":  # a replacement is for the token's user, not for the account
        run(CLSERVED, "token", "revoke", "sample", "--state-dir", daemon.state)
        del daemon.tokens["sample"]
        assert len(json.loads(daemon.client("tcp", "sample").clserve("jobs", "--json").stdout)) == 1
    (daemon.state / "accounts/sample").unlink()  # it is the same person after all
    assert len(json.loads(site.clserve("sample", "jobs", "--json"))) == 1


def test_a_reload_keeps_sessions_and_refuses_a_mistake(start_daemon, tmp_path):
    config = tmp_path / "clserved.conf"
    config.touch()
    daemon = start_daemon("spares=0", config=config)
    client = daemon.client("tls")
    assert doubles(client, "--session", "held")
    workers = daemon.children()

    config.write_text("sessions_per_user = 1\nsandbox = no\n")
    assert "the change to sandbox needs a restart" in daemon.reload()
    config.write_text("sessions_per_user = many\n")
    assert f"old configuration stays: {config}:1: sessions_per_user" in daemon.reload()

    assert not doubles(client, "--wait", 0.2, expect=1)
    assert doubles(client, "--session", "held") and daemon.children() == workers
    assert "Landlock" in client.clserve("status", "--json").stdout


def test_without_landlock_others_are_served_only_on_request(start_daemon, tmp_path):
    config = tmp_path / "clserved.conf"
    config.touch()
    lacking = [sys.executable, Path(__file__).with_name("lacking.py"), "landlock_create_ruleset"]
    daemon = start_daemon("spares=0", command=[*lacking, CLSERVED], config=config)
    assert "no Landlock, seccomp" in daemon.client().clserve("status", "--json").stdout
    assert doubles(daemon.client())
    for said in (refusal(daemon.client("tcp")), daemon.log()):
        assert "Landlock is blocked" in said and "allow_weak_sandbox" in said
    config.write_text("allow_weak_sandbox = yes")
    daemon.reload()
    assert doubles(daemon.client("tcp"))


def test_secrets_that_workers_could_read_keep_others_out(start_daemon, public):
    folder = public / f"exposed-{os.getpid()}"
    folder.mkdir()
    os.chown(folder, os.geteuid() or ACCOUNTS["clserve"], -1)
    command = [*([] if os.geteuid() else as_account(ACCOUNTS["clserve"])), public / "bin/clserved"]
    settings = [f"sandbox_read={public}", f"cache_dir={folder}/cache", "spares=0"]
    daemon = start_daemon(*settings, folder=folder, command=command)
    assert f"{folder}/state lies in {public}" in refusal(daemon.client("tcp"))


@needs_root
def test_a_slow_directory_of_accounts_holds_up_nobody_else(site):
    """A write lease on the daemon's /etc/passwd blocks its look-ups until the file is closed."""
    site.configure("allow_user = alice")
    assert site.admits("alice", url=site.daemon.url)
    client = site.daemon.client()
    with site.passwd.open() as passwd:
        fcntl.fcntl(passwd, fcntl.F_SETSIG, signal.SIGURG)  # ignored, unlike SIGIO
        fcntl.fcntl(passwd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        # Outside the daemon's namespace, since setpriv reads /etc/passwd too.
        waiting = client.start(
            *as_account(site.uids["alice"]), site.public / "bin/clserve", "devices"
        )
        wait_until(lambda: fcntl.fcntl(passwd, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the look-up")
        assert "cpu" in client.clserve("devices", timeout=30).stdout
        assert waiting.poll() is None
    assert "cpu" in waiting.communicate(timeout=60)[0]
