"""The ICD under plain OpenCL programs, `clserve exec`, and images in the C library."""

import os
import re
import signal
import socket
import subprocess

import pytest
from harness import BUILD, CLSERVE, run
from ways import ALL_PROGRAMS, ANY_DRIVER, program

ICD = BUILD / "lib/libclserve-icd.so"
DEVICES = BUILD / "bin/icd-devices"
REGISTERED = {"OCL_ICD_VENDORS": ICD, "OCL_ICD_FILENAMES": ICD}
pytestmark = pytest.mark.sanitize


def scene(name):
    return CLSERVE, "exec", "--", program("scenes"), name


@pytest.mark.parametrize("name", ALL_PROGRAMS)
def test_a_plain_program_passes(client, name):
    done = client.clserve("exec", "--", program(name))
    assert ("printed 7\n" in done.stdout) == (name == "programs")


@pytest.mark.slow
@pytest.mark.parametrize("name", ANY_DRIVER)
def test_the_driver_itself_passes_the_same(ways, name):
    ways.direct(program(name))


@pytest.mark.slow
def test_kernels_created_for_each_call_are_asked_for_once(start_daemon):
    daemon = start_daemon("log_level=trace")
    daemon.client().clserve("exec", "--", BUILD / "bin/workload-gemm", 32)
    requests = re.findall(r"worker \d+: (kernel|launch) ", daemon.log())
    assert requests.count("launch") > 3 and requests.count("kernel") == 1


def test_a_context_spans_two_devices(start_daemon):
    client = start_daemon("driver_env=POCL_DEVICES=pthread pthread").client()
    on_cpus = ["exec", "--device", "cpu", "--"]
    assert client.clserve(*on_cpus, DEVICES).stdout.count("\n") == 2
    assert client.clserve("exec", "--device", "1", "--", DEVICES).stdout.count("\n") == 1
    for name in ("memory", "host_memory", "limits"):
        client.clserve(*on_cpus, program(name))


def test_a_killed_daemon_fails_the_wait(start_daemon, transport):
    daemon = start_daemon()
    with daemon.client(transport).start(*scene("lost_daemon")) as waiter:
        assert "waiting\n" in waiter.stdout
        daemon.kill()
        said = waiter.stderr.read()
    assert waiter.returncode == 0, said
    assert said.count("clserve: lost the daemon") == 1


@pytest.mark.timeout(120)
def test_creating_waits_for_nothing(start_daemon):
    daemon = start_daemon()
    with daemon.client().start(*scene("stopped_worker"), stdin=subprocess.PIPE) as creator:
        assert "ready\n" in creator.stdout
        os.kill(daemon.workers()[0], signal.SIGSTOP)
        try:
            print(file=creator.stdin, flush=True)
            assert "created\n" in creator.stdout
        finally:
            os.kill(daemon.workers()[0], signal.SIGCONT)
        said = creator.communicate("\n")
    assert creator.returncode == 0, said


def test_a_lack_of_memory_fails_the_first_command(start_daemon):
    client = start_daemon("device_memory_per_user=32M").client()
    assert "OK ] small_quota" in client.run(*scene("small_quota")).stdout


def test_a_child_uses_the_device_that_its_parent_has(client):
    assert "OK ] fork_after_work" in client.run(*scene("fork_after_work")).stdout


def test_asking_about_a_device_takes_no_session(start_daemon):
    daemon = start_daemon()
    daemon.client().run(*scene("fork_after_queries"))
    assert len(daemon.workers()) == 1  # the child's


def test_exec_is_the_program(daemon):
    client = daemon.client()
    done = client.clserve("exec", "sh", "-c", 'echo "$1"; exit 7', "sh", "--url $x", expect=7)
    assert done.stdout == "--url $x\n"
    assert "cannot run no-such" in client.clserve("exec", "--", "no-such", expect=127).stderr
    assert "needs a program" in client.clserve("exec", expect=2).stderr


def test_exec_passes_its_options_on(daemon, tmp_path):
    (tmp_path / "token").write_text(daemon.token() + "\n")
    words = ["exec", "--url", f"tcp://127.0.0.1:{daemon.port}"]
    done = run(CLSERVE, *words, "--token-file", tmp_path / "token", "--", DEVICES)
    assert done.stdout == daemon.client().clserve("exec", DEVICES).stdout != ""
    refused = run(CLSERVE, *words, "--", DEVICES)
    assert not refused.stdout
    assert "token" in refused.stderr


def test_it_says_why_it_cannot_connect(tmp_path):
    done = run(DEVICES, env={**REGISTERED, "CLSERVE_URL": f"unix://{tmp_path}/none"})
    assert not done.stdout
    assert f"{tmp_path}/none" in done.stderr


def test_unasked_it_steps_aside_for_a_daemon_that_is_silent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "clserve").mkdir(mode=0o700)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(folder / "clserve/clserve.sock"))
        silent.listen()
        done = run(DEVICES, env={**REGISTERED, "XDG_RUNTIME_DIR": folder})
        silent.setblocking(False)
        silent.accept()[0].close()
    assert done.stdout == done.stderr == ""


def test_a_worker_is_offered_no_platform(daemon):
    assert daemon.client().run(DEVICES, env=REGISTERED).stdout
    assert not daemon.client().run(DEVICES, env={**REGISTERED, "CLSERVE_WORKER": "1"}).stdout


def test_only_the_loaders_entry_points_are_exported():
    names = run("nm", "-D", "--defined-only", "--format=just-symbols", ICD).stdout.split()
    assert names == ["clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"]


def test_the_library_passes_images_and_samplers(client):
    client.run(BUILD / "bin/test-library-images")
