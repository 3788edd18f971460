"""Finding a variable's storage, in one frame or in none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.registers import register_names
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind.frames import Frame
from firmhand.firmware.values import call_sites, machine
from firmhand.firmware.values.errors import label_of, optimised_out
from firmhand.firmware.values.stack_slots import why_not_stored
from firmhand.firmware.values.storage import (
    REGISTER_BITS,
    Computed,
    InRegister,
    Missing,
    Piece,
    Storage,
)
from firmhand.firmware.values.types import Type
from firmhand.firmware.values.value import Value
from firmhand.model.errors import FirmhandError
from firmhand.model.target import Memory

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope

MAX_DEPTH = 12  # of expressions that need others, in this frame and in its callers
_DROPPED_ADDRESSES = (0, 0xFFFFFFFF, 0xFFFFFFFE)


class Variables:
    """The `Context` of DWARF expressions."""

    def __init__(self, scope: "Scope", depth: int = 0) -> None:
        self._scope = scope
        self._depth = depth

    @property
    def memory(self) -> Memory:
        return self._scope.memory

    def variable(self, die: Die) -> Value:
        die = self._scope.concrete(die)
        with self._deeper():
            return Value(self._scope, self._scope.types.of(die), self._storage(die))

    def bound(self, subrange: Die, name: str) -> int | None:
        """Of a variable-length array."""
        try:
            if variable := subrange.reference(name):
                return int(self.variable(variable))
            code = subrange.value(name)
            return machine.compute(code, subrange.unit, self) if isinstance(code, bytes) else None
        except FirmhandError as error:
            if label_of(error) is None:
                raise
            return None

    def base_type(self, die: Die) -> Type:
        return self._scope.types.at(die)

    def register(self, number: int) -> Storage:
        pieces = tuple(self.named_register(name) for name in register_names(number))
        return Storage(pieces) if pieces else Storage.of(Missing(optimised_out()))

    def named_register(self, name: str) -> Piece:
        view = self._frame.call.registers
        content = view.register(name)
        if content is None:
            why = optimised_out(f"this frame's {name} was not saved")
            return Piece(Missing(why), 0, REGISTER_BITS)
        is_live = name not in view.recovered and name not in view.slots
        return Piece(InRegister(name, content, view.slots.get(name), is_live), 0, REGISTER_BITS)

    def cfa(self) -> int:
        if self._frame.call.cfa is None:
            raise optimised_out("the frame's place on the stack is not known")
        return self._frame.call.cfa

    def frame_base(self) -> int:
        function = self._frame.function
        code = function.expression_at("frame_base", self._pc) if function else None
        if function is None or not code:
            raise optimised_out("the frame has no base here")
        with self._deeper():
            return machine.compute(code, function.unit, self)

    def entry_value(self, register: bytes | Die) -> int:
        caller, function = self._caller, self._frame.function
        if caller and function and (calling := caller._frame.function):
            site = call_sites.site_returning_to(calling, caller._frame.call.pc or 0)
            code = call_sites.argument(site, register) if site else None

            def compute(code: bytes) -> int:
                caller._depth = self._depth
                with caller._deeper():
                    return machine.compute(code, calling.unit, caller)

            if site and code and call_sites.reaches(self._scope.program, site, function, compute):
                return compute(code)
        raise optimised_out("neither the function nor its caller has kept it")

    @property
    def _frame(self) -> Frame:
        return self._scope.required_frame()

    @property
    def _pc(self) -> int:
        return self._frame.call.lookup_pc or 0

    @cached_property
    def _caller(self) -> "Variables | None":
        scope = self._scope.caller()
        return Variables(scope) if scope else None

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise optimised_out("it would have to be traced through too many callers")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def _storage(self, die: Die) -> Storage:
        # An inlined copy shares the statics and constants of the function that it was made from.
        holder = next(
            (d for d in die.lineage() if {"location", "const_value"} & {*d.attributes}), die
        )
        if "const_value" in holder.attributes:
            return _constant(holder)
        location = holder.attributes.get("location")
        is_fixed = location is None or isinstance(location.value, bytes)
        code = holder.expression_at("location", 0 if is_fixed else self._pc)
        if not code:
            return Storage.of(Missing(optimised_out()))
        storage = machine.run(code, holder.unit, self)
        if machine.OPERATIONS[code[0]].startswith("addr"):
            return self._unless_dropped(storage, die)
        if (frame := self._scope.frame) is None:
            return storage
        if frame.call.guessed or frame.call.sampled:
            return Storage.of(Missing(optimised_out("this frame's registers are not certain")))
        if self._is_before_its_scope(holder):
            return Storage.of(Missing(optimised_out("its life begins further on")))
        why = why_not_stored(self._code, frame, code, storage.address, is_fixed=is_fixed)
        return Storage.of(Missing(why)) if why else storage

    def _is_before_its_scope(self, die: Die) -> bool:
        """armcc gives a register for a whole block, and says how far in the variable takes it."""
        offset = die.number("start_scope")
        spans = block.ranges() if offset and (block := die.parent) else []
        return bool(offset and spans and spans[0].start <= self._pc < spans[0].start + offset)

    @cached_property
    def _code(self) -> Code:
        return Code(self.memory, self._scope.program)

    def _unless_dropped(self, storage: Storage, die: Die) -> Storage:
        if storage.address in _DROPPED_ADDRESSES:
            symbol = self._scope.program.symbol_at(storage.address or 0)
            if symbol is None or symbol.name != die.qualified_name:
                return Storage.of(Missing(optimised_out("the linker dropped it as unused")))
        return storage


def _constant(die: Die) -> Storage:
    content = die.value("const_value")
    if isinstance(content, int):
        return Storage.of(Computed(content))
    data = content.encode() + b"\0" if isinstance(content, str) else content or b""
    (piece,) = Storage.of(Computed(int.from_bytes(data, "little"))).pieces
    return Storage((replace(piece, bits=8 * len(data)),))
