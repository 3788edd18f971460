"""Which of a board's ELF files a target really holds, and so which symbols can be trusted."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from firmhand.bench.elves import Candidate, Candidates, Programs
from firmhand.firmware.faults import FaultReport
from firmhand.firmware.program import Program
from firmhand.firmware.unwind import Backtrace
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span
from firmhand.model.target import Memory

_CODE_BYTES_AROUND = 96
_ADDRESSES_CHECKED = 8
_Stack = TypeVar("_Stack", bound=FaultReport | Backtrace)


class Identified:
    """Starts from a cheap check, and drops an ELF as soon as a closer look goes against it."""

    def __init__(
        self, elves: Programs, candidates: Candidates, memory: Memory, *, in_full: bool = False
    ) -> None:
        """`in_full` is for flash that may be half written, and yet hold the right build ID."""
        self._in_full = in_full
        self.candidates = candidates
        self._elves = elves
        self._held: list[Candidate] = []
        self._wholly_checked: list[Candidate] = []
        self._doubts: dict[Candidate, str] = {}
        self._undecided = set(candidates.found)
        self.check_undecided(memory)

    def check_undecided(self, memory: Memory) -> None:
        """Memory that could not be read is no verdict on a file, so it is tried again."""
        for candidate in [each for each in self.candidates.found if each in self._undecided]:
            ours = candidate.fingerprint
            if not any(ours.overlaps(held.fingerprint) for held in self._held):
                rivals = [c.fingerprint for c in self.candidates.found if c is not candidate]
                self._undecided.remove(candidate)
                self._doubts.pop(candidate, None)
                self._held.append(candidate)
                try:
                    if self._in_full:
                        self._check_whole(candidate, memory)
                    else:
                        self._check(candidate, memory, ours.samples(rivals))
                except FirmhandError:
                    self._doubt(candidate, "the link to it failed", is_final=False)
                    raise

    @property
    def held(self) -> list[Candidate]:
        return list(self._held)

    @property
    def as_built(self) -> list[Candidate]:
        return [*self._mismatched(), *self._held]

    @property
    def program(self) -> Program:
        """Only what the target holds."""
        return self._elves.program(self._held)

    @property
    def program_as_built(self) -> Program:
        """Also what it does not: for answers that begin with `warning`."""
        return self._elves.program(self.as_built)

    def confirm_code(self, memory: Memory, addresses: Iterable[int]) -> bool:
        """Check the code that an answer rests on. False if `program` has changed for it."""
        first_few = list(dict.fromkeys(addresses))[:_ADDRESSES_CHECKED]
        spans = [Span(at - _CODE_BYTES_AROUND, at + _CODE_BYTES_AROUND) for at in first_few]
        return self.confirm_spans(memory, spans)

    def confirm_spans(self, memory: Memory, spans: Sequence[Span]) -> bool:
        unsure = [held for held in self._held if not self._is_certain(held)]
        return all([self._check(candidate, memory, spans) for candidate in unsure])  # noqa: C419

    def confirmed(self, memory: Memory, analyse: Callable[[], _Stack]) -> _Stack:
        """Analyse, and do it again without any ELF that the frames found then go against."""
        found = analyse()
        addresses = [frame.pc for frame in found.frames if frame.pc is not None]
        return found if self.confirm_code(memory, addresses) else analyse()

    def confirm_whole(self, memory: Memory) -> None:
        """Before a write or a breakpoint by symbol, which a wrong ELF would send astray."""
        for candidate in [c for c in self._held if not self._is_certain(c)]:
            self._check_whole(candidate, memory)

    def _check_whole(self, candidate: Candidate, memory: Memory) -> None:
        if self._check(candidate, memory, candidate.fingerprint.spans):
            self._wholly_checked.append(candidate)

    def trust(self, flashed: Sequence[Segment]) -> None:
        """These bytes have just been flashed and read back."""
        self._wholly_checked += [c for c in self._held if c.fingerprint.is_part_of(flashed)]

    def mismatch_error(self) -> FirmhandError:
        if self._undecided.issuperset(self._mismatched()):
            return FirmhandError(
                "elf_unchecked",
                self.warning,
                "Try again. If it lasts, the chip has read protection on or the ELF is for another "
                "chip: give an address.",
            )
        return FirmhandError(
            "elf_mismatch",
            self.warning,
            "Flash it with `program_flash`, set `elf` to the build that is on the board, or give "
            "an address.",
        )

    @property
    def warning(self) -> str:
        """What every symbolic answer must begin with; empty when all is well."""
        return " ".join(f"{c.name} {self._doubts[c]}." for c in self._mismatched())

    @property
    def summary(self) -> str:
        parts = [
            f"{c.name} {'could not be checked' if c in self._undecided else 'does not match'}"
            for c in self._mismatched()
        ]
        rebuilt = {candidate.name for candidate in self.candidates.configured}
        for held in self._held:
            verb = "matches" if self._is_certain(held) else "agrees, where sampled, with"
            if held.is_copy and held.name in rebuilt:
                parts.append(f"flash {verb} {held.name} as last flashed, NOT as since rebuilt")
            elif held.is_copy and self.candidates.problems:
                parts.append(f"flash {verb} {held.name} as last flashed")
            else:
                parts.append(f"flash {verb} {held.name}")
        parts += [problem.seen.removesuffix(".") for problem in self.candidates.problems]
        if damage := self.program_as_built.damage_note:
            parts.insert(0, damage)
        return "; ".join(parts) or "no `elf` is set, so there are no symbols"

    def _mismatched(self) -> list[Candidate]:
        """Those that failed, unless another file has taken their place."""
        failed = [c for c in self._doubts if not c.is_copy] or list(self._doubts)[:1]
        return [
            candidate
            for candidate in failed
            if not any(candidate.fingerprint.overlaps(held.fingerprint) for held in self._held)
            and not (candidate.is_copy and self._held)
        ]

    def _is_certain(self, candidate: Candidate) -> bool:
        return candidate in self._wholly_checked or candidate.fingerprint.has_build_id

    def _check(self, candidate: Candidate, memory: Memory, spans: Iterable[Span]) -> bool:
        try:
            address = candidate.fingerprint.first_mismatch(memory, spans)
        except Unreadable as error:
            why = f"0x{error.address:08x}, where it belongs, cannot be read"
            self._doubt(candidate, why, is_final=False)
            return False
        if address is not None:
            self._doubt(candidate, f"it differs at 0x{address:08x}", is_final=True)
        return address is None

    def _doubt(self, candidate: Candidate, why: str, *, is_final: bool) -> None:
        verdict = "does not match" if is_final else "could not be checked against"
        self._doubts[candidate] = f"{verdict} the firmware on the target ({why})"
        self._held.remove(candidate)
        if not is_final:
            self._undecided.add(candidate)
