"""Gives each Dask worker a session on its daemon, and a new one when that is lost."""

from __future__ import annotations

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from distributed import Reschedule, WorkerPlugin, get_worker

from ._errors import DisconnectedError, Error, UnreachableError
from ._programs import BuildOptions, Program
from ._session import Session, connect
from ._threads import after_fork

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


class Link:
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
_links: dict[object, Link] = {}
after_fork(_links.clear)


def _worker() -> Any:
    try:
        return get_worker()
    except ValueError:
        return None


def _link(worker: Any) -> Link:
    return _links.setdefault(None if worker is None else worker.id, Link(Daemon()))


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
        _links[worker.id] = Link(daemon or self.default)

    def teardown(self, worker: Any) -> None:
        _links.pop(worker.id, None)


def on_device(work: Callable[[Link, Session], T]) -> T:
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
