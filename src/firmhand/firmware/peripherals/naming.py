"""The SVD's names for addresses and interrupts, wherever a target's memory is at hand."""

import difflib
from contextlib import suppress
from typing import Protocol, runtime_checkable

from firmhand.firmware import scb
from firmhand.firmware.peripherals.guard import needs_svd
from firmhand.formats.svd import Device
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span
from firmhand.model.target import Memory
from firmhand.model.text import printable

_NEAR_NAMES = 6
_LISTED_NAMES = 40


@runtime_checkable
class Described(Protocol):
    """Memory that can say which chip it belongs to."""

    def svd(self) -> Device | None: ...


def svd_of(memory: Memory) -> Device | None:
    """Loads it on first use. Raises `bad_svd`."""
    return memory.svd() if isinstance(memory, Described) else None


def register_name(memory: Memory, address: int) -> str | None:
    span = Span.at(address, 1)
    with suppress(FirmhandError):  # a name is no reason for a report to fail
        if needs_svd(span) and (device := svd_of(memory)) and (found := device.registers_in(span)):
            return " or ".join(dict.fromkeys(map(str, found[:2])))
    return None


def exception_name(memory: Memory, number: int) -> str:
    """Such as "IRQ 38 (USART2)"."""
    plain = scb.exception_name(number)
    with suppress(FirmhandError):
        device = svd_of(memory) if number >= scb.FIRST_INTERRUPT else None
        if device and (name := device.interrupt_name(number - scb.FIRST_INTERRUPT)):
            return f"{plain} ({name})"
    return plain


def unknown_register(device: Device, path: str) -> FirmhandError:
    """Names the part of the path that is wrong, and what is near it."""
    first, _, rest = path.replace("->", ".").partition(".")
    register_name, _, field_name = rest.rpartition(".")
    if (peripheral := device.peripheral(first)) is None:
        # C spells RCC.CR as RCC_CR.
        owner, _, member = first.partition("_")
        meant = device.find(".".join(filter(None, [owner, member, rest])))
        names = [str(meant)] if meant else [each.name for each in device.peripherals]
        holder, kind, wrong = device.file_name, "peripheral", first
    elif register := peripheral.register(register_name):
        names = [each.name for each in register.fields]
        holder, kind, wrong = f"{peripheral.name}.{register.name}", "field", field_name
    else:
        names = [each.name for each in peripheral.registers]
        holder, kind, wrong = peripheral.name, "register", rest
    spellings = {name.upper(): name for name in names}
    near = [key for key in spellings if wrong and wrong.upper() in key]
    near += difflib.get_close_matches(wrong.upper(), spellings, _NEAR_NAMES, 0.5)
    if near:
        hint = (
            f"Near it: {', '.join(spellings[k] for k in list(dict.fromkeys(near))[:_NEAR_NAMES])}."
        )
    elif 0 < len(names) <= _LISTED_NAMES:
        hint = f"It has: {', '.join(names)}."
    else:
        hint = "`read_peripheral` lists what there is."
    return FirmhandError("unknown_name", f"{holder} has no {kind} `{printable(wrong)}`.", hint)
