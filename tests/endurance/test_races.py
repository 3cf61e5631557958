"""The library, the ICD and the rings under ThreadSanitizer, against an ordinary daemon."""

import pytest
from harness import ROOT, run

BRIEF = [("ring", "test-unit-ring"), ("ring", "test-library-sessions")]
LONG = [
    *(("ring", f"test-library-{topic}") for topic in ("queues", "model")),
    *(("tls", f"test-library-{topic}") for topic in ("queues", "model")),
    ("ssh", "test-store-writers"),
    *((way, f"test-opencl-{topic}") for way in ("ring", "tcp") for topic in ("events", "memory")),
]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "runs", [pytest.param(BRIEF, id="brief"), pytest.param(LONG, id="long", marks=pytest.mark.slow)]
)
def test_no_data_race(daemon, tmp_path, runs):
    """The runs share a test, so that they share a build."""
    settings = ("-DCLSERVE_TESTS=ON", "-DCLSERVE_SANITIZE=thread", "-DCMAKE_BUILD_TYPE=Debug")
    run("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *settings)
    run("cmake", "--build", tmp_path, "--target", "clserve-icd", *{name for _, name in runs})
    icd = tmp_path / "lib/libclserve-icd.so"
    for transport, name in runs:
        env = {
            "OCL_ICD_VENDORS": icd,
            "OCL_ICD_FILENAMES": icd,
            "EXPECTED_TRANSPORT": transport,
            "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0",
        }
        # The sanitizer's own layout of memory does not survive full address randomisation.
        done = daemon.client(transport).run("setarch", "-R", tmp_path / "bin" / name, env=env)
        assert "[       OK ]" in done.stdout, name
