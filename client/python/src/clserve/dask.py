"""Runs kernels and built-in operations over the blocks of Dask arrays.

Each worker talks to its own daemon, which it finds as any client does, or through `Daemons`. A task
holds source text and arguments, and never an address or a token. Scheduling is Dask's.
"""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import dask.array as da
import numpy as np
from dask.base import is_dask_collection, tokenize
from dask.utils import has_keyword
from numpy.typing import DTypeLike

from . import _operations
from ._arrays import Array
from ._dask_workers import Daemon, Daemons, Link, on_device, session
from ._dtypes import Host
from ._errors import ArgumentError, InvalidError
from ._programs import BuildOptions
from ._session import Session

__all__ = ["Daemon", "Daemons", "Extent", "Kernel", "Zeros", "map_blocks", "session"]
# Tracebacks and pickles then name the classes as users do.
Daemon.__module__ = Daemons.__module__ = __name__

_DASK_OPTIONS = ("chunks", "drop_axis", "new_axis", "name", "token", "meta", "enforce_ndim")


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


@dataclass(frozen=True)
class _Lazy:
    """Stands in a task for a value that Dask computes whole, such as x.max()."""

    index: int


@dataclass(frozen=True)
class _Inputs:
    """What Dask gives one task."""

    blocks: Sequence[Host]
    lazies: Sequence[Any]
    info: Any
    """Dask's block_info."""

    def resolve(self, value: Any, gpu: Session | None = None) -> Any:
        if isinstance(value, _Block):
            block = self.blocks[value.index]
            return block if gpu is None else gpu.asarray(block)
        return self.lazies[value.index] if isinstance(value, _Lazy) else value


class _Arguments:
    """Takes Dask's collections out of a call, and leaves stand-ins for them."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.lazies: list[Any] = []

    def whole(self, value: Any) -> Any:
        if isinstance(value, Array):
            raise ArgumentError("a device array cannot travel to a worker; pass array.get()")
        if not is_dask_collection(value):
            return value
        self.lazies.append(value)
        return _Lazy(len(self.lazies) - 1)

    def by_block(self, values: Sequence[Any]) -> list[Any]:
        dimensions = max((v.ndim for v in values if isinstance(v, da.Array)), default=0)
        rest = []
        for value in values:
            if isinstance(value, da.Array) and (value.ndim or not dimensions):
                self.arrays.append(value)
                rest.append(_Block(len(self.arrays) - 1))
            else:
                rest.append(self.whole(value))
        return rest

    def align(self, splits_single_blocks: bool) -> None:
        """Gives axes of one length the same chunks. Dask itself pairs blocks by their numbers."""
        library: Any = da  # Dask's functions have no annotations
        for axis in range(-max((array.ndim for array in self.arrays), default=0), 0):
            cut = {
                i: array.chunks[axis]
                for i, array in enumerate(self.arrays)
                if array.ndim >= -axis
                and (array.shape[axis] if splits_single_blocks else array.numblocks[axis]) > 1
            }
            if len({sum(chunks) for chunks in cut.values()}) == 1 and len(set(cut.values())) > 1:
                common = library.core.common_blockdim(set(cut.values()))
                for i in cut:
                    self.arrays[i] = self.arrays[i].rechunk({axis: common})

    def map(self, task: _Task, depth: Any, boundary: Any, **options: Any) -> da.Array:
        library: Any = da
        dimensions = max((array.ndim for array in self.arrays), default=0)
        options.setdefault("meta", np.empty((0,) * dimensions, options["dtype"]))
        options["lazies"] = self.lazies
        result: da.Array
        if depth is None:
            result = library.map_blocks(task, *self.arrays, **options)
        else:
            arrays = self.arrays if len(self.arrays) < 2 else library.broadcast_arrays(*self.arrays)
            result = library.map_overlap(task, *arrays, depth=depth, boundary=boundary, **options)
        return result


def _may_be_equal(a: Sequence[float], b: Sequence[float]) -> bool:
    """Dask has NaN for a size that it does not know."""
    return len(a) == len(b) and all(x == y or math.isnan(x + y) for x, y in zip(a, b, strict=True))


def _check_shapes(arrays: Sequence[Any]) -> None:
    if not all(_may_be_equal(array.shape, arrays[0].shape) for array in arrays):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ArgumentError(f"the Dask arrays must have one shape, and have {shapes}")


class Kernel:
    """A kernel to run on each block. Call it like any kernel, and get a Dask array.

    Dask arrays become their blocks, and must have one shape. NumPy arrays and lazy scalars go whole
    to each task.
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
        arguments = _Arguments()
        values, arrays = arguments.by_block([*args, *named.values()]), arguments.arrays
        if not arrays:
            raise ArgumentError("at least one argument must be a Dask array")
        _check_shapes(arrays)
        arguments.align(splits_single_blocks=True)
        result = self._find_result([*range(len(args)), *named], values)
        chosen = values[result]
        dtype = arrays[chosen.index].dtype if isinstance(chosen, _Block) else chosen.dtype
        dtype = np.dtype(arrays[0].dtype if dtype is None else dtype).newbyteorder("=")
        task = _Task(self._name, functools.partial(self._run, values, list(named), result))
        return arguments.map(task, self._depth, self._boundary, dtype=dtype)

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
        inputs: _Inputs,
        link: Link,
        gpu: Session,
    ) -> Host:
        blocks = inputs.blocks
        _check_shapes(blocks)

        def resolve(value: Any) -> Any:
            if isinstance(value, Zeros):
                dtype = blocks[0].dtype if value.dtype is None else value.dtype
                return gpu.zeros(blocks[0].shape, dtype)
            if isinstance(value, Extent):
                return blocks[0].shape[value.axis]
            return inputs.resolve(value, gpu)

        kernel = link.build(gpu, self._key, self._source, self._options)[self._name]
        args = [resolve(value) for value in values]
        output: Array = args[result]
        count = len(args) - len(names)
        args = list(kernel._bind(tuple(args[:count]), dict(zip(names, args[count:], strict=True))))
        for i, parameter in enumerate(kernel.parameters):
            if parameter.is_array and isinstance(args[i], np.ndarray | np.generic):
                args[i] = gpu.asarray(args[i])  # or the kernel could write into the graph's copy
        size = self._global_size and [resolve(size) for size in self._global_size]
        kernel(*args, global_size=size, local_size=self._local_size)
        return output.get()


class _Task:
    """What Dask calls with a task's blocks. The name is for its keys and its dashboard."""

    def __init__(self, name: str, work: Callable[[_Inputs, Link, Session], Host]) -> None:
        self.__name__ = name
        self._work = work

    def __call__(self, *blocks: Host, lazies: Sequence[Any] = (), block_info: Any = None) -> Host:
        return on_device(functools.partial(self._work, _Inputs(blocks, lazies, block_info)))


def _bind(
    function: Any, values: list[Any], settings: dict[str, Any], inputs: _Inputs, gpu: Session | None
) -> tuple[list[Any], dict[str, Any]]:
    """One task's arguments and keywords, with block_id and block_info if the function has them."""
    named = {key: inputs.resolve(value) for key, value in settings.items()}
    has: Any = has_keyword
    if callable(function) and has(function, "block_id"):
        named["block_id"] = inputs.info[None]["chunk-location"]
    if callable(function) and has(function, "block_info"):
        places = {i: v.index for i, v in enumerate(values) if isinstance(v, _Block)}
        known = {i: inputs.info.get(index) for i, index in places.items()}
        named["block_info"] = {**known, None: inputs.info[None]}
    return [inputs.resolve(value, gpu) for value in values], named


def _apply(
    function: str | Callable[..., Array],
    values: list[Any],
    settings: dict[str, Any],
    dtype: np.dtype[Any],
    same_shape: bool,
    inputs: _Inputs,
    link: Link,
    gpu: Session,
) -> Host:
    args, named = _bind(function, values, settings, inputs, gpu)
    run = functools.partial(gpu.op, function) if isinstance(function, str) else function
    result = np.asarray(run(*args, **named))
    if result.dtype != dtype:
        raise ArgumentError(f"a block came out as {result.dtype}, not {dtype}; give `dtype`")
    declared = inputs.info[None]["chunk-shape"]
    if same_shape and not _may_be_equal(result.shape, declared):
        raise ArgumentError(
            f"a block of {declared} came out as {result.shape}; give `chunks` or `drop_axis`"
        )
    return result


def _infer_dtype(function: Any, arguments: _Arguments, values: list[Any], settings: Any) -> Any:
    """Asks NumPy, since the machine that makes the graph need not have a daemon."""
    try:
        blocks, lazies = (
            [np.ones((1,) * array.ndim, array.dtype) for array in arrays]
            for arrays in (arguments.arrays, arguments.lazies)
        )
        first = {"chunk-location": (0,) * max(block.ndim for block in blocks)}
        args, named = _bind(
            function, values, settings, _Inputs(blocks, lazies, {None: first}), None
        )
        if isinstance(function, str):
            function = getattr(np, function, None) or getattr(np.fft, function)
        with np.errstate(all="ignore"):
            return function(*args, **named).dtype
    except Exception as error:
        raise ArgumentError(f"give `dtype`, since NumPy cannot work it out: {error}") from error


def map_blocks(
    function: str | Callable[..., Array],
    /,
    *args: Any,
    dtype: DTypeLike | None = None,
    depth: Any = None,
    boundary: Any = "none",
    **settings: Any,
) -> da.Array:
    """Runs a built-in operation by name, or a function of device arrays, on each block.

    The blocks of Dask arrays are paired as in dask.array.map_blocks, and uploaded. Other arguments
    and `settings` are passed on, after Dask has computed the lazy ones. `depth` and `boundary` are
    those of dask.array.map_overlap. `chunks`, `drop_axis`, `new_axis`, `name`, `token`, `meta` and
    `enforce_ndim` go to Dask.
    """
    options = {
        key: value for key in _DASK_OPTIONS if (value := settings.pop(key, None)) is not None
    }
    arguments = _Arguments()
    values = arguments.by_block(args)
    settings = {key: arguments.whole(value) for key, value in settings.items()}
    if not arguments.arrays and "chunks" not in options:
        raise ArgumentError("at least one argument must be a Dask array, unless `chunks` is given")
    operation = _operations.table().get(function) if isinstance(function, str) else None
    if isinstance(function, str) and operation is None:
        raise ArgumentError(f"there is no built-in operation {function}; see dir(clserve.ops)")
    if operation and dtype is not None and any(s[0] == "dtype" for s in operation.settings):
        settings["dtype"] = dtype
    if dtype is None:
        dtype = getattr(options.get("meta"), "dtype", None)
    if dtype is None:
        dtype = _infer_dtype(function, arguments, values, settings)
    arguments.align(
        splits_single_blocks=operation is not None and operation.family == "elementwise"
    )
    same_shape = not options.keys() & {"chunks", "drop_axis", "new_axis"}
    if same_shape and depth is None and (chunks := _broadcast_chunks(arguments.arrays)):
        options["chunks"] = chunks
    name = function if isinstance(function, str) else getattr(function, "__name__", "clserve")
    work = functools.partial(_apply, function, values, settings, np.dtype(dtype), same_shape)
    return arguments.map(_Task(name.strip("<>"), work), depth, boundary, dtype=dtype, **options)


def _broadcast_chunks(arrays: Sequence[Any]) -> Any:
    """Dask takes an axis from the first array with the most blocks, even one of length 1."""
    chunks = []
    for axis in range(-max(array.ndim for array in arrays), 0):
        cuts = [array.chunks[axis] for array in arrays if array.ndim >= -axis]
        chunks.append(max(cuts, key=lambda cut: (len(cut), cut != (1,))))
    return tuple(chunks)
