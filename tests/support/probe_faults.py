"""Start a fault at an exact packet of an operation, and judge all that follows."""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from firmhand.drivers.probes import debug_registers as reg
from firmhand.formats.images import read_image
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from tests.support.labs import Lab, eventually
from tests.support.sims import simulator
from tests.support.tidiness import drivers, traps_in
from tests.support.toolchain import build_firmware

FLASH, SECTOR_BYTES = 0x0800_0000, 2048
BUFFER, PATTERN = 0x2000_8000, bytes(range(1, 254)) * 8
CALIBRATION = b"calibration, kept at the end of the image's last sector."
DBGMCU_CR = 0xE004_2004
HALF_WRITTEN = "did not finish"
_UNREACHED = "until a call reaches it again"
_MOVES = ("halt", "resume", "step", "system_reset", "core_reset", "pin_reset")
_LINK = {"probe_lost", "probe_garbled", "target_lost"}

# The injection, and the codes that tell of it truly.
FAULTS = {
    "unplugged": ({"unplugged": True}, {"probe_lost", "no_probe", "probe_unavailable"}),
    "hung": ({"hang": True}, {"probe_hung"}),
    "unpowered": ({"unpowered": True}, {"target_lost", "no_target"}),
    "power dip": ({"power_dip": True}, {"target_lost", "target_reset", "target_running"}),
    "watchdog": ({"watchdog_reset": True}, {"target_reset", "target_running"}),
    "deep sleep": ({"deep_sleep": "port"}, {"target_lost", "no_target"}),
    "bus asleep": ({"deep_sleep": "bus"}, {"target_lost", "chip_locked"}),
    **{
        kind: ({"garbage": kind}, _LINK | {"no_target"})
        for kind in ("random", "short", "long", "echo", "stale", "ones", "zeros", "noise")
    },
    **{
        f"{kind} once": ({"garbage": kind, "garbage_replies": 1}, _LINK)
        for kind in ("random", "short", "echo")
    },
}


def sleeper(version=1):
    build_id = ["-Wl,--build-id", "-Wl,--section-start=.note.gnu.build-id=0x08002800"]
    flags = [f"-DVERSION={version}", *build_id]
    return build_firmware("programs/sleeper.c", "stm32f103", flags=flags)


def flash_with(elf, erased=range(0)):
    """All of the sectors that it spans, with the calibration data at their end."""
    segments = read_image(elf, elf.name).segments
    data = bytearray(b"\xff" * ((segments[-1].span.end - FLASH) // SECTOR_BYTES + 1) * SECTOR_BYTES)
    for each in segments:
        data[each.start - FLASH : each.span.end - FLASH] = each.data
    data[-len(CALIBRATION) :] = CALIBRATION
    data[erased.start : erased.stop] = b"\xff" * len(erased)
    return bytes(data)


@dataclass
class Work:
    operation: str
    arguments: dict = field(default_factory=dict)
    before: Callable = lambda rig: None
    finding: Callable = lambda rig, answer: answer.text.splitlines()[:-1]
    """What an answer with status ok must share with that of an undisturbed run."""
    flash_after: Callable | None = None


def _halt(rig):
    rig.lab.resume(until="leaf")


def _crash(rig):
    rig.lab.write_value(target="command", value="CRASH")
    rig.lab.wait_for(state="crashed")


def _break_in_ram(rig):
    _halt(rig)
    rig.lab.set_breakpoint(at="in_ram")


def _running_break_in_ram(rig):
    rig.lab.set_breakpoint(at="never_reached")


def _detach(rig):
    rig.lab.disconnect()
    rig.lab.bench.board("dut").is_disconnected = False


def _detach_halted(rig):
    _halt(rig)
    _detach(rig)


def _exported(rig, answer):
    return (rig.lab.folder / answer.data["file"]).read_bytes()


def _dumped(rig, answer):
    return rig.lab.read_memory(at=hex(BUFFER), length=len(PATTERN), dump="kept").data["hex"]


def _first_line(rig, answer):
    return answer.text.splitlines()[0]


def _stop(rig, answer):
    return (answer.data["stop"] or {}).get("pc")


def _addresses(rig, answer):
    return tuple(answer.data["breakpoint"]["addresses"])


def _cleared(rig, answer):
    return len(answer.data["cleared"]), answer.data["remaining"] == []


def _flash(rig, answer):
    return rig.flash()


_ERASED = range(2 * SECTOR_BYTES + 512, 3 * SECTOR_BYTES + 512)
_SCRIPT = f"h\nw4 {BUFFER:#x} 0x11223344\nmem32 {BUFFER:#x} 64\nw4 {BUFFER + 8:#x} 0x55\ng\n"
_READ = {"at": hex(BUFFER), "length": len(PATTERN)}
WORKS = {
    "attach": Work("read_memory", {"at": "table", "length": 16}, _detach),
    "attach halted": Work("backtrace", {}, _detach_halted),
    "read": Work("read_memory", _READ | {"format": "bin"}, finding=_exported),
    "read halted": Work("read_memory", _READ, _halt),
    "evaluate": Work("evaluate", {"expressions": ["settings", "table[100]", "table[1900]"]}),
    "verify": Work("verify_memory"),
    "diagnose": Work("diagnose", {}, _crash, _first_line),
    "diagnose healthy": Work("diagnose", finding=_first_line),
    "backtrace": Work("backtrace", {"locals": True}, _halt),
    "dump": Work("save_dump", {"label": "kept", "replace": True}, _halt, _dumped),
    "write": Work("write_memory", {"at": hex(BUFFER), "hex": "a5" * 400}),
    "write bits": Work("write_value", {"target": "settings.level", "value": "3"}),
    "halt": Work("halt", finding=_first_line),
    "step": Work("step", {"by": "instruction", "count": 3}, _halt, _stop),
    "step out": Work("step", {"by": "out"}, _halt, _stop),
    "until": Work("resume", {"until": "in_ram", "timeout_s": 3}, _halt, _stop),
    "breakpoint": Work("set_breakpoint", {"at": "leaf"}, _halt, _addresses),
    "run to BKPT": Work("resume", {}, _break_in_ram, _stop),
    "clear BKPT": Work("clear_breakpoints", {}, _running_break_in_ram, _cleared),
    "reset": Work("reset", {"into": "halt"}, finding=_stop),
    "script": Work("run_script", {"script": _SCRIPT}),
    "flash": Work(
        "program_flash", {"image": "new.elf"}, finding=_flash,
        flash_after=lambda: flash_with(sleeper(2)),
    ),
    "erase": Work(
        "erase_flash", {"at": hex(FLASH + _ERASED.start), "length": len(_ERASED)}, finding=_flash,
        flash_after=lambda: flash_with(sleeper(), _ERASED),
    ),
}  # fmt: skip


@dataclass
class Trial:
    outcome: str  # "ok", "not ok" or an error's code
    text: str
    changed: str | None  # by an error's own account
    finding: object
    packets: int
    log: list
    flaws: list = field(default_factory=list)


class Rig:
    def __init__(self, lab, sim, patience=None):
        self.lab, self.sim, self.control, self._patience = lab, sim, sim.control, patience
        self._old = flash_with(sleeper())
        self._undisturbed = {}
        for version, name in enumerate(("old.elf", "new.elf"), 1):
            (lab.folder / name).write_bytes(sleeper(version).read_bytes())

    def flash(self):
        return self.control.peek(FLASH, len(self._old))

    def restore(self):
        self.control.clear()
        self.lab.connect()
        if self.flash() != self._old:
            self.lab.program_flash()
        self.lab.reset(into="halt")
        self.control.poke(FLASH, self._old)
        self.control.poke(BUFFER, PATTERN)
        self.lab.resume(until="one_round")
        self.lab.resume()

    def undisturbed(self, name):
        if name not in self._undisturbed:
            self._undisturbed[name] = trial = self._run(WORKS[name], {})
            assert trial.outcome == "ok", trial.text
            self._tidy_up()
        return self._undisturbed[name]

    def trial(self, name, fault, **when):
        """`when` is `after_packets`, `after_write` or both."""
        work, model = WORKS[name], self.undisturbed(name)
        injection, codes = FAULTS[fault]
        trial = self._run(work, injection | when)
        trial.flaws += self._flaws_of_answer(trial, model, codes, is_reset=fault == "watchdog")
        try:
            trial.flaws += self._flaws_of_recovery(work, trial, model)
        except FirmhandError as error:
            trial.flaws.append(f"no recovery: {error}")
        return trial

    def _run(self, work, injection):
        self.restore()
        work.before(self)
        if injection.get("hang") and (probe := self.lab.bench.board("dut").mcu.link.probe):
            probe.patience = self._patience or probe.patience
        self.control.clear_log()
        packets = self.control.packets()
        self.control.inject(**injection)
        answer = changed = None
        try:
            answer = self.lab.call(work.operation, **work.arguments)
            outcome, text = "ok" if answer.ok else "not ok", answer.text
            outcome = (answer.data.get("failure") or {}).get("code", outcome)
        except FirmhandError as error:
            outcome, text, changed = error.code, str(error), error.changed
        self.control.clear()
        packets, log = self.control.packets() - packets, self.control.log()
        finding = work.finding(self, answer) if outcome == "ok" else None
        if isinstance(finding, list):
            finding = [line for line in finding if not line.startswith("meanwhile:")]
        return Trial(outcome, text, changed, finding, packets, log)

    @staticmethod
    def _flaws_of_answer(trial, model, codes, *, is_reset):
        tells_of_reset = is_reset and "was reset" in trial.text
        if trial.outcome == "ok" and trial.finding != model.finding and not tells_of_reset:
            yield "a wrong answer with status ok"
        if trial.outcome == "not ok" and not (tells_of_reset or _UNREACHED in trial.text):
            yield "a failure that does not name its cause"
        if trial.outcome not in ("ok", "not ok", *codes):
            yield f"the misleading code {trial.outcome}"
        is_changed = any(each.kind in _MOVES or _is_ram_write(each) for each in trial.log)
        if trial.changed == NOTHING_CHANGED and is_changed:
            yield "it denies a change"

    def _flaws_of_recovery(self, work, trial, model):
        # A fault that came after the call's last packet is first met by the next one.
        if trial.outcome in ("ok", "not ok"):
            with contextlib.suppress(FirmhandError):
                self.lab.connect()
        answer = self.lab.read_memory(at=hex(FLASH), length=64)
        if answer.data["hex"] != self.flash()[:64].hex():
            yield "a wrong answer afterwards"
        yield from _flaws_of_log(self.control.log(), model.log, flashes=bool(work.flash_after))
        if work.flash_after:
            is_broken = self.flash() not in (self._old, work.flash_after())
            if is_broken and HALF_WRITTEN not in answer.text:
                yield "half-written flash is not told of"
            again = self.lab.call(work.operation, **work.arguments)
            if self.flash() != work.flash_after() or HALF_WRITTEN in again.text:
                yield "flashing again does not repair it"
            self.restore()  # the flash algorithm has a BKPT of its own in RAM
        yield from self._tidy_up()

    def _tidy_up(self):
        self.lab.clear_breakpoints()
        if self.lab.connect().data["state"] == "halted":
            self.lab.resume()
        flaws = {
            "a trap is left armed": traps_in(self.sim),
            "a BKPT is left in RAM": b"\x00\xbe" in self.control.peek(0x2000_0000, 32),
            "DBGMCU is left changed": self.control.peek_word(DBGMCU_CR),
            "a driver is left over": len(drivers(self.sim)) > 1,
        }
        if any(flaws.values()):
            self.control.inject(power_dip=True)
            eventually(lambda: self.lab.bench.board("dut").mcu.state is None)
        return [flaw for flaw, is_there in flaws.items() if is_there]


def _is_ram_write(action):
    return action.kind == "write" and action.address >> 28 == 2


def _flaws_of_log(log, model, *, flashes):
    ours, theirs = (Counter(each.kind for each in actions) for actions in (log, model))
    for kind in _MOVES:
        # A step ends halted even if a reset has started the core, and so does a failed flash.
        spare = kind == "halt" and (theirs["step"] or theirs["resume"])
        if ours[kind] > theirs[kind] + bool(spare):
            yield f"a {kind} that was not asked for"
    written = Counter(each.address for each in log if _is_ram_write(each))
    written.subtract(each.address for each in model if _is_ram_write(each))
    if not flashes and any(n > 0 for address, n in written.items() if address >= BUFFER):
        yield "a write is repeated"
    values = {each.value for each in model}
    for each in log:
        if _is_ram_write(each) and each.size == 1 and each.value not in values:
            yield f"junk is written to {each.address:#x}"
        if each.kind == "write" and each.value & ~_WRITABLE.get(each.address, -1):
            yield f"junk is written to {each.address:#x}"


_WRITABLE = {reg.DEMCR: reg.TRCENA | reg.VC_CORERESET, reg.DHCSR: 0xA05F_000F, DBGMCU_CR: 0x300}


@contextlib.contextmanager
def rig_in(folder, patience=None, settings=lambda sim: {}):
    with simulator(elf=sleeper()) as sim, contextlib.closing(Lab(folder)) as lab:
        allowed = ("write", "flash")
        lab.use(sim, allowed, elf="old.elf", **{"console": None, **settings(sim)})
        yield Rig(lab, sim, patience)
