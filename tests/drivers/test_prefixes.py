"""Drivers outside /usr work under the default sandbox, and open nothing else of their prefix."""

import json
import os
import platform
import re

import pytest
from drivers.support import NEEDY, place, with_dev
from harness import CLSERVED, ROOT, run
from security.test_sandbox import Result, attempt, opening
from security.tools import SCALE, doubles, needs_root
from sshd import ACCOUNTS
from ways import INTEL, program

CONDA = ROOT / "build/conda-pocl"
needs_conda = pytest.mark.skipif(not CONDA.exists(), reason="needs micromamba, for conda's PoCL")


def platforms(daemon):
    listed = json.loads(daemon.client().clserve("devices", "--json").stdout)
    return [device["platform"] for device in listed]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's driver is only for x86-64")
def test_intels_runtime(start_cold, tmp_path):
    daemon = start_cold(f"driver={INTEL}/lib/libintelocl.so")
    assert platforms(daemon) == ["Intel(R) OpenCL"] and doubles(daemon.client())
    # Unlike PoCL, it prefers a header in an -I folder to one in the current folder.
    place("#define VALUE 1", tmp_path / "both.h")
    place("#define VALUE 2", tmp_path / "named/both.h")
    source = "#include <both.h>\nkernel void k(global int *a) { *a = VALUE; }"
    words = ("run", "-", "k", "a=[0]", "-I", "named", "--out", "a")
    assert daemon.client().clserve(*words, input=source, cwd=tmp_path).stdout == "[2]\n"


@needs_conda
def test_pocl_of_the_active_conda_environment(start_cold):
    daemon = start_cold(env={"CONDA_PREFIX": str(CONDA), "OCL_ICD_VENDORS": ""})
    last = str(len(platforms(daemon)) - 1)
    said = daemon.client().clserve("doctor", "--device", last).stdout
    assert re.search(rf"ok +driver libraries +{CONDA.resolve()}/lib/libpocl", said)
    # For SPIR-V, it runs a program of its prefix. Sub-groups fail on the driver itself.
    done = daemon.client().clserve("exec", "--device", last, program("features"), expect=None)
    assert "has SPIR-V\n[       OK ] spirv_is_built" in done.stdout


@needs_root
@needs_conda
def test_a_launch_that_fails_only_in_its_event_gives_no_result(start_cold):
    """PoCL 7 cannot link a kernel here, and its clFinish still succeeds."""
    (linker,) = CONDA.glob("bin/*-conda-linux-gnu-ld")
    script = 'mount --bind /bin/false "$0"; exec "$@"'
    command = ["unshare", "--mount", "sh", "-ec", script, linker, CLSERVED]
    client = start_cold(f"driver={CONDA}/lib/libpocl.so.2", command=command).client()
    scaling = ["run", SCALE, "scale", "a=[1]", "k=2", "--out=a"]
    for words in (scaling, ["op", "sum", "[1,2]"], ["op", "fft", "[1,2]"]):
        done = client.clserve(*words, expect=1)
        assert "the driver failed to run kernel" in done.stderr and not done.stdout


@pytest.mark.parametrize("named", ["by its path", "by a link", "by LD_LIBRARY_PATH"])
def test_a_driver_finds_its_own_files(start_cold, folder, named):
    driver = place(NEEDY, folder / "prefix/lib/libneedy.so.1")
    own = [
        place("", folder / "prefix" / name)
        for name in ("lib/libhelper.so.6", "share/pocl/kernel-x.bc")
    ]
    env = {"POCL_NEEDS": " ".join(f"read:{path}" for path in own)}
    if named == "by a link":
        (folder / "libneedy.so").symlink_to(driver)
        driver = folder / "libneedy.so"
    elif named == "by LD_LIBRARY_PATH":
        env["LD_LIBRARY_PATH"], driver = str(driver.parent), driver.name
    assert platforms(start_cold(f"driver={driver}", env=env))


@needs_root
@pytest.mark.parametrize("within", ["", "lib", ".local/lib"])
def test_a_driver_in_a_home_folder_opens_nothing_private(start_cold, folder, within):
    """Only the sandbox is in the way: the workers' account owns the home and all in it."""
    home = folder / "home"
    driver = place(NEEDY, home / within / "libneedy.so")
    beside = driver.parent
    neighbour = place("", beside / "libhelper.so")
    names = [".ssh/id_rsa", ".netrc", "notes.h", ".local/share/keyrings/login", "bin/deploy"]
    names += [".local/state/clserve/tls.pem", "etc/token", "share/pocl/notes", "pocl/plan.txt"]
    private = [place("secret", home / name) for name in names]
    private += [place("secret", beside / name) for name in ("key", "libx.so.key", "libs.so/key")]
    private += [place("secret", beside / "python3/site-packages/libmine.so")]
    private += [place("secret", beside / "libclosed.so", 0o600)]
    for name, target in [("libkey.so", private[0]), ("libhome.so", home)]:
        (beside / name).symlink_to(target)
        private.append(beside / name)
    run("chown", "-R", "nobody", home)
    # As in /tmp, another account has left something here.
    private.append(place("secret", beside / "libtheirs.so"))
    os.chown(private[-1], ACCOUNTS["alice"], -1)

    steps = [opening(path) for path in [*private, home, beside]]
    steps.append(opening(neighbour, os.O_WRONLY))
    allowed, *refused = attempt(start_cold(f"driver={driver}"), opening(neighbour), *steps)
    assert allowed > 0
    assert [step for step, result in zip(steps, refused, strict=True) if result != -13] == []


def test_a_worker_can_reserve_room_only_within_its_limit(daemon):
    """Mesa's cache needs the first. FALLOC_FL_KEEP_SIZE would get round RLIMIT_FSIZE."""
    name = f"reserved-{os.getpid()}"
    _, plain, beyond, _ = attempt(
        daemon,
        opening(name, os.O_RDWR | os.O_CREAT),
        ("fallocate", Result(0), 0, 0, 4096),
        ("fallocate", Result(0), 1, 0, 8192),
        ("unlinkat", -100, name),
    )
    assert plain == 0 > beyond


@needs_root
def test_what_the_gpu_drivers_of_amd_intel_mesa_and_wsl_open(start_cold, folder):
    for name in ("dri/renderD128", "dri/card0", "dri/by-path/x", "kfd", "dxg"):
        place("", folder / name, 0o666)
    variables = ["ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "ROC_ENABLE_PRE_VEGA", "AMD_DEBUG"]
    needs = ["read:/dev/dri", "read:/dev/dri/by-path", "refused:/dev/dri/card0", "call:kcmp"]
    needs += [f"write:/dev/{name}" for name in ("dri/renderD128", "kfd", "dxg")]
    needs += [f"variable:{name}" for name in variables]
    env = {"POCL_NEEDS": " ".join(needs), **dict.fromkeys(variables, "0")}
    assert platforms(start_cold(f"driver={NEEDY}", env=env, command=with_dev(folder)))
