"""What pyOCD knows of chips, which every back end draws on."""

from firmhand.drivers.probes.pyocd import connect, flash, svd, targets
from firmhand.model.chips import ChipReport
from firmhand.model.memory import MemoryMap
from firmhand.model.probe import ChipFiles, ChipMatch, SvdFile


class ChipCatalogue:
    def define_chip(self, files: ChipFiles) -> None:
        targets.define(files)

    def match_chip(self, name: str) -> ChipMatch:
        return targets.match_chip(name)

    def find_svd(self, chip: str) -> SvdFile | None:
        return svd.find_svd(chip)

    def memory_map(self, chip: str) -> MemoryMap:
        """Needs no probe. It is empty for a chip with no exact match."""
        if not self.match_chip(chip).exact:
            return MemoryMap()
        return flash.memory_map(connect.session_without_probe(chip))

    def report_chip(self, chip: str) -> ChipReport | None:
        """None unless a pack or flash algorithms define it."""
        if not (definition := targets.definition_of(chip)):
            return None
        found = self.find_svd(chip)
        return ChipReport(
            definition.name,
            definition.source,
            self.memory_map(chip),
            found.name if found else None,
            definition.notes,
            definition.is_known_otherwise,
        )
