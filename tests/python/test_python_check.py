"""Check mode turns what the checker finds into an exception."""

import clserve
import pytest
from python_support import KERNELS
from security.tools import needs_checker


@needs_checker
def test_a_fault_is_raised_at_the_end_of_the_block(daemon):
    with (
        pytest.raises(clserve.CheckError) as caught,
        clserve.connect(daemon.url, check=True) as gpu,
    ):
        gpu.build(KERNELS).scale(gpu.zeros(4, "f4"), 2, global_size=5)
    found = caught.value.findings[0]
    assert (found.kind, found.kernel, found.line, found.item) == ("bounds", "scale", 9, (4, 0, 0))
    assert "kernels.cl:9" in str(caught.value)
    assert gpu.closed


@needs_checker
def test_findings_that_were_looked_at_are_not_raised_again(daemon):
    with clserve.connect(daemon.url, check="all") as gpu:
        a, program = gpu.asarray([1, 2], "f4"), gpu.build(KERNELS)
        program.scale(a, 2)
        gpu.check()
        assert a.tolist() == [2, 4]
        program.crash(gpu.zeros(1, "i4"), 1)
        assert [found.kernel for found in gpu.findings()] == ["crash"]


@needs_checker
def test_a_sampled_launch_warns(daemon):
    with pytest.warns(match="incomplete"), clserve.connect(daemon.url, check=True) as gpu:
        gpu.build(KERNELS).scale(gpu.zeros(1 << 17, "f4"), 2, local_size=64)


def test_an_ordinary_session_has_no_checker(gpu):
    with pytest.raises(ValueError, match="check=True"):
        gpu.check()
