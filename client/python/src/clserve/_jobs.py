"""Detached jobs: work that the daemon keeps on disk and runs whatever becomes of the connection."""

from __future__ import annotations

import ast
import warnings
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.lib import format as npy

from . import _dtypes, _native
from ._arrays import Array
from ._connect import Options, Settings
from ._dtypes import DType, Host
from ._errors import ArgumentError, Error, InvalidError, TimeoutError
from ._programs import Program
from ._session import Session, decoding
from ._threads import interruptible


@dataclass(frozen=True)
class JobInfo:
    """A job at one moment. Times are seconds since 1970, or 0 for what has not happened."""

    id: str
    name: str
    device: str
    state: str
    """Either "queued", "running", "done", "failed" or "cancelled"."""
    message: str
    """Why it has failed."""
    attempts: int
    submitted: float
    started: float
    ended: float
    expires: float
    bytes: int
    waiting: str = ""
    """Why a queued job does not start, beyond those ahead of it."""


def _output_dtype(name: str, fields: str) -> DType:
    stored = _dtypes.from_name(name)
    if not fields:
        return stored
    described = _dtypes.native(npy.descr_to_dtype(ast.literal_eval(fields)))  # type: ignore[no-untyped-call, unused-ignore]
    return described if described.itemsize == stored.itemsize else stored


class Job:
    """A submitted job. It holds no connection, so it outlives a restart of the daemon."""

    def __init__(self, settings: Settings, job_id: str) -> None:
        self._settings = settings
        self.id = job_id

    def __repr__(self) -> str:
        return f"<clserve.Job {self.id}>"

    def _open(self) -> _native.Job:
        return interruptible(_native.job_open, self._settings.packed, self.id)

    def info(self) -> JobInfo:
        return JobInfo(*_native.job_describe(self._open()))

    def wait(self, timeout: float | None = None) -> None:
        """Raises the job's own failure. After TimeoutError or Ctrl-C, the job goes on."""
        self._wait(self._open(), timeout)

    def _wait(self, job: _native.Job, timeout: float | None) -> None:
        try:
            interruptible(_native.job_wait, job, -1 if timeout is None else max(timeout, 0))
        except Error as error:
            if error.code == "busy" and timeout is not None:
                raise TimeoutError(str(error)) from None
            raise

    def result(self, timeout: float | None = None) -> dict[str, Host]:
        """Waits, and downloads every output under its name."""
        job, outputs = self._open(), {}
        self._wait(job, timeout)
        for name, shape, dtype, fields in _native.job_outputs(job):
            outputs[name] = np.empty(shape, _output_dtype(dtype, fields))
            interruptible(_native.job_read, job, name, outputs[name], _native.dtype_parse(dtype))
        return outputs

    def printed(self) -> str:
        """What the kernels of a job that has ended have printed."""
        return interruptible(_native.job_printed, self._open()).decode(errors="replace")

    def cancel(self) -> None:
        interruptible(_native.job_cancel, self._open())

    def remove(self) -> None:
        """Stops the job if need be, and deletes it with its results."""
        interruptible(_native.job_remove, self._open())


class Recording(Session):
    """A session that records its work as a job. Nothing can be downloaded from it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__(interruptible(_native.job_begin, settings.packed, decoding(None)))

    def keep(self, name: str, kept: Array | Program) -> None:
        """Makes an array, as the work so far leaves it, an output of the job."""
        if not isinstance(kept, Array) or kept.session is not self:
            raise ArgumentError("keep takes a name, and an array of this recording")
        plain = kept.dtype.kind in "biufc" and _native.dtype_parse(kept.dtype.name)
        fields = None if plain else repr(npy.dtype_to_descr(kept.dtype))  # type: ignore[no-untyped-call, unused-ignore]
        interruptible(_native.job_keep, kept, name, fields)

    def submit(self, name: str | None = None, *, timeout: float | None = None) -> Job:
        """Returns once the job is on disk, and closes this session.

        `name` labels it in lists, and `timeout` is the seconds that one kernel may take.
        """
        job_id = interruptible(_native.job_submit, self._handle, name, timeout or 0)
        self.close()
        return Job(self._settings, job_id)


def record_job(
    url: str | None = None,
    *,
    session: str | None = None,
    take_over: bool = False,
    **options: Unpack[Options],
) -> Recording:
    """Starts a job. Closing the recording before `submit` leaves nothing.

    session   Your named session, whose kept arrays `recall` then copies into the job.
    take_over Displaces a client that is still working in that session, in place of waiting.
    """
    if take_over and not session:
        raise InvalidError("take_over needs the name of a session")
    flags = _native.CLS_CONNECT_TAKE_OVER if take_over else 0
    recording = Recording(Settings(url, options, session, flags))
    if recording._loss:
        warnings.warn(f"work may be lost: {recording._loss}", RuntimeWarning, stacklevel=2)
    return recording


def open_job(job_id: str, url: str | None = None, **options: Unpack[Options]) -> Job:
    """One of your jobs, whichever process submitted it."""
    job = Job(Settings(url, options), job_id)
    job.info()
    return job


def jobs(url: str | None = None, **options: Unpack[Options]) -> list[JobInfo]:
    """Your jobs, oldest first."""
    found = interruptible(_native.jobs_list, Settings(url, options).packed)
    return [JobInfo(*fields) for fields in found]
