"""Plan a change to flash, word its question, and carry it out."""

from firmhand.bench.flash import writing
from firmhand.bench.flash.plan import FlashPlan, fitted, flash_of, make_plan, place_in_flash
from firmhand.firmware.vectors import BOOT_ADDRESSES, vector_table_problem
from firmhand.formats.images import Image, read_image
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span, merged
from firmhand.model.probe import Connection
from firmhand.model.target import Memory
from firmhand.ops.call import Target, application_start
from firmhand.ops.mcu.examining import note_old_traces
from firmhand.ops.policy.request import Request
from firmhand.ops.policy.sensitive import sensitive_place

_RANGES_LISTED = 6


def project_image(target: Target, address: int | None, *, only_for_bin: bool = False) -> Image:
    if name := target.board.config.flashed_file:
        return read_image(
            target.call.bench.project / name, name, address, only_for_bin=only_for_bin
        )
    raise FirmhandError(
        "no_image",
        f"No image was named, and {target.board.name} has no `elf` or `image` in firmhand.toml.",
        "Name the file, or set `elf` with `configure`.",
    )


def ranges_text(spans: list[Span]) -> str:
    more = f" and {len(spans) - _RANGES_LISTED} more" if len(spans) > _RANGES_LISTED else ""
    return ", ".join(map(str, spans[:_RANGES_LISTED])) + more


def main_flash(connection: Connection, chip: str, memory: Memory | None) -> list[Span]:
    """Without UICR, OTP and option bytes. With `memory`, only as much as is really there."""
    flash = flash_of(connection, chip)
    declared = merged(region.span for region in flash if not sensitive_place(chip, [region.span]))
    if memory is None:
        return declared
    return [fitted(span, memory, connection.memory_map) for span in declared]


def plan_segments(target: Target, wanted: list[Segment], *, exact: bool = False) -> FlashPlan:
    """Unless `exact`, bytes are told apart only where `why_unchecked` asks about them."""
    mcu, call, chip = target.mcu, target.call, target.board.config.chip or ""
    start = application_start(call, target.board) or 0
    return make_plan(
        wanted,
        target.board.mcu.rescue,
        mcu.probe,
        mcu.connection.memory_map,
        lambda done: call.report("comparing", done),
        call.deadline,
        lambda span: exact or span.start < start or sensitive_place(chip, [span]) is not None,
    )


def plan_image(target: Target, image: Image, *, exact: bool = False) -> FlashPlan:
    placed = place_in_flash(image, target.mcu.connection, target.board.config.chip)
    return plan_segments(target, placed, exact=exact)


def why_unchecked(target: Target, plan: FlashPlan) -> str | None:
    if place := sensitive_place(target.board.config.chip or "", plan.changing):
        return f"it changes {place}"
    start = application_start(target.call, target.board)
    if start and plan.overwrites_data_in(Span(0, start), target.mcu.connection.memory_map):
        return f"it changes used flash below the application at 0x{start:08x}, maybe a bootloader"
    return None


def flash_request(action: str, plan: FlashPlan, why: str | None) -> Request:
    return Request(
        Effect.UNCHECKED if why else Effect.FLASH,
        f"{action} ({why})" if why else action,
        plan.sectors,
        also=frozenset([Effect.FLASH, Effect.CONTROL]),
    )


def image_request(target: Target, image: Image, plan: FlashPlan) -> Request:
    action = (
        f"flash {image.name} ({image.size:,} bytes, digest {image.digest}) "
        f"to {ranges_text(plan.spans)}"
    )
    return flash_request(action, plan, why_unchecked(target, plan))


def cautions(target: Target, plan: FlashPlan) -> list[str]:
    flash = target.mcu.connection.memory_map.of_kind("flash")[0].span
    first = plan.wanted[0]
    boots = first.start == flash.start and flash.start in BOOT_ADDRESSES and len(first.data) >= 8
    problem = boots and vector_table_problem(first.data[:8])
    notes = [f"This may not boot: {problem}."] if problem else []
    if restored := merged(segment.span for segment in plan.restored):
        notes.append(f"It also puts back {ranges_text(restored)}, which a failed flash had erased.")
    return notes


def carry_out(target: Target, plan: FlashPlan) -> None:
    target.board.listen()
    writing.carry_out(target.mcu, plan, target.call.report)
    target.call.changed = "Flash was written and read back."


def leave_as_it_is(target: Target, plan: FlashPlan) -> None:
    """For a plan that changes nothing."""
    writing.settle(target.mcu, plan)


def write_image(
    target: Target, image: Image, plan: FlashPlan, *, moves_application: bool = False
) -> None:
    """Once the policy has allowed it. Leaves the core halted after a reset."""
    carry_out(target, plan)
    mcu = target.mcu
    mcu.elves.keep(image)
    application_start(target.call, target.board, moved=moves_application)
    mcu.firmware().trust(image.segments)
    if plan.sectors:
        note_old_traces(target)
