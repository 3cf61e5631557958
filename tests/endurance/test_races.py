"""The library, the ICD and the rings under ThreadSanitizer, against an ordinary daemon."""

import pytest
from harness import BUILD, ROOT, run

TREE = BUILD / "races"
RUNS = [
    ("ring", "test-unit-ring"),
    *(("ring", f"test-library-{topic}") for topic in ("queues", "model", "sessions")),
    *(("tls", f"test-library-{topic}") for topic in ("queues", "model")),
    *((way, f"test-opencl-{topic}") for way in ("ring", "tcp") for topic in ("events", "memory")),
]


@pytest.mark.timeout(900)
def test_no_data_race(daemon):
    """One test, so that parallel test workers do not each build."""
    settings = ("-DCLSERVE_TESTS=ON", "-DCLSERVE_SANITIZE=thread")
    run("cmake", "-S", ROOT, "-B", TREE, "-G", "Ninja", *settings)
    run("cmake", "--build", TREE, "--target", "clserve-icd", *{name for _, name in RUNS})
    icd = TREE / "lib/libclserve-icd.so"
    for transport, name in RUNS:
        env = {
            "OCL_ICD_VENDORS": icd,
            "OCL_ICD_FILENAMES": icd,
            "EXPECTED_TRANSPORT": transport,
            "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0",
        }
        # The sanitizer's own layout of memory does not survive full address randomisation.
        done = daemon.client(transport).run("setarch", "-R", TREE / "bin" / name, env=env)
        assert "[       OK ]" in done.stdout, name
