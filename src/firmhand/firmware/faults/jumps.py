"""Faults at an address that is no function: bad function pointers and smashed return addresses."""

import re
import struct

from firmhand.firmware import scb
from firmhand.firmware.faults.report import Finding
from firmhand.firmware.faults.scene import Scene, located
from firmhand.firmware.thumb.code import plain_word
from firmhand.firmware.unwind.frames import Call
from firmhand.firmware.unwind.jumps import wild_jump
from firmhand.firmware.vectors import vector_table_problem
from firmhand.model.text import in_quotes

_TEXT = re.compile(rb"[ -~]{4,}")
_TEXT_BYTES = 32
_VIRTUAL_METHODS = 12
_TABLE_ALIGNMENT = 128


def explain_jump(scene: Scene) -> Finding | None:
    call = scene.call
    if call is None or call.pc is None or not (jump := wild_jump(scene.code, call)):
        return None
    if jump.pointer is not None:
        return _bad_call(scene, jump.pointer)
    if call.exception and _is_vector(scene, call, call.pc):
        name = scb.exception_name(call.exception)
        summary = f"the vector for {name} is 0x{call.pc:08x}, which is no Thumb function"
        remark = "The vector table lacks this entry, or VTOR points at the wrong table."
        return Finding(
            "bad_vector", summary, call.pc, remarks=(remark,), culprit=1, is_placed=False
        )
    if scene.code.could_be_code(call.pc) and has_thumb_bit(call):
        return None
    return _bad_return(scene, call, call.pc)


def _bad_call(scene: Scene, pointer: int) -> Finding:
    if pointer <= 1:
        return Finding(
            "null_function_pointer", "call through a null function pointer", 0, culprit=1
        )
    function = scene.code.function_at(pointer)
    if not pointer & 1 and function and function.start == pointer:
        name = scene.function_name(pointer)
        summary = f"call to {name} through 0x{pointer:08x}, a pointer without the Thumb bit"
        remark = "Set bit 0 of the address, or mark the assembly label with .thumb_func."
        return Finding("missing_thumb_bit", summary, pointer, name, (remark,), culprit=1)
    address_is = scene.describe(pointer & ~1, refused_by_bus="IBUSERR" in scene.status.bits)
    summary = f"call through a corrupt function pointer to {located(pointer, address_is)}"
    remarks = _vector_table(scene, pointer & ~1) or _null_table(scene, pointer)
    return Finding("corrupt_function_pointer", summary, pointer, address_is, remarks, culprit=1)


def _vector_table(scene: Scene, address: int) -> tuple[str, ...]:
    head = None if address % _TABLE_ALIGNMENT else scene.code.read(address, 8)
    if not head or vector_table_problem(head):
        return ()
    stack, reset = struct.unpack("<II", head)
    if not scene.code.could_be_code(reset - 1) or plain_word(scene.code.memory, stack - 4) is None:
        return ()
    return (f"That is a vector table. Call its second word, the reset vector 0x{reset:08x}.",)


def _null_table(scene: Scene, pointer: int) -> tuple[str, ...]:
    """Most chips have their vectors at address 0, so a null table gives a pointer that is one."""
    this = scene.call.registers.register("r0") if scene.call else None
    if not this or plain_word(scene.code.memory, this) != 0:
        return ()
    vectors = scene.code.read(0, _VIRTUAL_METHODS * 4) or b""
    if pointer not in struct.unpack(f"<{len(vectors) // 4}I", vectors):
        return ()
    name = scene.program.symbol_and_offset(this) or f"0x{this:08x}"
    return (f"The object {name} has a null vtable: it is not constructed, or was overwritten.",)


def _bad_return(scene: Scene, call: Call, pc: int) -> Finding:
    address_is = scene.describe(pc, refused_by_bus="IBUSERR" in scene.status.bits)
    remarks = ["No call went there, so most likely a buffer overran a saved return address."]
    popped = pc | has_thumb_bit(call)
    spelt = popped.to_bytes(4, "little")
    if _TEXT.fullmatch(spelt):
        said = f"The address that it took, 0x{popped:08x}, spells {in_quotes(spelt.decode())}"
        after = _TEXT.match(scene.code.read(call.sp or 0, _TEXT_BYTES) or b"")
        rest = f", and the stack goes on {in_quotes(after[0].decode())}" if after else ""
        remarks.append(f"{said}{rest}.")
    if made := scene.code.call_before(call.registers.register("lr") or 0):
        remarks.append(
            f"The last call was made by {scene.function_name(made.address)}, in "
            f"{scene.program.place(made.address).file_and_line or 'no known file'}: suspect any "
            "write to a local array of that function, or of one that called it."
        )
    return Finding(
        "corrupt_return_address",
        f"jump or return to {located(pc, address_is)}",
        pc,
        address_is,
        tuple(remarks),
        ("which instruction jumped",),
    )


def has_thumb_bit(call: Call) -> bool:
    return bool((call.registers.register("xpsr") or 0) & scb.XPSR_THUMB)


def _is_vector(scene: Scene, call: Call, pc: int) -> bool:
    vector = scene.system.vector(scene.code.memory, call.exception)
    return vector is not None and vector & ~1 == pc
