"""Fixtures for the tests of diagnosis and files."""

from pathlib import Path

import pytest

KERNELS = Path(__file__).parent / "kernels"


@pytest.fixture
def run_kernel(daemon, tmp_path):
    """`clserve run` on a file of kernels/, in a scratch folder."""

    def run(file, *words, **options):
        return daemon.client().clserve("run", KERNELS / file, *words, cwd=tmp_path, **options)

    return run
