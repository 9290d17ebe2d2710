"""Shares a kernel's items between the calling thread and short-lived helpers.

There is one board on which a caller posts its job; a second caller at the same time works alone.
Helpers watch the board, and exit once it has been empty for a moment. A caller never waits for a
helper to arrive, only for chunks already taken, so a busy machine costs little. No thread outlives
a pause, so there is no pool for a fork to break.
"""

import atexit
import ctypes
import os
import time
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ppl_topics.ops.tuned.intrinsics import (
    atomic_add,
    atomic_load,
    call_address,
    inline,
    symbol_address,
    view,
    zeros,
)

DONE = 1  # what a kernel returns; an exception inside one comes back as 0

# A job is the first part of the board. _NEXT is the first item that nobody has taken.
_NEXT, _ITEMS, _CHUNK, _KERNEL, _FRAME, _FAILED = range(6)
_CALLERS, _OPEN, _WORKING, _ALIVE = range(6, 10)
_THREADS, _HELPER, _CREATE, _DETACH, _YIELD, _BOARD_SIZE = range(10, 16)
_PATIENCE = 1000  # looks at an empty board: about a millisecond

# Compiled code finds the board through a linker symbol, which keeps addresses out of the cache.
_SYMBOL = "ppl_topics_board"
_board = np.zeros(_BOARD_SIZE, np.int64)
llvm.add_symbol(_SYMBOL, _board.ctypes.data)


@inline
def _the_board() -> Any:
    return view(symbol_address(_SYMBOL), _BOARD_SIZE, np.int64)


@inline
def _take_chunks(job: Any) -> None:
    while True:
        start = atomic_add(job, _NEXT, job[_CHUNK])
        if start >= job[_ITEMS]:
            return
        stop = min(start + job[_CHUNK], job[_ITEMS])
        if call_address(job[_KERNEL], (job[_FRAME], start, stop)) != DONE:
            job[_FAILED] = 1


def helper(_: int) -> int:
    board, idle = _the_board(), 0
    while idle < _PATIENCE:
        idle += 1
        if atomic_load(board, _OPEN) and atomic_load(board, _NEXT) < atomic_load(board, _ITEMS):
            atomic_add(board, _WORKING, 1)
            if atomic_load(board, _OPEN):  # now the caller cannot leave, or post another job
                _take_chunks(board)
                idle = 0
            atomic_add(board, _WORKING, -1)
        call_address(board[_YIELD], (idle,))
    atomic_add(board, _ALIVE, -1)
    return 0


@inline
def _start_helpers(board: Any, wanted: int) -> None:
    handle = zeros(1, np.int64)
    for _ in range(wanted - atomic_load(board, _ALIVE)):
        atomic_add(board, _ALIVE, 1)
        if call_address(board[_CREATE], (handle, 0, board[_HELPER], 0)) & 0xFFFFFFFF == 0:
            call_address(board[_DETACH], (handle[0],))
        else:
            atomic_add(board, _ALIVE, -1)


@inline
def run(kernel: int, frame: int, items: int, chunk: int) -> bool:
    """Call `kernel(frame, start, stop)` on every chunk of the items. False if any call failed."""
    board = _the_board()
    helpers = min(board[_THREADS], (items + chunk - 1) // chunk) - 1
    shared = atomic_add(board, _CALLERS, 1) == 0 and helpers > 0
    job = board if shared else zeros(_BOARD_SIZE, np.int64)
    job[_NEXT], job[_ITEMS], job[_CHUNK] = 0, items, chunk
    job[_KERNEL], job[_FRAME], job[_FAILED] = kernel, frame, 0
    if shared:
        atomic_add(board, _OPEN, 1)
        _start_helpers(board, helpers)
    _take_chunks(job)
    if shared:
        atomic_add(board, _OPEN, -1)
        while atomic_load(board, _WORKING) > 0:
            call_address(board[_YIELD], (items,))
    succeeded = job[_FAILED] == 0
    atomic_add(board, _CALLERS, -1)
    return succeeded


def configure(count: int, helper_address: int) -> None:
    """Without POSIX threads, kernels run on the caller's thread alone."""
    if os.name == "posix":
        libc = ctypes.CDLL(None)
        functions = libc.pthread_create, libc.pthread_detach, libc.sched_yield
        addresses = [ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions]
        _board[_THREADS:] = [count, helper_address, *addresses]


def _forget_helpers() -> None:
    _board[_CALLERS:_THREADS] = 0


@atexit.register
def _let_helpers_leave() -> None:
    """Their code is about to be unloaded."""
    deadline = time.monotonic() + 2
    while _board[_ALIVE] > 0 and time.monotonic() < deadline:
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
