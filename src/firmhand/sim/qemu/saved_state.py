"""The registers that QEMU's stub hides, from its migration stream (target/arm/machine.c).

QEMU keeps that layout stable between releases. Unlike an injected MRS, it works at any privilege.
"""

import struct

from firmhand.sim.architecture import (
    CONTROL_PROCESS_STACK,
    XPSR_EXCEPTION,
    Register,
)

_SUBSECTION = b"\x05"
_VERSION_BYTES = 4


def hidden_registers(stream: bytes, sp: int, xpsr: int) -> dict[int, int]:
    """By DCRSR selector."""

    def fields(name: str, count: int) -> tuple[int, ...]:
        header = _SUBSECTION + bytes([len(name)]) + name.encode()
        if header not in stream:
            return (0,) * count
        start = stream.index(header) + len(header) + _VERSION_BYTES
        return struct.unpack_from(f">{count}I", stream, start)

    _, basepri, control = fields("cpu/m", 3)
    faultmask, primask = fields("cpu/m/faultmask-primask", 2)
    (other_sp,) = fields("cpu/m/other-sp", 1)
    msplim_ns, msplim_s, psplim_ns, psplim_s = fields("cpu/m/v8m", 4)
    secure, *other_state, basepri_s, primask_s, faultmask_s, control_s = fields("cpu/m-security", 7)

    # FPCA and SFPA are not banked, and QEMU keeps them in the Secure copy.
    special_ns = _pack(control | control_s & 0b100, faultmask, basepri, primask)
    special_s = _pack(control_s, faultmask_s, basepri_s, primask_s)
    on_process_stack = (control_s if secure else control) & CONTROL_PROCESS_STACK
    pointers = [other_sp, sp] if on_process_stack and not xpsr & XPSR_EXCEPTION else [sp, other_sp]
    secure_pointers, plain_pointers = (pointers, other_state) if secure else (other_state, pointers)
    return {
        Register.MSP: pointers[0],
        Register.PSP: pointers[1],
        Register.SPECIAL: special_s if secure else special_ns,
        Register.MSP_NS: plain_pointers[0],
        Register.PSP_NS: plain_pointers[1],
        Register.MSP_S: secure_pointers[0],
        Register.PSP_S: secure_pointers[1],
        Register.MSPLIM_S: msplim_s,
        Register.PSPLIM_S: psplim_s,
        Register.MSPLIM_NS: msplim_ns,
        Register.PSPLIM_NS: psplim_ns,
        Register.SPECIAL_S: special_s,
        Register.SPECIAL_NS: special_ns,
    }


def _pack(control: int, faultmask: int, basepri: int, primask: int) -> int:
    return control << 24 | faultmask << 16 | basepri << 8 | primask
