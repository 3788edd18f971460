"""Cortex-M debug registers, from the ARMv7-M Architecture Reference Manual, chapter C1."""

CPUID = 0xE000ED00
VTOR = 0xE000ED08
MVFR0 = 0xE000EF40
EXCEPTION_NUMBER = 0x1FF  # in xPSR

DFSR = 0xE000ED30
DFSR_BKPT = 1 << 1
DFSR_DWTTRAP = 1 << 2
DFSR_VCATCH = 1 << 3
DFSR_ALL = 0x1F

DHCSR = 0xE000EDF0
DHCSR_KEY = 0xA05F0000
C_DEBUGEN = 1 << 0
C_HALT = 1 << 1
C_STEP = 1 << 2
C_MASKINTS = 1 << 3
S_REGRDY = 1 << 16
S_HALT = 1 << 17
S_SLEEP = 1 << 18
S_LOCKUP = 1 << 19
S_RETIRE_ST = 1 << 24
S_RESET_ST = 1 << 25

DCRSR = 0xE000EDF4
DCRSR_WRITE = 1 << 16
DCRDR = 0xE000EDF8

DEMCR = 0xE000EDFC
VC_CORERESET = 1 << 0
VC_FAULTS = 0xFF0
TRCENA = 1 << 24
VECTOR_CATCHES = VC_CORERESET | VC_FAULTS

DWT_CTRL = 0xE0001000
DWT_PCSR = 0xE000101C
DWT_COMP0 = 0xE0001020
DWT_COMPARATOR_BYTES = 0x10
FP_CTRL = 0xE0002000
FP_COMP0 = 0xE0002008

# DCRSR numbers. The four masks share one, a byte each.
REGISTER_NUMBERS = {
    **{f"r{number}": number for number in range(13)},
    "sp": 13,
    "lr": 14,
    "pc": 15,
    "xpsr": 16,
    "msp": 17,
    "psp": 18,
    **dict.fromkeys(("primask", "basepri", "faultmask", "control"), 20),
    "msp_ns": 24,
    "psp_ns": 25,
    "msp_s": 26,
    "psp_s": 27,
    "msplim_s": 28,
    "psplim_s": 29,
    "msplim_ns": 30,
    "psplim_ns": 31,
    "fpscr": 33,
    **{f"s{number}": 64 + number for number in range(32)},
}
PACKED_SHIFTS = {"primask": 0, "basepri": 8, "faultmask": 16, "control": 24}
