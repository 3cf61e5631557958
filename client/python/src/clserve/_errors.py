"""The exceptions: one class for each kind of failure that a caller may treat differently."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ._check import Finding


class Error(Exception):
    """A failure of clserve's. `code` is the library's name for it, such as "not_found"."""

    code = "invalid"
    opencl_code = 0
    """The OpenCL error code that fits, or 0."""


class InvalidError(Error, ValueError):
    """An argument is out of range or makes no sense."""


class ArgumentError(Error, TypeError):
    """A dtype, shape or kernel argument does not match."""

    code = "type"


class IndexError(Error, builtins.IndexError):
    """An index is outside its axis."""

    code = "index"


class NotFoundError(Error, LookupError):
    """There is no such kernel, file, kept object or job."""

    code = "not_found"


class BuildError(Error):
    """The program does not compile."""

    code = "build"

    @property
    def log(self) -> str:
        """What the compiler said."""
        summary, _, log = str(self).partition(":\n")
        return log or summary


class OutOfMemoryError(Error, MemoryError):
    """The device, the user's quota or the host has too little memory."""

    code = "memory"


class PoisonedError(Error):
    """An earlier failure, which the message names, left an array without valid data."""

    code = "poisoned"


class CrashedError(Error):
    """A kernel or the driver crashed, which ended the session."""

    code = "crashed"


class TimeoutError(Error, builtins.TimeoutError):
    """The time allowed has passed."""

    code = "timeout"


class CancelledError(Error):
    """The session was closed, or the job cancelled."""

    code = "cancelled"


class UnreachableError(Error, ConnectionError):
    """No daemon answers at the URL."""

    code = "unreachable"


class DisconnectedError(Error, ConnectionError):
    """The daemon or the link went away, and the session with it."""

    code = "disconnected"


class DeniedError(Error, PermissionError):
    """The daemon refused this user or token."""

    code = "denied"


class UnsupportedError(Error):
    """The daemon or the device does not offer this."""

    code = "unsupported"


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix is singular, indefinite or rank-deficient, or has the wrong shape."""

    code = "linalg"


class CheckError(Error):
    """The checker found faults in kernels."""

    code = "check"
    findings: tuple[Finding, ...] = ()


_CLASSES = {kind.code: kind for kind in Error.__subclasses__()}


def make_error(message: str, code: str, opencl_code: int) -> Error:
    error = _CLASSES.get(code, Error)(message)
    error.code = code
    error.opencl_code = opencl_code
    return error
