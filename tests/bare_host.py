"""A host with a real sshd and no clserve, and clients that carry a daemon for it.

The host has its own name, /tmp, processes and network, which all end with it. It needs root.
"""

import contextlib
import os
import runpy
import signal
from pathlib import Path

from harness import BUILD, CLSERVED, ROOT, Client, run
from sshd import ACCOUNTS, Sshd

# All that a login finds on its PATH.
TOOLS = "sh uname id mkdir mktemp head sha256sum tar gzip mv rm find"
SET_UP = """
mkdir "$0/bin"
for tool in {tools}; do ln -s "$(command -v $tool)" "$0/bin"; done
mount -t tmpfs none /mnt; mkdir "/mnt/${{0##*/}}"; mount --bind "$0" "/mnt/${{0##*/}}"
{script}
mount --move /mnt /tmp; ln -s "$0/bin" /run/bin
exec unshare --uts --net --pid --kill-child --mount-proc sh -ec \
    'echo {name} > /proc/sys/kernel/hostname; ip link set lo up; exec "$@"' sh "$@"
"""


def make_release(prefix):
    """Installs the build as the wheel would, but on this machine's libraries."""
    for name in ("bin/clserve", "bin/clserved", *os.listdir(BUILD / "libexec/clserve")):
        name = name if "/" in name else f"libexec/clserve/{name}"
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        run("strip", "-o", prefix / name, BUILD / name)
    version = run(CLSERVED, "--version").stdout.split()[1]
    add_archive = runpy.run_path(str(ROOT / "packaging/wheel/finish.py"))["add_archive"]
    add_archive(prefix, version, os.uname().machine)
    return prefix


class BareHost(Sshd):
    """`script` runs as root at its start, with the folder as $0."""

    def __init__(self, name="gpu1", script=":", tools=""):
        self.name = name
        set_up = SET_UP.format(name=name, script=script, tools=f"{TOOLS} {tools}")
        super().__init__("SetEnv=PATH=/run/bin", script=set_up.strip() + "; :")
        self.pid = self.processes[0].pid
        self.ssh = f"nsenter --net=/proc/{self.pid}/ns/net {self.ssh}"
        self.home = self.folder / "home/alice"

    def client(self, prefix, user="alice", **env):
        """One that has only the prefix's programs and the system's."""
        path = f"{prefix}/bin:/usr/bin:/bin"
        url = f"ssh://{user}@fresh"
        return Client({"PATH": path, "CLSERVE_URL": url, "CLSERVE_SSH": self.ssh, **env})

    def inside(self, *command):
        """A command that runs there as root."""
        spaces = [f"--{kind}=/proc/{self.pid}/ns/{kind}" for kind in ("uts", "net")]
        spaces += [
            f"--mount=/proc/{self.pid}/ns/mnt",
            f"--pid=/proc/{self.pid}/ns/pid_for_children",
        ]
        return ["nsenter", *spaces, *map(str, command)]

    def configure(self, *settings):
        """Writes alice's configuration for the daemon."""
        folder = self.home / ".config/clserve"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "clserved.conf").write_text("\n".join(settings) + "\n")

    def logins(self):
        return self.log().count("Accepted publickey")

    def bytes_carried(self):
        """By its network, so far."""
        devices = Path(f"/proc/{self.pid}/net/dev").read_text()
        return int(devices.partition(" lo:")[2].split()[0])

    def running(self, start, user="alice"):
        """The account's processes whose program, without its folder, and arguments start so."""
        found, own = [], os.readlink(f"/proc/{self.pid}/ns/uts")
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                program, *words = (process / "cmdline").read_text().split("\0")
                is_theirs = f"Uid:\t{ACCOUNTS.get(user, 0)}\t" in (process / "status").read_text()
                matches = " ".join([program.rpartition("/")[2], *words]).startswith(start)
                if matches and is_theirs and os.readlink(process / "ns/uts") == own:
                    found.append(int(process.name))
        return found

    def cut_links(self):
        """Ends alice's logins without a word to either end."""
        logins = self.running("sshd")
        assert logins
        for login in logins:
            os.kill(login, signal.SIGKILL)
