"""Give pyOCD a target for a chip: from the project's files, its own list, or an installed pack.

pyOCD keeps its targets in one table, so what is defined here holds for the whole child process.
"""

from dataclasses import dataclass, replace
from typing import Any, cast

from pyocd.core import exceptions
from pyocd.coresight.ap import APv1Address
from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.target import TARGET, normalise_target_type_name
from pyocd.target.builtin import BUILTIN_TARGETS
from pyocd.target.pack.pack_target import PackTargets

from firmhand.drivers.packs import store
from firmhand.drivers.packs.layout import lay_out
from firmhand.drivers.packs.pack import Pack
from firmhand.drivers.probes import chip_names
from firmhand.model.chips import listed, plain_name
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import GENERIC_CHIP, ChipFiles, ChipMatch
from firmhand.model.text import printable

_DEVICES_LISTED = 40


@dataclass(frozen=True)
class Definition:
    target: str
    name: str
    source: str
    notes: list[str]
    device: Any = None  # of a pack
    is_known_otherwise: bool = False


_defined: dict[str, Definition] = {}


def define(files: ChipFiles) -> None:
    if not files.pack and not files.algorithms:
        return
    pack = Pack(files.pack) if files.pack else None
    if pack:
        definition = _from_pack(files, pack, _device_in(pack, files.chip))
    elif plain_name(files.chip) in ("", plain_name(GENERIC_CHIP)):
        raise FirmhandError(
            "bad_argument",
            "A chip that is defined from an FLM needs a name of its own.",
            "Give its part number as `chip`.",
        )
    else:
        definition = _from_algorithms(files)
    _defined[plain_name(files.chip)] = definition


def match_chip(name: str) -> ChipMatch:
    if definition := _defined.get(plain_name(name)):
        return ChipMatch(definition.target, [], [])
    built_in = chip_names.match_chip(name, BUILTIN_TARGETS)
    return built_in if built_in.exact else chip_names.match_chip(name, [*TARGET, *installed()])


def installed() -> dict[str, tuple[Pack, Any]]:
    """The devices of the installed packs, by target name."""
    return {
        normalise_target_type_name(name): (pack, device)
        for pack in store.installed_packs()[0]
        for name, device in pack.devices.items()
    }


def definition_of(chip: str) -> Definition | None:
    """None for one of pyOCD's own targets, and for a chip with no exact match."""
    key = plain_name(chip)
    if key not in _defined and (exact := match_chip(chip).exact) and exact not in BUILTIN_TARGETS:
        _defined[key] = _from_pack(ChipFiles(chip), *installed()[exact])
    return _defined.get(key)


def target_name(chip: str) -> str:
    if definition := definition_of(chip):
        return definition.target
    match = match_chip(chip)
    if match.can_debug:
        return match.exact or GENERIC_CHIP
    similar = f" Similar names: {', '.join(match.similar)}." if match.similar else ""
    raise FirmhandError(
        "unknown_chip",
        f"pyOCD knows no chip called {printable(chip)}.{similar}",
        f"Correct `chip`, install its pack with `firmhand pack install PART`, or set chip = "
        f'"{GENERIC_CHIP}" to debug without flashing.',
    )


def _device_in(pack: Pack, chip: str) -> Any:
    if name := chip_names.match_exactly(chip, pack.devices):
        return pack.devices[name]
    if not pack.devices:
        raise pack.bad("describes no device: take the chip's device family pack (DFP)")
    match = chip_names.match_chip(chip, pack.devices)
    names = list(dict.fromkeys([*match.near, *match.similar, *pack.devices]))
    problem = "needs a `chip`" if chip == GENERIC_CHIP else f"has no {printable(chip)}"
    raise FirmhandError(
        "unknown_chip",
        f"The pack {pack} {problem}. It has {listed(names, _DEVICES_LISTED)}.",
        'Give one of those as `chip`, or remove the pack with pack="".',
    )


def _from_pack(files: ChipFiles, pack: Pack, device: Any) -> Definition:
    name = printable(device.part_number)
    layout = lay_out(replace(files, chip=name), pack, device)
    # Flash that only debug sequences can write is left to pyOCD's reading of the pack.
    if layout.flash or device._info.algos or not device._info.flashinfo:
        device._memory_map = layout.memory_map()
    try:
        _ = device.sequences, device.debug_vars_sequence
    except (exceptions.Error, ValueError) as error:
        raise pack.bad(f"has a debug sequence for {name} that cannot be read: {error}") from None
    processor, *others = device.processors_map.values()
    if not others and processor.ap_address.address < 0:
        processor.ap_address = APv1Address(0)  # without a <debug> element pyOCD finds no core
    target = normalise_target_type_name(name)
    TARGET[target] = cast(Any, PackTargets._generate_pack_target_class(device))
    source = " with ".join(filter(None, (f"the pack {pack}", _file_names(files))))
    return Definition(target, name, source, layout.notes, device)


def _from_algorithms(files: ChipFiles) -> Definition:
    layout = lay_out(files)
    # A chip that pyOCD knows keeps its own ways of connecting and resetting.
    base: Any = BUILTIN_TARGETS.get(
        chip_names.match_exactly(files.chip, BUILTIN_TARGETS) or "", CoreSightTarget
    )

    def construct(self: Any, session: Any) -> None:
        base.__init__(self, session)
        self.memory_map = layout.memory_map()

    is_known = bool(match_chip(files.chip).exact)
    target = normalise_target_type_name(files.chip)
    TARGET[target] = cast(Any, type(target, (base,), {"__init__": construct}))
    return Definition(
        target, printable(files.chip), _file_names(files), layout.notes, None, is_known
    )


def _file_names(files: ChipFiles) -> str:
    return listed([path.name for path in files.algorithms], len(files.algorithms))
