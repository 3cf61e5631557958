"""Programs, their kernels, and the binding of Python's arguments to a kernel's parameters."""

from __future__ import annotations

import itertools
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from . import _dimensions, _dtypes, _native
from ._arrays import Array
from ._dtypes import DType, Host
from ._errors import ArgumentError, NotFoundError
from ._futures import Future, entered_queues, listed, order
from ._images import Image, Sampler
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
class Local:
    """The argument for a `local` pointer: room for this many of its elements."""

    count: int


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel."""

    name: str
    type: str
    """As declared."""
    kind: str
    """Either "value", "global", "constant", "local", "image" or "sampler"."""
    dtype: DType | None
    """Of the value or the pointed-to element, through typedefs. None where any will do."""
    width: int
    """Of a vector, else 1."""
    read_only: bool

    @property
    def is_array(self) -> bool:
        return self.kind in ("global", "constant")


class Kernel:
    """Call it with arguments by position or by name, and the launch's own keywords.

    global_size    An int or up to three, dimension 0 first. Default: the first array's elements.
    local_size     Default: the driver chooses.
    global_offset  Default: zeros.
    after          Futures to wait for.

    A parameter with one of these names takes the keyword unless it is given by position. A NumPy
    array is uploaded, and written back unless its parameter is const.
    """

    def __init__(self, program: Program, name: str) -> None:
        self.name = name
        self._session = program._session
        self._handle, declared = interruptible(_native.kernel_create, program._handle, name)
        self.parameters = tuple(
            Parameter(title, written, kind, _parameter_dtype(kind, dtype), width, read_only)
            for title, written, kind, dtype, width, read_only in declared
        )
        self._names = tuple(parameter.name for parameter in self.parameters)
        self._count = len(declared)
        self._first, self._why_no_size = -1, ""
        arrays = [i for i, parameter in enumerate(self.parameters) if parameter.is_array]
        if program._texts is None:
            self._why_no_size = "is of a recalled program"
        elif any(_dimensions.uses_more_dimensions(text, name) for text in program._texts):
            self._why_no_size = "uses a second dimension"
        elif arrays:
            self._first = arrays[0]
            width = self.parameters[self._first].width
            self._lanes = 4 if width == 3 else width

    def __repr__(self) -> str:
        return f"<clserve.Kernel {self._signature()}>"

    def __call__(self, /, *args: object, **named: Any) -> None:
        """Launches and waits."""
        self._launch(args, named, True)

    def submit(self, /, *args: object, **named: Any) -> Future[None]:
        """Launches without waiting. Arguments are still checked at once."""
        return Future(self._session, self._launch(args, named, False), None)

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

    def _default_size(self, args: Sequence[object]) -> int:
        if self._first < 0 or args[self._first] is None:
            reason = self._why_no_size or "has no array to take its size from"
            raise ArgumentError(
                f"kernel {self.name} {reason}, so it needs global_size, such as "
                "global_size=n or global_size=(columns, rows)"
            )
        first = args[self._first]
        if type(first) is not Array:
            return 0  # the library says what is wrong with it
        if self._lanes == 1 or first._dtype.kind == "c":
            return first._size
        return first._size // self._lanes

    # Each line of the common case here shows in the cost of a launch.
    def _launch(self, args: tuple[Any, ...], named: dict[str, Any], wait: bool) -> _native.Handle:
        if named or len(args) != self._count:
            args = self._bind(args, named)
        values: list[object] = []
        for arg in args:
            if type(arg) is Array:
                values.append(arg._handle)
            elif type(arg) in _PLAIN:
                values.append(arg)
            else:
                return self._launch_converting(args, named, wait)
        return self._send(args, values, named, wait)

    def _send(
        self, args: Sequence[object], values: list[object], named: dict[str, Any], wait: bool
    ) -> _native.Handle:
        size, after = named.get("global_size"), named.get("after", ())
        return _native.kernel_launch(
            self._handle,
            values,
            self._default_size(args) if size is None else size,
            named.get("local_size"),
            named.get("global_offset"),
            order(self._session, after) if after or entered_queues.get() else None,
            wait,
        )

    def _launch_converting(
        self, given: Sequence[Any], named: dict[str, Any], wait: bool
    ) -> _native.Handle:
        args, values = list(given), []
        # By the host array's id, so that one given twice is one array on the device.
        uploaded: dict[int, Array] = {}
        results: dict[int, Host] = {}
        named["after"] = after = listed(named.get("after", ()))
        for i, (parameter, arg) in enumerate(zip(self.parameters, given, strict=True)):
            try:
                if parameter.is_array and isinstance(arg, np.ndarray | list | tuple):
                    host = _host_argument(parameter, arg)
                    if id(arg) not in uploaded:
                        uploaded[id(arg)] = self._session.zeros(host.shape, host.dtype)
                        after = [*after, uploaded[id(arg)].set_async(host, after=named["after"])]
                    if parameter.kind == "global" and not parameter.read_only:
                        results[id(arg)] = host
                    args[i] = uploaded[id(arg)]
                values.append(_value(parameter, args[i]))
            except ArgumentError as error:
                raise ArgumentError(
                    f'kernel {self.name}, argument {i + 1} "{parameter.name}": {error}'
                ) from None
        event = self._send(args, values, {**named, "after": after}, wait)
        if not results:
            return event
        reads = [uploaded[key].get_async(host) for key, host in results.items()]
        done = self._session.barrier([Future(self._session, event, None), *reads])
        if wait:
            done.result()
        return done._event


def _parameter_dtype(kind: str, name: str) -> DType | None:
    return None if kind in ("image", "sampler") or name == "raw" else _dtypes.from_name(name)


def _host_argument(parameter: Parameter, arg: Any) -> Host:
    writes = parameter.kind == "global" and not parameter.read_only
    if isinstance(arg, np.ndarray) or parameter.dtype is None:
        host = _dtypes.to_host(arg)
    else:
        host = _dtypes.convert(arg, parameter.dtype)
    if writes and not (
        isinstance(arg, np.ndarray) and arg.flags.writeable and arg.dtype == host.dtype
    ):
        raise ArgumentError(
            f"the kernel may write to it, and this {type(arg).__name__} cannot take the result; "
            "pass asarray(...) or a writable NumPy array, or declare the parameter const"
        )
    return host


def _value(parameter: Parameter, arg: Any) -> object:
    """An argument as _native.kernel_launch takes it."""
    if isinstance(arg, Array | Image | Sampler):
        return arg._handle
    if isinstance(arg, Local):
        return (arg.count,)
    if isinstance(arg, np.ndarray) and not arg.ndim:
        arg = arg[()]
    if isinstance(arg, np.generic) and arg.dtype.kind in "biuf" and arg.dtype != parameter.dtype:
        arg = arg.item()
    if arg is None:
        return None
    if isinstance(arg, int | float) and not isinstance(arg, np.generic):
        return int(arg) if isinstance(arg, int) else float(arg)
    if isinstance(arg, complex) and parameter.width == 2:
        arg = (arg.real, arg.imag)
    if isinstance(arg, list | tuple) and parameter.dtype is not None:
        if parameter.dtype.kind == "V":
            raise ArgumentError(f"expects {parameter.type}; pass one element of a record array")
        arg = _dtypes.convert(arg, parameter.dtype)
    if not isinstance(arg, np.ndarray | np.generic):
        raise ArgumentError(f"expects {parameter.type}, got a {type(arg).__name__}")
    host = _dtypes.to_host(arg)
    return host.tobytes(), _dtypes.code_of(host.dtype)


class Program:
    """Built OpenCL C. Its kernels are its attributes, and also program["name"]."""

    def __init__(
        self,
        session: Session,
        built: tuple[_native.Handle, list[str], str],
        texts: list[str] | None,
    ) -> None:
        self._session = session
        self._handle, names, self.log = built
        """The compiler's warnings."""
        self.kernels = tuple(names)
        self._texts = texts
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
    words = shlex.split(options.replace("-I", "-I "))
    named = [word for before, word in itertools.pairwise(words) if before == "-I"]
    texts = _dimensions.collect(source, file, [Path(folder) for folder in (*folders, *named)])
    return Program(session, built, [*texts, options, *defines])
