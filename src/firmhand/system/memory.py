"""The C library's allocator."""

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each keeps the most that any call on it has
    needed. Python's threads take turns anyway."""
    import ctypes  # neither is on the path of a warm command
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
