"""Keeps the program's order where work could overtake other work on the same memory."""

from __future__ import annotations

import bisect
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from . import _native
from ._dtypes import Host

if TYPE_CHECKING:
    from ._native import Handle, Order

    # Its lowest address, its number, its event and where it goes.
    Download = tuple[int, int, Handle, Host]

T = TypeVar("T")

# Past this much work, NumPy gives up on telling whether two arrays share an element.
_MAX_OVERLAP_WORK = 100_000


class Uses:
    """The latest work on one array or image, each with its queue. None is the default queue."""

    __slots__ = ("readers", "writer")

    def __init__(self, writer: tuple[Handle | None, Handle] | None) -> None:
        self.writer = writer
        self.readers: dict[Handle | None, Handle] = {}

    def hazards(self, queue: Handle | None, writes: bool) -> list[Handle]:
        earlier = [self.writer] if self.writer else []
        if writes:
            earlier += self.readers.items()
        return [e for other, e in earlier if other is not queue and not _native.event_is_done(e)]


class Tracked:
    """An array or an image. A subclass has the slot."""

    if not TYPE_CHECKING:
        __slots__ = ()
    _uses: Uses

    @property
    def _storage(self) -> Tracked:
        """What stands for all that share its memory."""
        return self


class Ordering:
    """One session's. Work on one queue is in order already, so this sleeps until there are two."""

    def __init__(self) -> None:
        self.before_queues: Handle | None = None
        """The end of the work that was sent while there was one queue."""
        self._lock = threading.RLock()
        self._downloads = Downloads()

    def _uses_of(self, item: Tracked) -> Uses:
        if not hasattr(item, "_uses"):
            item._uses = Uses((None, self.before_queues) if self.before_queues else None)
        return item._uses

    def begin(self, item: Tracked) -> None:
        """For memory that no work has touched yet."""
        if self.before_queues is not None:
            item._uses = Uses(None)

    def send(
        self,
        place: Order,
        reads: Sequence[Tracked],
        writes: Sequence[Tracked],
        enqueue: Callable[[Order], Handle],
    ) -> Handle:
        """Has `enqueue` send its work after whatever other queues do to the same memory."""
        if self.before_queues is None:
            return enqueue(place)
        queue, after = place or (None, ())
        reads, writes = [item._storage for item in reads], [item._storage for item in writes]
        with self._lock:
            waits = [e for item in reads for e in self._uses_of(item).hazards(queue, False)]
            waits += [e for item in writes for e in self._uses_of(item).hazards(queue, True)]
            event = enqueue((queue, (*after, *waits)))
            for item in reads:
                item._uses.readers[queue] = event
            for item in writes:
                item._uses = Uses((queue, event))
        return event

    def send_marked(
        self,
        session: _native.Session,
        place: Order,
        reads: Sequence[Tracked],
        writes: Sequence[Tracked],
        enqueue: Callable[[Order], T],
    ) -> T:
        """The same for work that gives no event, and may give a new array."""
        if self.before_queues is None:
            return enqueue(place)
        results: list[T] = []

        def enqueue_and_mark(at: Order) -> Handle:
            results.append(enqueue(at))
            return _native.queue_barrier(session, (place[0], ()) if place else None)

        end = self.send(place, reads, writes, enqueue_and_mark)
        if isinstance(results[0], Tracked) and not hasattr(results[0]._storage, "_uses"):
            results[0]._uses = Uses((place[0] if place else None, end))
        return results[0]

    def note_download(self, event: Handle, host: Host) -> None:
        with self._lock:
            self._downloads.add(event, host)

    def close(self) -> None:
        self._downloads = Downloads()

    def await_downloads(self, host: Host) -> None:
        """Waits until earlier work has written to the host array, so that it can be read."""
        with self._lock:
            events = self._downloads.into(host)
        for event in events:
            _native.event_wait(event, -1)


class Downloads:
    """Those that may be unfinished, sorted by address so that a search looks only at neighbours."""

    def __init__(self) -> None:
        self._by_age: deque[Download] = deque()
        self._by_address: list[Download] = []
        self._longest = 0
        self._count = 0

    def add(self, event: Handle, host: Host) -> None:
        self._forget_finished()
        start, end = _bounds(host)
        self._count += 1
        self._longest = max(self._longest, end - start)
        download = (start, self._count, event, host)
        bisect.insort(self._by_address, download)
        self._by_age.append(download)

    def into(self, host: Host) -> list[Handle]:
        """The events of those that write to some of the host array."""
        self._forget_finished()
        if not self._by_address:
            return []
        start, end = _bounds(host)
        near = self._by_address[self._place(start - self._longest) : self._place(end)]
        return [event for _, _, event, other in near if overlap(host, other)]

    def _place(self, address: int, number: int = 0) -> int:
        return bisect.bisect_left(self._by_address, (address, number))

    def _forget_finished(self) -> None:
        while self._by_age and _native.event_is_done(self._by_age[0][2]):
            start, number, _, _ = self._by_age.popleft()
            del self._by_address[self._place(start, number)]
            if not self._by_address:
                self._longest = 0


def _bounds(host: Host) -> tuple[int, int]:
    """The address of its lowest byte, and the one after its highest."""
    first: int = host.ctypes.data
    if host.flags.c_contiguous:
        return first, first + host.nbytes
    reaches = [(size - 1) * step for size, step in zip(host.shape, host.strides, strict=True)]
    below, above = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
    return first + below, first + above + host.itemsize


def overlap(a: Host, b: Host) -> bool:
    try:
        return np.shares_memory(a, b, max_work=_MAX_OVERLAP_WORK)  # type: ignore[arg-type, unused-ignore]
    except RuntimeError:
        return True


def is_shared(host: Host) -> bool:
    """Whether it lies in memory from Session.shared, which is there to be read in place."""
    base = host.base
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, _native.Handle)
