"""Have UV4 write flash, under the same policy and with the same reading back as our own flash."""

from dataclasses import dataclass

from firmhand.bench.building import Build
from firmhand.bench.flash.plan import FlashPlan, read_flash, sectors_under
from firmhand.bench.flash.writing import read_for_keeping
from firmhand.formats.images import Image, read_image
from firmhand.formats.keil.download import overreach
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Segment, Span, differences, merged
from firmhand.model.probe import Ability
from firmhand.model.text import count, printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.building.running import check_freshness, permit_build
from firmhand.ops.call import Target
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.mcu.flash_steps import (
    cautions,
    plan_image,
    ranges_text,
    why_unchecked,
    write_image,
)
from firmhand.ops.policy.request import Request

_UNKNOWN_LAYOUT = ("inexact_chip", "no_flash_algorithm", "outside_flash")


@dataclass(frozen=True)
class Written:
    image: Image
    ranges: list[Span]
    sectors: int | None  # None where UV4 wrote them
    sectors_spanned: int | None
    notes: list[str]


def download(target: Target) -> Written:
    """Leaves the core halted after a reset."""
    call, config = target.call, target.board.config
    build = Build(call.bench.project, config) if config.build else None
    if not build or not build.keil:
        raise bad_argument("`keil` needs a Keil project.", "Give `configure` its `keil_project`.")
    if config.place:  # UV4 would flash whatever is on this computer's own probe
        raise bad_argument("UV4 cannot reach a board on a farm.", "Leave `keil` out.")
    permit_build(target, build)
    with build.turn(call.deadline):
        file = build.keil.output
        check_freshness(target, file, refuse=True)
        image = read_image(file, printable(call.shown(file)))
        attach_to_control(target)
        plan = _plan(target, image)
        anything = overreach(build.keil) or (
            None if plan else "firmhand cannot see which sectors it erases"
        )
        sectors = _sectors(target, plan) if plan else []
        why = anything or (plan and why_unchecked(target, plan)) or None
        ranges = merged(segment.span for segment in image.segments)
        action = (
            f"have UV4 flash {image.name} ({image.size:,} bytes, digest {image.digest}) to "
            f"{ranges_text(ranges)}"
        )
        target.permit(
            Request(
                Effect.UNCHECKED if why else Effect.FLASH,
                printable(f"{action} ({why})") if why else action,
                (Span(0, ADDRESS_SPACE),) if anything else tuple(sectors),
                also=frozenset([Effect.FLASH, Effect.CONTROL]),
            )
        )
        if plan:
            _save_neighbours(target, plan, sectors)
            target.mcu.unfinished_flash.begin(sectors)
        _run_uv4(target, build)
    try:
        target.board.mcu.attach(may_halt=True)
        target.mcu.reset_and_halt()
        _verify(target, image, plan.wanted if plan else image.segments)
        if plan:
            write_image(target, image, plan_image(target, image), moves_application=bool(why))
        else:
            target.mcu.elves.keep(image)
    except FirmhandError as error:
        raise error.after("UV4 has written to flash, and the core was not restarted.") from None
    call.changed = "Flash was written and read back."
    notes = cautions(target, plan) if plan else []
    if anything:
        notes.append(printable(f"Flash outside the image may have changed: {anything}."))
    if config.image:
        notes.append(f"UV4 flashes its own output, so {printable(config.image)} was not used.")
    return Written(image, ranges, None, None, notes)


def _plan(target: Target, image: Image) -> FlashPlan | None:
    """None for flash that only Keil can write, which is a main reason to ask for UV4."""
    if Ability.FLASH in target.mcu.connection.lacks:
        return None
    try:
        return plan_image(target, image)
    except FirmhandError as error:
        if error.code in _UNKNOWN_LAYOUT:
            return None
        raise


def _sectors(target: Target, plan: FlashPlan) -> list[Span]:
    """UV4 erases them all, whether they differ or not."""
    memory_map = target.mcu.connection.memory_map
    return sorted({s for span in plan.spans for s in sectors_under(span, memory_map)})


def _save_neighbours(target: Target, plan: FlashPlan, sectors: list[Span]) -> None:
    """UV4 does not put a sector's other bytes back. Saved so, the next plan does."""
    mcu = target.mcu
    known = [*plan.spans, *(segment.span for segment in plan.restored)]
    gaps = [gap for span in merged(sectors) for gap in span.without(known)]
    neighbours = read_for_keeping(mcu, gaps)
    mcu.rescue.save([*plan.restored, *neighbours], mcu.connection.memory_map)


def _run_uv4(target: Target, build: Build) -> None:
    """The lease stays ours, so that nothing here takes the probe back meanwhile."""
    board, call = target.board, target.call
    board.listen()
    board.monitors.let_go(board.mcu)
    board.mcu.detach("for UV4")
    call.progress("downloading", 0.0)
    if failure := build.download():
        raise FirmhandError(
            "flash_failed",
            f"The download failed: {failure}.",
            f"Check the probe and the Flash Download settings in uVision; {call.shown(build.log)} "
            "is its log. Or leave `keil` out, and firmhand flashes the file itself.",
            changed="Flash may be erased or partly written.",
        )
    call.deadline = call.deadline.renewed(call.deadline.seconds)


def _verify(target: Target, image: Image, wanted: tuple[Segment, ...]) -> None:
    mcu = target.mcu
    found = read_flash(
        mcu.probe,
        mcu.connection.memory_map,
        [segment.span for segment in wanted],
        lambda done: target.call.report("verifying", done),
    )
    pairs = zip(wanted, found, strict=True)
    if wrong := [span for ours, theirs in pairs for span in differences(ours, theirs.data)]:
        raise FirmhandError(
            "verify_failed",
            f"UV4 reported success, but flash differs from {image.name} in "
            f"{count(sum(span.length for span in wrong), 'byte')}, from 0x{wrong[0].start:08x}.",
            "Check in uVision that the project uses this board's probe, and is set to erase and "
            "to program.",
        )
