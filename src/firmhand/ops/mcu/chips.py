"""What is known of a chip, in words."""

import contextlib
import re
from typing import Annotated, Any

from pydantic import Field, ValidationError

from firmhand.bench.chips import examine
from firmhand.bench.discovery import catalogue
from firmhand.config import kept_chips
from firmhand.config.project import BoardConfig
from firmhand.config.values import explain, parse_address
from firmhand.model.chips import ChipReport, hint_for, plain_name
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Region, Span, merged
from firmhand.model.probe import GENERIC_CHIP, Catalogue, ChipFiles, ChipMatch
from firmhand.model.text import printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Call

ChipName = Annotated[str, Field(max_length=100)]

_RAM = re.compile(r"(\w+)\s*[:,+ ]\s*(0x[0-9a-f]+|\d+)\s*(?:([km])(?:i?b)?)?", re.I)
_CHIPS_LISTED = 250
_MULTIPLES = {"": 1, "k": 1 << 10, "m": 1 << 20}
_OR_FILES = "or give `configure` a `pack`, or `flm` and `ram`"


def look_up(name: str, backend: str = "pyocd") -> tuple[ChipMatch, list[str]]:
    match, _, lines = _examine(kept_chips.or_kept(ChipFiles(name)), backend)
    return match, lines


def is_a_family(name: str, match: ChipMatch) -> bool:
    """As stm32f4, which begins the names of several chips and is none itself."""
    begun = [each for each in (*match.near, *match.similar) if _begins(each, name)]
    return not match.exact and len(begun) > 1


def list_chips(start: str) -> tuple[list[str], list[str]]:
    """The names, and what to say of them."""
    with catalogue() as chips:
        names = [each for each in chips.match_chip("").similar if _begins(each, start)]
    begin = f" that begin with {printable(start)}" if start else ""
    rest = len(names) - _CHIPS_LISTED
    return names, [
        f"pyOCD and its installed packs have {len(names):,} chips{begin}: "
        + printable(" ".join(names[:_CHIPS_LISTED])),
        *[f"and {rest:,} more: give the start of a name as `query`."] * (rest > 0),
        "Give a whole part number to see whether it is one of these, or needs its pack.",
    ]


def _begins(name: str, start: str) -> bool:
    return plain_name(name).startswith(plain_name(start))


def _examine(files: ChipFiles, backend: str) -> tuple[ChipMatch, ChipReport | None, list[str]]:
    match, report = examine(files)
    if backend != "pyocd" and not match.exact:
        # A back end whose software is missing says so when it attaches.
        with contextlib.suppress(FirmhandError), catalogue(backend) as chips:
            if (theirs := chips.match_chip(files.chip)).exact:
                known = f"The {backend} back end knows it as {printable(theirs.exact)}."
                return theirs, None, [known, *_hint_lines(files.chip, theirs)]
    lines = _describe(files.chip, match, report, backend)
    if report and backend != "pyocd":
        lines.append(f"The {backend} back end flashes with its own algorithms, not with these.")
    if files.algorithms and files.algorithms[0].is_relative_to(kept_chips.folder()):
        lines.append(
            f"It was kept from a project: delete {kept_chips.record_of(files.chip)} to forget it."
        )
    return match, report, lines


def _describe(name: str, match: ChipMatch, report: ChipReport | None, backend: str) -> list[str]:
    lines = _report_lines(report) if report else [_match_line(printable(name), match, backend)]
    return [*lines, *_hint_lines(name, match)]


def _hint_lines(name: str, match: ChipMatch) -> list[str]:
    if not (hint := hint_for(name)):
        return []
    pack = [] if match.exact else [f"{hint.name} has {hint.memories}. Its pack is {hint.pack}."]
    clocks = ", ".join(f"{hz // 1000:,}" for hz in hint.clocks_hz)
    return [*pack, f"Unless `clock_hz` is set, attaching tries {clocks} kHz.", *hint.pitfalls]


def _match_line(name: str, match: ChipMatch, backend: str) -> str:
    if backend == "gdb" and match.can_debug:
        return f"{name} is debugged through the GDB server, and flashed if that server can flash."
    if match.exact == GENERIC_CHIP:
        return f"{GENERIC_CHIP} debugs any Cortex-M core, but cannot flash."
    if match.exact and backend != "pyocd":
        return f"The {backend} back end is given {name}, and flashes it if it knows that part."
    if match.exact == name.lower():
        return f"pyOCD can debug and flash {name}."
    if match.exact:
        return f"{name} is pyOCD's {match.exact}: it can be debugged and flashed."
    if match.can_debug:
        near = (
            f", only the near {', '.join(match.near)}, whose flash may differ" if match.near else ""
        )
        return (
            f"pyOCD has no exact match for {name}{near}. It can be debugged as it is; "
            f"flashing needs its pack: run `firmhand pack install {name}`, {_OR_FILES}."
        )
    similar = f" Similar names: {', '.join(match.similar)}." if match.similar else ""
    return (
        f"pyOCD knows no chip called {name}.{similar} Install its pack with `firmhand pack "
        f"install PART`, {_OR_FILES}. {GENERIC_CHIP} debugs without flashing."
    )


def _report_lines(report: ChipReport) -> list[str]:
    flash = [region for region in report.memory_map.of_kind("flash") if region.alias_of is None]
    rams = merged(region.span for region in report.memory_map.of_kind("ram"))
    can = "debugged and flashed" if flash else "debugged, but not flashed"
    lines = [f"{report.name}, from {report.source}, can be {can}."]
    for span in merged(region.span for region in flash):
        sectors = ", ".join(_sectors(region) for region in flash if region.span.start in span)
        lines.append(f"flash {span} ({_size(span.length)}), in sectors: {sectors}")
    lines += [f"RAM {span} ({_size(span.length)})" for span in rams]
    lines.append(f"SVD: {report.svd}" if report.svd else "It has no SVD; `svd` can name one.")
    next_step = [] if flash else ["To flash it, give the whole pack, or its algorithm as `flm`."]
    return [*lines, *map(printable, report.notes), *next_step]


def _sectors(region: Region) -> str:
    return f"{-(-region.span.length // region.sector_size):,} x {_size(region.sector_size)}"


def _size(length: int) -> str:
    return f"{length:,} bytes" if length % 1024 else f"{length // 1024:,} KiB"


def chip_settings(
    call: Call,
    before: BoardConfig,
    chip: str | None,
    pack: str | None,
    flm: list[str] | None,
    ram: str | None,
    backend: str | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """What `configure` is to store, once it has been checked, and what to say of it."""
    dropped = []
    if (
        chip
        and before.chip
        and before.flm
        and flm is None
        and plain_name(chip) != plain_name(before.chip)
    ):
        flm, ram = [], ram or ""
        dropped = [f"`flm` and `ram` were for {printable(before.chip)}, and have been removed."]
    paths = [call.shown(call.path(each)) for each in flm or [] if each]
    span = _parse_ram(ram) if ram else None
    settings = {
        "chip": chip,
        "pack": pack and call.shown(call.path(pack)),
        "flm": None if flm is None else paths[0] if len(paths) == 1 else paths or "",
        "ram": {"at": f"0x{span.start:08x}", "length": span.length} if span else ram,
    }
    if not (chip or pack or paths or span):
        return settings, []
    given = {key: value for key, value in settings.items() if value is not None}
    merged_settings = before.model_dump(include=set(settings)) | given
    after = _validated({key: value for key, value in merged_settings.items() if value})
    files = after.chip_files(call.bench.project)
    if span and not (files.pack or files.algorithms):
        raise bad_argument("`ram` says where a flash algorithm runs, so it goes with `flm`.")
    match, report, notes = _examine(files, backend or before.backend)
    _require_known(files.chip, match, backend or before.backend)
    if report and after.flm and not after.pack:
        notes.append(_keep(files, report))
    return settings, [*notes, *dropped]


def _validated(settings: dict[str, Any]) -> BoardConfig:
    try:
        return BoardConfig.model_validate(settings)
    except ValidationError as error:
        raise bad_argument(explain(error, "setting", lambda location: [])) from None


def _parse_ram(text: str) -> Span:
    if parts := _RAM.fullmatch(text.strip()):
        start, length = parse_address(parts[1]), parse_address(parts[2])
        if start is not None and length:
            return Span.at(start, length * _MULTIPLES[(parts[3] or "").lower()])
    raise bad_argument(
        f'`ram` is "{printable(text[:40])}", not a start and a size.',
        "Write it as 0x20000000:20K or 0x20000000:0x5000.",
    )


def _keep(files: ChipFiles, report: ChipReport) -> str:
    if report.is_known_otherwise:
        return "This project alone uses these files: elsewhere the name keeps its meaning."
    kept_chips.keep(files)
    return f'Other projects now need only chip = "{printable(files.chip)}".'


def _require_known(chip: str, match: ChipMatch, backend: str) -> None:
    if not match.can_debug:
        raise FirmhandError("unknown_chip", _match_line(printable(chip), match, backend))


def check_chip(chips: Catalogue, chip: str, backend: str) -> tuple[str, bool]:
    """What to say of it, and whether flashing it waits for a pack."""
    match = chips.match_chip(chip)
    _require_known(chip, match, backend)
    return _match_line(printable(chip), match, backend), backend == "pyocd" and not match.exact
