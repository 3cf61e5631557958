"""ssh as people use it: one login, a terminal, Ctrl-C, and what ssh has to say."""

import contextlib
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest
from harness import BUILD, CLSERVE, ENVIRONMENT, ROOT, Client, is_running, run, wait_until
from remote.links import Scissors, ssh_client
from security.tools import needs
from sshd import Sshd
from system.wire import frame

pytestmark = needs("sshd")
PYTHON = ("env", f"PYTHONPATH={BUILD}/python", sys.executable, "-uc")
PASSPHRASE = "open sesame"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "banner").write_text("Approve this login \x1b[2Jon your phone.\n")
    with contextlib.closing(Sshd(f"Banner={tmp_path}/banner")) as running:
        yield running


def with_passphrase(client, server):
    locked = server.folder / "locked"
    shutil.copy(server.folder / "key", locked)
    run("ssh-keygen", "-q", "-p", "-a", "1", "-N", PASSPHRASE, "-f", locked)
    config = (server.folder / "config").read_text()
    config = config.replace(f"{server.folder}/key", str(locked)).replace("BatchMode yes", "")
    (server.folder / "asking").write_text(config)
    return Client({**client.env, "CLSERVE_SSH": f"ssh -F {server.folder}/asking"})


class Terminal:
    """A program in the foreground of a terminal of its own."""

    def __init__(self, client, *command):
        self.fd, own = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            env={**ENVIRONMENT, **client.env},
            **dict.fromkeys(("stdin", "stdout", "stderr"), own),
        )
        os.close(own)
        self.unread = ""

    def until(self, text):
        """What it shows up to this text."""
        while text not in self.unread:
            assert select.select([self.fd], [], [], 60)[0], self.unread
            try:
                self.unread += os.read(self.fd, 4096).decode()
            except OSError:
                pytest.fail(f"it ended without {text!r}: {self.unread}")
        before, _, self.unread = self.unread.partition(text)
        return before

    def type(self, text):
        os.write(self.fd, text.encode())

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)


MANY = """
import clserve, concurrent.futures, numpy as np
def work(n):
    clserve.devices()
    with clserve.connect() as gpu:
        values = np.random.default_rng(n).integers(0, 9, 1 << 20)
        assert (gpu.asarray(values).get() == values).all()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(12)))
"""


def test_a_program_or_command_logs_in_once(daemon, server):
    client = ssh_client(daemon, server)
    scale = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
    job = client.clserve("run", *scale, "--detach").stdout.strip()
    commands = [
        (*PYTHON, MANY),
        (CLSERVE, "exec", "--", BUILD / "bin/test-opencl-events"),
        (CLSERVE, "run", *scale),
        (CLSERVE, "wait", job),
        (CLSERVE, "fetch", job),
        (CLSERVE, "doctor"),
    ]
    for count, command in enumerate(commands, 2):
        assert client.run(*command).stderr.count("Approve this login") == 1
        assert server.logins() == count, command


@pytest.mark.sanitize
def test_a_crash_is_explained_on_the_same_login(daemon, server, cast):
    assert "kernel crash" in cast.play(ssh_client(daemon, server), "crash", expect=1).stderr
    assert server.logins() == 1


STALLED = """
import clserve, numpy as np, os, signal, sys, threading
values = np.random.default_rng(0).integers(0, 256, 48 << 20, np.uint8)
stalled, other = clserve.connect(), clserve.connect()
print("ready")
input()
upload = threading.Thread(target=lambda: print((stalled.asarray(values).get() == values).all()))
upload.start()
upload.join(2)
print(other.asarray([7]).get())
upload.join()
"""


def test_a_session_that_is_not_read_holds_up_no_other(start_daemon, server):
    daemon = start_daemon("spares=0")
    with ssh_client(daemon, server).start(*PYTHON, STALLED, stdin=subprocess.PIPE) as program:
        assert program.stdout.readline() == "ready\n"
        os.kill(daemon.workers()[0], signal.SIGSTOP)
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "[7]\n"
        os.kill(daemon.workers()[0], signal.SIGCONT)
        assert program.stdout.readline() == "True\n"


AFTER_SLEEP = """
import clserve
clserve.devices()
print("ready")
input()
print(clserve.connect().asarray([7]).get())
"""


def test_a_login_that_has_died_unnoticed_is_replaced(daemon, server):
    with Scissors(daemon, "ssh", server=server, least=1 << 30) as scissors:
        program = scissors.client.start(*PYTHON, AFTER_SLEEP, stdin=subprocess.PIPE)
        assert program.stdout.readline() == "ready\n"
        scissors.cut_at_next_byte()
        assert program.communicate("\n", timeout=60)[0] == "[7]\n"
    assert server.logins() == 2


FORKING = """
import clserve, os
a = clserve.connect().asarray([1])
if not os.fork():
    print(clserve.connect().asarray([2]).get())
    os._exit(0)
os.wait()
print(a.get())
"""


def test_the_child_of_a_fork_logs_in_for_itself(daemon, server):
    assert ssh_client(daemon, server).run(*PYTHON, FORKING).stdout == "[2]\n[1]\n"
    assert server.logins() == 2


ASKING = """
import clserve, time
a = clserve.connect().asarray([41])
try:
    print("sleeping")
    time.sleep(60)
except KeyboardInterrupt:
    print("caught")
for _ in range(2):
    print("got", (a + int(input("add: "))).get())
"""


def test_a_question_comes_after_the_banner_and_ctrl_c_is_the_programs(daemon, server):
    client = with_passphrase(ssh_client(daemon, server), server)
    with contextlib.closing(Terminal(client, *PYTHON, ASKING)) as terminal:
        shown = terminal.until("Enter passphrase")
        assert "Approve this login" in shown and "\x1b" not in shown
        terminal.type(PASSPHRASE + "\n")
        assert PASSPHRASE not in terminal.until("sleeping")
        time.sleep(0.2)
        terminal.type("\x03")
        terminal.until("add: ")
        terminal.type("1\n")
        terminal.until("got [42]")
    assert server.logins() == 1


@pytest.mark.sanitize
def test_ctrl_c_at_the_question_ends_the_command(daemon, server):
    client = with_passphrase(ssh_client(daemon, server), server)
    with contextlib.closing(Terminal(client, CLSERVE, "devices")) as terminal:
        terminal.until("Enter passphrase")
        time.sleep(1)  # ssh misses a signal that comes before it reads
        terminal.type("\x03")
        assert terminal.process.wait(60) == -signal.SIGINT


def test_a_new_login_asks_only_when_the_program_waits(daemon, server):
    """Until then, the terminal's input is the program's."""
    with Scissors(daemon, "ssh", server=server) as scissors:
        client = with_passphrase(scissors.client, server)
        with contextlib.closing(Terminal(client, *PYTHON, ASKING)) as terminal:
            terminal.until("Enter passphrase")
            terminal.type(PASSPHRASE + "\n")
            terminal.until("sleeping")
            scissors.cut()
            assert "Enter passphrase" not in terminal.until("again needs you")
            terminal.type("\x03")
            terminal.until("add: ")
            terminal.type("2\n")
            terminal.until("Enter passphrase")
            terminal.type(PASSPHRASE + "\n")
            assert "is back" in terminal.until("got [43]")
            terminal.until("add: ")
            terminal.type("3\n")
            terminal.until("got [44]")


@pytest.mark.sanitize
def test_what_ssh_says_later_reaches_the_user(daemon, server, cast):
    with Scissors(daemon, "ssh", server=server) as scissors:
        holder = cast.start(scissors.client, "hold", 1)
        scissors.cut()
        wait_until(lambda: server.logins() == 2, "the second login")
        out, err = holder.communicate(timeout=60)
    assert out == "right\n" and "closed by remote host" in err


@pytest.mark.sanitize
def test_a_login_ends_with_the_command_that_began_it(tmp_path):
    hanging = f"sh -c 'echo $$ >{tmp_path}/pid; exec sleep 100' --"
    client = Client({"CLSERVE_URL": "ssh://host", "CLSERVE_SSH": hanging})
    with client.start(CLSERVE, "devices") as command:
        pid = wait_until(lambda: "".join(p.read_text() for p in tmp_path.glob("pid")), "ssh")
        command.kill()
    wait_until(lambda: not is_running(int(pid)), "ssh to end", seconds=30)


@pytest.mark.sanitize
def test_the_relay_carries_a_plain_client(daemon):
    requests = frame("hello", version=1, control=True) + frame("devices", tag=1)
    done = subprocess.run(
        [CLSERVE, "relay", "--url", daemon.url], input=requests, capture_output=True, check=True
    )
    replies = done.stdout.partition(b"\n\x01clserve relay 1\n")[2]
    assert b"welcome" in replies and b"device_list" in replies
