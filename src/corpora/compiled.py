"""What compiled kernels share: the numba decorators, and Arrow text as plain arrays."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpora.engine.fingerprint import source_fingerprint

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
# In numba `int` keeps a value's width and sign, and mixing signs gives a float.
signed = cast(Callable[[Any], int], np.int64)


def compiled(function: _Function, **options: Any) -> _Function:
    """Compile on first use, and keep the machine code beside the source or in the user's cache."""
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # Neither can be written, so each process compiles anew.
        kernel.enable_caching()
        # numba watches only the kernel's own file, and would miss a change in one that it calls.
        kernel._cache._cache_file._source_stamp = source_fingerprint()
    return cast(_Function, kernel)


def in_place(function: _Function) -> _Function:
    """For a kernel that makes no array. It is spared numba's atomic counting of references."""
    return compiled(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """For small functions that a kernel calls once a character."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def text_buffers(texts: pa.LargeStringArray) -> tuple[Array, Array]:
    """The UTF-8 bytes of all texts, and the offsets that part them, without a copy."""
    _, offsets, data = texts.buffers()
    first = texts.offset
    arrays = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64)[first : first + len(texts) + 1],
    )
    for array in arrays:
        # numba would compile a kernel twice, once for writable and once for read-only input.
        array.flags.writeable = False
    return arrays


def text_array(data: Array, offsets: Array) -> pa.LargeStringArray:
    """The inverse of `text_buffers`."""
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data)
    )
