"""The package's threads, which keep Ctrl-C working and run futures' callbacks, and its forks."""

import contextlib
import itertools
import logging
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, TypeVarTuple

from . import _native

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_idle: list[SimpleQueue[Any]] = []


def after_fork(forget: Callable[[], object]) -> None:
    """Has each child of a fork call it, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=forget)


def _serve(tasks: SimpleQueue[Any]) -> None:
    while True:
        function, args, outcome = tasks.get()
        result: tuple[Any, Exception | None]
        try:
            result = (function(*args), None)
        except Exception as error:
            result = (None, error)
        del function, args
        _idle.append(tasks)
        outcome.put(result)
        del result, outcome


def _take(queue: SimpleQueue[T]) -> T:
    """On Windows, Ctrl-C takes effect only between waits."""
    while True:
        with contextlib.suppress(Empty):
            return queue.get(timeout=0.1)


def interruptible(function: Callable[[*Ts], T], *args: *Ts) -> T:
    """Makes a call that the library cannot cut short, such as a build.

    Only the main thread gets signals, so it hands the call to another. After Ctrl-C the call runs
    on, and whatever it returns is freed.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*args)
    if _idle:
        tasks = _idle.pop()
    else:
        tasks = SimpleQueue()
        threading.Thread(target=_serve, args=[tasks], name="clserve-call", daemon=True).start()
    outcome: SimpleQueue[tuple[T, Exception | None]] = SimpleQueue()
    tasks.put((function, args, outcome))
    value, error = _take(outcome)
    if error is None:
        return value
    try:
        raise error
    finally:
        del error  # a cycle through the traceback would keep the callers' arrays on the device


class _Callbacks:
    def __init__(self) -> None:
        self.waiting: dict[int, Callable[[], object]] = {}
        self.tickets = itertools.count()
        self.started = threading.Lock()

    def run(self) -> None:
        while True:
            try:
                self.waiting.pop(_native.notices_take())()
            except Exception:
                logging.getLogger("clserve").exception("a future's callback has failed")


_callbacks = _Callbacks()


def call_when_done(event: _native.Handle, callback: Callable[[], object]) -> None:
    if _callbacks.started.acquire(blocking=False):
        threading.Thread(target=_callbacks.run, name="clserve-callbacks", daemon=True).start()
    ticket = next(_callbacks.tickets)
    _callbacks.waiting[ticket] = callback
    try:
        _native.event_notify(event, ticket)
    except Exception:
        del _callbacks.waiting[ticket]
        raise


def _forget_threads() -> None:
    global _callbacks
    _idle.clear()
    _native.notices_reset()
    _callbacks = _Callbacks()


after_fork(_forget_threads)
