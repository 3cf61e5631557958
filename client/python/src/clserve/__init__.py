"""NumPy arrays and OpenCL kernels on a GPU that a clserve daemon owns.

with clserve.connect() as gpu:
    a = gpu.asarray(x)
    gpu.build(source).scale(a, 2)
    y = (a @ a.T).get()
"""

from . import _native, array_api, ops
from ._arguments import Local, Parameter
from ._arrays import Array, Ragged, Scalar
from ._check import Finding
from ._connect import Device, devices
from ._errors import (
    ArgumentError,
    BuildError,
    CancelledError,
    CheckError,
    CrashedError,
    DeniedError,
    DisconnectedError,
    Error,
    IndexError,
    InvalidError,
    LinAlgError,
    NotFoundError,
    OutOfMemoryError,
    PoisonedError,
    TimeoutError,
    UnreachableError,
    UnsupportedError,
)
from ._futures import Future, Queue, Timer, Times
from ._images import Image, Sampler
from ._jobs import Job, JobInfo, Recording, jobs, open_job, record_job
from ._operations import Operation
from ._programs import Kernel, Limits, Program
from ._random import Generator
from ._session import Session, connect, end_session

__version__ = _native.version
__all__ = [
    "ArgumentError",
    "Array",
    "BuildError",
    "CancelledError",
    "CheckError",
    "CrashedError",
    "DeniedError",
    "Device",
    "DisconnectedError",
    "Error",
    "Finding",
    "Future",
    "Generator",
    "Image",
    "IndexError",
    "InvalidError",
    "Job",
    "JobInfo",
    "Kernel",
    "Limits",
    "LinAlgError",
    "Local",
    "NotFoundError",
    "Operation",
    "OutOfMemoryError",
    "Parameter",
    "PoisonedError",
    "Program",
    "Queue",
    "Ragged",
    "Recording",
    "Sampler",
    "Scalar",
    "Session",
    "TimeoutError",
    "Timer",
    "Times",
    "UnreachableError",
    "UnsupportedError",
    "array_api",
    "connect",
    "devices",
    "end_session",
    "jobs",
    "open_job",
    "ops",
    "record_job",
]

# Tracebacks and pickles then name the classes as users do.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
