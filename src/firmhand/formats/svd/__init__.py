"""CMSIS-SVD: a chip's peripherals, registers and fields."""

from firmhand.formats.svd.device import Device, Field, Interrupt, Named, Peripheral, Register
from firmhand.formats.svd.reader import read_svd

__all__ = ["Device", "Field", "Interrupt", "Named", "Peripheral", "Register", "read_svd"]
