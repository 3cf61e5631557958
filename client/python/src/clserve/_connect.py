"""What it takes to reach a daemon, and the devices that it offers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypedDict, Unpack

from . import _native
from ._errors import ArgumentError, InvalidError
from ._threads import interruptible


class Options(TypedDict, total=False):
    """The keywords of every call that connects. None is the same as leaving one out."""

    token: str | None
    """For tcp:// and tls://. Default: CLSERVE_TOKEN."""
    token_file: str | os.PathLike[str] | None
    device: str | int | None
    """An index, "gpu", "cpu" or part of a name. Default: CLSERVE_DEVICE, else a GPU if any."""
    timeout: float | None
    """Seconds that one wait may take. Running out of them ends the session."""
    wait: float | None
    """Seconds to wait for a turn on a busy daemon."""
    low_priority: bool | None


class Settings:
    """Holds a token, so it neither shows itself nor lets itself be pickled."""

    def __init__(
        self, url: str | None, options: Options, name: str | None = None, flags: int = 0
    ) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            raise ArgumentError(
                f"unknown option {unknown[0]!r}; there are {', '.join(Options.__annotations__)}"
            )
        token, device = options.get("token"), options.get("device")
        if (path := options.get("token_file")) is not None:
            if token is not None:
                raise InvalidError("give `token` or `token_file`, not both")
            token = Path(path).read_text().strip()
        if options.get("low_priority"):
            flags |= _native.CLS_CONNECT_LOW_PRIORITY
        self.packed: _native.ConnectOptions = (
            url,
            token,
            None if device is None else str(device),
            options.get("timeout") or 0,
            options.get("wait") or 0,
            flags,
            name,
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a clserve connection cannot be pickled; connect where it is needed")


@dataclass(frozen=True)
class Device:
    """One of a daemon's devices. Sizes are in bytes."""

    index: int
    name: str
    type: str
    """Either "gpu", "cpu" or "accelerator"."""
    vendor: str
    platform: str
    version: str
    driver: str
    extensions: str
    platform_index: int
    compute_units: int
    max_group_size: int
    memory: int
    max_allocation: int
    local_memory: int

    def __repr__(self) -> str:
        return f"<clserve.Device {self.index}: {self.name} ({self.type})>"


def devices(url: str | None = None, **options: Unpack[Options]) -> list[Device]:
    """The daemon's devices. Needs no session, so it answers at any load."""
    found = interruptible(_native.devices_list, Settings(url, options).packed)
    return [Device(*fields) for fields in found]
