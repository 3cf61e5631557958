"""Wine in a scratch folder, with the wheel of `./dev windows` installed in a Python there."""

import contextlib
import json
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import ENVIRONMENT, ROOT, Client, run
from sshd import DIES_WITH_US

BUILD = ROOT / "build-windows"
GUEST = ROOT / "tests/windows/guest"
OVERRIDES = [
    "mscoree,mshtml,winemenubuilder.exe=",
    "winedbg.exe=",  # a program that crashes would wait for it
    "ucrtbase=n,b",  # Python brings Microsoft's own C library, which NumPy needs
    "opencl=n",
]


def on_drive(path):
    """As a Windows program would name it."""
    return "Z:" + str(path).replace("/", "\\")


class Wine(contextlib.ExitStack):
    def start(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="clserve-wine-")))
        self.drive = self.folder / "prefix/drive_c"
        self.env = {
            "WINEPREFIX": str(self.folder / "prefix"),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "LC_ALL": "C.UTF-8",
            "DISPLAY": "",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": ";".join(OVERRIDES),
            "PYTHONPATH": on_drive(GUEST),
            "PYTHONUTF8": "1",
            "CLSERVE_CACHE_DIR": "",
        }
        self.drive.mkdir(parents=True)
        # Wine's services would otherwise hold the first test's pipes open.
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        quiet |= {"stderr": subprocess.DEVNULL, "env": ENVIRONMENT | self.env}
        server = subprocess.Popen([*DIES_WITH_US, "wineserver", "-f", "-p"], **quiet)
        self.callback(server.wait)
        self.callback(subprocess.run, ["wineserver", "-k"], **quiet)
        subprocess.run(["wine", "wineboot", "--init"], check=True, timeout=300, **quiet)
        # Wine's own would lead to Linux's drivers, past the ICD.
        (self.drive / "windows/system32/opencl.dll").unlink()
        self.install()

    def install(self):
        """The environment's name is not in the ANSI code page."""
        self.prefix = self.drive / "env 環境"
        python = ("wine", BUILD / "target-python/python.exe")
        words = ("-m", "venv", "--system-site-packages", "--without-pip", "C:\\env 環境")
        run(*python, *words, env=self.env)
        self.python = ("wine", self.prefix / "Scripts/python.exe")
        self.clserve = ("wine", self.prefix / "Scripts/clserve.exe")
        (wheel,) = BUILD.glob("dist/*.whl")
        words = (
            "-m",
            "pip",
            "install",
            "--no-index",
            "--no-compile",
            "--disable-pip-version-check",
        )
        run(*self.python, *words, on_drive(wheel), env=self.env)

    def program(self, name):
        return ("wine", BUILD / f"bin/{name}.exe")

    def enter(self, client):
        """Gives a Linux client's settings to Windows programs."""
        env = {**self.env, **client.env}
        if "CLSERVE_SSH" in env:
            self.bridge = bridge = self.enter_context(SshBridge(env["CLSERVE_SSH"]))
            env["CLSERVE_SSH"] = f'python -S "{on_drive(GUEST / "ssh.py")}" {bridge.port}'
            env["WINEPATH"] = on_drive(BUILD / "target-python")
        return Client(env)

    def khronos_loader(self, folder):
        """Puts PyOpenCL's copy in the folder, under its usual name."""
        (loader,) = BUILD.glob("target-python/Lib/site-packages/pyopencl.libs/opencl-*.dll")
        shutil.copy(loader, folder / "OpenCL.dll")


class SshBridge(socket.socket):
    """No ssh.exe can be had here. So guest/ssh.py passes its arguments and streams to this, which
    runs Linux's ssh on them."""

    def __init__(self, ssh):
        super().__init__()
        self.bind(("127.0.0.1", 0))
        self.listen()
        self.logins = []
        self.ssh, self.port = ssh.split(), self.getsockname()[1]
        threading.Thread(target=self.serve, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown(socket.SHUT_RDWR)
        self.close()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.log_in, args=self.accept()[:1], daemon=True).start()

    def log_in(self, guest):
        guest.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        words = json.loads(guest.makefile("rb", buffering=0).readline())
        self.logins.append(words)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        sending = threading.Lock()

        def send(stream, data):
            with sending, contextlib.suppress(OSError):
                guest.sendall(struct.pack("<BI", stream, len(data)) + data)

        def pass_on(stream, pipe):
            while data := os.read(pipe.fileno(), 1 << 18):
                send(stream, data)

        def feed(pipe):
            with contextlib.suppress(OSError, ValueError), pipe:
                while data := guest.recv(1 << 18):
                    pipe.write(data)
                    pipe.flush()

        with guest, subprocess.Popen([*DIES_WITH_US, *self.ssh, *words], **pipes) as ssh:
            threading.Thread(target=feed, args=(ssh.stdin,), daemon=True).start()
            messages = threading.Thread(target=pass_on, args=(2, ssh.stderr))
            messages.start()
            pass_on(1, ssh.stdout)
            messages.join()
            send(0, bytes([ssh.wait() % 256]))
