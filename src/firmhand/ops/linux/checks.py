"""`test_board`'s look at a Linux board, and its proofs of the switches."""

import math
from collections.abc import Collection

from firmhand.bench.linux import boots
from firmhand.bench.linux.boot_reading import BootReading, lines_of
from firmhand.bench.linux.restarting import SWITCH_OF
from firmhand.bench.linux.tracker import SETTLED, State
from firmhand.bench.switches import Wired
from firmhand.config.switches import BUTTONS, POWER, RESET
from firmhand.console.boot.analysis import BootLog
from firmhand.console.boot.reference import differences
from firmhand.model.errors import FirmhandError
from firmhand.ops.call import Target
from firmhand.ops.linux.reset import BOOT_TIMEOUT_S, hard_method, restarter_for
from firmhand.ops.operations.switches import pulse
from firmhand.ops.switching import permit_switching, switch_of

_BOOTS = 3
_LEAST_LIKENESS = 0.8
_OBSERVE_S = 15.0


def _buttons(target: Target) -> list[Wired]:
    """Never the power, nor a switch whose purpose is not known."""
    return [switch_of(target, name) for name in BUTTONS if name in target.board.config.switches]


def permit_proofs(target: Target, names: Collection[str]) -> None:
    """Before any check, so that a question is not mistaken for a failed one."""
    switches = _buttons(target) if "relay" in names else []
    deeds = ["press and release its buttons"] if switches else []
    if method := hard_method(target) if "wiring" in names else None:
        switches.append(switch_of(target, SWITCH_OF[method]))
        deeds.append(f"restart it {_BOOTS} times by the {SWITCH_OF[method]} switch")
    if deeds:
        target.lease()
        permit_switching(target, ", and ".join(deeds), switches, cuts_power=method == "power")


def check_state(target: Target) -> str:
    linux = target.board.linux
    assert linux
    target.lease()
    state = linux.observe(target.call.deadline.renewed(_OBSERVE_S))
    if state not in (*SETTLED, State.BOOTING):
        raise FirmhandError("not_running", f"{linux.describe()}.", "Call `diagnose`.")
    return linux.describe()


def read_switches(target: Target) -> str:
    states = []
    for name in target.board.config.switches:
        switch = switch_of(target, name)
        on = target.call.bench.switches.read(switch)
        if on and name == RESET:
            raise FirmhandError(
                "held_in_reset", "reset is pressed.", "Release it, or correct `inverted`."
            )
        states.append(f"{name} {'has no read-back' if on is None else switch.word_for(on)}")
    return ", ".join(states)


def prove_relay(target: Target) -> str | None:
    """None if nothing could be read back."""
    results = {switch.name: pulse(target, switch) for switch in reversed(_buttons(target))}
    if not any(results.values()):
        return None
    words = {True: "read back pressed and released", False: "has no read-back"}
    unswitched = ["power was left alone"] * (POWER in target.board.config.switches)
    return ", ".join([*(f"{name} {words[read]}" for name, read in results.items()), *unswitched])


def prove_wiring(target: Target) -> str:
    method = hard_method(target)
    if method is None:
        raise FirmhandError("no_switch", "There is no reset or power switch.", "Add one.")
    restarter, logs = restarter_for(target), []
    for number in range(1, _BOOTS + 1):
        target.call.report("booting", (number - 1) / _BOOTS)
        outcome = restarter.restart(method, "run", BOOT_TIMEOUT_S)
        if outcome.verdict != "confirmed" or outcome.attempts > 1:
            seen = f"it took {outcome.attempts} attempts" if outcome.ok else outcome.seen
            raise FirmhandError(
                "not_proved",
                f"At restart {number} of {_BOOTS} by the {SWITCH_OF[method]} switch, {seen}.",
                "Check its `channel`, `inverted` and `min_pulse_ms`, and that it and the console "
                "lead to the same board.",
            )
        logs.append(_last_boot(target))
    likeness = min(_likeness(log, logs[0]) for log in logs[1:])
    finding = (
        f"{_BOOTS} restarts by the {SWITCH_OF[method]} switch gave {_BOOTS} boots, at least "
        f"{math.floor(100 * likeness)}% alike"
    )
    if likeness < _LEAST_LIKENESS:
        raise FirmhandError("not_proved", f"{finding}.", "`read_boot` shows where they differ.")
    return finding


def _last_boot(target: Target) -> BootLog:
    bench, board = target.call.bench, target.board
    kept = boots.find(bench.journal, board.name, 0)
    lines = lines_of(bench.journal, board.name, kept, board.unfinished())
    return BootReading(bench.project, board.name, board.config).of_kept(kept, lines)


def _likeness(boot: BootLog, first: BootLog) -> float:
    lines = len(boot.entries) + len(first.entries)
    return 1 - len(differences(boot, first)) / lines if lines else 0
