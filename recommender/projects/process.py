"""Settings for a process that runs models beside other work."""

import ctypes
import gc
import os
import platform
import sys
from functools import cache

from loky import cpu_count

# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD.
_ALLOCATOR = {-8: 1, -3: 16 * 1024**2, -1: 96 * 1024**2}


def tune_process() -> None:
    """Call this before NumPy is imported."""
    # A fit leaves half of the cores to the requests. The libraries read this when they are imported. Unlike
    # `os.cpu_count`, loky's count honours the quota of a container.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cpu_count() // 2)))
    # NumPy's products are small. Its threads would spin between them, and let only one request in at a time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At the default interval, a busy thread would add 5 ms to each step of a webhook.
    sys.setswitchinterval(0.0005)
    # Reading a long log makes millions of objects that all stay, which the usual threshold scans again and again.
    gc.set_threshold(20_000)
    # Threads share one heap, or each would keep the memory of its own largest request. Buffers of a request's size
    # stay in it, because fresh pages are slow to get; those of a fit go back to the system.
    if glibc := _glibc():
        for option, value in _ALLOCATOR.items():
            glibc.mallopt(option, value)


def release_memory() -> None:
    """Give the heap's free pages back to the system. By itself, glibc gives back only those at its end."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
