"""The probe as all of firmhand holds it: no read through it can disturb the target."""

from collections.abc import Sequence
from typing import cast

from firmhand.bench.svds import Svds
from firmhand.drivers.probes.isolated import IsolatedProbe
from firmhand.firmware.peripherals.guard import Guard
from firmhand.formats.svd import Device
from firmhand.model.memory import Span
from firmhand.model.probe import Core

_WORD_BYTES = 4


class GuardedProbe(IsolatedProbe):
    def __init__(self, backend: str, chip: str, svds: Svds) -> None:
        super().__init__(backend)
        self._svds = svds
        self.guard = Guard(self.svd, chip, self.unguarded)

    def svd(self) -> Device | None:
        return self._svds.device(self)

    @property
    def unguarded(self) -> Core:
        """For registers known to be harmless, and for what the policy has allowed."""
        return cast(Core, super())

    def read(self, address: int, length: int) -> bytes:
        return self.guard.read(address, length)

    def read_units(self, address: int, length: int, width: int) -> bytes:
        self.guard.check(Span.at(address, length))
        return super().read_units(address, length, width)

    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        for address in reads:
            self.guard.check(Span.at(address, _WORD_BYTES))
        return super().read_then_write(reads, writes)

    def exchange(self, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
        for span in reads:
            self.guard.check(span)
        return super().exchange(reads, writes)
