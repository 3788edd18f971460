"""The core's registers, with the ways round what Unicorn's own access gets wrong."""

import contextlib
from collections.abc import Iterator

from unicorn import arm_const as arm
from unicorn.unicorn_py3.unicorn import Uc

from firmhand.sim.architecture import (
    CONTROL_UNPRIVILEGED,
    XPSR_EXCEPTION,
    XPSR_IT,
    XPSR_THUMB,
    Register,
    Vector,
)
from firmhand.sim.builtin.nvic import PRIORITY_BITS

_PLAIN = {number: arm.UC_ARM_REG_R0 + number for number in range(13)} | {
    Register.SP: arm.UC_ARM_REG_SP,
    Register.LR: arm.UC_ARM_REG_LR,
    Register.PC: arm.UC_ARM_REG_PC,
    Register.XPSR: arm.UC_ARM_REG_XPSR,
}
_BANKED: dict[int, int] = {Register.MSP: arm.UC_ARM_REG_MSP, Register.PSP: arm.UC_ARM_REG_PSP}
_MASKS = {
    arm.UC_ARM_REG_PRIMASK: 1,
    arm.UC_ARM_REG_BASEPRI: PRIORITY_BITS,
    arm.UC_ARM_REG_FAULTMASK: 1,
}
_CONTROL_BITS = 0b11


class Registers:
    """Indexed by DCRSR selector."""

    def __init__(self, uc: Uc) -> None:
        self._uc = uc

    def __getitem__(self, selector: int) -> int:
        if selector in _PLAIN:
            return self._read(_PLAIN[selector])
        if selector in _BANKED:
            with self._privileged():
                return self._read(_BANKED[selector])
        if selector == Register.SPECIAL:
            return int.from_bytes([*self.masks(), self.control], "little")
        return 0

    def __setitem__(self, selector: int, value: int) -> None:
        if selector == Register.PC:
            # Unicorn takes the Thumb bit from the address.
            self._uc.reg_write(arm.UC_ARM_REG_PC, value & ~1 | self.thumb)
        elif selector == Register.XPSR:
            self.set_xpsr(value & ~XPSR_EXCEPTION | self.exception)
        elif selector in _PLAIN:
            self._uc.reg_write(_PLAIN[selector], value & ~3 if selector == Register.SP else value)
        elif selector in _BANKED:
            with self._privileged():
                self._uc.reg_write(_BANKED[selector], value & ~3)
        elif selector == Register.SPECIAL:
            *masks, control = value.to_bytes(4, "little")
            with self._privileged():
                for (register, implemented), mask in zip(_MASKS.items(), masks, strict=True):
                    self._uc.reg_write(register, mask & implemented)
            self.set_mode(self.exception, control & _CONTROL_BITS)

    @property
    def exception(self) -> int:
        return self[Register.XPSR] & XPSR_EXCEPTION

    @property
    def control(self) -> int:
        return self._read(arm.UC_ARM_REG_CONTROL)

    @property
    def thumb(self) -> bool:
        return bool(self[Register.XPSR] & XPSR_THUMB)

    @property
    def in_it_block(self) -> bool:
        return bool(self[Register.XPSR] & XPSR_IT)

    @property
    def is_privileged(self) -> bool:
        return not self.control & CONTROL_UNPRIVILEGED or self.exception != 0

    def masks(self) -> list[int]:
        """PRIMASK, BASEPRI and FAULTMASK."""
        with self._privileged():
            return [self._read(register) & implemented for register, implemented in _MASKS.items()]

    def clear_faultmask(self) -> None:
        self._uc.reg_write(arm.UC_ARM_REG_FAULTMASK, 0)

    def set_xpsr(self, value: int) -> None:
        self._uc.reg_write(arm.UC_ARM_REG_XPSR_NZCVQ, value)

    def set_mode(self, exception: int, control: int) -> None:
        """Unicorn writes CONTROL as MSR does: nPRIV with privilege, SPSEL only in Thread mode."""
        write = self._uc.reg_write
        if control != self.control:
            write(arm.UC_ARM_REG_IPSR, Vector.RESET)
            write(arm.UC_ARM_REG_CONTROL, 0)
            write(arm.UC_ARM_REG_IPSR, 0)
            write(arm.UC_ARM_REG_CONTROL, control)
        write(arm.UC_ARM_REG_IPSR, exception)
        # Only this makes the translator notice the change of privilege; else CPSID is skipped.
        write(arm.UC_ARM_REG_APSR_NZCV, self._read(arm.UC_ARM_REG_APSR_NZCV))

    def _read(self, register: int) -> int:
        return int(self._uc.reg_read(register))

    @contextlib.contextmanager
    def _privileged(self) -> Iterator[None]:
        """Unicorn reads special registers as MRS does, which gives zero without privilege."""
        if self.is_privileged:
            yield
            return
        self._uc.reg_write(arm.UC_ARM_REG_IPSR, Vector.RESET)
        yield
        self._uc.reg_write(arm.UC_ARM_REG_IPSR, 0)
