"""Runs the tests of the extension's lifetimes in a Python that has ASan preloaded."""

import os
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run


@pytest.mark.sanitize
def test_the_extension_under_the_sanitizers():
    here = Path(__file__).parent
    options = os.environ.get("ASAN_OPTIONS", "")
    run(
        *[sys.executable, "-m", "pytest", "-q", "-x", "-s", "-p", "no:cacheprovider"],
        *[here / f"test_python_{name}.py" for name in ("arrays", "kernels", "views", "waits")],
        f"{here}/test_python_fusion.py::test_random_programs_give_what_numpy_does",
        *["-k", "not (ctrl_c or timeout or crash)"],
        cwd=ROOT,
        env={
            "CLSERVE_BUILD": str(BUILD),
            "CLSERVE_TEST_TRANSPORTS": "ring",
            "LD_PRELOAD": run("cc", "-print-file-name=libasan.so").stdout.strip(),
            "ASAN_OPTIONS": f"{options}:detect_leaks=0",  # Python frees little when it exits
            "PYTHONMALLOC": "malloc",
        },
        timeout=550,
    )
