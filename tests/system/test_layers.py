"""Each folder includes and calls only what lies below it, as its CMakeLists.txt declares."""

import re
from collections import Counter
from typing import NamedTuple

import pytest
from harness import BUILD, ROOT, run

MAX_C_FILES = 20
CORE = ("client/core", "client/link")
# All of the client but the command reaches the system through common/os.
PORTABLE = ("common/base", "protocol/", "kernels/plan", "client/source", "client/link")
PORTABLE += ("client/core", "client/arrays", "client/lib", "client/icd")
SYSTEM_HEADER = (
    r"#include <((?:sys|linux|netinet)/.*|unistd|poll|fcntl|spawn|netdb|dlfcn|sched)\.h>"
)
SYSTEM_TEST = (
    r"^ *# *(?:if|elif).*(?:WIN32|WIN64|MINGW|CYGWIN|_MSC_VER|__APPLE__|__MACH__|TARGET_OS_|linux|"
    r"__unix|__GLIBC__)|\bsys\.platform\b|\bos\.name\b|\bplatform\.system\b"
)


class Layer(NamedTuple):
    target: str
    uses: list
    sources: list


@pytest.fixture(scope="module")
def layers():
    rows = [line.split("|") for line in (BUILD / "layers.txt").read_text().splitlines()]
    return {folder: Layer(name, uses.split(), files.split()) for folder, name, uses, files in rows}


def below(layers, folder):
    return {folder}.union(*(below(layers, lower) for lower in layers[folder].uses))


def layer_of(layers, path):
    return next(str(up) for up in path.relative_to(ROOT).parents if str(up) in layers)


def forbidden_includes(layers, folder, text):
    found = []
    for name in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
        path = next(p for p in (ROOT / folder / name, ROOT / name) if p.exists()).resolve()
        owner = layer_of(layers, path)
        is_inside_core = owner in CORE and path.name != "core.h"
        if owner not in below(layers, folder) or (is_inside_core and folder not in CORE):
            found.append(name)
    if folder.startswith(PORTABLE):
        found += re.findall(SYSTEM_HEADER, text)
    return found


def test_no_include_points_upward(layers):
    files = [(folder, path) for folder in layers for path in (ROOT / folder).glob("*.[ch]")]
    faults = {str(p): forbidden_includes(layers, folder, p.read_text()) for folder, p in files}
    assert files and not {path: names for path, names in faults.items() if names}


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("daemon/worker/core", '#include "daemon/worker/link/connection.h"'),
        ("daemon/worker/core", '#include "../memory/pool.h"'),
        ("client/icd", '#include "client/core/session.h"'),
        ("client/lib", "#include <sys/mman.h>"),
    ],
)
def test_such_an_include_would_be_found(layers, folder, line):
    assert forbidden_includes(layers, folder, line)


def symbols(layers, folder, option):
    objects = BUILD / folder / f"CMakeFiles/{layers[folder].target}.dir"
    paths = [objects / f"{source}.o" for source in layers[folder].sources]
    return set(run("nm", "-j", "-g", option, *paths).stdout.split())


def test_no_name_is_defined_again_above(layers):
    """The linker would silently give the lower layer's callers the higher one's function."""
    defined = {folder: symbols(layers, folder, "--defined-only") for folder in layers}
    for folder in layers:
        names = Counter(name for lower in below(layers, folder) for name in defined[lower])
        assert not [name for name, count in names.items() if count > 1], folder


def test_no_call_points_upward(layers):
    defined = {folder: symbols(layers, folder, "--defined-only") for folder in layers}
    # The ICD defines a few of OpenCL's names too.
    ours = {name for names in defined.values() for name in names if not re.match(r"cl[A-Z]", name)}
    ours.remove("rename")  # the C library's, which the worker replaces for drivers
    for folder in layers:
        reachable = set().union(*(defined[lower] for lower in below(layers, folder)))
        upward = (symbols(layers, folder, "--undefined-only") & ours) - reachable
        assert not upward, folder


def test_client_and_daemon_share_only_what_lies_under_both(layers):
    for folder in layers:
        sides = {lower.split("/")[0] for lower in below(layers, folder)}
        assert not {"client", "daemon"} <= sides, folder
    assert "kernels/run" not in below(layers, "daemon/supervisor")


def test_every_source_is_listed_in_a_small_folder(layers):
    unlayered = (ROOT / "client/examples", ROOT / "client/python/native")
    tops = ("common", "protocol", "kernels", "client", "daemon")
    found = {p for top in tops for p in (ROOT / top).rglob("*.c") if p.parent not in unlayered}
    built = {ROOT / name / file for name, layer in layers.items() for file in layer.sources}
    assert built <= found
    for path in found - built:  # those for other systems
        listing = (ROOT / layer_of(layers, path) / "CMakeLists.txt").read_text()
        assert re.search(rf"\b{re.escape(path.name)}", listing), path
    assert max(Counter(path.parent for path in found).values()) <= MAX_C_FILES


def test_only_common_os_asks_which_system_it_is_on():
    tops = ("common", "protocol", "kernels", "client", "daemon")
    files = [p for top in tops for p in (ROOT / top).rglob("*") if p.suffix in (".c", ".h", ".py")]
    asking = [p for p in files if re.search(SYSTEM_TEST, p.read_text(), re.MULTILINE)]
    assert files and not [p for p in asking if not p.is_relative_to(ROOT / "common/os")]


@pytest.mark.parametrize(
    "line", ["#ifdef _WIN32", "#elif defined(__APPLE__)", "# ifndef __linux__", "if os.name == 1:"]
)
def test_such_a_question_would_be_found(line):
    assert re.search(SYSTEM_TEST, line)


def test_each_systems_files_include_nothing_above_them():
    files = list(ROOT.glob("common/os/*/**/*.[ch]"))
    names = {name for path in files for name in re.findall(r'#include "(.*/.*)"', path.read_text())}
    assert names and all(name.startswith(("common/base/", "common/os/")) for name in names)
