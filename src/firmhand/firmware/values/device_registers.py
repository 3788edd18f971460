"""Names from the chip's SVD, such as GPIOA.ODR.ODR5, in expressions. The ELF's own come first."""

from contextlib import suppress
from typing import TYPE_CHECKING

from firmhand.firmware.peripherals.naming import svd_of, unknown_register
from firmhand.firmware.values import types
from firmhand.firmware.values.errors import decoding
from firmhand.firmware.values.storage import Storage
from firmhand.firmware.values.syntax import Access, Literal, Name, Node, Operation, uses_elf
from firmhand.firmware.values.value import Value
from firmhand.formats.svd import Device, Named
from firmhand.model.errors import FirmhandError

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope


def register_named(scope: "Scope", node: Node) -> Named | None:
    """None unless the node is a path that starts at a peripheral."""
    path = _path(node) if not isinstance(node, Name) else None
    device = _device_with(scope, path.partition(".")[0]) if path else None
    if device is None or path is None:
        return None
    if named := device.find(path):
        return named
    raise unknown_register(device, path)


def register_value(scope: "Scope", named: Named) -> Value:
    size, field = named.register.span.length, named.field
    type_ = types.integer(f"uint{8 * size}_t", size, is_signed=False)
    storage = Storage.at(named.register.address)
    if field is None:
        return Value(scope, type_, storage)
    if field.names:
        # A name that stands for several values, such as "reserved", tells less than the number.
        listed = list(field.names.values())
        names = {name: value for value, name in field.names.items() if listed.count(name) == 1}
        type_ = types.Type("enum", type_.name, size, enumerators=names)
    return Value(scope, type_, storage.part(field.offset, field.width, size), field.width)


def peripheral_address(scope: "Scope", name: str) -> Value | None:
    device = _device_with(scope, name)
    peripheral = device.peripheral(name) if device else None
    return scope.constant(peripheral.base, types.VOID.pointer()) if peripheral else None


def needs_elf(scope: "Scope", node: Node) -> bool:
    match node:
        case Name(name) if _device_with(scope, name):
            return False
        case Access(record):
            return needs_elf(scope, record)
        case Operation(_, operands):
            return any(needs_elf(scope, each) for each in operands)
    return uses_elf(node)


def _path(node: Node) -> str | None:
    match node:
        case Name(name, None):
            return name
        case Access(record, member) if outer := _path(record):
            return f"{outer}.{member}"
        case Operation("[]", (whole, Literal(int(index)))) if outer := _path(whole):
            return f"{outer}[{index}]"
    return None


def _device_with(scope: "Scope", name: str) -> Device | None:
    """The SVD, if that name means one of its peripherals here."""
    if name.startswith("$") or scope.is_variable(name):
        return None
    device = None
    with suppress(FirmhandError):  # `read_peripheral` says what is wrong with the file
        device = svd_of(scope.memory)
    peripheral = device.peripheral(name) if device else None
    if peripheral is None:
        return None
    # `rtc.cr` may well be another frame's variable, and then must not pass for RTC.CR.
    with decoding():
        is_a_local = name != peripheral.name and any(
            scope.globals.entries(name, "variable", "formal_parameter")
        )
    return None if is_a_local else device
