"""Gives the operations' tests a session, through the Python package that CMake has laid out."""

import sys
from pathlib import Path

import pytest
from harness import BUILD

sys.path += [str(BUILD / "python"), str(Path(__file__).parent)]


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
    with connect(daemon.url, check="all") as opened:
        yield opened
