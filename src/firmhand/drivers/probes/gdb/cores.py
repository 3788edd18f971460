"""What a core says of itself."""

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.gdb.memory import RemoteMemory
from firmhand.model.target import FPU_REGISTERS

_NAMES = {
    0xC20: "M0",
    0xC60: "M0+",
    0xC21: "M1",
    0xC23: "M3",
    0xC24: "M4",
    0xC27: "M7",
    0xD20: "M23",
    0xD21: "M33",
    0xD31: "M35P",
    0xD22: "M55",
    0xD23: "M85",
}
_BASELINE = ("M0", "M0+", "M1", "M23")


def identify(memory: RemoteMemory, described: frozenset[str]) -> tuple[str, frozenset[str]]:
    """Its name and its registers: st-util describes an FPU and every mask for all cores."""
    kind = _NAMES.get(memory.word_or_zero(reg.CPUID) >> 4 & 0xFFF, "M")
    if kind in _BASELINE:
        described -= {"basepri", "faultmask"}
    if kind in (*_BASELINE, "M3") or (kind != "M" and not memory.word_or_zero(reg.MVFR0)):
        described -= set(FPU_REGISTERS)
    return f"Cortex-{kind}", described
