"""Runs the cmocka programs, which need no daemon."""

from pathlib import Path

import pytest
from harness import BUILD, run

UNITS = sorted(path.stem.removeprefix("test_") for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.sanitize
@pytest.mark.parametrize("unit", UNITS)
def test_unit(unit):
    assert "[       OK ]" in run(BUILD / f"bin/test-unit-{unit}").stdout
