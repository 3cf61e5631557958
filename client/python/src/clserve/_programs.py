"""Builds programs, and launches their kernels."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from . import _dtypes, _native, _ordering, _primitives, _records
from ._arguments import Parameter, Upload, native_value, upload_for
from ._arrays import Array
from ._dtypes import DType
from ._errors import ArgumentError, NotFoundError
from ._futures import Future, entered_queues, listed, order
from ._threads import interruptible

if TYPE_CHECKING:
    from ._session import Session

_LAUNCH_OPTIONS = frozenset(["global_size", "local_size", "global_offset", "after"])
_PLAIN = frozenset([int, float, type(None)])


class BuildOptions(TypedDict, total=False):
    """The keywords of Session.build."""

    defines: Mapping[str, object]
    """Macros. A value of None defines the name alone."""
    include_dirs: Sequence[str | os.PathLike[str]]
    options: str
    """For the OpenCL compiler, such as "-cl-fast-relaxed-math"."""


@dataclass(frozen=True)
class Limits:
    """What a kernel may be launched with on its device. Memory is in bytes."""

    max_group_size: int
    max_local_size: tuple[int, int, int]
    required_local_size: tuple[int, int, int] | None
    preferred_multiple: int
    local_memory_used: int
    local_memory_free: int
    private_memory: int


class Kernel:
    """Call it with arguments by position or by name, and the launch's own keywords.

    global_size    An int or up to three, dimension 0 first. Default: the first array's elements, if
                   every array that the kernel can write has as many.
    local_size     Default: the driver chooses.
    global_offset  Default: zeros.
    after          Futures to wait for.

    A parameter with one of these names takes the keyword unless it is given by position. A NumPy
    array is taken before the call returns, and written back unless its parameter is const.
    """

    def __init__(self, program: Program, name: str) -> None:
        self.name = name
        self._session = program.session
        self._handle, declared, limits = interruptible(_native.kernel_create, program._handle, name)
        self.limits = Limits(*limits)
        self.parameters = tuple(
            Parameter(title, written, kind, _parameter_dtype(kind, dtype), *rest)
            for title, written, kind, dtype, *rest in declared
        )
        self._names = tuple(parameter.name for parameter in self.parameters)
        self._count = len(declared)

    def __repr__(self) -> str:
        return f"<clserve.Kernel {self._signature()}, groups of up to {self.limits.max_group_size}>"

    def __call__(self, /, *args: object, **named: Any) -> None:
        """Launches and waits."""
        self._launch(args, named, True)

    def submit(self, /, *args: object, **named: Any) -> Future[None]:
        """Launches without waiting. Arguments are still checked at once."""
        return Future(self._session, self._launch(args, named, False), None)

    def struct_dtype(self, parameter: str | int) -> DType:
        """The structured dtype that matches a parameter's struct, as the device lays it out."""
        if isinstance(parameter, str) and parameter not in self._names:
            raise ArgumentError(f'kernel {self.name} has no parameter "{parameter}"')
        index = self._names.index(parameter) if isinstance(parameter, str) else parameter
        fields = interruptible(_native.kernel_fields, self._handle, index)
        return _records.dtype_from(fields, np.dtype(self.parameters[index].dtype).itemsize)

    def _signature(self) -> str:
        return f"{self.name}({', '.join(f'{p.type} {p.name}' for p in self.parameters)})"

    def _bind(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        """Moves parameters out of `named`, which leaves the launch's keywords."""
        for name in self._names[len(args) :]:
            if name in named:
                args += (named.pop(name),)
        for key in named:
            if key not in _LAUNCH_OPTIONS:
                problem = (
                    f'got "{key}" twice' if key in self._names else f'has no parameter "{key}"'
                )
                raise ArgumentError(f"kernel {self.name} {problem}: {self._signature()}")
        if len(args) != self._count:
            raise ArgumentError(
                f"kernel {self.name} takes {self._count} arguments, got {len(args)}: "
                f"{self._signature()}"
            )
        return args

    # Each line of the common case here shows in the cost of a launch.
    def _launch(self, args: tuple[Any, ...], named: dict[str, Any], wait: bool) -> _native.Handle:
        if named or len(args) != self._count:
            args = self._bind(args, named)
        for arg in args:
            if type(arg) not in _PLAIN and (type(arg) is not Array or not arg.writeable):
                return self._launch_converting(args, named, wait)
        return self._send(args, list(args), named, wait)

    def _send(
        self, args: Sequence[object], values: list[object], named: dict[str, Any], wait: bool
    ) -> _native.Handle:
        after = named.get("after", ())
        place = order(self._session, after) if after or entered_queues.get() else None
        if self._session._ordering.before_queues is not None:
            return self._send_in_order(args, values, named, place, wait)
        return _native.kernel_launch(
            self._handle,
            values,
            named.get("global_size"),
            named.get("local_size"),
            named.get("global_offset"),
            place,
            wait,
        )

    def _send_in_order(
        self,
        args: Sequence[object],
        values: list[object],
        named: dict[str, Any],
        place: _native.Order,
        wait: bool,
    ) -> _native.Handle:
        size, local, offset = map(named.get, ("global_size", "local_size", "global_offset"))
        used = [
            (arg, parameter.read_only and not parameter.drops_const)
            for parameter, arg in zip(self.parameters, args, strict=True)
            if isinstance(arg, _ordering.Tracked)
        ]
        event = self._session._ordering.send(
            place,
            [arg for arg, read_only in used if read_only],
            [arg for arg, read_only in used if not read_only],
            lambda at: _native.kernel_launch(self._handle, values, size, local, offset, at, False),
        )
        if wait:
            _native.event_wait(event, -1, True)
        return event

    def _name(self, index: int, error: ArgumentError) -> ArgumentError:
        name = self._names[index]
        return ArgumentError(f'kernel {self.name}, argument {index + 1} "{name}": {error}')

    def _check_record(self, index: int, arg: object) -> None:
        is_record = isinstance(arg, np.ndarray | np.generic) and arg.dtype.names
        if is_record and self.parameters[index].is_struct:
            fields = _records.fields_of(_dtypes.native(arg.dtype))  # type: ignore[attr-defined]
            _native.kernel_check_fields(self._handle, index, fields)

    def _launch_converting(
        self, given: Sequence[Any], named: dict[str, Any], wait: bool
    ) -> _native.Handle:
        args, values = list(given), []
        uploads: list[Upload] = []
        for i, (parameter, arg) in enumerate(zip(self.parameters, given, strict=True)):
            self._check_record(i, arg)
            try:
                if parameter.is_array and isinstance(arg, np.ndarray | list | tuple):
                    args[i] = upload_for(self._session, parameter, arg, uploads).array
                values.append(native_value(parameter, args[i]))
            except ArgumentError as error:
                raise self._name(i, error) from None
        after = listed(named.get("after", ()))
        writes = [
            _primitives.write(upload.array, upload.host if wait else upload.host.copy(), after)
            for upload in uploads
        ]
        results = [upload for upload in uploads if upload.is_result]
        event = self._send(args, values, {**named, "after": after + writes}, wait and not results)
        if not results:
            return event
        launch = Future(self._session, event, None)
        reads = [upload.array.get_async(upload.host) for upload in results]
        done = self._session.barrier([launch, *reads])
        if wait:
            launch._wait()  # its own failure says more than that of the reads
            done._wait()
        return done._event


def _parameter_dtype(kind: str, name: str) -> DType | None:
    return None if kind in ("image", "sampler") or name == "raw" else _dtypes.from_name(name)


class Program:
    """Built OpenCL C. Its kernels are its attributes, and also program["name"]."""

    def __init__(self, session: Session, built: tuple[_native.Handle, list[str], str]) -> None:
        self.session = session
        self._handle, names, self.log = built
        """The compiler's warnings."""
        self.kernels = tuple(names)
        self._created: dict[str, Kernel] = {}

    def __repr__(self) -> str:
        return f"<clserve.Program: {', '.join(self.kernels) or 'no kernels'}>"

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._created:
            self._created[name] = Kernel(self, name)
        return self._created[name]

    def __getattr__(self, name: str) -> Kernel:
        kernels = self.__dict__.get("kernels", ())
        if name not in kernels:
            raise AttributeError(f"the program has no kernel {name}, only: {', '.join(kernels)}")
        kernel = self.__dict__[name] = self[name]
        return kernel

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.kernels]


def build(session: Session, source: str | os.PathLike[str], given: BuildOptions) -> Program:
    if unknown := sorted(given.keys() - BuildOptions.__annotations__.keys()):
        raise ArgumentError(f"unknown option {unknown[0]!r} for a build")
    file = None
    if not isinstance(source, str):
        file = Path(source)
        try:
            source = file.read_text("utf-8", "surrogateescape")
        except FileNotFoundError:
            raise NotFoundError(f"cannot read {file}: there is no such file") from None
    elif source.endswith(".cl") and "\n" not in source:
        raise ArgumentError(f"a str is OpenCL C; to build a file, pass Path({source!r})")
    options, folders = given.get("options", ""), given.get("include_dirs", ())
    if isinstance(folders, str | os.PathLike):
        folders = [folders]
    defines = [
        name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in given.get("defines", {}).items()
    ]
    built = interruptible(
        _native.program_build,
        session._handle,
        source.encode("utf-8", "surrogateescape"),
        os.fsencode(file or ""),
        os.fsencode(options),
        tuple(map(os.fsencode, folders)),
        tuple(map(os.fsencode, defines)),
    )
    return Program(session, built)
