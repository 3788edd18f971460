"""`monitor` commands, as people type them and as IDEs send them to other servers."""

from firmhand.bench.mcu.breakpoints import On
from firmhand.daemon.gdb.seat import Seat
from firmhand.daemon.gdb.traps import Traps
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import Ability
from firmhand.model.text import clipped, printable
from firmhand.ops.call import Target

_HELP = """\
monitor reset [halt|init]        reset, and halt at the first instruction
monitor reset run                reset, and let it run
monitor halt                     halt the core
monitor resume                   let it run, without GDB's breakpoints (also: go)
monitor catch fault|reset [off]  stop there during `continue`; at first, faults only
monitor status                   the board's state, who controls it, and what GDB may not do
monitor why                      the reason for the last refusal
monitor release                  let others change the board, until GDB next does
After a reset, `maintenance flush register-cache` makes GDB read the registers again."""
_CATCHES: dict[str, On] = {"fault": "fault", "reset": "reset"}
_SHOWN_CHARACTERS = 80


class Monitor:
    def __init__(self, seat: Seat, traps: Traps) -> None:
        self._seat, self._traps = seat, traps

    def obey(self, target: Target, command: str) -> str:
        seat = self._seat
        match command.lower().split():
            case [] | ["help"]:
                return _HELP
            case ["reset"] | ["reset", "halt" | "init"]:
                self.reset(target)
            case ["reset", "run"]:
                self.reset(target)
                target.run_from_reset()
            case ["halt"]:
                seat.permit(target, "halt the core").halt()
            case ["resume" | "go"]:
                seat.permit(target, "start the core")
                seat.diary.note("monitor resume")
                target.run()
            case ["catch", what, *switch] if what in _CATCHES and switch in ([], ["on"], ["off"]):
                return self._catch(target, _CATCHES[what], on=switch != ["off"])
            case ["why"]:
                seat.take_untold()
                return seat.last_refusal or "Nothing has been refused."
            case ["release"]:
                if seat.has_control:
                    seat.release()
                    seat.diary.note("released control")
            case ["status"]:
                seat.tell_rights(target)
            case _:
                raise FirmhandError(
                    "unknown_command",
                    f"There is no `monitor {clipped(printable(command), _SHOWN_CHARACTERS)}`.",
                    "`monitor help` lists the commands.",
                )
        return target.call.bench.describe(target.board)

    def reset(self, target: Target) -> None:
        mcu = self._seat.permit(target, "reset the chip")
        self._seat.has_moved = True
        self._seat.diary.note("reset")
        target.board.listen()
        mcu.reset_and_halt()
        target.board.set_mark(settled=True, new_line=True)

    def _catch(self, target: Target, what: On, *, on: bool) -> str:
        if on:
            target.mcu.connection.require(Ability.CATCH)
            self._traps.catches.add(what)
        else:
            self._traps.catches.discard(what)
        return f"A {what} is {'' if on else 'not '}caught."
