"""Runs Numba kernels inside compiled JAX code, through XLA's foreign function interface.

This is the only file that knows XLA's C structures. One handler serves every kernel: it finds the
kernel by the id in the first operand, and has `threads` run it.
"""

import ctypes
import functools
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types

from ppl_topics.ops.tuned import caching, threads
from ppl_topics.ops.tuned.intrinsics import (
    call_address,
    inline,
    intrinsic,
    make_array,
    symbol_address,
    view,
    zeros,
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

# The error message's address, then each kernel's id and address. Compiled code finds it through a
# linker symbol, which keeps addresses out of the cache.
_MESSAGE, _FIRST_KERNEL = range(2)
_TABLE_SIZE = 128
_table = np.zeros(_TABLE_SIZE, np.int64)
_message = ctypes.create_string_buffer(b"a ppl-topics CPU kernel was given arrays it cannot use")
_lock = threading.RLock()
_waiting: list["Kernel"] = []  # traced, and not yet compiled
_postponed = ContextVar("postponed", default=False)

DONE = threads.DONE


def _reader(dtype: Any, code: int, rank: int) -> Callable[[int, int], Any]:
    """Gives a kernel its array of some index. Results are numbered after the operands."""
    kind, word = types.Array(dtype, rank, "C"), ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(address: Any, offset: Any) -> Any:
            offset = word(offset) if isinstance(offset, int) else offset
            return builder.load(builder.gep(builder.inttoptr(address, word.as_pointer()), [offset]))

        frame, position = values[0], builder.add(values[1], word(1))
        later = builder.sub(position, read(frame, _FRAME_OPERANDS + _LIST_SIZE))
        is_operand = builder.icmp_signed("<", later, word(0))
        lists = (read(frame, part + _LIST_ITEMS) for part in (_FRAME_OPERANDS, _FRAME_RESULTS))
        buffer = read(
            builder.select(is_operand, *lists), builder.select(is_operand, position, later)
        )
        found = builder.and_(read(buffer, _BUFFER_DTYPE), word(0xFFFFFFFF))
        wrong = builder.or_(
            builder.icmp_signed("!=", found, word(code)),
            builder.icmp_signed("!=", read(buffer, _BUFFER_RANK), word(rank)),
        )
        with builder.if_then(wrong, likely=False):
            context.call_conv.return_user_exc(builder, TypeError, ("wrong dtype or rank",))
        shape = [read(read(buffer, _BUFFER_DIMS), axis) for axis in range(rank)]
        return make_array(context, builder, kind, read(buffer, _BUFFER_DATA), shape)

    def reader(_: Any, frame: Any, index: Any) -> Any:
        return kind(types.int64, types.int64), generate

    return intrinsic(reader)


bit_matrix = _reader(types.uint8, _BOOL, 2)
int_matrix = _reader(types.int32, _INT32, 2)
int_vector = _reader(types.int32, _INT32, 1)
uint_matrix = _reader(types.uint32, _UINT32, 2)
uint_vector = _reader(types.uint32, _UINT32, 1)
float_matrix = _reader(types.float32, _FLOAT32, 2)
float_vector = _reader(types.float32, _FLOAT32, 1)


@inline
def _words(address: int) -> Any:
    return view(address, _TABLE_SIZE, np.int64)


def _handle(frame: int) -> int:
    extension = _words(frame)[_FRAME_EXTENSION]
    if extension != 0 and _words(extension)[_EXTENSION_TYPE] & 0xFFFFFFFF == _METADATA_QUERY:
        metadata = _words(extension)[_EXTENSION_METADATA] + 8 * _METADATA_VERSION
        version_and_traits = view(metadata, 3, np.int32)
        version_and_traits[0], version_and_traits[1] = _API_VERSION
        version_and_traits[2] = 0
        return 0
    table, header = _words(symbol_address(_TABLE_SYMBOL)), int_vector(frame, -1)
    for slot in range(_FIRST_KERNEL, _TABLE_SIZE - 1, 2):
        if table[slot] == header[0] and threads.run(table[slot + 1], frame, header[1], header[2]):
            return 0
    request = zeros(4, np.int64)
    request[0], request[2], request[3] = _ERROR_REQUEST_BYTES, table[_MESSAGE], _INTERNAL_ERROR
    create_error = _words(_words(frame)[_FRAME_API])[_API_CREATE_ERROR]
    return call_address(create_error, (request,))


@functools.cache
def connect(thread_count: int) -> tuple[Any, Any]:
    """Register the handler with XLA. The cached result keeps the compiled code alive."""
    llvm.add_symbol(_TABLE_SYMBOL, _table.ctypes.data)
    helper, handler = caching.compiled(threads.helper, 1), caching.compiled(_handle, 1)
    threads.configure(thread_count, helper.address)
    _table[_MESSAGE] = ctypes.addressof(_message)
    jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(handler.ctypes), platform="cpu")
    return helper, handler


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
        with _lock:
            _waiting.append(self)
            _compile_waiting()
        aliases = {operand + 1: result for operand, result in (in_place or {}).items()}
        call = jax.ffi.ffi_call(
            _TARGET, results, vmap_method="sequential", input_output_aliases=aliases
        )
        return call(np.array([self._id, items, chunk], np.int32), *operands)

    def register(self) -> None:
        if self._compiled is None:
            self._compiled = compiled = caching.compiled(self._function, 3)
            slot = _FIRST_KERNEL + 2 * np.count_nonzero(_table[_FIRST_KERNEL::2])
            _table[slot + 1], _table[slot] = compiled.address, self._id


def _compile_waiting() -> None:
    while _waiting and not _postponed.get():
        _waiting[-1].register()
        _waiting.pop()  # only now, so that Ctrl-C forgets none


@contextmanager
def compiling_afterwards() -> Iterator[None]:
    """Kernels that are traced inside are compiled on leaving, and cannot run until then."""
    with _lock:
        token = _postponed.set(True)
        try:
            yield
        finally:
            _postponed.reset(token)
        _compile_waiting()


def rows_per_chunk(work_per_row: int) -> int:
    """Enough rows that a chunk outweighs handing it out. Work is in draws of a number."""
    return max(1, 4096 // max(work_per_row, 1))
