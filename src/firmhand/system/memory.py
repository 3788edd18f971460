"""The C library's allocator, and Python's collector."""

import contextlib
import gc
from collections.abc import Iterator

_M_ARENA_MAX = -8


@contextlib.contextmanager
def loading_for_good() -> Iterator[None]:
    """What is imported stays, so looking for garbage in it is wasted, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each keeps the most that any call on it has
    needed. Python's threads take turns anyway."""
    import ctypes  # neither is on the path of a warm command
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
