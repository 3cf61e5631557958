"""The installed tree, and other projects that use the library. Needs CMake and the headers."""

import re
import shlex
import shutil

import pytest
from harness import BUILD, CACHE, ROOT, run

FIRST = ROOT / "client/examples/first.c"
DOUBLED = "2 4 6\n8 10 12\n"
CONSUMER = f"""
cmake_minimum_required(VERSION 3.22)
project(consumer C)
%s
add_executable(shared {FIRST})
target_link_libraries(shared PRIVATE clserve::clserve)
add_executable(static {FIRST})
target_link_libraries(static PRIVATE clserve::static)
"""
FETCH = """
include(FetchContent)
FetchContent_Declare(clserve GIT_REPOSITORY file://%s GIT_TAG release)
FetchContent_MakeAvailable(clserve)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved, so that no path can have been built in."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def pkg_config(prefix, *words):
    env = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(run("pkg-config", *words, "clserve", env=env).stdout)


def check_program(daemon, program, shared):
    assert daemon.client().run(program).stdout == DOUBLED
    assert ("libclserve.so" in run("readelf", "-d", program).stdout) == shared


def check_cmake_project(daemon, folder, how, *options):
    (folder / "CMakeLists.txt").write_text(CONSUMER % how)
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    run("cmake", "--build", folder / "build")
    check_program(daemon, folder / "build/shared", shared=True)
    check_program(daemon, folder / "build/static", shared=False)


def test_the_tree_works_outside_the_checkout(prefix, tmp_path):
    shutil.copy(ROOT / "client/examples/kernels/scale.cl", tmp_path)
    daemon = [prefix / "bin/clserved", "--state-dir", "state", "--set", f"cache_dir={CACHE}"]
    command = [prefix / "bin/clserve", "run", "scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a"]
    assert run(*daemon, "--", *command, cwd=tmp_path).stdout == "[2, 4]\n"
    for program in [*prefix.glob("bin/*"), *prefix.glob("libexec/*/*"), *prefix.glob("lib/*.so")]:
        assert str(BUILD) not in run("ldd", program, expect=None).stdout


def test_find_package(daemon, prefix, tmp_path):
    how = "find_package(clserve 0.1 REQUIRED)"
    check_cmake_project(daemon, tmp_path, how, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_pkg_config(daemon, prefix, tmp_path):
    compile_first = ["cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", FIRST, "-o"]
    flags = pkg_config(prefix, "--cflags", "--libs")
    run(*compile_first, tmp_path / "shared", *flags, f"-Wl,-rpath,{prefix}/lib")
    check_program(daemon, tmp_path / "shared", shared=True)
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    run(
        *compile_first,
        tmp_path / "static",
        *(re.sub("^-lclserve$", "-l:libclserve.a", flag) for flag in flags),
    )
    check_program(daemon, tmp_path / "static", shared=False)


def test_fetch_content_from_git(daemon, tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init -q", "add .", "commit -qm release", "tag release"):
        run(*git, *words.split())
    check_cmake_project(daemon, tmp_path, FETCH % origin)
    assert not list(tmp_path.glob("build/**/clserved")), "only the library should be built"


def test_the_header_serves_cplusplus(daemon, prefix, tmp_path):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("c++", *strict, ROOT / "tests/system/consumer.cpp", "-o", tmp_path / "program", *flags)
    check_program(daemon, tmp_path / "program", shared=True)


@pytest.mark.parametrize(("library", "table"), [("libclserve.so", "-D"), ("libclserve.a", "-g")])
def test_the_library_exports_what_its_headers_declare(prefix, library, table):
    headers = "".join(path.read_text() for path in prefix.glob("include/clserve/*.h"))
    declared = set(re.findall(r"^CLS_API\s[^(;]*?(\w+)\(", headers, re.MULTILINE))
    symbols = run("nm", table, "--defined-only", prefix / "lib" / library).stdout
    assert set(re.findall(r"^\w+ [A-Z] (\w+)", symbols, re.MULTILINE)) == declared
    assert all(name.startswith("cls_") for name in declared)
    assert "OpenCL" not in run("readelf", "-d", prefix / "lib/libclserve.so").stdout
