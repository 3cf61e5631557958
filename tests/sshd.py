"""A real sshd on loopback, with keys of its own.

Under root it runs in a mount namespace with scratch accounts, so the host gains none and no login
script of the host's runs.
"""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]
# Name, and the number of both the account and its group. `bob` is also in the group `gpu`.
ACCOUNTS = {"alice": 61001, "bob": 61002, "clserve": 61003}
GPU_GROUP = 61010


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def write_accounts(folder):
    """Writes passwd and group files into the folder, and makes the accounts' homes there."""
    passwd, group = [], [f"gpu:x:{GPU_GROUP}:bob"]
    for name, number in {"root": 0, "sshd": 61000, "nobody": 65534, **ACCOUNTS}.items():
        home = folder / "home" / name
        home.mkdir(parents=True)
        os.chown(home, number, number)
        shell = "/bin/bash" if name == "bob" else "/bin/sh"
        passwd.append(f"{name}:*:{number}:{number}::{home}:{shell}")
        group.append(f"{name}:x:{number}:")
    (folder / "passwd").write_text("\n".join(passwd) + "\n")
    (folder / "group").write_text("\n".join(group) + "\n")


def with_accounts(folder, script=":"):
    """A command prefix under which the folder's accounts exist and the script has run."""
    mounts = 'mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group'
    return ["unshare", "--mount", "sh", "-ec", f'{mounts}; {script}; exec "$@"', str(folder)]


class Sshd:
    """`ssh` is the client's command. The host `shared` reuses one connection; `fresh` does not."""

    def __init__(self, *settings, script=":", enter=(), address="127.0.0.1"):
        """`enter` is a command prefix for the network namespace that has the `address`."""
        self.folder = folder = Path(tempfile.mkdtemp(prefix="clserve-ssh-", dir="/tmp"))
        folder.chmod(0o755)
        self.port = free_port()
        self.ssh = f"ssh -F {folder}/config"
        self.processes = []
        for key in ("host", "key"):
            make = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(make, check=True)
        (folder / "known").write_text("test " + (folder / "host.pub").read_text())
        (folder / "config").write_text(f"""
            Host shared
                ControlPath {folder}/master
            Host shared fresh
                HostName {address}
                Port {self.port}
            Host *
                User {getpass.getuser() if os.geteuid() else "root"}
                HostKeyAlias test
                UserKnownHostsFile {folder}/known
                IdentityFile {folder}/key
                IdentitiesOnly yes
                BatchMode yes
                KexAlgorithms curve25519-sha256
                Ciphers aes128-gcm@openssh.com
        """)
        settings = [
            *settings,
            f"ListenAddress={address}:{self.port}",
            f"HostKey={folder}/host",
            f"AuthorizedKeysFile={folder}/key.pub",
            *("StrictModes=no", "PidFile=none", "MaxSessions=1000", "MaxStartups=100"),
            *("PasswordAuthentication=no", "KbdInteractiveAuthentication=no"),
        ]
        prefix = []
        if not os.geteuid():
            write_accounts(folder)
            prefix = with_accounts(
                folder, f"mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; {script}"
            )
        program = shutil.which("sshd") or "/usr/sbin/sshd"
        options = [f"-o{setting}" for setting in settings]
        self.start(*enter, *prefix, program, "-D", "-e", "-f", "/dev/null", *options)
        self.wait_for(lambda: "Server listening" in self.log())

    def log(self):
        return (self.folder / "log").read_text()

    def logins(self):
        return self.log().count("Accepted publickey")

    def start(self, *command):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*DIES_WITH_US, *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.processes.append(process)

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert self.processes[-1].poll() is None and time.monotonic() < deadline, self.log()
            time.sleep(0.01)

    def share(self):
        self.start(*self.ssh.split(), "-N", "-M", "shared")
        self.wait_for((self.folder / "master").exists)

    def close(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        shutil.rmtree(self.folder)
