"""Call frame information, from .debug_frame."""

import struct
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from firmhand.firmware.dwarf.cursor import DAMAGE, Cursor
from firmhand.firmware.dwarf.registers import register_names
from firmhand.firmware.frame_rules import FrameRules, InRegister, OnStack, Rule
from firmhand.model.memory import Span

_RECORD = struct.Struct("<IIII")  # length, CIE pointer, and for an FDE its start and size
_IS_CIE = 0xFFFFFFFF


class _Description(NamedTuple):
    start: int
    end: int
    common_offset: int
    instructions: tuple[int, int]


class CallFrames:
    def __init__(self, data: bytes, is_linked: Callable[[Span], bool]) -> None:
        self._data = data
        self._is_linked = is_linked
        self._descriptions = []
        position = 0
        while position + _RECORD.size <= len(data):
            length, common, start, size = _RECORD.unpack_from(data, position)
            end = position + 4 + length
            if length and size and common != _IS_CIE:
                start &= ~1
                self._descriptions.append(
                    _Description(start, start + size, common, (position + _RECORD.size, end))
                )
            position = end
        self._descriptions.sort()

    def rules_at(self, address: int) -> FrameRules | None:
        if found := self._description(address):
            with suppress(*DAMAGE):
                machine = _Machine(Cursor(self._data, found.common_offset))
                machine.run(Cursor(self._data[slice(*found.instructions)]), address - found.start)
                return FrameRules(machine.cfa_register, machine.cfa_offset, machine.saved)
        return None

    def span_at(self, address: int) -> Span | None:
        """The function's extent, where no symbol gives it."""
        found = self._description(address)
        return Span(found.start, found.end) if found else None

    def _description(self, address: int) -> _Description | None:
        end = bisect_right(self._descriptions, address, key=lambda found: found.start)
        if not end:
            return None
        below = self._descriptions[end - 1].start - 1
        first = bisect_right(self._descriptions, below, key=lambda found: found.start)
        holding = [
            found
            for found in self._descriptions[first:end]
            if address < found.end and self._is_linked(Span(found.start, found.end))
        ]
        # At address 0, a dropped function may have the very size of the live one.
        return holding[0] if len(holding) == 1 or (holding and holding[0].start) else None


class _Machine:
    """Starts in the state that a common information entry (CIE) sets up."""

    def __init__(self, cursor: Cursor) -> None:
        end = cursor.record_end()
        _id, version, self._augmentation = cursor.unsigned(), cursor.byte(), cursor.string()
        if self._augmentation and not self._augmentation.startswith("armcc"):
            raise ValueError("unknown augmentation")
        cursor.take(2 if version >= 4 else 0)
        self._code_factor, self._data_factor = cursor.uleb(), cursor.sleb()
        cursor.uleb()  # the return address column, which is always LR
        self.cfa_register, self.cfa_offset = "sp", 0
        self.saved: dict[str, Rule] = {}
        self._initial: dict[str, Rule] = {}
        self._remembered: list[tuple[str, int, dict[str, Rule]]] = []
        self.run(Cursor(cursor.data[cursor.position : end]), 0)
        self._initial = dict(self.saved)

    def run(self, cursor: Cursor, distance: int) -> None:
        """Apply the instructions for the first `distance` bytes of the function."""
        while distance >= 0 and cursor.position < len(cursor.data):
            opcode = cursor.byte()
            kind, operand = divmod(opcode, 0x40)
            if kind == 1:  # advance_loc
                distance -= operand * self._code_factor
            elif kind == 2:  # offset
                self._save(operand, cursor.uleb())
            elif kind == 3:  # restore
                self._restore(operand)
            elif opcode in (2, 3, 4):  # advance_loc1, 2 and 4
                distance -= cursor.unsigned(1 << (opcode - 2)) * self._code_factor
            elif opcode:
                self._apply(opcode, cursor)

    def _apply(self, opcode: int, cursor: Cursor) -> None:
        match opcode:
            case 0x05:  # offset_extended
                self._save(cursor.uleb(), cursor.uleb())
            case 0x06:  # restore_extended
                self._restore(cursor.uleb())
            case 0x07:  # undefined
                self.saved.update(dict.fromkeys(register_names(cursor.uleb())))
            case 0x08:  # same_value
                self.saved.update(
                    {name: InRegister(name) for name in register_names(cursor.uleb())}
                )
            case 0x09:  # register
                pairs = zip(
                    register_names(cursor.uleb()), register_names(cursor.uleb()), strict=True
                )
                self.saved.update({name: InRegister(holder) for name, holder in pairs})
            case 0x0A:  # remember_state
                self._remembered.append((self.cfa_register, self.cfa_offset, dict(self.saved)))
            case 0x0B:  # restore_state
                self.cfa_register, self.cfa_offset, self.saved = self._remembered.pop()
            case 0x0C:  # def_cfa
                (self.cfa_register,) = register_names(cursor.uleb())
                self.cfa_offset = self._plain_offset(cursor)
            case 0x0D:  # def_cfa_register
                (self.cfa_register,) = register_names(cursor.uleb())
            case 0x0E:  # def_cfa_offset
                self.cfa_offset = self._plain_offset(cursor)
            case 0x11:  # offset_extended_sf
                self._save(cursor.uleb(), cursor.sleb())
            case 0x12:  # def_cfa_sf
                (self.cfa_register,) = register_names(cursor.uleb())
                self.cfa_offset = cursor.sleb() * self._data_factor
            case 0x13:  # def_cfa_offset_sf
                self.cfa_offset = cursor.sleb() * self._data_factor
            case 0x2E:  # GNU_args_size
                cursor.uleb()
            case _:
                raise ValueError("an instruction that Cortex-M compilers do not write")

    def _plain_offset(self, cursor: Cursor) -> int:
        # Early armcc factored these too; "armcc+" marks the corrected form.
        return cursor.uleb() * (abs(self._data_factor) if self._augmentation == "armcc" else 1)

    def _save(self, number: int, factored_offset: int) -> None:
        for word, name in enumerate(register_names(number)):
            self.saved[name] = OnStack(factored_offset * self._data_factor + 4 * word)

    def _restore(self, number: int) -> None:
        for name in register_names(number):
            self.saved.pop(name, None)
            if name in self._initial:
                self.saved[name] = self._initial[name]
