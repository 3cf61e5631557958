"""Runs kernels and built-in operations over the blocks of Dask arrays.

Each worker talks to its own daemon, which it finds as any client does, or through `Daemons`. A task
holds source text and arguments, and never an address or a token. Scheduling is Dask's.
"""

from __future__ import annotations

import functools
import os
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, Unpack

import dask.array as da
import numpy as np
from dask.base import tokenize
from distributed import Reschedule, WorkerPlugin, get_worker
from numpy.typing import DTypeLike

from . import _operations
from ._arrays import Array
from ._dtypes import Host
from ._errors import ArgumentError, DisconnectedError, Error, InvalidError, UnreachableError
from ._programs import BuildOptions, Program
from ._session import Session, connect

__all__ = ["Daemon", "Daemons", "Extent", "Kernel", "Zeros", "map_blocks", "session"]

T = TypeVar("T")

_PROGRAMS_KEPT = 64
_LOSSES_PER_TASK = 3
_RECONNECT_PAUSE = 0.2


@dataclass(frozen=True)
class Daemon:
    """How a worker reaches its daemon. None leaves it to the worker's environment."""

    url: str | None = None
    device: str | int | None = None
    token_file: str | None = None
    """A path on the worker's machine, so that the token itself never travels."""
    timeout: float | None = None
    patience: float = 60
    """Seconds for which a task waits for a daemon that was lost to come back."""


class _Link:
    """One worker's session and builds, which its threads share."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.lock = threading.RLock()
        self.current: Session | None = None
        self.programs: OrderedDict[str, Program] = OrderedDict()
        self.losses: Counter[object] = Counter()
        self.deadline = 0.0

    def session(self) -> Session:
        with self.lock:
            if self.current is not None:
                try:
                    self.current.ping()
                    return self.current
                except Error:
                    self.drop()
                    self.deadline = time.monotonic() + self.daemon.patience
            while self.current is None:
                try:
                    self.current = connect(
                        self.daemon.url,
                        device=self.daemon.device,
                        token_file=self.daemon.token_file,
                        timeout=self.daemon.timeout,
                    )
                except (UnreachableError, DisconnectedError):
                    # Only a daemon that once answered is waited for: a wrong URL fails at once.
                    if time.monotonic() >= self.deadline:
                        raise
                    time.sleep(_RECONNECT_PAUSE)
            return self.current

    def drop(self) -> None:
        """Tasks that still use the session keep it, and learn the true cause of its end."""
        with self.lock:
            self.current = None
            self.programs.clear()

    def build(self, gpu: Session, key: str, source: str | Path, options: BuildOptions) -> Program:
        with self.lock:
            if gpu is not self.current:
                return gpu.build(source, **options)
            if key not in self.programs:
                self.programs[key] = gpu.build(source, **options)
            self.programs.move_to_end(key)
            if len(self.programs) > _PROGRAMS_KEPT:
                self.programs.popitem(last=False)
            return self.programs[key]


# By worker, since several may share a process. None stands for Dask's local schedulers.
_links: dict[object, _Link] = {}
os.register_at_fork(after_in_child=_links.clear)


def _worker() -> Any:
    try:
        return get_worker()
    except ValueError:
        return None


def _link(worker: Any) -> _Link:
    return _links.setdefault(None if worker is None else worker.id, _Link(Daemon()))


def session() -> Session:
    """The session of the worker that runs this task, for tasks of your own. Do not close it."""
    return _link(_worker()).session()


class Daemons(WorkerPlugin):
    """Gives workers their daemons: client.register_plugin(Daemons({"a": Daemon(url), ...})).

    Keys are workers' names or addresses. Other workers get `default`.
    """

    name = "clserve"

    def __init__(
        self, by_worker: Mapping[Any, Daemon | str] | None = None, default: Daemon | None = None
    ) -> None:
        self.by_worker = {
            key: Daemon(daemon) if isinstance(daemon, str) else daemon
            for key, daemon in (by_worker or {}).items()
        }
        self.default = default or Daemon()

    def setup(self, worker: Any) -> None:
        daemon = self.by_worker.get(worker.name) or self.by_worker.get(worker.address)
        _links[worker.id] = _Link(daemon or self.default)

    def teardown(self, worker: Any) -> None:
        _links.pop(worker.id, None)


def _on_device(work: Callable[[_Link, Session], T]) -> T:
    """Hands a task whose daemon went away back to the scheduler. Its inputs are still whole."""
    worker = _worker()
    link = _link(worker)
    gpu = link.session()
    try:
        return work(link, gpu)
    except DisconnectedError:
        if worker is None:
            raise
        task = worker.get_current_task()
        link.losses[task] += 1
        if link.losses[task] > _LOSSES_PER_TASK:
            del link.losses[task]
            raise
        raise Reschedule from None


@dataclass(frozen=True)
class Zeros:
    """A kernel's argument: a new array of the block's shape. Default dtype: the first input's."""

    dtype: DTypeLike | None = None


@dataclass(frozen=True)
class Extent:
    """An argument or a global size: the block's size along an axis, overlap included."""

    axis: int


@dataclass(frozen=True)
class _Block:
    """Stands in a task for the block of one Dask array."""

    index: int


def _split(values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The Dask arrays among the arguments, and the arguments with stand-ins for them."""
    arrays: list[Any] = []
    rest = []
    for value in values:
        if isinstance(value, Array):
            raise ArgumentError("a device array cannot travel to a worker; pass array.get()")
        if isinstance(value, da.Array):
            arrays.append(value)
            value = _Block(len(arrays) - 1)
        rest.append(value)
    if not arrays:
        raise ArgumentError("at least one argument must be a Dask array")
    return arrays, rest


def _map(
    task: Callable[..., Host], arrays: list[Any], depth: Any, boundary: Any, **options: Any
) -> da.Array:
    library: Any = da  # Dask's functions have no annotations
    options["meta"] = np.empty((0,) * max(array.ndim for array in arrays), options["dtype"])
    if len(arrays) > 1:
        arrays = list(library.broadcast_arrays(*arrays))
    result: da.Array
    if depth is None:
        result = library.map_blocks(task, *arrays, **options)
    else:
        result = library.map_overlap(task, *arrays, depth=depth, boundary=boundary, **options)
    return result


class Kernel:
    """A kernel to run on each block. Call it like any kernel, and get a Dask array.

    Dask arrays become their blocks, and must have one shape. NumPy arrays go whole to each task.
    `Zeros` and `Extent` stand for what depends on the block. Inputs are never changed.

    result       The position or name of the array to return. Default: the first `Zeros`, else the
                 first Dask array.
    depth        Elements of overlap for a stencil, and
    boundary     what lies beyond the edges, both as in dask.array.map_overlap.
    global_size  Ints and Extents, dimension 0 first. Default: the first array's elements.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        name: str,
        *,
        result: int | str | None = None,
        depth: Any = None,
        boundary: Any = "none",
        global_size: Sequence[int | Extent] | int | Extent | None = None,
        local_size: Sequence[int] | int | None = None,
        **options: Unpack[BuildOptions],
    ) -> None:
        self._source = source if isinstance(source, str) else Path(source).read_text("utf-8")
        self._name, self._result, self._options = name, result, options
        self._depth, self._boundary = depth, boundary
        self._global_size = [global_size] if isinstance(global_size, int | Extent) else global_size
        self._local_size = local_size
        self._key = tokenize(self._source, options)

    def __call__(self, /, *args: Any, **named: Any) -> da.Array:
        arrays, values = _split([*args, *named.values()])
        if any(array.ndim and array.shape != arrays[0].shape for array in arrays[1:]):
            shapes = " and ".join(str(array.shape) for array in arrays)
            raise ArgumentError(f"the Dask arrays must have one shape, and have {shapes}")
        result = self._find_result([*range(len(args)), *named], values)
        chosen = values[result]
        dtype = arrays[chosen.index].dtype if isinstance(chosen, _Block) else chosen.dtype
        dtype = np.dtype(arrays[0].dtype if dtype is None else dtype).newbyteorder("=")
        task = _Task(self._name, functools.partial(self._run, values, list(named), result))
        return _map(task, arrays, self._depth, self._boundary, dtype=dtype)

    def _find_result(self, keys: list[int | str], values: list[Any]) -> int:
        arrays = [i for i, value in enumerate(values) if isinstance(value, Zeros)]
        arrays += [i for i, value in enumerate(values) if isinstance(value, _Block)]
        for i in arrays:
            if self._result in (None, keys[i]):
                return i
        raise InvalidError(
            f"result={self._result!r} is no Dask array or Zeros of this call; those are "
            f"{[keys[i] for i in arrays]}"
        )

    def _run(
        self,
        values: list[Any],
        names: list[str],
        result: int,
        blocks: Sequence[Host],
        link: _Link,
        gpu: Session,
    ) -> Host:
        def resolve(value: Any) -> Any:
            if isinstance(value, _Block):
                return gpu.asarray(blocks[value.index])
            if isinstance(value, Zeros):
                dtype = blocks[0].dtype if value.dtype is None else value.dtype
                return gpu.zeros(blocks[0].shape, dtype)
            return blocks[0].shape[value.axis] if isinstance(value, Extent) else value

        kernel = link.build(gpu, self._key, self._source, self._options)[self._name]
        args = [resolve(value) for value in values]
        output: Array = args[result]
        count = len(args) - len(names)
        args = list(kernel._bind(tuple(args[:count]), dict(zip(names, args[count:], strict=True))))
        for i, parameter in enumerate(kernel.parameters):
            if parameter.is_array and isinstance(args[i], np.ndarray):
                args[i] = gpu.asarray(args[i])  # or the kernel could write into the graph's copy
        size = self._global_size and [resolve(size) for size in self._global_size]
        kernel(*args, global_size=size, local_size=self._local_size)
        return output.get()


class _Task:
    """What Dask calls with a task's blocks. The name is for its keys and its dashboard."""

    def __init__(self, name: str, work: Callable[[Sequence[Host], _Link, Session], Host]) -> None:
        self.__name__ = name
        self._work = work

    def __call__(self, *blocks: Host) -> Host:
        return _on_device(functools.partial(self._work, blocks))


def _apply(
    function: str | Callable[..., Array],
    values: list[Any],
    settings: dict[str, Any],
    dtype: np.dtype[Any],
    same_shape: bool,
    blocks: Sequence[Host],
    link: _Link,
    gpu: Session,
) -> Host:
    args = [gpu.asarray(blocks[v.index]) if isinstance(v, _Block) else v for v in values]
    run = functools.partial(gpu.op, function) if isinstance(function, str) else function
    result = np.asarray(run(*args, **settings))
    if result.dtype != dtype:
        raise ArgumentError(f"a block came out as {result.dtype}, not {dtype}; give `dtype`")
    if same_shape and result.shape != blocks[0].shape:
        raise ArgumentError(
            f"a block of {blocks[0].shape} came out as {result.shape}; give `chunks` or `drop_axis`"
        )
    return result


def _infer_dtype(function: Any, arrays: list[Any], values: list[Any], settings: Any) -> Any:
    """Asks NumPy, since the machine that makes the graph need not have a daemon."""
    samples = [np.ones((1,) * array.ndim, array.dtype) for array in arrays]
    try:
        if isinstance(function, str):
            function = getattr(np, function, None) or getattr(np.fft, function)
        with np.errstate(all="ignore"):
            args = [samples[v.index] if isinstance(v, _Block) else v for v in values]
            return function(*args, **settings).dtype
    except Exception as error:
        raise ArgumentError(f"give `dtype`, since NumPy cannot work it out: {error}") from error


def map_blocks(
    function: str | Callable[..., Array],
    /,
    *args: Any,
    dtype: DTypeLike | None = None,
    depth: Any = None,
    boundary: Any = "none",
    chunks: Any = None,
    drop_axis: Any = None,
    new_axis: Any = None,
    **settings: Any,
) -> da.Array:
    """Runs a built-in operation by name, or a function of device arrays, on each block.

    Dask arrays are broadcast together, and their blocks uploaded. Other arguments and `settings`
    are passed on. `depth` and `boundary` are those of dask.array.map_overlap, and the other
    keywords those of dask.array.map_blocks.
    """
    arrays, values = _split(args)
    if isinstance(function, str):
        if function not in _operations.table():
            raise ArgumentError(f"there is no built-in operation {function}; see dir(clserve.ops)")
        if dtype is not None and any(
            s[0] == "dtype" for s in _operations.table()[function].settings
        ):
            settings["dtype"] = dtype
    if dtype is None:
        dtype = _infer_dtype(function, arrays, values, settings)
    reshapes = {"chunks": chunks, "drop_axis": drop_axis, "new_axis": new_axis}
    reshapes = {key: value for key, value in reshapes.items() if value is not None}
    name = function if isinstance(function, str) else getattr(function, "__name__", "clserve")
    work = functools.partial(_apply, function, values, settings, np.dtype(dtype), not reshapes)
    return _map(_Task(name.strip("<>"), work), arrays, depth, boundary, dtype=dtype, **reshapes)
