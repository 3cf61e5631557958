"""Programs and test suites from the distribution give the same results through the daemon."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BUILD, Daemon, run, wait_until
from ways import Ways

HERE = Path(__file__).parent
PYOPENCL_TESTS = Path("/usr/share/doc/python-pyopencl-doc/examples")
slow = pytest.mark.slow
pytestmark = pytest.mark.timeout(7200)


@pytest.fixture(scope="module")
def swapping(ways, tmp_path_factory):
    """A daemon that moves every array off the device after each command."""
    with Daemon(tmp_path_factory.mktemp("swapping"), "swap_always=yes") as daemon:
        client = daemon.client()

        def has_swapped():
            sessions = json.loads(client.clserve("status", "--json").stdout)["sessions"]
            return any(session["swap_bytes_read"] for session in sessions)

        with client.start(BUILD / "bin/sharing-actor", "bystander", stdin=subprocess.PIPE) as actor:
            wait_until(has_swapped, "an array to leave and come back")
            actor.communicate()
        yield Ways(client, ways.driver)


@pytest.mark.parametrize("group", ["api", "custom"])
def test_piglit_passes_all_that_it_passes_directly(ways, swapping, group):
    programs = sorted(Path("/usr/lib").glob(f"*/piglit/bin/cl-{group}-*"))
    direct, served, swapped = (
        {path.name for path in programs if '"result": "pass"' in way(path, expect=None).stdout}
        for way in (ways.direct, ways.served, swapping.served)
    )
    print(f"cl-{group}: {len(direct)} pass directly and {len(served)} served, of {len(programs)}")
    assert len(direct) > len(programs) / 2
    assert direct <= served == swapped


@contextlib.contextmanager
def busy_cores():
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def pyopencl_outcomes(way, folder, suite):
    """Runs a copy of PyOpenCL from a private folder, so that the daemon cannot read its headers."""
    folder.mkdir(mode=0o700)
    shutil.copytree("/usr/lib/python3/dist-packages/pyopencl", folder / "pyopencl")
    shutil.copytree(PYOPENCL_TESTS, folder / "test")
    env = {"PYTHONPATH": folder, "XDG_CACHE_HOME": folder / "cache"}
    words = ["-m", "pytest", "-q", "--junitxml=report.xml", f"test/{suite}.py"]
    way("/usr/bin/python3", *words, cwd=folder, env=env, expect=None)
    outcomes = {}
    for case in ElementTree.parse(folder / "report.xml").iter("testcase"):
        name = re.sub(r"<context factory for <.*?>>|<pyopencl.Platform .*?>", "", case.get("name"))
        outcomes[name] = next((part.tag for part in case if "system" not in part.tag), "passed")
    return outcomes


@pytest.mark.parametrize(
    ("suite", "loaded"),
    [
        ("test_wrapper", False),
        pytest.param("test_clmath", False, marks=slow),
        pytest.param("test_array", False, marks=slow),
        pytest.param("test_wrapper", True, marks=slow),
        pytest.param("test_clmath", True, marks=slow),
        pytest.param("test_array", True, marks=slow),
    ],
)
def test_pyopencl_passes_all_that_it_passes_directly(ways, swapping, tmp_path, suite, loaded):
    direct = pyopencl_outcomes(ways.direct, tmp_path / "direct", suite)
    with busy_cores() if loaded else contextlib.nullcontext():
        served = pyopencl_outcomes(ways.served, tmp_path / "served", suite)
    passed = {name for name in direct if direct[name] == "passed"}
    lost = {name: served.get(name) for name in passed if served.get(name) != "passed"}
    count = list(served.values()).count("passed")
    print(f"{suite}: {len(passed)} pass directly and {count} served; not served: {lost}")
    assert len(passed) > 20
    assert all("svm" in name and outcome == "skipped" for name, outcome in lost.items()), lost
    if not loaded:
        assert pyopencl_outcomes(swapping.served, tmp_path / "swapped", suite) == served


def test_ffmpeg_blurs_bit_for_bit(each_way):
    source = ["-f", "lavfi", "-i", "testsrc2=size=642x362:rate=5:duration=1,format=rgba"]
    device = ["-init_hw_device", "opencl=gpu:0.0", "-filter_hw_device", "gpu"]
    blur = ["-vf", "hwupload,avgblur_opencl=3,hwdownload,format=rgba"]
    sums = ["-v", "error", "-nostdin", "-f", "framemd5", "-"]
    direct, served = each_way.both("ffmpeg", *device, *source, *blur, *sums)
    assert len(set(re.findall(r"\b[0-9a-f]{32}\b", direct.stdout))) == 5
    assert direct.stdout != run("ffmpeg", *source, *sums).stdout
    assert served.stdout == direct.stdout


def test_erlang_transposes_a_matrix(each_way):
    direct, served = each_way.both("escript", HERE / "transpose.escript")
    assert served.stdout == direct.stdout == "[[0.5,2.0],[1.0,2.5],[1.5,3.0]]\n"


@slow
@pytest.mark.parametrize("routine", ["xaxpy", "xdot", "xgemv", "xgemm"])
def test_clblast_counts_the_same(ways, routine):
    direct, served = (
        [
            sum(map(int, re.findall(rf"(\d+) test\(s\) {word}", done.stdout)))
            for word in ("passed", "skipped", "failed")
        ]
        for done in ways.both(f"clblast_test_{routine}", "-q", expect=None)
    )
    print(f"{routine}: passed, skipped and failed are {direct} directly and {served} served")
    assert direct[0] > 0
    assert served == direct


@slow
def test_clpeak_measures_all_that_it_does_directly(ways):
    direct, served = (
        re.findall(r"^ +(\S.*?) +: +[\d.]*[1-9][\d.]*(?: us)?$", done.stdout, re.M)
        for done in ways.both("clpeak")
    )
    print(f"clpeak: {len(direct)} figures directly and {len(served)} served")
    assert len(direct) > 25
    assert served == direct


@slow
def test_hashcat_finds_a_password(ways, tmp_path):
    """Outside /usr/bin, hashcat takes its headers from beside itself: here, a private folder."""
    digest = hashlib.md5(b"gpu4u").hexdigest()
    for way in (ways.direct, ways.served):
        home = tmp_path / way.__name__
        shutil.copytree("/usr/share/hashcat", home, ignore=shutil.ignore_patterns("modules"))
        home.chmod(0o700)
        (home / "modules").symlink_to("/usr/lib/hashcat/modules")
        shutil.copy("/usr/bin/hashcat", home)
        words = [
            "--force",
            "--quiet",
            "--potfile-disable",
            "--backend-ignore-cuda",
            "-O",
            "-m0",
            "-a3",
        ]
        for _ in ("from source", "from its cache of binaries"):
            done = way(home / "hashcat", *words, digest, "?l?l?l?d?l", stdin=subprocess.DEVNULL)
            assert f"{digest}:gpu4u" in done.stdout
            assert list((home / "kernels").glob("*.kernel"))
