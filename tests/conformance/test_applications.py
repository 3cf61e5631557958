"""Real applications print the same directly and through the daemon."""

import pytest
from harness import ROOT

PYTHON = ROOT / "build/applications/bin/python"
SIZES = {"opencv_frames": 240, "tinygrad_training": 64, "openmm_water": 1.3, "lightgbm_trees": 4000}


@pytest.mark.parametrize("name", SIZES)
def test_an_application_prints_the_same(ways, tmp_path, name):
    script = ROOT / f"tests/bench/applications/{name}.py"
    # Their own caches of binaries start empty, and then serve the second run through the daemon.
    direct, *served = (
        way(PYTHON, script, SIZES[name], "--seconds", 0, env={"HOME": home, "XDG_CACHE_HOME": home})
        for way, home in [(ways.direct, tmp_path / "direct")] + 2 * [(ways.served, tmp_path)]
    )
    *results, rate = direct.stdout.splitlines()
    assert f"DEVICE {ways.device['name']}" in results and rate.startswith("RATE ")
    assert any(line.startswith("RESULT ") for line in results)
    for done in served:
        assert done.stdout.splitlines()[:-1] == results
        assert "clserve" not in done.stderr
        assert ("unsupported" in done.stderr) == ("unsupported" in direct.stderr)
