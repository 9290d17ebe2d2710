"""Runs Numba kernels inside compiled JAX code, through XLA's foreign function interface.

This is the only file that knows XLA's C structures. One handler serves every kernel: it finds the
kernel by the id in the first operand, then hands out chunks of its items to threads. The threads
live for one call, so there is no pool to break under a fork or under concurrent callers.
"""

import ctypes
import functools
import hashlib
import os
import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types

from ppl_topics.ops.tuned.intrinsics import (
    atomic_add,
    call_address,
    inline,
    pointer,
    symbol_address,
)

_TARGET = "ppl_topics_kernel"
_TABLE_SYMBOL = "ppl_topics_table"
_API_VERSION = (0, 5)  # of xla/ffi/api/c_api.h; XLA refuses a handler that it no longer supports

# Offsets, in 8-byte words, into the structures of that header.
_FRAME_EXTENSION, _FRAME_API, _FRAME_OPERANDS, _FRAME_RESULTS = 1, 2, 7, 12
_LIST_SIZE, _LIST_ITEMS = 0, 2
_BUFFER_DTYPE, _BUFFER_DATA, _BUFFER_RANK, _BUFFER_DIMS = 2, 3, 4, 5
_EXTENSION_TYPE, _EXTENSION_METADATA, _METADATA_VERSION = 1, 3, 3
_API_CREATE_ERROR, _ERROR_REQUEST_BYTES = 6, 28
_METADATA_QUERY, _INTERNAL_ERROR = 1, 13
_BOOL, _INT32, _UINT32, _FLOAT32 = 1, 4, 8, 11

# The table is read at run time through a linker symbol, which keeps addresses out of cached code.
_THREADS, _CREATE, _JOIN, _WORKER, _MESSAGE, _FIRST_KERNEL = range(6)
_TABLE_SIZE = 128
_table = np.zeros(_TABLE_SIZE, np.int64)
_message = ctypes.create_string_buffer(b"a ppl-topics CPU kernel was given arrays it cannot use")
_lock = threading.RLock()

_NEXT, _ITEMS, _CHUNK, _KERNEL, _FRAME, _FAILED, _JOB_SIZE = range(7)

DONE = 1  # what a kernel returns; an exception inside one comes back as 0


@inline
def _words(address: int, size: int = 16) -> Any:
    return numba.carray(pointer(address), size, np.int64)


@numba.njit
def _buffer(frame: int, index: int, dtype_code: int, rank: int) -> tuple[int, int, int]:
    """Address, rows and columns of a kernel's array. Results are numbered after the operands."""
    operands = _words(frame)[_FRAME_OPERANDS:]
    results = _words(frame)[_FRAME_RESULTS:]
    position = index + 1
    if position < operands[_LIST_SIZE]:
        buffer = _words(_words(operands[_LIST_ITEMS])[position])
    else:
        buffer = _words(_words(results[_LIST_ITEMS])[position - operands[_LIST_SIZE]])
    if buffer[_BUFFER_DTYPE] & 0xFFFFFFFF != dtype_code or buffer[_BUFFER_RANK] != rank:
        raise TypeError("wrong dtype or rank")
    dims = _words(buffer[_BUFFER_DIMS])
    return buffer[_BUFFER_DATA], dims[0], dims[rank - 1]


def _reader(dtype: type, code: int, rank: int) -> Callable[[int, int], Any]:
    def matrix(frame: int, index: int) -> Any:
        address, rows, columns = _buffer(frame, index, code, rank)
        return numba.carray(pointer(address), (rows, columns), dtype)

    def vector(frame: int, index: int) -> Any:
        address, rows, _ = _buffer(frame, index, code, rank)
        return numba.carray(pointer(address), rows, dtype)

    return numba.njit(matrix if rank == 2 else vector)


bit_matrix = _reader(np.uint8, _BOOL, 2)
int_matrix = _reader(np.int32, _INT32, 2)
int_vector = _reader(np.int32, _INT32, 1)
uint_matrix = _reader(np.uint32, _UINT32, 2)
uint_vector = _reader(np.uint32, _UINT32, 1)
float_matrix = _reader(np.float32, _FLOAT32, 2)
float_vector = _reader(np.float32, _FLOAT32, 1)


def _work(job_address: int) -> int:
    job = _words(job_address, _JOB_SIZE)
    while True:
        start = atomic_add(job, _NEXT, job[_CHUNK])
        if start >= job[_ITEMS]:
            return 0
        stop = min(start + job[_CHUNK], job[_ITEMS])
        if call_address(job[_KERNEL], (job[_FRAME], start, stop)) != DONE:
            job[_FAILED] = 1


@inline
def _run_on_threads(table: Any, job: Any) -> None:
    chunks = (job[_ITEMS] + job[_CHUNK] - 1) // job[_CHUNK]
    handles = np.zeros(max(min(table[_THREADS], chunks) - 1, 0), np.int64)
    started = 0
    for _ in range(len(handles)):
        arguments = (handles[started:], 0, table[_WORKER], job)
        if call_address(table[_CREATE], arguments) & 0xFFFFFFFF == 0:
            started += 1
    call_address(table[_WORKER], (job,))
    for thread in range(started):
        call_address(table[_JOIN], (handles[thread], 0))


@inline
def _answer_metadata_query(extension: Any) -> None:
    metadata = extension[_EXTENSION_METADATA] + 8 * _METADATA_VERSION
    version_and_traits = numba.carray(pointer(metadata), 3, np.int32)
    version_and_traits[0], version_and_traits[1] = _API_VERSION
    version_and_traits[2] = 0


def _handle(frame: int) -> int:
    extension = _words(frame)[_FRAME_EXTENSION]
    if extension != 0 and _words(extension)[_EXTENSION_TYPE] & 0xFFFFFFFF == _METADATA_QUERY:
        _answer_metadata_query(_words(extension))
        return 0
    table = _words(symbol_address(_TABLE_SYMBOL), _TABLE_SIZE)
    header = int_vector(frame, -1)
    job = np.zeros(_JOB_SIZE, np.int64)
    job[_ITEMS], job[_CHUNK], job[_FRAME] = header[1], header[2], frame
    for slot in range(_FIRST_KERNEL, _TABLE_SIZE - 1, 2):
        if table[slot] == header[0]:
            job[_KERNEL] = table[slot + 1]
    if job[_KERNEL] != 0:
        _run_on_threads(table, job)
    if job[_KERNEL] != 0 and not job[_FAILED]:
        return 0
    request = np.array([_ERROR_REQUEST_BYTES, 0, table[_MESSAGE], _INTERNAL_ERROR])
    create_error = _words(_words(frame)[_FRAME_API])[_API_CREATE_ERROR]
    return call_address(create_error, (request,))


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def _compile(function: Callable[..., int], arguments: int) -> Any:
    # Numba's cache watches a function's own file only; the digest covers what it inlines too.
    function.__qualname__ = f"{function.__name__}_{_source_digest()}"
    signature = types.int64(*[types.int64] * arguments)
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(function)
    except (RuntimeError, OSError):  # nowhere to keep the cache
        return numba.cfunc(signature, error_model="numpy")(function)


@functools.cache
def _register_handler() -> tuple[Any, Any]:
    llvm.add_symbol(_TABLE_SYMBOL, _table.ctypes.data)
    worker, handler = _compile(_work, 1), _compile(_handle, 1)
    _table[_WORKER], _table[_MESSAGE] = worker.address, ctypes.addressof(_message)
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler.ctypes), platform="cpu")
    return worker, handler  # cached, to keep their code alive


def set_threads(count: int) -> None:
    """Without POSIX threads, kernels run on the caller's thread alone."""
    if os.name == "posix":
        libc = ctypes.CDLL(None)
        _table[_CREATE] = ctypes.cast(libc.pthread_create, ctypes.c_void_p).value or 0
        _table[_JOIN] = ctypes.cast(libc.pthread_join, ctypes.c_void_p).value or 0
        _table[_THREADS] = count


class Kernel:
    """Wraps `function(frame, start, stop)`, which fills the results for items start to stop.

    A kernel's result must not depend on how the items are cut into chunks, or on their order.
    """

    def __init__(self, function: Callable[[int, int, int], int]) -> None:
        self._function = function
        self._id = zlib.crc32(f"{function.__module__}.{function.__name__}".encode()) >> 1
        self._compiled = None

    def __call__(
        self,
        operands: Sequence[jax.Array],
        results: Sequence[jax.ShapeDtypeStruct],
        *,
        items: int,
        chunk: int,
        in_place: dict[int, int] | None = None,
    ) -> Sequence[jax.Array]:
        """`in_place` maps an operand to the result that starts as a copy of it."""
        self._register()
        aliases = {operand + 1: result for operand, result in (in_place or {}).items()}
        call = jax.ffi.ffi_call(
            _TARGET, results, vmap_method="sequential", input_output_aliases=aliases
        )
        return call(np.array([self._id, items, chunk], np.int32), *operands)

    def _register(self) -> None:
        with _lock:
            if self._compiled is None:
                _register_handler()
                self._compiled = compiled = _compile(self._function, 3)
                slot = _FIRST_KERNEL + 2 * np.count_nonzero(_table[_FIRST_KERNEL::2])
                _table[slot + 1], _table[slot] = compiled.address, self._id


def rows_per_chunk(work_per_row: int) -> int:
    """Enough rows that a chunk outweighs starting a thread. Work is in draws of a number."""
    return max(1, 8192 // max(work_per_row, 1))
