"""Mesa's Rusticl under the default sandbox. tests/debian13.sh runs these."""

from pathlib import Path

import pytest
from security.tools import doubles

RUSTICL = Path("/etc/OpenCL/vendors/rusticl.icd")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not RUSTICL.exists(), reason="needs Rusticl")]


def test_it_runs_and_keeps_its_cache(start_cold, tmp_path):
    env = {"RUSTICL_ENABLE": "llvmpipe", "MESA_SHADER_CACHE_DIR": str(tmp_path / "elsewhere")}
    assert doubles(start_cold(f"driver={RUSTICL}", env=env).client("tcp"))
    kept = [*(tmp_path / "cache/user-tester").glob("mesa_shader_cache*/*/*")]
    assert any(path.stat().st_size > 100 for path in kept)
