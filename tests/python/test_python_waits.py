"""Futures, asyncio, threads, Ctrl-C, forks, and sessions that end."""

import asyncio
import concurrent.futures
import os
import weakref

import clserve
import numpy as np
import pytest
from clserve import _ordering
from harness import wait_until
from python_support import KERNELS, PACKAGE, script


@pytest.fixture
def stuck(daemon):
    """A session whose default queue is held up, and the future of the kernel that holds it."""
    with clserve.connect(daemon.url) as gpu:
        flag = gpu.zeros(1, "i4")
        yield gpu, flag, gpu.build(KERNELS).spin.submit(flag)


def test_futures_order_work_across_queues(gpu, program):
    a, timed, other = gpu.zeros(1 << 20, "f4"), gpu.queue(timed=True), gpu.queue()
    with other:
        written = a.set_async(np.ones(1 << 20, "f4"))
    with timed:
        launch = program.scale.submit(a, 3, after=[written])
    read = a.get_async(after=[launch])
    done, _ = concurrent.futures.wait([read.as_concurrent(), launch.as_concurrent()])
    assert len(done) == 2
    assert read.done()
    assert (read.result() == 3).all()
    assert 0 < launch.times().started <= launch.times().ended
    with pytest.raises(ValueError, match="TIMED"):
        written.times()
    other.finish()


def test_asyncio(connect):
    async def one(gpu, program, k):
        a = gpu.zeros(100_000, "f4")
        await a.set_async(np.ones(100_000, "f4"))
        await program.scale.submit(a, k)
        return set(await a.get_async())

    async def main():
        with connect() as gpu:
            program = gpu.build(KERNELS)
            return await asyncio.gather(*(one(gpu, program, k) for k in range(20)))

    assert asyncio.run(main()) == [{k} for k in range(20)]


def test_the_event_loop_runs_during_a_wait(stuck):
    gpu, _, running = stuck

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(running, 0.1)
        asyncio.get_running_loop().call_later(0.05, gpu.close)
        with pytest.raises(clserve.CancelledError):
            await running

    asyncio.run(main())


def test_threads_share_a_session(gpu, program):
    def work(k):
        for _ in range(20):
            a = gpu.asarray(np.full(30_000, k, "f4"))
            program.scale(a, 2)
            assert (a.get() == 2 * k).all()

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_a_wait_releases_the_gil_and_close_ends_it(stuck):
    gpu, flag, running = stuck
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(wait) for wait in (running.result, flag.get, gpu.finish)]
        with pytest.raises(TimeoutError, match="unfinished"):
            running.result(0.2)
        gpu.ping()
        assert not any(wait.done() for wait in [*waits, running])
        gpu.close()
        assert [type(wait.exception()) for wait in waits] == [clserve.CancelledError] * 3
    with pytest.raises(clserve.CancelledError, match="closed"):
        flag.get()


def test_an_abandoned_transfer_keeps_its_memory(stuck):
    gpu, flag, _ = stuck
    out = np.empty(1, "i4")
    alive = weakref.ref(out)
    flag.get_async(out)
    del out
    assert alive() is not None
    gpu.close()
    assert alive() is None


def test_a_finished_transfer_gives_its_memory_back(gpu):
    x = np.arange(1 << 20)
    a, alive = gpu.zeros(x.shape, x.dtype), weakref.ref(x)
    a.set_async(x)
    del x
    assert a[-1].item() == (1 << 20) - 1
    assert alive() is None


@pytest.mark.parametrize("wait", ["running.result()", "flag.get()", "gpu.finish()", "spin(flag)"])
def test_ctrl_c_interrupts_a_wait(daemon, wait):
    text = f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gpu = clserve.connect()
        spin, flag = gpu.build(KERNELS).spin, gpu.zeros(1, "i4")
        running = spin.submit(flag)
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            {wait}
        except KeyboardInterrupt:
            gpu.ping()
            print("interrupted", running.done())
    """
    done = daemon.client().run(*script(text), env=PACKAGE, timeout=100)
    assert (done.stdout, done.stderr) == ("interrupted False\n", "")


def test_ctrl_c_interrupts_the_wait_for_a_turn(start_daemon):
    text = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with clserve.connect():
            try:
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                clserve.connect()
            except KeyboardInterrupt:
                print("interrupted")
        with clserve.connect(wait=100) as gpu:  # the abandoned session has made way
            print(gpu.asarray(7).item())
    """
    busy = start_daemon("sessions_per_user=1", "spares=0")
    assert busy.client().run(*script(text), env=PACKAGE).stdout == "interrupted\n7\n"


def test_a_session_inherited_across_a_fork_raises(client):
    text = """
        import os, sys
        gpu = clserve.connect()
        a, shared, program = gpu.asarray([1, 2], "f4"), gpu.shared(4), gpu.build(KERNELS)
        a.get_async().as_concurrent().result()
        pending = a.get_async()
        if not os.fork():
            for call in (a.get, gpu.ping, pending.result, lambda: program.scale(a, 2), a.copy):
                try:
                    call()
                except clserve.Error as error:
                    print("fork" in str(error))
            with clserve.connect() as own:
                print(own.asarray([3]).get_async().as_concurrent().result())
            sys.exit()
        print(os.wait()[1], a.get())
    """
    done = client.run(*script(text), env=PACKAGE, timeout=100)
    assert done.stdout == "True\n" * 5 + "[3]\n0 [1. 2.]\n"


def test_the_sessions_timeout_ends_an_endless_kernel(daemon, program):
    program.spin(np.ones(1, "i4"))  # compiles it
    with clserve.connect(daemon.url, timeout=5) as gpu:
        with pytest.raises(TimeoutError, match="ended the session"):
            gpu.build(KERNELS).spin(gpu.zeros(1, "i4"))
        with pytest.raises(clserve.Error):
            gpu.ping()


def test_a_crash_names_its_cause_and_spares_other_sessions(daemon, gpu):
    a = gpu.asarray([1, 2])
    with clserve.connect(daemon.url) as doomed, pytest.raises(clserve.CrashedError, match="crash"):
        doomed.build(KERNELS).crash(doomed.zeros(1, "i4"), 1 << 44)
    assert a.tolist() == [1, 2]


def test_each_way_of_not_connecting_has_its_exception(daemon, tmp_path):
    tcp, path = f"tcp://127.0.0.1:{daemon.port}", tmp_path / "token"
    with pytest.raises(ConnectionError, match="no daemon"):
        clserve.connect(f"unix://{daemon.sockets}/absent")
    with pytest.raises(PermissionError, match="token"):
        clserve.connect(tcp, token="wrong")
    with pytest.raises(clserve.Error) as caught:
        clserve.connect(daemon.url, device="no such card")
    assert caught.value.code == "no_device"
    with pytest.raises(TypeError, match="unknown option 'devise'"):
        clserve.connect(daemon.url, devise=0)
    path.write_text(daemon.token() + "\n")
    with clserve.connect(tcp, token_file=path) as gpu:
        assert gpu.transport == "tcp"
        assert gpu.device in clserve.devices(daemon.url)


def test_a_lost_daemon_fails_the_next_wait(start_daemon):
    own = start_daemon("spares=0")
    with clserve.connect(own.url) as gpu:
        a = gpu.zeros(4)
        own.kill()
        with pytest.raises(clserve.DisconnectedError):
            wait_until(lambda: a.get() is None, "the loss")


def test_closing_and_dropping_leave_no_descriptor(daemon):
    def descriptors():
        links = (f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd"))
        return {os.readlink(link) for link in links if os.path.exists(link)}

    before = descriptors()
    with clserve.connect(daemon.url) as closed:
        left = closed.zeros(4)
    assert descriptors() <= before
    left = clserve.connect(daemon.url).asarray([5])
    assert left.item() == 5
    del left
    assert descriptors() <= before


def test_a_transfer_is_compared_only_with_downloads_near_it(stuck, monkeypatch):
    gpu, *_ = stuck
    compared = []
    monkeypatch.setattr(_ordering, "overlap", lambda a, b: compared.append(b))
    source = gpu.zeros(4, "i4")
    rows = np.zeros((400, 4), "i4")
    for row in rows[::2]:
        source.get_async(row)
    for row in rows[1::2]:
        source.set_async(row)
    assert 0 < len(compared) <= len(rows)


def test_every_download_into_a_host_array_is_found(monkeypatch):
    chance, memory, finished = np.random.default_rng(0), np.zeros((12, 12), "i2"), set()
    monkeypatch.setattr(_ordering._native, "event_is_done", finished.__contains__)

    def some_part():
        ranges = [slice(*sorted(chance.integers(0, 13, 2))) for _ in range(2)]
        steps = [slice(None, None, chance.choice([1, 1, 2, -1, -3])) for _ in range(2)]
        return memory[tuple(ranges)][tuple(steps)]

    downloads, parts = _ordering.Downloads(), []
    for event in range(400):
        parts.append(some_part())
        downloads.add(event, parts[-1])
        finished.update(range(event - chance.integers(0, 30)))
        wanted = some_part()
        overlapping = {i for i, part in enumerate(parts) if np.shares_memory(part, wanted)}
        assert set(downloads.into(wanted)) == overlapping - finished
