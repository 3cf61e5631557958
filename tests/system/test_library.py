"""Runs the C library's cmocka programs against the daemon, over each transport."""

import pytest
from harness import BUILD


@pytest.mark.sanitize
@pytest.mark.parametrize("topic", ["arrays", "kernels", "queues", "model", "sessions"])
def test_library(client, transport, topic):
    program = BUILD / f"bin/test-library-{topic}"
    assert "[  PASSED  ]" in client.run(program, env={"EXPECTED_TRANSPORT": transport}).stderr


@pytest.mark.sanitize
def test_library_without_copying_threads(daemon):
    daemon.client("ring").run(BUILD / "bin/test-library-model", env={"PRETEND_ONE_CORE": "1"})
