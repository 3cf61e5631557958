"""The wheel, the source archive and a checkout, each installed where no other clserve is."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, CACHE, ROOT, Client, Daemon, run
from packaged.installing import built, install
from security.test_tls import issue, issue_for_host
from security.tools import doubles, needs_root, refusal

pytestmark = pytest.mark.packaged
PROGRAM = """
import clserve, importlib.metadata, pathlib, sys
folder = pathlib.Path(clserve.__file__).parent
assert folder.is_relative_to(sys.prefix)
assert (folder / "py.typed").exists() and (folder / "_native.pyi").exists()
assert clserve.__version__ == importlib.metadata.version("clserve")
with clserve.connect() as gpu:
    a = gpu.asarray([1, 2, 3], "float32")
    source = "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }"
    gpu.build(source).scale(a, 2)
    print(a.tolist())
assert "OpenCL" not in pathlib.Path("/proc/self/maps").read_text()
"""
LARGE_PRODUCT = """
import clserve, numpy, sys
a = numpy.arange(512 * 512, dtype="float32").reshape(512, 512) % 7
with clserve.connect() as gpu:
    on_device = gpu.asarray(a)
    print(((on_device @ on_device).get() == a @ a).all(), flush=True)
    sys.stdin.read()
"""
# What every manylinux system has.
OF_THE_SYSTEM = r"lib(c|m|dl|rt|pthread|z|stdc\+\+|gcc_s)\.so\."
SOONER = "--config-settings=cmake.build-type=None"


def daemon_of(prefix, folder):
    return Daemon(folder, command=[prefix / "bin/clserved"])


def check_everything(prefix, folder):
    """The main job, an operation, `exec` and Python, with nothing else on the PATH."""
    private = ["clserved", "--set", f"cache_dir={CACHE}", "--"]
    client = Client({"PATH": str(prefix / "bin")})
    assert doubles(client, program=[*private, "clserve"])
    assert client.run(*private, "clserve", "op", "sum", "[1,2,3]").stdout == "6\n"
    listed = client.run(*private, "clserve", "exec", "--", shutil.which("clinfo")).stdout
    assert re.search(r"Number of devices +[1-9]", listed) and "CLSERVE" in listed.upper()
    used = client.run(*private, "python", "-I", "-c", PROGRAM, cwd=folder)
    assert used.stdout == "[2.0, 4.0, 6.0]\n"
    assert (prefix / "share/man/man1/clserve.1.gz").exists()


def test_the_wheel_does_everything(installed, tmp_path):
    check_everything(installed, tmp_path)


def test_the_wheel_loads_only_its_own_libraries(installed):
    patterns = ["bin/clserve*", "libexec/clserve/*", "lib/*.so", "lib/*/*/clserve/*.so"]
    binaries = [path for pattern in patterns for path in installed.glob(pattern)]
    assert len(binaries) == 8
    for name, place in re.findall(r"(\S+) => (\S+)", run("ldd", *binaries).stdout):
        assert re.match(OF_THE_SYSTEM, name) or Path(place).is_relative_to(installed), name

    paths = re.findall(r"Library r\w+: \[(.*)\]", run("readelf", "-d", *binaries).stdout)
    assert len(paths) == len(binaries)
    assert all(re.fullmatch(r"\$ORIGIN[^:]*", path) for path in paths)


@needs_root
def test_the_wheel_trusts_the_systems_cas(installed, start_daemon, tmp_path):
    issue(tmp_path, "ca")
    (tmp_path / "config").write_text(issue_for_host(tmp_path, "host", "IP:127.0.0.1"))
    client = start_daemon("spares=0", config=tmp_path / "config").client("tls")
    assert "not trusted" in refusal(client, program=[installed / "bin/clserve"])
    script = 'mount --bind "$0" /etc/ssl/certs/ca-certificates.crt; exec "$@"'
    trusting = ["unshare", "--mount", "sh", "-ec", script, tmp_path / "ca.pem"]
    assert doubles(client, program=[*trusting, installed / "bin/clserve"])


def test_the_sandbox_reaches_the_wheels_clblast(installed, tmp_path):
    with daemon_of(installed, tmp_path) as daemon:
        words = [installed / "bin/python", "-I", "-c", LARGE_PRODUCT]
        with daemon.client().start(*words, stdin=-1, stderr=None) as program:
            assert program.stdout.readline() == "True\n"
            loaded = Path(f"/proc/{daemon.workers()[-1]}/maps").read_text()
    assert set(re.findall(r"/\S*libclblast\S*", loaded)) == {
        f"{installed}/libexec/clserve/libclblast.so.1"
    }


def test_the_wheel_runs_on_glibc_2_28(installed, tmp_path):
    (old,) = ROOT.glob("build-wheel/tools/*/sysroot/lib64")
    libz = ROOT / "build-wheel/root/usr/local/lib"
    on_old = [old / "ld-linux-x86-64.so.2", "--library-path", f"{old}:{libz}"]
    assert "version 2.28" in run(*on_old, old / "libc.so.6").stdout
    for program in [installed / "bin/clserved", *installed.glob("libexec/clserve/clserve-*")]:
        assert "not found" not in run(*on_old, "--list", program).stdout
    with daemon_of(installed, tmp_path) as daemon:
        for transport in ("ring", "tls"):
            assert doubles(daemon.client(transport), program=[*on_old, installed / "bin/clserve"])


def test_the_wheel_has_the_licences_and_no_path_of_its_builder():
    with zipfile.ZipFile(built("*manylinux_2_28_x86_64.whl")) as wheel:
        licensed = set(re.findall(r"dist-info/licenses/([^/\s]+)", " ".join(wheel.namelist())))
        assert {"LICENSE", "openssl", "clblast", "libcsv3", "libvkfft-dev", "ocl-icd"} <= licensed
        assert not [name for name in wheel.namelist() if bytes(ROOT) + b"/" in wheel.read(name)]


@pytest.mark.timeout(1200)
def test_the_source_archive_builds_from_the_python_folder(tmp_path):
    run("tar", "-xf", built("*.tar.gz"), "-C", tmp_path, "--one-top-level=source", "--strip=1")
    prefix = install(tmp_path / "venv", SOONER, tmp_path / "source/client/python")
    shutil.rmtree(tmp_path / "source")
    check_everything(prefix, tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("fragment", ["", "#subdirectory=client/python"])
def test_a_git_url_builds(fragment, tmp_path):
    """The working tree is made a repository of its own, so uncommitted changes are tested too."""
    folder = tmp_path / "repository"
    ignored = shutil.ignore_patterns("build", "build-*", "dist", ".*", "tests")
    shutil.copytree(ROOT, folder, ignore=ignored)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    prefix = install(tmp_path / "venv", SOONER, f"git+{folder.as_uri()}{fragment}")
    check_everything(prefix, tmp_path)


@pytest.mark.parametrize("transport", ["ring", "tls"])
def test_the_client_for_aarch64(daemon, transport, tmp_path):
    cross = ROOT / "build-aarch64"
    run("cmake", "--install", cross, "--prefix", tmp_path)
    emulated = ["qemu-aarch64", "-L", cross / "root", tmp_path / "bin/clserve"]
    assert doubles(daemon.client(transport), program=emulated)
    page = tmp_path / "share/man/man1/clserve.1.gz"
    assert page.read_bytes() == (BUILD / "packaging/clserve.1.gz").read_bytes()
