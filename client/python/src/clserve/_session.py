"""Sessions: a connection to a daemon, and everything that is made in one."""

from __future__ import annotations

import codecs
import math
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _futures, _native, _operations, _primitives, _programs
from ._arrays import Array, Ragged, layout
from ._check import Finding
from ._connect import Device, Options, Settings
from ._dtypes import DType, Host, Shape
from ._errors import ArgumentError, CheckError, InvalidError
from ._futures import After, Future, Queue, Timer, order
from ._images import Addressing, Image, Sampler
from ._ordering import Ordering
from ._programs import BuildOptions, Program
from ._threads import after_fork, interruptible

if TYPE_CHECKING:
    from ._random import Generator

Printer = Callable[[str], object]

# Every session of this process, oldest first, and the one that default_session has opened.
_sessions: list[weakref.ref[Session]] = []
_implicit: list[Session] = []
_connecting = threading.Lock()
after_fork(_sessions.clear)


def decoding(on_print: Printer | None) -> Callable[[bytes], object]:
    """Kernels print bytes, which may arrive cut in the middle of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    write = on_print or (lambda text: sys.stdout.write(text))
    return lambda data: write(decoder.decode(data))


class Session:
    """A connection with a device of its own. Threads may share it. `connect` makes one.

    It ends at `close`, at the end of a `with` block, or when nothing made in it is left.
    """

    def __init__(self, handle: _native.Session) -> None:
        self._handle = handle
        self._checking = False
        self._findings_seen = 0
        self._named = False
        self._ordering = Ordering()
        self._unheard_finishes: dict[_native.Handle | None, list[Future[None]]] = {}
        fields, transport, self._loss = _native.session_describe(handle)
        self.device = Device(*fields)
        self.transport = transport
        """Either "ring", "unix", "tcp", "tls" or "ssh"."""
        self.closed = False
        _sessions.append(weakref.ref(self, _sessions.remove))

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"over {self.transport}"
        return f"<clserve.{type(self).__name__} on {self.device.name}, {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a clserve session cannot be pickled; connect where it is needed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        try:
            if kind is None and not self.closed and self._checking:
                self._check(self._findings_seen)
        finally:
            self.close()

    def __del__(self, close: Callable[[_native.Session], None] = _native.session_close) -> None:
        # `close` is bound early, since the module may be gone when Python exits.
        if hasattr(self, "_handle"):
            close(self._handle)

    def close(self) -> None:
        """Abandons unfinished work, stops kernels and frees the device's memory.

        Waits in other threads fail with CancelledError. A named session goes on without us: this
        returns once the daemon has all its work, and raises if some of that will not run.
        """
        was_open, self.closed = not self.closed, True
        try:
            if was_open and self._named:
                interruptible(_native.session_leave, self._handle)
        finally:
            _native.session_close(self._handle)
            self._ordering.close()
            self._unheard_finishes.clear()

    def ping(self) -> None:
        """One round trip, which is answered even while kernels run."""
        interruptible(_native.session_ping, self._handle)

    def zeros(self, shape: Shape, dtype: DTypeLike = float) -> Array:
        return _primitives.allocate(self, *layout(shape, dtype))

    def full(self, shape: Shape, value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        array = self.zeros(shape, np.asarray(value).dtype if dtype is None else dtype)
        array.fill(value)
        return array

    def ones(self, shape: Shape, dtype: DTypeLike = float) -> Array:
        return self.full(shape, 1, dtype)

    def asarray(self, values: ArrayLike | Array, dtype: DTypeLike | None = None) -> Array:
        """Uploads what np.asarray takes, in any order and with any strides.

        An array of this session's is returned as it is. With `dtype`, a NumPy array is cast as
        NumPy casts it, and Python's numbers are refused if they would wrap or lose a fraction.
        """
        if isinstance(values, Array):
            if values.session is not self:
                raise InvalidError("the array is of another session; pass array.get()")
            return values if dtype is None or dtype == values.dtype else values.astype(dtype)
        if isinstance(values, np.ndarray):
            self._ordering.await_downloads(values)
        host = _host(values, dtype)
        array = self.zeros(host.shape, host.dtype)
        _primitives.upload(array, host)
        return array

    def random(self, seed: Any = None) -> Generator:
        """Draws random numbers on the device. The seed is as for numpy.random.default_rng."""
        from ._random import Generator  # which is built on this module

        return Generator(self, seed)

    def ragged(self, rows: Iterable[ArrayLike], dtype: DTypeLike | None = None) -> Ragged:
        """Uploads rows of different lengths as their values and their offsets."""
        given = list(rows)
        parts = [_host(row, dtype) for row in given]
        for i, part in enumerate(parts):
            if not part.ndim:
                raise ArgumentError(f"row {i} is one element, not a row")
        # NumPy calls an empty list float64, which must not decide the dtype.
        typed = [p for p, row in zip(parts, given, strict=True) if len(p) or hasattr(row, "dtype")]
        values = np.concatenate(typed) if typed else np.empty(0, dtype)
        offsets = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        return Ragged(self.asarray(values), self.asarray(offsets))

    def shared(self, shape: Shape, dtype: DTypeLike = float) -> Host:
        """A NumPy array of zeros that a local daemon's device reaches with no copy on the CPU.

        Give it, or a contiguous part of it, to `asarray`, `set` or `get(out=...)`. It stays valid
        after the session. On other connections it is ordinary memory.
        """
        sizes, element = layout(shape, dtype)
        if self.transport != "ring" or min(sizes, default=1) <= 0:
            return np.zeros(sizes, element)
        size = math.prod(sizes) * element.itemsize
        memory: Any = interruptible(_native.shared_create, self._handle, size)
        return np.ndarray(sizes, element, memory)

    def image(self, values: ArrayLike, dims: int = 2, *, normalized: bool = False) -> Image:
        """Uploads `dims` dimensions, and one more of 1, 2 or 4 if it names the channels.

        With `normalized`, kernels see 8-bit and 16-bit integers as floats up to 1.
        """
        return Image(self, values, dims, normalized)

    def sampler(
        self,
        *,
        normalized: bool = False,
        linear: bool = False,
        addressing: Addressing = "clamp_to_edge",
    ) -> Sampler:
        return Sampler(self, normalized, linear, addressing)

    def build(self, source: str | os.PathLike[str], **options: Unpack[BuildOptions]) -> Program:
        """Builds OpenCL C from a str, or from the file at a Path. Its includes are read here."""
        return _programs.build(self, source, options)

    def op(self, name: str, /, *inputs: Any, out: Array | None = None, **settings: Any) -> Array:
        """Runs a built-in operation, also one that has no input on the device."""
        return _operations.run_in(self, name, inputs, out, settings)

    def queue(self, *, timed: bool = False) -> Queue:
        """A further queue. With `timed`, its futures have times."""
        return Queue(self, timed)

    def timer(self) -> Timer:
        """After `with session.timer() as timer:`, timer.seconds is how long that work took."""
        return Timer(self)

    def barrier(self, after: After = ()) -> Future[None]:
        """A future for all work so far on the current queue. Later work also waits for `after`."""
        return _futures.barrier(self, order(self, after))

    def finish(self) -> None:
        """Waits for the current queue, and raises its first failure since the last finish."""
        _futures.finish(self, order(self))

    def keep(self, name: str, kept: Array | Program) -> None:
        """Keeps an array or a program in a named session, for its next client."""
        if not isinstance(kept, Array | Program) or kept.session is not self:
            raise ArgumentError("keep takes a name, and an array or a program of this session")
        interruptible(_native.object_keep, kept if isinstance(kept, Array) else kept._handle, name)

    def recall(self, name: str, dtype: DTypeLike | None = None) -> Array:
        """A kept array. For records and dates, give `dtype`."""

        def choose(stored: str) -> DType:
            if dtype is None:
                return _dtypes.from_name(stored)
            element = _dtypes.native(dtype)
            if _dtypes.code_of(element) != _native.dtype_parse(stored):
                raise ArgumentError(f'"{name}" was kept as {stored}, not {element}')
            return element

        return _primitives.described(interruptible(_native.array_recall, self, name, choose))

    def recall_program(self, name: str) -> Program:
        """A kept program."""
        return Program(self, interruptible(_native.program_recall, self._handle, name))

    def forget(self, name: str) -> None:
        """Stops keeping it. It is freed once no object refers to it."""
        interruptible(_native.object_forget, self._handle, name)

    def findings(self) -> list[Finding]:
        """In check mode: waits for the default queue, and lists the faults so far."""
        if not self._checking:
            raise InvalidError("the session is not on the checker; connect with check=True")
        _futures.barrier(self, None).result()
        found, sampled = _native.check_findings(self._handle)
        if sampled:
            warnings.warn(
                f"the checker ran only the first and last work-group of {sampled} large launches, "
                'so their results are incomplete; connect with check="all" to run them in full',
                stacklevel=2,
            )
        self._findings_seen = len(found)
        return [Finding(*fields) for fields in found]

    def check(self) -> None:
        """Raises CheckError for any findings, as the end of a `with` block does for new ones."""
        self._check(0)

    def _check(self, first: int) -> None:
        if found := self.findings()[first:]:
            error = CheckError("".join(map(str, found)).rstrip())
            error.findings = tuple(found)
            raise error


def _host(values: ArrayLike, dtype: DTypeLike | None) -> Host:
    if dtype is not None and isinstance(values, list | tuple | int | float | complex):
        return _dtypes.convert(values, _dtypes.native(dtype))
    return _dtypes.to_host(values, dtype)


def connect(
    url: str | None = None,
    *,
    name: str | None = None,
    take_over: bool = False,
    check: bool | Literal["all"] = False,
    on_print: Printer | None = None,
    **options: Unpack[Options],
) -> Session:
    """Opens a session. The URL defaults to CLSERVE_URL, your own daemon, or the system's.

    name      Opens or attaches to your session of that name, which outlives its connection.
    take_over Displaces a client that is still working in that session, in place of waiting.
    check     Runs on the checker in place of a device; "all" runs even large launches in full.
    on_print  Gets what kernels print, during waits. Default: sys.stdout.write.
    """
    if take_over and not name:
        raise InvalidError("take_over needs the name of a session")
    flags = _native.CLS_CONNECT_CHECK if check else 0
    flags |= _native.CLS_CONNECT_TAKE_OVER if take_over else 0
    settings = Settings(url, options, name, flags)
    session = Session(interruptible(_native.session_connect, settings.packed, decoding(on_print)))
    session._named = bool(name)
    if session._loss:
        warnings.warn(f"work may be lost: {session._loss}", RuntimeWarning, stacklevel=2)
    session._checking = bool(check) or os.environ.get("CLSERVE_CHECK", "0") not in ("", "0")
    if check == "all":
        interruptible(_native.check_in_full, session._handle)
    return session


def open_sessions() -> list[Session]:
    """Oldest first."""
    return [s for known in _sessions[:] if (s := known()) is not None and not s.closed]


def default_session() -> Session:
    """The newest open session, or else a new one, which then stays open."""
    for known in _sessions[::-1]:
        if (session := known()) is not None and not session.closed:
            return session
    with _connecting:
        if found := open_sessions():
            return found[-1]
        _implicit[:] = [connect()]
        return _implicit[0]


def end_session(name: str, url: str | None = None, **options: Unpack[Options]) -> None:
    """Ends your named session, with its kernels and arrays."""
    interruptible(_native.session_end, Settings(url, options, name).packed)
