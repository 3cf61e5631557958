"""The ICD describes and serves other drivers: Intel's for CPUs, and one that poses as a GPU's."""

import platform
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon
from ways import ALL_PROGRAMS, ANY_DRIVER, INTEL, Ways, program

FEATURES = ["SPIR-V", "SPIR-V queries", "sub-groups", "non-uniform groups"]
FEATURES += ["images from buffers", "timers"]
# What a device says differently through the daemon, because it is not offered.
WITHHELD = re.compile(
    "BUILT_IN|PARTITION|SVM|EXECUTION_CAPAB|COMMAND_BUFFER|PIPE|ON_DEVICE|ENQUEUE|EXTERNAL|"
    "SEMAPHORE|MEM_CAPABILITIES_INTEL|EXTENSIONS|C_FEATURES|ICD_SUFFIX|"
    "GLOBAL_MEM_SIZE|MAX_MEM_ALLOC|IMAGE_MAX_BUFFER|IMAGE2D_MAX"  # PoCL's follow free memory
)


def describe(way):
    """The answers of the first platform and its first device."""
    text = way("clinfo", "--raw").stdout
    return dict(re.findall(r"^(?:\[\w+/0\])? +(CL_\w+) +(.*)$", text, re.M))


def compare(ways):
    """Returns the answers that differ for any other reason, and the lost extensions."""
    direct, served = describe(ways.direct), describe(ways.served)
    assert len(direct) > 80
    assert re.fullmatch(r"OpenCL .+ \(clserve [\d.]+\)", served["CL_PLATFORM_VERSION"])
    served["CL_PLATFORM_VERSION"] = served["CL_PLATFORM_VERSION"].rpartition(" (")[0]
    changed = {name: served.get(name) for name in direct if served.get(name) != direct[name]}
    own, offered = (set(answers["CL_DEVICE_EXTENSIONS"].split()) for answers in (direct, served))
    assert offered <= own
    assert offered == set(re.findall(r"(\w+):", served["CL_DEVICE_EXTENSIONS_WITH_VERSION"]))
    return {name: changed[name] for name in changed if not WITHHELD.search(name)}, own - offered


def test_the_default_driver_is_described_as_it_is(ways):
    changed, lost = compare(ways)
    assert set(changed) <= {"CL_DEVICE_LUID_KHR"}  # on Linux, NVIDIA's driver leaves it unwritten
    unoffered = "command_buffer|_gl_|external|semaphore|create_buffer|svm|unified|device_address"
    assert not [name for name in lost if not re.search(unoffered, name)]


@pytest.fixture(scope="module")
def intel(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("Intel's driver is only for x86-64")
    driver = INTEL / "lib/libintelocl.so"
    # It works in the host's memory, and claims all of it.
    settings = (f"driver={driver}", "device_memory_per_user=2G")
    with Daemon(tmp_path_factory.mktemp("intel"), *settings) as daemon:
        yield Ways(daemon.client(), driver)


@pytest.mark.parametrize("name", ALL_PROGRAMS)
def test_a_plain_program_passes_on_intels_driver(intel, name):
    found = re.findall(r"^has (.*)", intel.served(program(name)).stdout, re.M)
    assert found == (FEATURES if name == "features" else [])


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*ANY_DRIVER} - {"programs"}))
def test_intels_driver_itself_passes_the_same(intel, name):
    """That leaves out `programs`, because this driver cannot repeat a build that has failed."""
    intel.direct(program(name))


def test_intels_driver_is_described_as_one_of_opencl_3_0(intel):
    changed, lost = compare(intel)
    languages = changed.pop("CL_DEVICE_OPENCL_C_ALL_VERSIONS")
    assert re.findall(r"0x\w+", languages) == ["0xc00000", "0x402000", "0x401000", "0x400000"]
    assert changed == {
        "CL_PLATFORM_VERSION": "OpenCL 3.0 LINUX",
        "CL_PLATFORM_NUMERIC_VERSION": "0xc00000",
        "CL_DEVICE_VERSION": "OpenCL 3.0 (Build 0)",
        "CL_DEVICE_NUMERIC_VERSION": "0xc00000",
        "CL_DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
    }
    assert lost == {
        "cl_intel_concurrent_dispatch",
        "cl_intel_device_partition_by_names",
        "cl_intel_exec_by_local_thread",
        "cl_intel_unified_shared_memory",
        "cl_khr_command_buffer",
        "cl_khr_command_buffer_mutable_dispatch",
        "cl_khr_suggested_local_work_size",
    }


def test_every_loader_lists_the_platform_once(intel):
    """PyOpenCL's loader follows both of the variables that `exec` sets. Intel's is Khronos's."""
    (wheel,) = (ROOT / "build/applications").glob("lib/*/site-packages/pyopencl/.libs/libOpenCL*")
    own = next(Path("/usr/lib").glob("*/libOpenCL.so.1"))
    loaders, path = [own, wheel, INTEL / "lib/libOpenCL.so.1"], INTEL / "lib"
    done = intel.served(BUILD / "bin/icd-loaders", *loaders, env={"LD_LIBRARY_PATH": path})
    assert done.stdout.split() == 6 * ["1"]


@pytest.fixture(scope="module")
def posing(tmp_path_factory):
    library = BUILD / "lib/libposing-driver.so"
    settings = (
        f"driver_env=LD_PRELOAD={library}",
        f"sandbox_read={library}",
        "driver=libpocl.so.2",
    )
    with Daemon(tmp_path_factory.mktemp("posing"), *settings) as daemon:
        yield daemon


@pytest.mark.parametrize("transport", ["ring", "tcp"])
@pytest.mark.parametrize("name", ["memory", "host_memory"])
def test_host_memory_is_a_copy_on_a_separate_gpu(posing, transport, name):
    done = posing.client(transport).clserve("exec", "--", program(name))
    assert "OK ]" in done.stdout and "in_place" not in done.stdout


def test_a_vendors_queries_and_extensions_are_passed_on(posing):
    script = """
import pyopencl
device = pyopencl.get_platforms()[0].get_devices()[0]
print(device.version, device.opencl_c_version, device.extensions, sep="\\n")
print(device.global_free_memory_amd[0] > device.global_free_memory_amd[0])
"""
    assert posing.client().clserve("exec", sys.executable, "-c", script).stdout.splitlines() == [
        "OpenCL 1.2 posing",
        "OpenCL C 1.2 posing",
        "cl_amd_device_attribute_query cl_new_builtins",
        "True",
    ]
