"""Gives the operations' tests a session, through the Python package that CMake has laid out."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, CLSERVE

sys.path += [str(BUILD / "python"), str(Path(__file__).parent)]

# A plain Python cannot load a sanitized extension, so those builds get the command and the wire.
if b"__asan_init" in CLSERVE.read_bytes():
    collect_ignore = [
        path.name
        for path in Path(__file__).parent.glob("test_*.py")
        if path.stem not in ("test_ops_command", "test_ops_wire")
    ]


def connect(url, **options):
    import clserve

    return clserve.connect(url, **options)


@pytest.fixture(scope="session")
def session(daemon):
    with connect(daemon.url) as opened:
        yield opened


@pytest.fixture
def own_session(daemon):
    with connect(daemon.url) as opened:
        yield opened


@pytest.fixture
def checker(daemon):
    """A session on Oclgrind, which takes the paths that a GPU takes."""
    if not shutil.which("oclgrind"):
        pytest.skip("needs Oclgrind")
    with connect(daemon.url, check="all") as opened:
        yield opened
