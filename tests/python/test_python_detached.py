"""Named sessions and jobs, which outlive their connection."""

import pickle

import clserve
import numpy as np
import pytest
from harness import wait_until
from python_support import ITEM, KERNELS, PACKAGE, assert_same, script


def test_a_named_session_keeps_arrays_and_programs(daemon):
    text = """
        gpu = clserve.connect(name="python")
        gpu.keep("a", gpu.asarray([[1, 2, 3]], "f4"))
        gpu.keep("items", gpu.asarray([(1, 0.5)], "i4,f4"))
        gpu.keep("program", gpu.build(KERNELS))
    """
    daemon.client().run(*script(text), env=PACKAGE)
    with clserve.connect(daemon.url, name="python") as gpu:
        gpu.recall_program("program").scale(gpu.recall("a"), 2, global_size=3)
        assert gpu.recall("items", ITEM).tolist() == [(1, 0.5)]
        with pytest.raises(TypeError, match="kept as float32, not int32"):
            gpu.recall("a", "i4")
        gpu.forget("items")
        shared = gpu.shared(4)
    with clserve.connect(daemon.url, name="python") as gpu:
        assert_same(gpu.recall("a").get(), np.array([[2, 4, 6]], "f4"))
        with pytest.raises(LookupError, match="items"):
            gpu.recall("items")
    assert not shared.any()
    clserve.end_session("python", daemon.url)
    with clserve.connect(daemon.url, name="python") as gpu, pytest.raises(LookupError):
        gpu.recall("a")
    clserve.end_session("python", daemon.url)


def test_a_job_gives_its_results_after_a_restart(start_daemon):
    own = start_daemon("spares=0")
    with clserve.record_job(own.url) as recording:
        program = recording.build(KERNELS)
        a, items = recording.asarray([[1, 2]], "f4"), recording.asarray([(2, 1.5)], ITEM)
        program.scale(a, 4)
        program.weigh(items)
        program.greet(7, global_size=1)
        with pytest.raises(clserve.UnsupportedError):
            a.get()
        recording.keep("a", a)
        recording.keep("items", items)
        recording.keep("when", recording.asarray(np.array(["2020-02-29"], "M8[D]")))
        submitted = recording.submit("from python")
    own.kill()
    own.start()
    job = clserve.open_job(submitted.id, own.url)
    results = job.result()
    assert_same(results["a"], np.array([[4, 8]], "f4"))
    assert_same(results["items"], np.array([(2, 3)], ITEM))
    assert_same(results["when"], np.array(["2020-02-29"], "M8[D]"))
    assert job.printed() == "hello 7\n"
    assert [(j.id, j.name, j.state) for j in clserve.jobs(own.url)] == [
        (job.id, "from python", "done")
    ]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(job)
    job.remove()
    with pytest.raises(LookupError):
        clserve.open_job(job.id, own.url)


def test_a_job_can_be_waited_for_and_cancelled(start_daemon):
    with clserve.record_job(start_daemon("spares=0").url) as recording:
        recording.build(KERNELS).spin(recording.zeros(1, "i4"))
        job = recording.submit()
    wait_until(lambda: job.info().state == "running", "the job's start")
    with pytest.raises(TimeoutError):
        job.result(0.1)
    job.cancel()
    with pytest.raises(clserve.CancelledError):
        job.wait()
