"""A value in the configuration means what its writer meant, or is refused with its line."""

import json
from pathlib import Path

import pytest
from harness import CLSERVED, run

pytestmark = pytest.mark.sanitize


@pytest.mark.parametrize(
    "text",
    [
        "device_memory_per_user = 2M # each\n",
        'device_memory_per_user = "2MB"\r\n',
        "\ufeffspares = 0\rdevice_memory_per_user=2m\r",
        "device_memory_per_user = 2 MiB ; each",
    ],
)
def test_spelling_makes_no_difference(start_daemon, tmp_path, text):
    config = tmp_path / "clserved.conf"
    config.write_bytes(text.encode())
    client = start_daemon(config=config).client()
    source = "kernel void k(global char *a) {}"
    words = ("run", "-", "k", "--global=1")
    client.clserve(*words, f"a=zeros:{2 << 20}", input=source)
    client.clserve(*words, f"a=zeros:{3 << 20}", input=source, expect=1)
    assert json.loads(client.clserve("status", "--json").stdout)["devices"]


def test_a_home_folder_is_expanded(tmp_path):
    config = tmp_path / "clserved.conf"
    config.write_text("state_dir = ~/state\n")
    run(CLSERVED, "token", "add", "tester", "--config", config, env={"HOME": str(tmp_path)})
    assert (tmp_path / "state/tokens/tester").exists()


@pytest.mark.parametrize("line", ['state_dir = "open', "spares = 1 2", "cache_size = 1 ton", "x"])
def test_a_doubtful_line_is_refused_by_number(tmp_path, line):
    config = tmp_path / "clserved.conf"
    config.write_text(f"# first\n{line}\n")
    done = run(CLSERVED, "token", "list", "--config", config, expect=None)
    assert done.returncode and ("line 2" in done.stderr or ":2:" in done.stderr)


def test_a_secret_with_a_drivers_prefix_reaches_no_worker(start_daemon):
    names = ["NVIDIA_API_KEY", "NEO4J_PASSWORD", "CUDA_LICENCE_KEY", "NVIDIA_SETTING"]
    settings = ("sandbox=no", "driver_env=CUDA_LICENCE_KEY")
    daemon = start_daemon(*settings, env=dict.fromkeys(names, "1"))
    daemon.client().clserve(
        "run", "-", "k", "--global=1", "--session=s", input="kernel void k() {}"
    )
    environment = Path(f"/proc/{daemon.workers()[0]}/environ").read_text()
    assert [name for name in names if name in environment] == names[2:]
