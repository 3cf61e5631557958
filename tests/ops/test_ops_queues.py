"""Operations among other work: results in place, failures, memory limits and several queues."""

from concurrent.futures import ThreadPoolExecutor

import clserve
import numpy as np
import pytest

SQUARE = np.random.default_rng(0).standard_normal((90, 90)).astype("float32")


def test_the_result_may_replace_an_input(session):
    a = session.asarray(SQUARE)
    session.op("add", a, a, out=a)
    session.op("transpose", a, out=a)
    session.op("sort", a, out=a)
    assert np.array_equal(a.get(), np.sort(2 * SQUARE.T))


def test_a_product_ignores_what_its_result_held(session):
    a, out = session.asarray(SQUARE), session.full(SQUARE.shape, np.nan, "float32")
    assert np.allclose(session.op("matmul", a, a, out=out).get(), SQUARE @ SQUARE, atol=1e-4)


def test_a_wrong_array_for_the_result_is_left_alone(session):
    out = session.full(3, 7, "float32")
    with pytest.raises(clserve.ArgumentError, match=r"is float32 \[90\], but .* float32 \[3\]"):
        session.op("sum", session.asarray(SQUARE), axis=0, out=out)
    assert out.tolist() == [7, 7, 7]


def test_a_failure_poisons_what_follows_until_it_is_overwritten(own_session):
    with own_session as session:
        a = session.asarray(np.array([1, np.nan, 2], "float32"))
        counts = session.op("histogram", a, bins=2)
        copy = session.op("reshape", counts, shape=2)
        for failed in (counts, copy, counts.cumsum() + 1):
            with pytest.raises(clserve.PoisonedError, match="not finite; set range"):
                failed.get()
        with pytest.raises(clserve.InvalidError, match="histogram: the values run from nan"):
            session.finish()
        assert session.op("histogram", a, bins=2, range=(1, 2), out=counts).tolist() == [1, 1]
        failed.set([3, 4])
        assert failed.tolist() == [3, 4]


def test_scratch_memory_counts_against_the_limit_and_is_given_back(start_daemon):
    daemon = start_daemon("device_memory_per_user=40M")
    with clserve.connect(daemon.url) as session:
        a = session.asarray(np.arange(2**22, dtype="float32").reshape(2048, 2048))
        other = session.zeros(2**22, "float32")
        session.op("transpose", a, out=a)
        with pytest.raises(clserve.OutOfMemoryError, match="were asked for"):
            session.finish()
        a.set(np.arange(2**22, dtype="float32").reshape(2048, 2048))
        del other
        session.op("transpose", a, out=a)
        assert a[1].get()[2] == 2 * 2048 + 1
        assert session.zeros(2**22, "float32").size == 2**22


def test_queues_run_operations_side_by_side(session):
    def work(seed):
        numbers = np.random.default_rng(seed).standard_normal(30000).astype("float32")
        with session.queue():
            a = session.asarray(numbers)
            results = [session.op("sort", a) for _ in range(5)]
            return all(np.array_equal(result.get(), np.sort(numbers)) for result in results)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, range(6)))


@pytest.mark.slow
@pytest.mark.parametrize("count", [2**31 + 77, 2**32 + 77])
def test_more_elements_than_32_bits_count(own_session, count):
    session = own_session
    if session.device.memory < 14 * count:
        pytest.skip("the device is too small")
    a = session.ones(count, "uint8")
    a[count - 5] = 9
    a[count - 9] = 0
    total = count + 7
    assert session.op("sum", a).item() == total
    assert session.op("argmax", a).item() == count - 5
    assert session.op("histogram", a, bins=2, range=(0, 10)).tolist() == [count - 1, 1]
    assert session.op("add", a, 1)[count - 6 : count - 3].tolist() == [2, 10, 2]
    assert session.op("cumsum", a)[count - 1].item() == total
    ordered = session.op("sort", a)
    assert (ordered[:2].tolist(), ordered[count - 2 :].tolist()) == ([0, 1], [1, 9])
    del ordered
    assert session.op("argsort", a)[count - 2 :].tolist() == [count - 1, count - 5]
    pair = session.ones(2, "uint8")
    assert session.op("convolve", a, pair)[count - 5 : count - 2].tolist() == [10, 10, 2]

    side = int(count**0.5) + 1
    rows = session.asarray((np.arange(side) % 251).astype("uint8")[:, None])
    square = session.op("add", rows, session.zeros(side, "uint8"))
    turned = session.op("transpose", square)
    assert np.array_equal(turned[side - 1].get(), np.arange(side) % 251)
    assert np.array_equal(session.op("max", turned, axis=0).get(), np.arange(side) % 251)
    assert np.array_equal(
        session.op("matmul", turned, session.ones((side, 1), "uint8"))[side - 1].get(),
        [(np.arange(side) % 251).sum() % 256],
    )
