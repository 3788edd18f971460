"""Interrupts that are never taken, or never end."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from firmhand.firmware import scb
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.interrupt.awaited import awaited_handlers
from firmhand.firmware.findings.interrupt.code import (
    handler_never_returns,
    is_in_loop,
    is_unhandled,
    may_unmask,
)
from firmhand.firmware.findings.interrupt.state import ICER, SYSTICK, Nvic, bit_of, name_of
from firmhand.firmware.findings.interrupt.vectors import vector_outcomes
from firmhand.firmware.findings.peripheral.scope import Chip, Unit, chip_of, doubted
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.vendors.registers import Registers, label
from firmhand.model.target import Stopped

# A busy handler or a short critical section is seen now and then, but not this often in a row.
_LOOKS = 20
_LOOK_GAP_S = 0.023
_LOOPING_SHARE = 0.25
_UNMASK = "Find the critical section that is never left, or the missing __enable_irq()."


@dataclass(frozen=True)
class Request:
    """A cause of an interrupt that its peripheral has enabled."""

    unit: Unit
    number: int
    enable: str
    flag: str


def interrupts(exam: Exam) -> Iterator[Outcome]:
    chip = chip_of(exam, "the peripherals' side of interrupts")
    if isinstance(chip, NotChecked):
        yield chip
    yield from _Watch(exam, chip if isinstance(chip, Chip) else None).outcomes()


def _requests(chip: Chip) -> Iterator[Request]:
    for unit in filter(chip.is_clocked, chip.units.values()):
        for source in unit.kind.sources:
            irq = unit.instance.irqs.get(source.line, unit.instance.irq)
            enable = unit.ref(source.enable)
            if irq is not None and chip.registers.locate(enable) and chip.registers.get(enable):
                yield Request(unit, scb.FIRST_INTERRUPT + irq, enable, unit.ref(source.flag))


class _Watch:
    """Keeps only what stays so over many looks."""

    def __init__(self, exam: Exam, chip: Chip | None) -> None:
        self._exam, self._chip = exam, chip
        self._code = Code(exam.memory, exam.program)
        self._nvic = Nvic(exam)
        self._first = self._steady = self._nvic.look()
        self._ever_active = set(self._first.active)
        self._was_in_thread = not self._first.active
        requests = list(_requests(chip)) if chip else []
        self._unheard = [each for each in requests if each.number not in self._first.enabled]
        suspects = [r for r in requests if r in self._unheard or r.number in self._first.active]
        self._raised = [each for each in suspects if chip and chip.registers.get(each.flag)]
        self._looks = 1
        while self._looks < _LOOKS and self._is_suspicious() and exam.pause(_LOOK_GAP_S):
            self._look_again(chip.registers.again() if chip else None)

    def outcomes(self) -> Iterator[Outcome]:
        exam = self._exam
        yield from vector_outcomes(
            exam, self._code, self._nvic, replace(self._first, active=self._steady.active)
        )
        for request in {each.number: each for each in self._unheard}.values():
            yield from self._not_in_nvic(request)
        if self._steady.active.isdisjoint((scb.NMI, *scb.FAULTS)):  # else it has crashed
            yield from self._halted(exam.stop) if exam.stop else self._running()
        if exam.is_asked_for:
            enabled = [n for n in sorted(self._first.enabled) if n >= scb.FIRST_INTERRUPT]
            listed = ", ".join(map(self._with_priority, enabled))
            yield Fact(f"Enabled in the NVIC: {listed or 'no interrupt'}. That leaves out SysTick.")
        if self._chip:
            yield from awaited_handlers(self._chip, self._nvic, self._first.enabled)
            yield from self._chip.unread()

    def _is_suspicious(self) -> bool:
        return bool(self._steady.waiting or self._steady.active or self._unheard)

    def _look_again(self, registers: Registers | None) -> None:
        look = self._nvic.look()
        self._looks += 1
        self._steady &= look
        self._ever_active |= look.active
        self._was_in_thread |= not look.active
        if registers:
            off = [each for each in self._unheard if each.number not in look.enabled]
            self._unheard = [each for each in off if registers.get(each.enable)]
            self._raised = [
                r for r in self._raised if registers.get(r.flag) and registers.get(r.enable)
            ]

    def _with_priority(self, number: int) -> str:
        return f"{name_of(self._exam, number)} at priority 0x{self._nvic.priority(number):02x}"

    def _seen(self) -> str:
        if self._looks == 1:
            return "now"
        return f"at each of {self._looks} looks over {(self._looks - 1) * _LOOK_GAP_S:.1f} s"

    def _not_in_nvic(self, request: Request) -> Iterator[Outcome]:
        exam, number, chip = self._exam, request.number, self._chip
        assert chip
        vector = self._nvic.scb.vector(exam.memory, number)
        has_handler = bool(vector and exam.program.image_at(vector)) and not is_unhandled(
            self._code, number, vector
        )
        raised = [each.flag for each in self._raised if each.number == number]
        evidence = [
            f"{label(request.enable)} is set, and its bit in NVIC_ISER clear, {self._seen()}"
        ]
        evidence += [f"{label(flag)} is set, and nothing serves it" for flag in raised]
        if vector and has_handler:
            evidence.append(f"it has a handler, {exam.program.place(vector & ~1).name}")
        finding = Finding(
            "not_enabled_in_nvic",
            Likelihood.LIKELY,
            f"{name_of(exam, number)} is enabled in {request.unit.name}, but not in the NVIC",
            tuple(evidence),
            f"Call NVIC_EnableIRQ({number - scb.FIRST_INTERRUPT}).",
            ("stuck_polling",),
        )
        # Flags go on rising while the core is halted.
        is_ignored = raised and not (exam.stop or request.unit.kind.is_often_polled)
        if self._nvic.wakes_on_pending:
            doubt = "with SEVONPEND set, that is enough to wake the core"
        elif not (has_handler or is_ignored):
            doubt = "it has no handler, so its flag may be polled"
        elif exam.stop and self._code_may_disable(chip, number):
            doubt = "the core may have been halted while it had it off for a moment"
        else:
            yield finding
            return
        yield from doubted(exam, finding, doubt, is_named=request.unit in chip.focused)

    def _code_may_disable(self, chip: Chip, number: int) -> bool:
        graph, (address, mask) = chip.code.graph, bit_of(ICER, number)
        names = (graph.symbols[start].name.lower().replace("_", "") for start in graph.live)
        return bool(chip.code.sets.get(address, 0) & mask) or any("nvicdisable" in n for n in names)

    def _running(self) -> Iterator[Outcome]:
        active, samples = self._steady.active, self._exam.pc_samples
        waiting = sorted(self._steady.waiting - self._ever_active)
        if not active:
            if waiting and self._was_in_thread:
                yield self._masked(waiting, "by PRIMASK, FAULTMASK or BASEPRI", Likelihood.LIKELY)
            elif waiting:
                yield self._starved(waiting)
            return
        number = min(active, key=self._nvic.priority)
        flags = [each.flag for each in self._raised if each.number == number]
        counts = Counter(samples)
        loops = [pc for pc in counts if is_in_loop(self._code, pc)]
        if loops and sum(counts[pc] for pc in loops) >= _LOOPING_SHARE * len(samples):
            if waiting or number >= SYSTICK:
                yield self._stuck(number, max(loops, key=counts.__getitem__), waiting)
        elif flags and number not in self._steady.pending:  # else it was cleared, and rose again
            yield Finding(
                "flag_never_cleared",
                Likelihood.LIKELY,
                f"{name_of(self._exam, number)} fires without end: {label(flags[0])} stays set",
                (f"it is active, and the flag set, {self._seen()}", *self._victims(waiting)),
                "Clear the flag in the handler, or disable that cause when there is nothing to do.",
                ("stuck_polling",),
            )
        elif waiting or flags:
            yield self._stuck(number, max(counts, key=counts.__getitem__, default=None), waiting)

    def _halted(self, stop: Stopped) -> Iterator[Outcome]:
        exam, look = self._exam, self._steady
        if (number := self._nvic.scb.active_exception) >= SYSTICK:
            if handler_never_returns(self._code, stop):
                yield self._stuck(number, stop.register("pc"), sorted(look.waiting - look.active))
            else:
                what = f"whether the handler of {name_of(exam, number)} ever ends"
                yield NotChecked(what, "the core is halted in it; that needs a running core")
            return
        masks = {name: stop.register(name) or 0 for name in ("primask", "faultmask", "basepri")}
        name = next((name for name, value in masks.items() if value), None)
        if name is None or number:
            return
        masked = [
            each
            for each in sorted(look.enabled)
            if (name != "basepri" or not self._nvic.preempts(each, masks[name]))
            and not is_unhandled(self._code, each, self._nvic.scb.vector(exam.memory, each))
        ]
        if masked:
            finding = self._masked(
                masked, f"by {name.upper()} = {masks[name]:#x}", Likelihood.CERTAIN
            )
            if may_unmask(self._code, stop):
                yield from doubted(exam, finding, "the core may be halted in a critical section")
            else:
                ahead = "no instruction that would unmask it lies ahead of the core"
                yield replace(finding, evidence=(*finding.evidence, ahead))

    def _masked(self, numbers: list[int], how: str, likelihood: Likelihood) -> Finding:
        names = ", ".join(name_of(self._exam, number) for number in numbers)
        evidence = [*self._victims([n for n in numbers if n in self._steady.waiting])]
        look_closer = (
            "" if self._exam.stop else " `diagnose` with halt=true tells which mask it is."
        )
        return Finding(
            "interrupt_masked",
            likelihood,
            f"{names} cannot be taken: masked {how}",
            (*evidence, "no handler is active that could be in the way"),
            _UNMASK + look_closer,
            ("stuck_polling",),
        )

    def _stuck(self, number: int, pc: int | None, waiting: list[int]) -> Finding:
        exam = self._exam
        where = f", in {exam.program.place(pc)}" if pc else ""
        summary = f"The handler of {name_of(exam, number)} does not end{where}"
        if waiting:
            summary += f", so {', '.join(name_of(exam, each) for each in waiting)} stays pending"
        return Finding(
            "handler_stuck",
            Likelihood.LIKELY,
            summary,
            (f"{self._with_priority(number)} is active {self._seen()}", *self._victims(waiting)),
            "Do not wait in a handler, least of all for an interrupt that is no more urgent "
            "(a lower number is more urgent), such as the tick behind a delay.",
            ("stuck_polling",),
        )

    def _starved(self, waiting: list[int]) -> Finding:
        busy = ", ".join(map(self._with_priority, sorted(self._ever_active)))
        return Finding(
            "interrupt_starved",
            Likelihood.LIKELY,
            f"Other handlers take all the time from {name_of(self._exam, waiting[0])}",
            (*self._victims(waiting), f"one of these was active each time: {busy}"),
            "Make those handlers shorter or rarer, or this one more urgent.",
        )

    def _victims(self, waiting: list[int]) -> Iterator[str]:
        return (f"{self._with_priority(number)} is pending {self._seen()}" for number in waiting)


CHECKS = (interrupts,)
