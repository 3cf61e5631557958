"""NumPy's structured dtypes as the library's lists of fields, and the reverse."""

import functools

import numpy as np

from . import _dtypes
from ._dtypes import DType

Field = tuple[str, int, int, int]


@functools.lru_cache(maxsize=256)
def fields_of(dtype: DType, prefix: str = "", start: int = 0) -> list[Field]:
    """Nested fields follow their struct, under names such as "inner.x"."""
    found: list[Field] = []
    if dtype.names is None or dtype.fields is None:
        return found
    for name in dtype.names:
        field, offset = dtype[name], start + dtype.fields[name][1]
        if field.itemsize:
            path = prefix + name.encode(errors="replace").decode().replace(".", "?")
            found.append((path, _dtypes.code_of(field.base), offset, field.itemsize))
            found += fields_of(field.base, path + ".", offset)
    return found


def dtype_from(
    fields: list[tuple[str, str, int, tuple[int, ...]]], size: int, prefix: str = "", start: int = 0
) -> DType:
    names, formats, offsets = [], [], []
    for path, stored, offset, shape in fields:
        name = path.removeprefix(prefix)
        if not path.startswith(prefix) or "." in name:
            continue
        element = _dtypes.from_name(stored)
        if any(other.startswith(path + ".") for other, *_ in fields):
            element = dtype_from(fields, element.itemsize, path + ".", offset)
        names.append(name)
        formats.append(np.dtype((element, shape)))
        offsets.append(offset - start)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
