"""Images, which kernels read through the device's texture units, and samplers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import _dtypes, _native
from ._arrays import destination
from ._dtypes import Host
from ._errors import InvalidError
from ._futures import Future, order
from ._ordering import Tracked
from ._threads import interruptible

if TYPE_CHECKING:
    from ._session import Session

# In the order of cls_addressing.
Addressing = Literal["clamp_to_edge", "none", "clamp", "repeat", "mirrored_repeat"]


class Image(Tracked):
    """An image1d_t, image2d_t or image3d_t. Session.image makes one."""

    def __init__(self, session: Session, values: ArrayLike, dims: int, normalized: bool) -> None:
        host = _dtypes.to_host(values)
        self.shape, self.dtype = host.shape, host.dtype
        self._session, self._code = session, _dtypes.code_of(host.dtype)
        self._handle = interruptible(
            _native.image_create, session._handle, dims, self._code, host.shape, normalized
        )
        session._ordering.begin(self)
        self.set(host)

    def __repr__(self) -> str:
        return f"<clserve.Image {self.dtype} {self.shape}>"

    def get(self, out: Host | None = None) -> Host:
        host = destination(out, self.shape, self.dtype)
        event = self._session._ordering.send(
            order(self._session),
            [self],
            [],
            lambda place: _native.image_read(self._handle, 0, host, self._code, place),
        )
        return Future(self._session, event, host).result()

    def set(self, values: ArrayLike) -> None:
        if isinstance(values, np.ndarray):
            self._session._ordering.await_downloads(values)
        host = _dtypes.convert(values, self.dtype)
        event = self._session._ordering.send(
            order(self._session),
            [],
            [self],
            lambda place: _native.image_write(self._handle, 0, host, self._code, place),
        )
        Future(self._session, event, None)._wait_sent()


class Sampler:
    """A sampler_t. Session.sampler makes one."""

    def __init__(
        self, session: Session, normalized: bool, linear: bool, addressing: Addressing
    ) -> None:
        modes = get_args(Addressing)
        if addressing not in modes:
            raise InvalidError(f"addressing is one of {', '.join(modes)}, not {addressing!r}")
        self._session = session
        self._handle = interruptible(
            _native.sampler_create, session._handle, normalized, linear, modes.index(addressing)
        )
