"""Arguments of operations. Those that need a board share one simulator."""

import contextlib
import functools
import tempfile
from pathlib import Path

from firmhand.firmware.values.syntax import parse
from firmhand.journal.pattern import Pattern
from firmhand.model.deadline import Deadline
from firmhand.ops.operations import every_operation
from tests.limits.inputs import sparse
from tests.limits.rows import GIB, MIB, case
from tests.support.labs import Lab, shell_firmware
from tests.support.sims import simulator

RAM = 0x2000_4000
ON_A_BOARD = {"group": "board", "memory": 3 * GIB, "cpu_s": 60}  # the emulator reserves 1 GiB
to_close = contextlib.ExitStack()


@functools.cache
def lab():
    folder = Path(to_close.enter_context(tempfile.TemporaryDirectory()))
    sim = to_close.enter_context(simulator(elf=shell_firmware()))
    opened = to_close.enter_context(contextlib.closing(Lab(folder)))
    opened.write(sim.project_file)
    opened.allowed = {"write"}
    return opened


def texts(number):
    return ["a=1"] * number


def letters(number):
    return "a" * number


INLINE, OPS = "Bytes given inline", "ops.operations"
for row, constant, operation, argument, make in [
    ("A path", 4096, "read_capture", "path", letters),
    ("`decode`", 500, "read_capture", "decode", letters),
    ("Lists", f"{OPS}.values:MAX_EXPRESSIONS", "evaluate", "expressions", texts),
    ("Lists", f"{OPS}.instruments:MAX_QUANTITIES", "read_instrument", "quantities", texts),
    ("Lists", f"{OPS}.instrument_settings:MAX_SETTINGS", "set_instrument", "settings", texts),
    ("Lists", "config.instruments:MAX_CHANNELS", "capture", "channels", texts),
    ("Lists", f"{OPS}.monitor:MAX_SCVD_FILES", "monitor", "scvd", texts),
    ("Lists", f"{OPS}.dap:_MAX_TRANSFERS", "transfer_dap", "transfers", texts),
    ("Counts", f"{OPS}.run:MAX_STEPS", "step", "count", int),
    ("Counts", f"{OPS}.disassembly:MAX_INSTRUCTIONS", "disassemble", "count", int),
    ("Counts", f"{OPS}.symbols:MAX_LISTED", "find_symbol", "limit", int),
    ("Counts", 1000, "timeline", "limit", int),
    ("A wait or a timeout", "ops.arguments:MAX_WAIT_S", "wait_for", "timeout_s", int),
    (INLINE, 5 * MIB, "write_memory", "hex", letters),
    (INLINE, MIB // 4, "write_memory", "words", lambda number: [0] * number),
    (INLINE, f"{OPS}.sending:MAX_SENT_BYTES", "send_console", "text", letters),
    (INLINE, "console.shell.protocol:MAX_COMMAND_BYTES", "run_command", "command", letters),
]:

    def too_much(_, limit, operation=operation, argument=argument, make=make):
        every_operation()[operation].parse({argument: make(limit + 1)})

    case(row, constant, says=argument)(too_much, f"{operation}_{argument}")


@case("A pattern, which is matched in linear time", "journal.pattern:MAX_PATTERN_LENGTH")
def pattern(_, limit):
    assert not Pattern("(a+)+b").found_in("a" * 4000)
    Pattern(letters(limit + 1))


for constant, make in {
    "tokens:MAX_EXPRESSION_CHARACTERS": letters,
    "syntax:MAX_TOKENS": lambda n: "1+" * (n // 2) + "1",
    "syntax:MAX_NESTING": lambda n: "(" * n + "1" + ")" * n,
}.items():
    case("A C expression", f"firmware.values.{constant}")(
        lambda _, limit, make=make: parse(make(limit + 1)), f"expression_{constant[11:].lower()}"
    )


@case("A script's images", "formats.images:MAX_IMAGE_BYTES", **ON_A_BOARD)
def script_image(folder, limit):
    image = sparse(folder / "a.bin", limit + 1)
    answer = lab().run_script(script=f"loadbin {image} 0x08000000", check_only=True)
    assert not answer.ok and f"limit of {limit // MIB} MiB" in answer.text


@case("One `read_memory`", f"{OPS}.memory:MAX_READ_BYTES", **ON_A_BOARD)
def long_read(_, limit):
    lab().read_memory(at=hex(RAM), length=limit + 1)


@case("A claim", f"{OPS}.links:MAX_CLAIM_S", **ON_A_BOARD)
def claim(_, limit):
    lab().connect(claim=f"{limit // 60 + 1}m")


@case("A board's boot anchors", f"{OPS}.boot_marks:MAX_ANCHORS", **ON_A_BOARD)
def anchors(_, limit):
    lab().learn_boot(anchors=[f"stage{n}=a line of the boot" for n in range(limit + 1)])


@case("A board's breakpoints", f"{OPS}.breakpoints:MAX_BREAKPOINTS", **ON_A_BOARD)
def breakpoints(_, limit):
    lab().halt()
    try:
        for number in range(limit + 1):
            lab().set_breakpoint(at=hex(RAM), condition=f"{number} == 100")
    finally:
        lab().clear_breakpoints()


@case("Monitors", "bench.monitors.group:MAX_MONITORS", **ON_A_BOARD)
def board_monitors(_, limit):
    for number in range(limit + 1):
        lab().monitor(source=f"*(int *){RAM + 4 * number}")


@case("Monitors", "bench.instruments.scpi:MAX_WATCHES", **ON_A_BOARD)
def instrument_monitors(_, limit):
    """No instrument that ships has so many quantities to ask `monitor` for."""
    lab().bench.instruments.find("psu").watch(dict.fromkeys(range(limit + 1)), Deadline(60))
