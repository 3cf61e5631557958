"""The package installs into a clean virtual environment from a wheel and from a git URL."""

import shutil
import sys

import pytest
from harness import ENVIRONMENT, ROOT, run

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
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path / "repository"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "build-*", ".*", "tests"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    return folder


def install_and_use(daemon, folder, requirement):
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    run(*PIP, "--python", python, "install", "--no-compile", requirement, timeout=550)
    used = daemon.client().run(python, "-I", "-c", PROGRAM, cwd=folder)
    assert used.stdout == "[2.0, 4.0, 6.0]\n"
    return next(folder.glob("venv/lib/*/site-packages/clserve/_native.abi3.so"))


def test_from_a_wheel(daemon, repository, tmp_path):
    run(*PIP, "wheel", "--no-deps", "-w", tmp_path, repository / "client/python", timeout=550)
    shutil.rmtree(repository)
    (wheel,) = tmp_path.glob("clserve-*-cp311-abi3-*.whl")
    extension = install_and_use(daemon, tmp_path, wheel)
    lines = run("readelf", "-d", extension).stdout.splitlines()
    needed = {line.split("[")[1].split(".so")[0] for line in lines if "(NEEDED)" in line}
    assert {name for name in needed if "ld-" not in name} <= {"libc", "libm", "libssl", "libcrypto"}


@pytest.mark.slow
def test_from_a_git_url(daemon, repository, tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "SKBUILD_CMAKE_BUILD_TYPE", "Debug")  # builds sooner
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    assert install_and_use(daemon, tmp_path, url).exists()
