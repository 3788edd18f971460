"""The chips that pyOCD knows, and besides them those that only SEGGER does."""

import contextlib
from functools import cached_property
from typing import Any

import pylink

from firmhand.drivers.probes.jlink import library
from firmhand.drivers.probes.jlink.devices import Device, Devices
from firmhand.drivers.probes.pyocd.catalogue import ChipCatalogue
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap
from firmhand.model.probe import GENERIC_CHIP, ChipMatch
from firmhand.model.text import printable


class SeggerCatalogue(ChipCatalogue):
    """Without the library it knows what pyOCD does, so that a project can be set up first."""

    @cached_property
    def _library(self) -> Any:
        return library.load()

    @cached_property
    def _dll(self) -> Any:
        return self._library.dll()

    @cached_property
    def _link(self) -> Any:
        # By default pylink declines the library's offer to unlock a chip, which would erase it.
        return pylink.JLink(self._library)

    @cached_property
    def _devices(self) -> Devices:
        with contextlib.suppress(FirmhandError):
            return Devices.listed_by(self._link)
        return Devices([])

    def match_chip(self, name: str) -> ChipMatch:
        if (pyocds := super().match_chip(name)).exact:
            return pyocds
        seggers = self._devices.match(name)
        return ChipMatch(
            device.name if (device := self._devices.find(name, MemoryMap())) else None,
            seggers.near or pyocds.near,
            seggers.similar or pyocds.similar,
            pyocds.is_known_line,
        )

    def memory_map(self, chip: str) -> MemoryMap:
        """pyOCD's where it has one, since only that tells of sectors."""
        if (known := ChipCatalogue().memory_map(chip)).regions:
            return known
        device = self._devices.find(chip, known)
        return device.memory_map() if device else known

    def _known_device(self, chip: str) -> Device | None:
        """None for a chip that can only be debugged."""
        if device := self._devices.find(chip, ChipCatalogue().memory_map(chip)):
            return device
        if not (match := self.match_chip(chip)).can_debug:
            similar = f" Similar names: {', '.join(match.similar)}." if match.similar else ""
            raise FirmhandError(
                "unknown_chip",
                f"SEGGER's library knows no chip called {printable(chip)}.{similar}",
                f'Correct `chip`, update the library, or set chip = "{GENERIC_CHIP}" to debug '
                "without flashing.",
            )
        return None

    def _why_no_flash(self, chip: str) -> str:
        match = self._devices.match(chip)
        others = ", ".join([] if chip == GENERIC_CHIP else match.near or match.similar)
        return (
            f"SEGGER's library has no flash algorithm for {printable(chip)}; set `chip` to its "
            f"exact name for the part{f' (it has {others})' if others else ''}"
        )
