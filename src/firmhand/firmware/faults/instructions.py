"""Faults that one instruction raised. A Cortex-M0 has nothing else to go by."""

from firmhand.firmware.faults.jumps import has_thumb_bit
from firmhand.firmware.faults.report import Finding
from firmhand.firmware.faults.scene import Scene, located
from firmhand.firmware.faults.status import Cause
from firmhand.firmware.scb import HARD_FAULT
from firmhand.firmware.thumb.code import read_plain
from firmhand.firmware.thumb.instruction import Access, Instruction

_SEMIHOSTING = 0xAB
_ADDRESS_REGISTERS = {"DACCVIOL": "MMFAR", "PRECISERR": "BFAR", "AUVIOL": "SFAR"}
# All that ARMv6-M has of the 32-bit instructions.
_WIDE_IN_ARMV6M = ("bl", "dmb", "dsb", "isb", "mrs", "msr", "udf")
_NOT_IN_ARMV6M = ("cbz", "cbnz", "it")


def fits(cause: Cause, scene: Scene) -> bool:
    """Whether this instruction could have set the bit, which may be left from an earlier fault."""
    if scene.call is None or (instruction := scene.instruction) is None:
        return True
    if cause.bit == "INVSTATE":
        return not has_thumb_bit(scene.call) or scene.status.causes(HARD_FAULT) == [cause]
    if cause.bit == "NOCP":
        return instruction.size == 4
    if cause.bit == "DIVBYZERO":
        return instruction.operation in ("sdiv", "udiv")
    if cause.bit in ("UNALIGNED", *_ADDRESS_REGISTERS):
        return instruction.access is not None or "[" in instruction.text
    return True


def explain_cause(scene: Scene, cause: Cause) -> Finding:
    """What a status bit means, with the details that the instruction adds."""
    advice = (cause.advice,) if cause.advice else ()
    if cause.bit in ("UNALIGNED", *_ADDRESS_REGISTERS):
        address = scene.status.addresses.get(_ADDRESS_REGISTERS.get(cause.bit, ""), scene.accessed)
        if address is None:
            return Finding(cause.code, cause.summary, unknown=("the address that was accessed",))
        return _bad_access(scene, cause.code, cause.summary, address, cause.bit == "PRECISERR")
    if cause.bit in ("UNDEFINSTR", "DEBUGEVT") and (trap := _trap(scene)):
        return trap
    if cause.bit == "IMPRECISERR":
        unknown = ("which write failed, and its address; the frames show where it was noticed",)
        return Finding(cause.code, cause.summary, remarks=advice, unknown=unknown, is_placed=False)
    return Finding(cause.code, cause.summary, remarks=advice)


def explain_without_status(scene: Scene) -> Finding | None:
    """For a core without fault status registers, or a handler that has cleared them."""
    call, instruction = scene.call, scene.instruction
    if call is None or call.pc is None:
        return None
    # The stacked PC follows an SVC, but so does that of a fault in the next instruction.
    before = scene.code.at(call.pc - 2)
    is_blocked = call.exception or any(map(call.registers.register, ("primask", "basepri")))
    if before and before.operation == "svc" and is_blocked:
        summary = "SVC was run where it could not be taken: interrupts masked, or inside a handler"
        return Finding("svc_escalated", summary, instruction=before.address)
    if trap := _trap(scene):
        return trap
    if instruction is None:
        return Finding("undefined_instruction", "undefined instruction")
    if scene.system.is_baseline and not scene.system.is_armv8m and _needs_armv7m(instruction):
        summary = f"`{instruction.text}` is not an instruction of this core"
        return Finding(
            "undefined_instruction", summary, remarks=("Check -mcpu, in libraries too.",)
        )
    if instruction.access and scene.accessed is not None:
        return _failed_access(scene, instruction.access, scene.accessed)
    if instruction.operation in ("sdiv", "udiv") and isinstance(instruction.operands[-1], str):
        is_zero = call.registers.register(instruction.operands[-1]) == 0
        return Finding("divide_by_zero", "division by zero") if is_zero else None
    return None


def _needs_armv7m(instruction: Instruction) -> bool:
    is_wide = instruction.size == 4 and instruction.operation not in _WIDE_IN_ARMV6M
    return is_wide or instruction.operation in _NOT_IN_ARMV6M


def _trap(scene: Scene) -> Finding | None:
    instruction = scene.instruction
    if instruction is None:
        return None
    if instruction.operation == "bkpt" and instruction.operands == (_SEMIHOSTING,):
        summary = "a semihosting call (BKPT 0xAB) with no debugger to serve it"
        remark = "Link without semihosting (rdimon), or retarget the C library's output."
        return Finding("semihosting_call", summary, remarks=(remark,))
    if instruction.operation == "bkpt":
        return Finding("breakpoint_instruction", "BKPT was run with no debugger attached")
    if instruction.operation in ("udf", "trap"):
        remark = "Compilers put it for __builtin_trap(), and on paths with undefined behaviour."
        return Finding("undefined_instruction", "undefined instruction (UDF)", remarks=(remark,))
    return None


def _failed_access(scene: Scene, access: Access, address: int) -> Finding | None:
    if address % access.item_bytes and (scene.system.is_baseline or len(access.registers) > 1):
        return _bad_access(scene, "unaligned_access", "unaligned access", address)
    region, image = scene.memory_map.region_at(address), scene.program.image_at(address)
    section = image.section_at(address) if image else None
    is_read_only = (
        region.kind in ("flash", "rom") if region else section and not section.is_writable
    )
    if access.is_store and is_read_only:
        return _bad_access(scene, "write_to_flash", "read-only memory refused", address)
    last = address + access.item_bytes * (len(access.registers) - 1)
    for item in (address, last):
        if read_plain(scene.code.memory, item, access.item_bytes) is None:
            return _bad_access(scene, "precise_bus_error", "bus error", item, refused_by_bus=True)
    return _bad_access(scene, "access_refused", "the MPU or the bus refused", address)


def _bad_access(
    scene: Scene, code: str, what: str, address: int, refused_by_bus: bool = False
) -> Finding:
    address_is = scene.describe(address, refused_by_bus=refused_by_bus)
    return Finding(code, f"{what} {scene.verb} {located(address, address_is)}", address, address_is)
