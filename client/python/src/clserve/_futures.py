"""Futures, for work that runs while the caller goes on, and the queues that order it."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable, Generator, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from . import _native
from ._errors import ArgumentError, CancelledError, Error, InvalidError, TimeoutError
from ._threads import call_when_done, interruptible

if TYPE_CHECKING:
    from ._native import Order
    from ._session import Session

T = TypeVar("T")


class Times(NamedTuple):
    """Nanoseconds on the device's clock."""

    queued: int
    submitted: int
    started: int
    ended: int


class Future(Generic[T]):
    """Work that has been sent. It can be awaited. Dropping it leaves the work running."""

    __slots__ = ("_event", "_session", "_succeeded", "_value")

    def __init__(self, session: Session, event: _native.Handle, value: T) -> None:
        self._session = session
        self._event = event
        self._value = value
        self._succeeded = False

    def done(self) -> bool:
        """Whether the work has succeeded or failed. Never blocks."""
        return self._succeeded or _native.event_is_done(self._event)

    def result(self, timeout: float | None = None) -> T:
        """Waits. TimeoutError after `timeout` seconds, like Ctrl-C, leaves the work running."""
        if not self._succeeded:
            _native.event_wait(self._event, -1 if timeout is None else max(timeout, 0))
            self._succeeded = True
        return self._value

    def _wait(self) -> T:
        """For a call that waits by itself, where Ctrl-C drops the work that has not begun."""
        _native.event_wait(self._event, -1, True)
        return self._value

    def _wait_sent(self) -> None:
        """The same for a write, which over a link is complete once its bytes have been taken."""
        _native.event_wait_sent(self._event)

    def times(self) -> Times:
        """Waits for work on a queue made with timed=True, and says when it ran."""
        self.result()
        return Times(*_native.event_times(self._event))

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Calls back once when the work is done, on a thread that all callbacks share."""
        try:
            call_when_done(self._event, lambda: callback(self))
        except Error:
            if not self.done():
                raise
            callback(self)

    def as_concurrent(self) -> concurrent.futures.Future[T]:
        """The same work as a standard future, for concurrent.futures.wait and as_completed."""
        standard: concurrent.futures.Future[T] = concurrent.futures.Future()
        standard.set_running_or_notify_cancel()

        def settle(done: Future[T]) -> None:
            try:
                standard.set_result(done.result())
            except Exception as error:
                standard.set_exception(error)

        self.add_done_callback(settle)
        return standard

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # slow to import, and loaded by now

        return asyncio.wrap_future(self.as_concurrent()).__await__()


After = Future[Any] | Iterable[Future[Any]]
entered_queues: ContextVar[tuple[Queue, ...]] = ContextVar("clserve_queues", default=())


def listed(after: After) -> list[Future[Any]]:
    return [after] if isinstance(after, Future) else list(after)


def _events(after: After) -> tuple[_native.Handle, ...]:
    futures = listed(after)
    if not all(isinstance(future, Future) for future in futures):
        raise ArgumentError("`after` takes clserve futures")
    return tuple(future._event for future in futures)


def order(session: Session, after: After = ()) -> Order:
    """Where the next work goes: on the innermost entered queue of its session, after futures."""
    for queue in reversed(entered_queues.get()):
        if queue._session is session:
            return queue._handle, _events(after)
    return (None, _events(after)) if after else None


def barrier(session: Session, place: Order) -> Future[None]:
    return Future(session, _native.queue_barrier(session._handle, place), None)


def finish(session: Session, place: Order) -> None:
    """A finish takes the queue's failure, so one that Ctrl-C cut short is left for the next."""
    queue = place[0] if place else None
    ends = session._unheard_finishes.pop(queue, [])
    ends.append(Future(session, _native.queue_finish(session._handle, place), None))
    try:
        ends[-1]._wait()
    except (TimeoutError, CancelledError):
        raise
    except Error:
        pass  # an earlier failure comes first
    except BaseException:
        session._unheard_finishes[queue] = ends
        raise
    for end in ends:
        end._wait()


class Queue:
    """A further in-order queue. Inside `with queue:`, this thread's or task's work goes to it.

    Work on different queues may overlap, except that work on one array keeps the program's order.
    """

    def __init__(self, session: Session, timed: bool) -> None:
        self._session = session
        self._handle = interruptible(_native.queue_create, session._handle, timed)
        if session._ordering.before_queues is None:
            session._ordering.before_queues = _native.queue_barrier(session._handle, None)

    def __enter__(self) -> Self:
        entered_queues.set((*entered_queues.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        entered_queues.set(entered_queues.get()[:-1])

    def barrier(self, after: After = ()) -> Future[None]:
        """Session.barrier for this queue."""
        return barrier(self._session, (self._handle, _events(after)))

    def finish(self) -> None:
        """Session.finish for this queue."""
        finish(self._session, (self._handle, ()))


class Timer:
    """Times the work that is asked for inside `with`, on the daemon's machine."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._stamps: list[Future[None]] = []

    def _stamp(self) -> Future[None]:
        session = self._session
        return Future(session, _native.queue_timestamp(session._handle, order(session)), None)

    def __enter__(self) -> Self:
        self._stamps = [self._stamp()]
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            self._stamps.append(self._stamp())

    @property
    def seconds(self) -> float:
        """Waits for that work. The time runs from the end of earlier work to the end of this."""
        if len(self._stamps) != 2:
            raise InvalidError("a timer has a time once its `with` block has run to its end")
        start, end = (stamp.times().ended for stamp in self._stamps)
        return (end - start) / 1e9
