"""GDB's coming and going, and what each does to the core."""

from firmhand.daemon.gdb.seat import Seat, for_a_person
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.ops.call import Target
from firmhand.ops.mcu.attaching import attach_to_control


def connect(seat: Seat, target: Target) -> None:
    """Some back ends cannot even tell a core's registers without halting it."""
    if attach_to_control(target):
        seat.permit(target, "halt the core")
        seat.found_running = True


def attach(seat: Seat, target: Target) -> None:
    """GDB expects a halted core. Where it may not have one, it looks at the core as it is."""
    mcu = target.mcu
    seat.diary.note("attached", Kind.LINK)
    try:
        seat.permit(target, "halt the core").halt()
    except FirmhandError as error:
        seat.tell(seat.refused(error))
        if not mcu.is_halted:
            seat.tell("The core is RUNNING: its memory is live, and GDB's PC a sample or zero.")
    seat.tell(f"{target.call.bench.describe(target.board)}.")
    if seat.has_control:
        seat.tell_rights(target)
    seat.tell("When GDB only says that something failed, `monitor why` gives the reason.")


def leave(seat: Seat, how: str, *, resumes: bool) -> None:
    """A crash is always left for `diagnose` to look at."""
    try:
        if resumes and seat.has_control:
            with seat.turn() as target:
                state = target.mcu.state
                if state and state.run == "halted" and not state.crash:
                    seat.permit(target, "start the core")
                    seat.diary.flush()
                    target.run()
    except FirmhandError as error:
        how += f", and could not start the core: {for_a_person(error)}"
    finally:
        seat.diary.note(f"{how}; {seat.board.describe()}", Kind.LINK)
        seat.release()
