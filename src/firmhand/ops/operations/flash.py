"""plan_flash and program_flash"""

import time
from dataclasses import dataclass, replace
from typing import Annotated

from firmhand.config.flasher import Part
from firmhand.config.values import AnyCase
from firmhand.formats.images import Image, read_image
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import BOARDS
from firmhand.model.memory import Segment, Span, merged
from firmhand.model.text import count
from firmhand.ops.arguments import (
    Address,
    HexBytes,
    PathText,
    Seconds,
    bad_argument,
    doc,
)
from firmhand.ops.building.keil_download import Written, download
from firmhand.ops.building.running import Built, built_for_flashing, check_freshness
from firmhand.ops.call import Target, devices_of
from firmhand.ops.linux.flash import ToolFlashed, ToolPlanned, flash_with_tool, plan_with_tool
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.mcu.flash_steps import (
    cautions,
    image_request,
    plan_image,
    project_image,
    ranges_text,
    why_unchecked,
    write_image,
)
from firmhand.ops.operations.diagnosis import Diagnosis, diagnose_crash
from firmhand.ops.registry import Result, operation
from firmhand.ops.waits import Expect, Waited, expectation, wait

ImagePath = Annotated[PathText | None, doc("ELF, HEX, S-record or BIN. Default: the board's.")]
InlineBytes = Annotated[HexBytes | None, doc("Bytes, in place of `image`.")]
Origin = Annotated[Address | None, doc("Where a BIN or `hex` belongs.")]
LinuxPart = Annotated[Part | None, AnyCase, doc("Needed on a Linux board.")]


def _takes_a_tool(target: Target, part: Part | None, hex: str | None, address: int | None) -> bool:
    config = target.board.config
    takes_a_tool = part is not None or (config.is_linux and not config.has_probe)
    if takes_a_tool and (hex is not None or address is not None):
        raise bad_argument("A Linux board takes `image` and `part`, not `hex` or `address`.")
    return takes_a_tool


def _image(target: Target, path: str | None, hex: str | None, address: int | None) -> Image:
    if hex is None:
        if path is None:
            return project_image(target, address)
        file = target.call.path(path)
        return read_image(file, target.call.shown(file), address)
    if path is not None:
        raise bad_argument("Give `image` or `hex`, not both.")
    if address is None:
        raise FirmhandError(
            "address_needed", "`hex` does not say where it belongs.", "Give `address`."
        )
    return Image("the given bytes", (Segment(address, bytes.fromhex(hex)),))


@dataclass(frozen=True)
class Planned(Result):
    image: str
    size: int
    ranges: list[Span]
    changing_bytes: int
    sectors_to_erase: list[Span]
    sectors_spanned: int
    kept_bytes: int
    effect: str
    notes: list[str]

    def text(self) -> str:
        lines = [f"{self.image}: {count(self.size, 'byte')} at {ranges_text(self.ranges)}."]
        if self.changing_bytes:
            lines.append(
                f"{count(self.changing_bytes, 'byte')} would change, in "
                f"{len(self.sectors_to_erase)} of its {count(self.sectors_spanned, 'sector')} "
                f"({ranges_text(merged(self.sectors_to_erase))}); their other "
                f"{self.kept_bytes:,} bytes would be kept."
            )
        else:
            lines.append("Flash holds this already: nothing would be erased.")
        return "\n".join([*lines, f"Flashing it needs `{self.effect}`.", *self.notes])


@operation(Effect.READ, groups=BOARDS)
def plan_flash(
    target: Target,
    image: ImagePath = None,
    *,
    hex: InlineBytes = None,
    address: Origin = None,
    part: LinuxPart = None,
) -> Planned | ToolPlanned:
    """Show what `program_flash` would erase and write, and the grant it needs."""
    if _takes_a_tool(target, part, hex, address):
        return plan_with_tool(target, image, part)
    loaded = _image(target, image, hex, address)
    plan = plan_image(target, loaded, exact=True)
    request = image_request(target, loaded, plan)
    if refusal := target.call.policy.refusal(request, devices_of(target.board)):
        raise refusal
    why = why_unchecked(target, plan)
    stale = [] if hex else _freshness(target, image, refuse=False)
    if stale and image is None:
        stale.append("`program_flash` refuses it until a build succeeds: use build=true.")
    return Planned(
        loaded.name,
        loaded.size,
        plan.spans,
        sum(span.length for span in plan.changing),
        list(plan.sectors),
        plan.sectors_spanned,
        sum(span.length for span in plan.neighbours),
        request.effect.value,
        [*([f"That is because {why}."] if why else []), *stale, *cautions(target, plan)],
    )


@dataclass(frozen=True)
class Flashed(Result):
    image: str
    size: int
    ranges: list[Span]
    sectors_written: int | None  # None where UV4 wrote them
    sectors_spanned: int | None
    seconds: float
    notes: list[str]
    expect: Waited | None
    diagnosis: Diagnosis | None

    @property
    def ok(self) -> bool:
        return self.expect is None or self.expect.ok

    def text(self) -> str:
        how = "through UV4"
        if self.sectors_spanned is not None:
            how = f"{self.sectors_written} of {count(self.sectors_spanned, 'sector')} changed"
        lines = [
            f"Flashed {self.image}: {count(self.size, 'byte')} at {ranges_text(self.ranges)}, "
            f"{how}, read back and reset, in {self.seconds:.1f} s.",
            *self.notes,
        ]
        return "\n".join([*lines, *(part.text() for part in (self.expect, self.diagnosis) if part)])


@dataclass(frozen=True)
class BuiltAndFlashed(Result):
    build: Built
    flash: Flashed | ToolFlashed | None

    @property
    def ok(self) -> bool:
        return self.flash is not None and self.flash.ok

    def text(self) -> str:
        return f"{self.build.text()}\n{self.flash.text() if self.flash else 'Nothing was flashed.'}"


@operation(Effect.FLASH, groups=BOARDS, open_world=True)
def program_flash(
    target: Target,
    image: ImagePath = None,
    *,
    hex: InlineBytes = None,
    address: Origin = None,
    part: LinuxPart = None,
    expect: Expect = None,
    timeout_s: Annotated[Seconds, doc("For `expect`.")] = 10,
    build: Annotated[bool, doc("Build first.")] = False,
    keil: Annotated[bool, doc("Download through UV4.")] = False,
) -> Flashed | ToolFlashed | BuiltAndFlashed:
    """Flash an image, keeping all other bytes; verify, reset and run. A crash before `expect` is
    met is diagnosed."""
    if keil and any(each is not None for each in (image, hex, address, part)):
        raise bad_argument("With `keil`, UV4 flashes the project's own output, and nothing else.")
    if build and hex is not None:
        raise bad_argument("`hex` is not made by a build: leave out one of them.")
    takes_a_tool = _takes_a_tool(target, part, hex, address)

    def flash() -> Flashed | ToolFlashed:
        if takes_a_tool:
            return flash_with_tool(target, image, part, expect, timeout_s)
        return _flash(target, image, hex, address, expect, timeout_s, keil=keil)

    if not build:
        return flash()
    named = target.call.path(image) if image and not takes_a_tool else None
    with built_for_flashing(target, named) as built:
        return BuiltAndFlashed(built, flash() if built.ok else None)


def _flash_ourselves(
    target: Target, path: str | None, hex: str | None, address: int | None
) -> Written:
    notes = [] if hex else _freshness(target, path, refuse=path is None)
    image = _image(target, path, hex, address)
    attach_to_control(target)
    plan = plan_image(target, image)
    request = image_request(target, image, plan)
    target.permit(request)
    notes += cautions(target, plan)
    moves = request.effect is Effect.UNCHECKED and path is hex is None
    write_image(target, image, plan, moves_application=moves)
    return Written(image, plan.spans, len(plan.sectors), plan.sectors_spanned, notes)


def _freshness(target: Target, path: str | None, *, refuse: bool) -> list[str]:
    if path is not None:
        return check_freshness(target, target.call.path(path), refuse=refuse)
    name = target.board.config.flashed_file
    return check_freshness(target, target.call.bench.project / name, refuse=refuse) if name else []


def _flash(
    target: Target,
    image: str | None,
    hex: str | None,
    address: int | None,
    expect: str | None,
    timeout_s: float,
    *,
    keil: bool,
) -> Flashed:
    started_s = time.monotonic()
    wanted = expectation(target, expect)
    written = download(target) if keil else _flash_ourselves(target, image, hex, address)
    target.run_from_reset()
    seconds = round(time.monotonic() - started_s, 2)
    waited = wait(target, wanted, timeout_s) if wanted else None
    diagnosis = diagnose_crash(target) if waited and not waited.ok else None
    if waited and diagnosis:
        waited = replace(waited, next_step="")
    return Flashed(
        written.image.name,
        written.image.size,
        written.ranges,
        written.sectors,
        written.sectors_spanned,
        seconds,
        written.notes,
        waited,
        diagnosis,
    )
