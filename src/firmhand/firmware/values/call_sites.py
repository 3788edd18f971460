"""What a function was given, from its caller's description of the call (DWARF 5, section 3.4)."""

from collections.abc import Callable, Iterator

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.program import Program
from firmhand.firmware.values.machine import OPERATIONS

_SITES = ("call_site", "GNU_call_site")
_PARAMETERS = ("call_site_parameter", "GNU_call_site_parameter")
_BLOCKS = ("lexical_block", "inlined_subroutine")
_MAX_TAIL_CALLEES = 32


def site_returning_to(function: Die, address: int) -> Die | None:
    for site in _sites(function):
        if (site.number("call_return_pc") or _own_number(site, "low_pc")) & ~1 == address:
            return site
    return None


def reaches(program: Program, site: Die, function: Die, compute: Callable[[bytes], int]) -> bool:
    """Whether the call went straight to this function, and no jump can have entered it anew."""
    if _callees(program, site):
        is_direct = _callees(program, site) == [function] or _names_only(program, site, function)
    else:
        target = site.value("call_target") or site.value("GNU_call_site_target")
        is_direct = isinstance(target, bytes) and _function_at(program, compute(target)) == function
    return is_direct and not _may_jump_to_itself(program, function)


def argument(site: Die, wanted: bytes | Die) -> bytes | None:
    """The expression for what was passed in a register, or for a parameter that was removed."""
    for parameter in site.children(*_PARAMETERS):
        location = parameter.attributes.get("location")
        if isinstance(wanted, Die):
            is_it = wanted in (parameter.reference("call_parameter"), *parameter.lineage())
        else:
            code = location.value if location else None
            number = _register_in(code) if isinstance(code, bytes) else None
            is_it = number is not None and number == _register_in(wanted)
        value = parameter.value("call_value") or parameter.value("GNU_call_site_value")
        if is_it and isinstance(value, bytes):
            return value
    return None


def _register_in(code: bytes) -> int | None:
    name = OPERATIONS[code[0]]
    if name in ("regx", "regval_type"):
        return Cursor(code, 1).uleb()
    return int(name[3:]) if name.startswith("reg") else None


def _own_number(die: Die, name: str) -> int:
    return int(die.unit.resolve(die.attributes[name])) if name in die.attributes else 0


def _sites(function: Die) -> Iterator[Die]:
    scopes = [function]
    for scope in scopes:
        yield from scope.children(*_SITES)
        scopes += scope.children(*_BLOCKS)


def _origin(site: Die) -> Die | None:
    return site.reference("call_origin") or site.reference("abstract_origin")


def _function_at(program: Program, address: int) -> Die | None:
    image = program.image_at(address & ~1)
    return next(iter(image.scopes_at(address & ~1)), None) if image else None


def _callees(program: Program, site: Die) -> list[Die | None]:
    """Each function that the site may name; None for one without debug information."""
    origin = _origin(site)
    if origin is None:
        return []
    if origin.ranges():
        return [origin]
    name = origin.text("linkage_name") or origin.name or ""
    symbols = [symbol for symbol in program.symbols_named(name) if symbol.kind == "function"]
    return [_function_at(program, symbol.address) for symbol in symbols] or [None]


def _names_only(program: Program, site: Die, function: Die) -> bool:
    """Among statics of one name, the entry decides. A copy such as `f.part.0` is not `f`."""
    symbol = program.symbol_at(function.ranges()[0].start)
    is_copy = symbol is None or "." in symbol.linker_name
    return not is_copy and _origin(site) in list(function.lineage())


def _may_jump_to_itself(program: Program, function: Die) -> bool:
    reached = [function]
    for current in reached:
        for site in _sites(current):
            if {"call_tail_call", "GNU_tail_call"}.isdisjoint(site.attributes):
                continue
            callees = _callees(program, site)
            if not callees or function in callees or len(reached) > _MAX_TAIL_CALLEES:
                return True
            reached += [callee for callee in callees if callee and callee not in reached]
    return False
