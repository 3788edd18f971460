"""Whether the start of an image is something that a Cortex-M can boot from."""

import struct

BOOT_ADDRESSES = (0, 0x0800_0000)  # flash elsewhere often starts with a boot ROM's header
_ERASED = 0xFFFFFFFF


def vector_table_problem(head: bytes) -> str | None:
    """`head` is the first eight bytes."""
    stack, reset = struct.unpack("<II", head)
    if stack == reset == _ERASED:
        return "flash is blank"
    if stack % 4 or not stack:
        return f"the vector table's initial stack pointer, 0x{stack:08x}, is not a usable one"
    if not reset & 1 or reset == _ERASED:
        return f"the vector table's reset vector, 0x{reset:08x}, does not point to Thumb code"
    return None
