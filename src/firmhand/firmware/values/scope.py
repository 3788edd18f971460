"""What names mean at one place in a program."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from firmhand.firmware.dwarf.entries import NAMED_SCOPES, Die
from firmhand.firmware.program import Program
from firmhand.firmware.unwind import Frame, unwind
from firmhand.firmware.values import device_registers, machine, types
from firmhand.firmware.values.dwarf_types import DwarfTypes, is_declaration
from firmhand.firmware.values.errors import bad_expression, decoding, label_of
from firmhand.firmware.values.evaluation import Evaluation
from firmhand.firmware.values.globals import Globals, path_of
from firmhand.firmware.values.names import Names
from firmhand.firmware.values.storage import Computed, Missing, Storage
from firmhand.firmware.values.syntax import parse
from firmhand.firmware.values.types import Type
from firmhand.firmware.values.value import Value
from firmhand.firmware.values.variables import Variables
from firmhand.model import target
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable, suggestion

_REGISTERS = (
    *(*target.GENERAL_REGISTERS, *target.SPECIAL_REGISTERS),
    *(*target.ARMV8M_REGISTERS, *target.FPU_REGISTERS),
)
_ALIASES = {"r13": "sp", "r14": "lr", "r15": "pc", "ip": "r12"}
_DOUBLES = {f"d{number}": (f"s{2 * number}", f"s{2 * number + 1}") for number in range(16)}
_CODE_POINTER = types.FUNCTION.pointer()
_REGISTER_TYPES = {
    **dict.fromkeys(("pc", "lr"), _CODE_POINTER),
    **dict.fromkeys(("sp", "msp", "psp"), types.VOID.pointer()),
    **dict.fromkeys(target.FPU_REGISTERS[:-1], types.FLOAT),
    **dict.fromkeys(_DOUBLES, types.DOUBLE),
}
_KEYWORDS = {"true": 1, "false": 0, "NULL": 0, "nullptr": 0}


class Scope:
    """Without a frame only globals have values, which is all that a running core can show.

    `stack` is the frames that `frame` is one of, where they have been unwound already.
    """

    def __init__(
        self,
        memory: target.Memory,
        program: Program,
        frame: Frame | None = None,
        stack: Sequence[Frame] | None = None,
    ) -> None:
        self.memory = memory
        self.program = program
        self.frame = frame
        self._stack = stack
        self.globals = Globals(program)
        self._variables = Variables(self)
        self.types = DwarfTypes(lambda die: self.globals.definition_of(die), self._variables.bound)

    def in_frame(self, frame: Frame) -> "Scope":
        """Another frame of the same stack."""
        scope = Scope(self.memory, self.program, frame, self._stack)
        scope.globals = self.globals
        return scope

    def evaluate(self, text: str) -> Value:
        with decoding():
            return Evaluation(self).value(parse(text, self.is_type))

    def constant(self, number: int | float, type_: Type = types.INT) -> Value:
        return Value(self, type_, Storage.of(Computed(type_.encode(number))))

    def type_named(self, name: str) -> Type:
        """A typedef, a class, or `struct x`, `union x` or `enum x`, whose keyword is optional."""
        with decoding():
            # Searching for `uint32_t` would decode every unit, but `bool` may be the program's own.
            is_fixed = name in types.STANDARD_TYPES and name.endswith("_t")
            die = None if is_fixed else Names(self).type(name)
            if found := self.types.at(die).completed if die else types.STANDARD_TYPES.get(name):
                return found
        raise FirmhandError(
            "unknown_name",
            f"The ELF has no type `{printable(name)}`.",
            "Check the spelling; compilers also leave out types that nothing uses.",
        )

    def lookup(self, name: str, file: str | None = None) -> Value:
        """A variable, a function, an enumerator, a `$register` or a bare symbol."""
        if name.startswith("$"):
            return self._register(name[1:].lower())
        with decoding():
            local = None if file else self._local(name)
            if found := local or Names(self).value(name, file):
                return found
            if name in _KEYWORDS:
                return self.constant(_KEYWORDS[name], types.BOOL if name[-1] == "e" else types.INT)
            if not file and (peripheral := device_registers.peripheral_address(self, name)):
                return peripheral
            raise self._unknown(name, file)

    def is_variable(self, name: str) -> bool:
        """A quick test, for words that may be anything."""
        symbols = self.program.symbols_named(name)
        with decoding():
            return any(s.kind == "object" for s in symbols) or self._local(name) is not None

    def locals(self) -> list[tuple[str, Value]]:
        """The arguments, then the variables in scope from the outermost block in."""
        return [(name, self.variable(die)) for name, die in self.local_entries.items()]

    def variable(self, die: Die) -> Value:
        """One whose description is damaged says so when it is read."""
        try:
            with decoding():
                return self._variables.variable(die)
        except FirmhandError as error:
            if error.code != "no_debug_information":
                raise
            return Value(self, types.INT, Storage.of(Missing(error)))

    def concrete(self, die: Die) -> Die:
        """The entry that says where a variable is, given one that may only say what it is."""
        if "location" in die.attributes or "const_value" in die.attributes:
            return die
        inlined = (own for own in self._entries_in_scope if die in own.lineage())
        return self.globals.concrete(next(inlined, die))

    def static_member(self, record: Type, name: str) -> Value | None:
        with decoding():
            for die in record.die.children("member", "variable") if record.die else ():
                if die.name == name and is_declaration(die):
                    return Names(self).value(f"::{path_of(die)}", None) or self.variable(die)
        return None

    def virtual_base(self, record: Value, locator: bytes) -> Storage:
        try:
            address = int(record.address_of())
            assert record.type.die
            with decoding():
                return machine.run(locator, record.type.die.unit, self._variables, address)
        except FirmhandError as error:
            return Storage.of(Missing(error))

    def required_frame(self) -> Frame:
        if self.frame is None:
            raise FirmhandError(
                "target_running",
                "It needs the core's registers, which only a halted core shows.",
                "Call `halt` first, if stopping it is safe.",
            )
        return self.frame

    def caller(self) -> "Scope | None":
        """Of the machine-level function, where that was certainly entered by a call."""
        call = self.required_frame().call
        if self._stack is None:
            self._stack = unwind(call.registers.stop, self.program).frames
        mine = (call.pc, call.sp, call.tail_call)
        keys = [(each.call.pc, each.call.sp, each.call.tail_call) for each in self._stack]
        if mine not in keys:
            return None
        outer = (self._stack[at] for at in range(keys.index(mine), len(keys)) if keys[at] != mine)
        frame = next(outer, None)
        if frame is None or frame.call.is_exact or frame.call.guessed:
            return None
        return self.in_frame(frame)

    @cached_property
    def local_entries(self) -> dict[str, Die]:
        """An inner variable hides an outer one. Those that the compiler made up are left out."""
        found: dict[str, Die] = {}
        if not (self.frame and self.frame.scopes):
            return found
        with self.frame.scopes[0].unit.info.skipping_damage():
            for die in self._entries_in_scope:
                if (name := die.name) and not (die.value("artificial") and _is_internal(name)):
                    found[name] = die
        return found

    @cached_property
    def prefixes(self) -> list[str]:
        """The classes and namespaces around the frame's function, innermost first."""
        scope = self.frame.scopes[0].origin.parent if self.frame and self.frame.scopes else None
        found = []
        while scope and scope.tag in NAMED_SCOPES:
            found += [f"{path_of(scope)}::"] if scope.name else []
            scope = scope.parent
        return [*found, ""]

    @cached_property
    def _entries_in_scope(self) -> list[Die]:
        return [die for block in (self.frame.scopes if self.frame else ()) for die in _own(block)]

    def _local(self, name: str) -> Value | None:
        if die := self.local_entries.get(name):
            return self.variable(die)
        if "this" not in self.local_entries or "::" in name:
            return None
        this = self.variable(self.local_entries["this"])
        try:
            return this.deref().find_member(name) if this.type.kind == "pointer" else None
        except FirmhandError as error:
            if label_of(error) is None:
                raise
            # Its members still hide globals, and its statics still have values.
            return Value(self, this.type.element, Storage.of(Missing(error))).find_member(name)

    def _register(self, name: str) -> Value:
        name = _ALIASES.get(name, name)
        if name not in _REGISTERS and name not in _DOUBLES:
            raise bad_expression(f"There is no register `${name}`.", suggestion(name, _REGISTERS))
        names = _DOUBLES.get(name, (name,))
        if self.required_frame().call.registers.stop.register(names[0]) is None:
            raise bad_expression(f"This core has no `${name}`.")
        storage = Storage(tuple(map(self._variables.named_register, names)))
        return Value(self, _REGISTER_TYPES.get(name, types.UNSIGNED), storage)

    def is_type(self, name: str) -> bool:
        if name.startswith("$") or name in self.local_entries or self.program.symbols_named(name):
            return False
        return name in types.STANDARD_TYPES or Names(self).type(name) is not None

    def _unknown(self, name: str, file: str | None) -> FirmhandError:
        spelt = printable(name)
        elsewhere = self.globals.entries(name, "variable", "formal_parameter")
        is_local = not file and any(path_of(die) != name for die in elsewhere if "::" not in name)
        if is_local and self.frame is None:
            return FirmhandError(
                "target_running",
                f"`{spelt}` is not a global, and only a halted core shows local variables.",
                "Call `halt` first, if stopping it is safe.",
            )
        place = self.frame.place if self.frame else None
        where = printable(PurePosixPath(file).name) if file else "the ELF"
        where = f"{place.name} or among the globals" if place and not file else where
        hint = "Another frame may have it: give `frame`." if is_local else ""
        known = [*self.local_entries, *_object_names(self.program)]
        macros = "Macros are not known: give what one stands for."
        near = suggestion(name, known)
        near = f"{near} {macros}" if near and name.isupper() else near
        return FirmhandError(
            "unknown_name",
            f"There is no `{spelt}` in {where}.",
            hint or near or macros,
        )


def _own(block: Die) -> Iterator[Die]:
    """A block's variables. Those that an inlined copy leaves out still hide outer names."""
    tags = ("formal_parameter", "variable")
    blocks = [block]
    for each in blocks:
        blocks += [b for b in each.children("lexical_block") if _is_transparent(b)]
    own = [die for each in blocks for die in each.children(*tags)]
    origins = {origin: die for die in own for origin in die.lineage()}
    abstract = block.reference("abstract_origin")
    declared = [origins.get(die, die) for die in abstract.children(*tags)] if abstract else []
    return (die for die in dict.fromkeys([*declared, *own]) if not is_declaration(die))


def _is_internal(name: str) -> bool:
    """`this` and a lambda's captures are artificial too, but the source uses them."""
    return name.startswith("_") or not name.isidentifier()


def _is_transparent(block: Die) -> bool:
    return not {"low_pc", "ranges", "abstract_origin"} & {*block.attributes}


def _object_names(program: Program) -> Iterator[str]:
    for image in program.images:
        yield from (symbol.name for symbol in image.symbols if symbol.kind == "object")
