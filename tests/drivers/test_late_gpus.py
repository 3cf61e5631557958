"""GPUs that appear after the daemon has started, and the script that makes NVIDIA's nodes."""

import json

from drivers.support import NEEDY, place, with_dev
from harness import BUILD, ROOT, posing_as, run
from security.tools import doubles, needs_root

pytestmark = needs_root


def names(daemon):
    listed = json.loads(daemon.client().clserve("devices", "--json").stdout)
    assert [device["index"] for device in listed] == list(range(len(listed)))
    return [device["name"] for device in listed]


def test_a_driver_gets_its_first_device(start_daemon, folder):
    env = {"POCL_NEEDS": "write:/dev/nvidiactl"}
    daemon = start_daemon(f"driver={NEEDY}", "checker=", env=env, command=with_dev(folder))
    assert "no OpenCL device" in daemon.client().clserve("devices", expect=1).stderr
    node = place("", folder / "nvidiactl", 0o600)
    assert "no OpenCL device" in daemon.client().clserve("devices", expect=1).stderr
    node.chmod(0o666)
    assert doubles(daemon.client())
    of_daemon, _ = daemon.client().clserve("doctor").stdout.split("without the daemon", 1)
    assert "offers no device" not in of_daemon


def test_a_driver_gets_another_while_sessions_and_numbers_stay(start_daemon, folder):
    """PoCL has a second device once there is a second node. Another driver comes after it."""
    settings = [f"driver={NEEDY}", f"driver={BUILD}/bin/libfake-driver-refuses.so", "checker="]
    settings += posing_as("posing-as-gpu")
    env = {"POCL_LIKES": "second:/dev/nvidia1", "POCL_DEVICES": "pthread"}
    daemon = start_daemon(*settings, env=env, command=with_dev(folder))
    client, before = daemon.client(), names(daemon)
    assert before[1:] == ["Fake"] and doubles(client, "--session", "held")
    place("", folder / "nvidia1", 0o666)
    *after, added = names(daemon)
    assert after == before and added not in before
    assert doubles(client, "--device", 2) and doubles(client, "--device", 0)
    assert doubles(client, "--session", "held")
    assert daemon.workers().count(daemon.workers()[0]) == len(daemon.workers()) - 2


MODPROBE = """#!/bin/sh
echo "$@" >> "$0.log"
"""


def test_the_nodes_of_each_gpu_and_instance_are_made(folder):
    nvidia = folder / "driver/nvidia"
    for address, minor in [("0000:01:00.0", 0), ("0000:41:00.0", 3)]:
        place(
            f"Model: \t\t H100\nDevice Minor: \t {minor}\n",
            nvidia / "gpus" / address / "information",
        )
    instances = ["capabilities/gpu3/mig/gi1/access", "capabilities/gpu3/mig/gi1/ci0/access"]
    for name in [*instances, "capabilities/mig/config"]:
        place("", nvidia / name)
    place(MODPROBE, folder / "bin/nvidia-modprobe", 0o755)
    script = 'mount --bind "$0/driver" /proc/driver; PATH=$0/bin:$PATH "$1"'
    run("unshare", "--mount", "sh", "-ec", script, folder, ROOT / "systemd/clserve-nvidia-nodes")
    assert (folder / "bin/nvidia-modprobe.log").read_text().splitlines() == [
        *("-c 255", "-c 0", "-c 3", "-u -c 0"),
        *(f"-f /proc/driver/nvidia/{name}" for name in instances),
    ]
