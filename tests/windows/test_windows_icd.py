"""Plain OpenCL programs for Windows, on the ICD."""

import shutil

import pytest
from harness import wait_until
from remote.links import Scissors
from security.tools import needs_checker
from wine import BUILD, GUEST, on_drive

pytestmark = pytest.mark.windows


def served(wine, *words, options=()):
    return (*wine.clserve, "exec", *options, "--", *words)


def program(name):
    return on_drive(BUILD / f"bin/{name}")


@pytest.mark.parametrize("topic", ["events", "memory", "images", "programs", "errors"])
def test_a_plain_program_needs_no_loader(wine, windows, daemon, topic, tmp_path):
    report = windows.run(*served(wine, program(f"test-opencl-{topic}")), cwd=tmp_path)
    assert "[       OK ]" in report.stdout and f"(test-opencl-{topic}.exe)" in daemon.log()


def test_a_plain_program_is_right_through_random_cuts(wine, start_daemon, tmp_path):
    daemon = start_daemon(f"cache_dir={tmp_path}")  # with nothing in its store
    with Scissors(daemon, "tls", largest=1 << 22, least=1 << 20) as scissors:
        report = wine.enter(scissors.client).run(*served(wine, program("test-opencl-memory")))
    assert "[       OK ]" in report.stdout and daemon.log().count(": resumed") >= 3


def test_the_khronos_loader_finds_it_while_it_is_registered(wine, windows, daemon, tmp_path):
    devices = shutil.copy(BUILD / "bin/icd-devices.exe", tmp_path)
    wine.khronos_loader(tmp_path)
    # The loader reads the path in the ANSI code page.
    icd = on_drive(BUILD / "lib/clserve/clserve-icd.dll")
    assert windows.run("wine", devices).stdout == ""
    windows.run("wine", "regsvr32", "/s", icd)
    try:
        listed = windows.run("wine", devices).stdout
        words = ("wine", BUILD / "target-python/python.exe", on_drive(GUEST / "with_pyopencl.py"))
        assert windows.run(*words).stdout == "right\n"
    finally:
        windows.run("wine", "regsvr32", "/s", "/u", icd)
    assert listed and listed == windows.run(*served(wine, program("icd-devices"))).stdout
    assert windows.run("wine", devices).stdout == ""


@needs_checker
def test_the_checker_reports_through_exec(wine, windows):
    checked = served(wine, program("faulty-program"), options=["--check"])
    assert "found 0 faults" in windows.run(*checked, 8, 8, 0).stderr
    assert "cells[get_global_id(0)] += 1" in windows.run(*checked, 4, 8, 0, expect=1).stderr


def test_a_program_that_releases_nothing_is_not_waited_for(wine, start_daemon, cast):
    daemon = start_daemon()
    client = wine.enter(daemon.client("tls"))
    assert client.run(*served(wine, program("faulty-program"), 8, 8, 0)).stdout == "3\n"
    wait_until(lambda: not cast.status(daemon.client())["sessions"], "the session to end")
    assert "its link was" not in daemon.log()
