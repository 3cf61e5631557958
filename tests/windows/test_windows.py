"""What only the client for Windows has: its paths, command lines, certificates and DLL."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from bare_host import BareHost
from harness import ROOT, Client, run, wait_until
from remote.links import Scissors
from security.test_tls import issue, issue_for_host
from security.tools import SCALE, doubles, needs_root, refusal
from wine import BUILD, on_drive

pytestmark = pytest.mark.windows
ADDS_A_ROOT = """
import ctypes, ssl, sys
crypt = ctypes.WinDLL("crypt32")
crypt.CertOpenStore.restype = ctypes.c_void_p
store = crypt.CertOpenStore(ctypes.c_void_p(10), 0, None, 2 << 16, sys.argv[2])  # the machine's
der = ssl.PEM_cert_to_DER_cert(open(sys.argv[1]).read())
assert crypt.CertAddEncodedCertificateToStore(ctypes.c_void_p(store), 1, der, len(der), 3, None)
assert crypt.CertCloseStore(ctypes.c_void_p(store), 0)
"""
LOADS_THE_DLL = """
import ctypes, sys
library, session = ctypes.CDLL(sys.argv[1], winmode=0), ctypes.c_void_p()
library.cls_session_transport.restype = ctypes.c_char_p
assert library.cls_connect(None, ctypes.byref(session)) == 0
print(library.cls_session_transport(session).decode())
"""


def test_paths_have_drives_and_backslashes(wine, windows, tmp_path):
    top = wine.drive / tmp_path.name
    for name, text in {
        "my kernels/near/é.h": '#pragma once\n#include "..\\beside.h"\n',
        "my kernels/beside.h": "#define A 1\n",
        "lib/ü.h": "#define B 20\n",
        "whole.h": "#define C 300\n",
    }.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    here = f"C:\\{top.name}"
    lines = ['#include "near\\é.h"', "#include <ü.h>", f'#include "{here}\\whole.h"']
    lines.append("kernel void f(global int *a) { a[0] += A + B + C; }")
    (top / "my kernels/k.cl").write_bytes("\r\n".join(lines).encode())
    np.save(top / "in.npy", np.int32([4000]))
    words = ("run", f"{here}\\my kernels\\k.cl", "f", f"a={here}\\in.npy", "-I", f"{here}\\lib\\")
    windows.run(*wine.clserve, *words, "--out", f"a={here}\\out.npz:a", cwd=tmp_path)
    assert windows.run(*wine.clserve, "op", "sum", f"{here}\\out.npz:a").stdout == "4321\n"

    clash = ("--out", f"a={here}\\x.npy", "--out", f"b={here}/X.NPY")
    assert "sends both" in windows.run(*wine.clserve, *words, *clash, expect=2).stderr
    assert not (top / "x.npy").exists()

    job = windows.run(
        *wine.clserve, *words, "--out", f"a={here}\\job.npy", "--detach"
    ).stdout.strip()
    windows.run(*wine.clserve, "wait", job)
    windows.run(*wine.clserve, "fetch", job, "-C", f"{here}\\new\\folder", "--remove")
    assert np.load(top / "new/folder/job.npy").tolist() == [4321]

    (top / "whole.h").write_text("nonsense\n")
    assert f"{here}\\whole.h:1" in windows.run(*wine.clserve, *words, expect=1).stderr


def test_a_job_from_linux_cannot_name_another_folder(wine, daemon, windows, tmp_path):
    words = ("run", SCALE, "scale", "a=[1]", "k=2", "--out", "a=..\\up.npy", "--detach")
    job = daemon.client("tls").clserve(*words, cwd=tmp_path).stdout.strip()
    windows.run(*wine.clserve, "wait", job)
    said = windows.run(*wine.clserve, "fetch", job, "-C", "in", cwd=tmp_path, expect=1).stderr
    assert "another folder" in said and not list(tmp_path.iterdir())


def test_the_cache_is_in_the_users_profile(wine, windows):
    assert doubles(windows, program=wine.clserve)
    assert list(wine.drive.glob("users/*/AppData/Local/clserve/answers/*/*"))


def test_exec_passes_arguments_and_the_status_unchanged(wine, windows):
    words = ["", "a b", 'say "hi"', "back\\", "a b\\", '\\"', "%PATH% & dir", "*", "naïve 数据"]
    echo = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(7)"
    python = on_drive(BUILD / "target-python/python")
    done = windows.run(*wine.clserve, "exec", "--", python, "-c", echo, *words, expect=7)
    assert json.loads(done.stdout) == words


def test_no_program_is_taken_from_the_current_folder_or_a_batch_file(wine, daemon, tmp_path):
    shutil.copy(BUILD / "bin/clserve.exe", tmp_path / "ssh.exe")
    (tmp_path / "ssh.bat").write_text("echo ran > ran\n")
    client = wine.enter(Client({"CLSERVE_URL": "ssh://fresh"}))
    for env, words in [
        ({}, "cannot start ssh: No such"),
        ({"CLSERVE_SSH": ".\\ssh.bat"}, "format"),
    ]:
        assert words in client.run(*wine.clserve, "devices", env=env, cwd=tmp_path, expect=1).stderr
    assert not (tmp_path / "ran").exists()
    on_path = {"WINEPATH": on_drive(tmp_path)}
    assert "the option -T is unknown" in refusal(client, wine.clserve, **on_path)


def test_a_sites_ca_counts_once_it_is_in_the_systems_store(wine, start_daemon, tmp_path):
    issue(tmp_path, "ca")
    (tmp_path / "conf").write_text(issue_for_host(tmp_path, "host", "IP:127.0.0.1"))
    client = wine.enter(start_daemon(config=tmp_path / "conf").client("tls"))
    clserve = ("env", "-uSSL_CERT_FILE", "-uSSL_CERT_DIR", *wine.clserve)
    assert "not trusted" in refusal(client, clserve)
    named = shutil.copy(tmp_path / "ca.pem", tmp_path / "证书.pem")
    assert doubles(client, program=clserve, env={"CLSERVE_CA_FILE": on_drive(named)})
    client.run(*wine.python, "-c", ADDS_A_ROOT, on_drive(named), "Root")
    assert doubles(client, program=clserve)
    client.run(*wine.python, "-c", ADDS_A_ROOT, on_drive(named), "Disallowed")
    assert "not trusted" in refusal(client, clserve)


def test_the_dll_exports_the_api_and_needs_only_the_system():
    listing = run("x86_64-w64-mingw32-objdump", "-p", BUILD / "bin/clserve.dll").stdout
    promised = ROOT.glob("tests/compatibility/*/symbols.txt")
    names = {name for path in promised for name in path.read_text().split()}
    assert set(re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.MULTILINE)) == names
    needed = {name.lower() for name in re.findall(r"DLL Name: (?!api-ms-win-crt)(\w+)", listing)}
    assert needed <= {"advapi32", "crypt32", "iphlpapi", "kernel32", "user32", "userenv", "ws2_32"}


def test_a_program_builds_against_the_installed_tree(wine, windows, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    first = tmp_path / "bin/first.exe"
    words = (
        f"-I{tmp_path}/include",
        ROOT / "client/examples/first.c",
        tmp_path / "lib/clserve.lib",
    )
    run("x86_64-w64-mingw32-gcc-win32", *words, "-o", first)
    assert windows.run("wine", first).stdout.split() == ["2", "4", "6", "8", "10", "12"]
    assert list(tmp_path.glob("share/clserve/daemon-*.tar.gz"))


@pytest.mark.parametrize("way", ["tls", "ssh"])
def test_another_language_loads_the_dll_and_just_exits(wine, start_daemon, cast, way):
    daemon = start_daemon()
    words = ("-c", LOADS_THE_DLL, on_drive(BUILD / "bin/clserve.dll"))
    assert wine.enter(daemon.client(way)).run(*wine.python, *words).stdout == f"{way}\n"
    wait_until(lambda: not cast.status(daemon.client())["sessions"], "the session to end")
    assert "its link was" not in daemon.log()


def test_ssh_asks_nothing_while_the_program_may_be_reading_the_console(wine, start_daemon):
    daemon = start_daemon()
    holds = "import clserve; a = clserve.connect().asarray([7]); input('ready\\n'); print(a.get())"
    with Scissors(daemon, "ssh", least=1 << 30) as scissors:
        client = wine.enter(scissors.client)
        with client.start(*wine.python, "-uc", holds, stdin=subprocess.PIPE) as program:
            assert program.stdout.readline() == "ready\n"
            scissors.cut()
            wait_until(lambda: ": resumed" in daemon.log(), "the idle client")
            assert program.communicate("\n", timeout=60)[0] == "[7]\n"
    assert ["-oBatchMode=yes" in words for words in wine.bridge.logins] == [False, True]


def test_a_killed_program_frees_the_device(wine, start_daemon, cast):
    daemon = start_daemon()
    holds = "import clserve, os; gpu = clserve.connect(); os.kill(os.getpid(), 9)"
    client = wine.enter(daemon.client("ssh"))
    with client.start(*wine.python, "-c", holds, stdin=subprocess.DEVNULL) as program:
        assert program.wait(120) == 9 and daemon.workers()
    wait_until(lambda: not cast.status(daemon.client())["sessions"], "the session to end")


@needs_root
def test_the_wheel_sends_its_daemon_to_a_bare_host(wine):
    host = BareHost()
    try:
        settings = {"CLSERVE_URL": "ssh://alice@fresh", "CLSERVE_SSH": host.ssh}
        client = wine.enter(Client(settings))
        sums = "import clserve; print(clserve.connect().asarray([1, 2, 3]).sum().item())"
        assert client.run(*wine.python, "-c", sums).stdout == "6\n"
        (tree,) = host.home.glob(".cache/clserve/releases/*")
        assert (tree / "bin/clserved").exists()
        assert doubles(client, program=wine.clserve) and host.logins() == 2
    finally:
        host.close()
