"""Numbers from the ARMv7-M and ARMv8-M Architecture Reference Manuals."""

from enum import IntEnum, IntFlag

WORD_MASK = 0xFFFF_FFFF
PRIVATE_BUS = range(0xE000_0000, 0xE010_0000)
SYSTEM_CONTROL_SPACE = range(0xE000_E000, 0xE000_F000)
ICSR = 0xE000_ED04
VTOR = 0xE000_ED08
AIRCR = 0xE000_ED0C
CFSR = 0xE000_ED28

AIRCR_KEY = 0x05FA
AIRCR_VECTRESET = 1 << 0
AIRCR_SYSRESETREQ = 1 << 2
ICSR_PENDSVCLR = 1 << 27
ICSR_PENDSVSET = 1 << 28

XPSR_EXCEPTION = 0x1FF
XPSR_THUMB = 1 << 24
XPSR_IT = 0x0600_FC00
CONTROL_UNPRIVILEGED = 1 << 0
CONTROL_PROCESS_STACK = 1 << 1
LOCKUP_PC = 0xFFFF_FFFE

BKPT = 0xBE00
WFI = 0xBF30


def is_bkpt(halfword: int) -> bool:
    return halfword & 0xFF00 == BKPT


class Register(IntEnum):
    """DCRSR's selectors. R0 to R12 are their own numbers."""

    SP = 13
    LR = 14
    PC = 15
    XPSR = 16
    MSP = 17
    PSP = 18
    SPECIAL = 20
    """CONTROL, FAULTMASK, BASEPRI and PRIMASK, a byte each from the top."""
    MSP_NS = 24
    PSP_NS = 25
    MSP_S = 26
    PSP_S = 27
    MSPLIM_S = 28
    PSPLIM_S = 29
    MSPLIM_NS = 30
    PSPLIM_NS = 31
    FPSCR = 33
    SPECIAL_S = 34
    SPECIAL_NS = 35
    S0 = 64


class Vector(IntEnum):
    RESET = 1
    NMI = 2
    HARD_FAULT = 3
    MEM_MANAGE = 4
    BUS_FAULT = 5
    USAGE_FAULT = 6
    SECURE_FAULT = 7
    SVCALL = 11
    PENDSV = 14
    SYSTICK = 15
    IRQ0 = 16


class Fault(IntFlag):
    """CFSR's bits."""

    IACCVIOL = 1 << 0
    DACCVIOL = 1 << 1
    MUNSTKERR = 1 << 3
    MSTKERR = 1 << 4
    IBUSERR = 1 << 8
    PRECISERR = 1 << 9
    IMPRECISERR = 1 << 10
    UNSTKERR = 1 << 11
    STKERR = 1 << 12
    BFARVALID = 1 << 15
    UNDEFINSTR = 1 << 16
    INVSTATE = 1 << 17
    INVPC = 1 << 18
    NOCP = 1 << 19
    STKOF = 1 << 20
    UNALIGNED = 1 << 24
    DIVBYZERO = 1 << 25


class HaltReason(IntFlag):
    """DFSR's bits."""

    REQUEST = 1 << 0
    BREAKPOINT = 1 << 1
    WATCHPOINT = 1 << 2
    VECTOR_CATCH = 1 << 3
