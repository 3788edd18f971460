"""The two looks at a core's own registers that need a write."""

import struct

from firmhand.firmware import cycles, mpu
from firmhand.model.probe import Core
from firmhand.model.target import read_word


def read_mpu_regions(halted: Core) -> list[mpu.RawRegion]:
    """Regions show one at a time, chosen by MPU_RNR, which running firmware may be using too."""
    count = mpu.region_count(halted)
    if not count:
        return []
    chosen = read_word(halted, mpu.MPU_RNR)
    regions: list[mpu.RawRegion] = []
    try:
        for number in range(count):
            _write_word(halted, mpu.MPU_RNR, number)
            regions.append(struct.unpack("<II", halted.read(mpu.MPU_RBAR, 8)))
    finally:
        _write_word(halted, mpu.MPU_RNR, chosen)
    return regions


def start_cycle_counter(core: Core) -> None:
    for address, bit in ((cycles.DEMCR, cycles.TRCENA), (cycles.DWT_CTRL, cycles.CYCCNTENA)):
        _write_word(core, address, read_word(core, address) | bit)


def _write_word(core: Core, address: int, value: int) -> None:
    core.write(address, value.to_bytes(4, "little"), 4)
