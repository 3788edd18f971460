"""What people and agents type: scripts, expressions, locations, specs and quantities."""

import contextlib
import math

from firmhand.agents.hooks.shell import before_command
from firmhand.config.values import parse_number
from firmhand.console import uboot
from firmhand.console.shell.risks import effect_of
from firmhand.drivers.probes.gdb.address import normalised
from firmhand.firmware.code_places import find_code
from firmhand.firmware.thumb.code import Code
from firmhand.formats.captures.decoders import Decoder, Option
from firmhand.formats.scripts.reader import parse_script
from firmhand.journal.pattern import Pattern
from firmhand.model.errors import FirmhandError
from firmhand.model.periods import parse_period_s
from firmhand.model.units import parse_quantity, show
from firmhand.ops.instruments.capture_arguments import parse_trigger, parse_until, wanted_rate_hz
from firmhand.ops.mcu.dap_registers import parse_transfer
from firmhand.ops.mcu.locations import locate_in
from firmhand.signals.buses.spec import parse_spec
from tests.parsers.targets.elves import halted_scope
from tests.parsers.targets.table import assert_harmless, folder, target, text

ARGUMENT = 1000  # characters: the operations refuse longer ones before any parser sees them


def _argument(data):
    return text(data)[:ARGUMENT]


def _script(data, name):
    try:
        parse_script(text(data), name)
    except FirmhandError as error:
        assert_harmless(str(error))
        raise


@target(
    "device = STM32F103RC\nsi swd\nspeed 4000\nif swd\nrsettype 2\nr\nh\nrx 10\n"
    'loadfile "my app.hex", 0x8000000 noreset\nverifybin a.bin 8000000 // check\nq\n',
    "exec SetRestartOnClose = 0\nmem32 0x20000000, 4; w4 20000000 deadbeef\nwreg R15 (PC) 0x100\n"
    "erase 0x8000000 0x8000800\nsavebin out.bin 0 10\ns 3\nwh 5\nwritedp 2 0xF0\nsleep 1 ; wait\n",
    "rst 0x0\nw8 0x20000000 0x1122334455\nreadap 3\nsetpc 8000100\nrreg xpsr\ng\n",
)
def jlink_script(data):
    _script(data, "flash.jlink")


@target(
    "source [find target/stm32f1x.cfg]\nset IMAGE {my app.elf}\ninit; reset halt\n"
    'flash write_image erase "$IMAGE" 0 elf\nprogram ${IMAGE} verify reset exit 0x0\n',
    "# note\nmww phys 0x20000000 1 4\nmdw 0x0 \\\n 2\nreg 15 0x100\nflash erase_sector 0 1 last\n"
    "flash erase_address pad 0x8000000 1024\ndump_image a.bin 0 16 ;# why\necho 'hi'\n"
    "step 0x100\nstm32f1x mass_erase 0\nsleep 10 busy\nshutdown\n",
)
def openocd_script(data):
    _script(data, "flash.cfg")


@target(
    "cfg->pins[1].trim * 2 + (int)settings.gain % 3 << 1",
    "*(const struct config *)0x20000000",
    "sizeof(unsigned long (*)[3]) ? samples[1:3] : grid[1][0]@2",
    "'queue.c'::count >= 0x1fULL && !$sp || ~'\\n' ^ 1.5e3f > -$r0",
    '&header != (void *)"text"[2] / item',
    "(double)(uint8_t)MODE_FAST - (float)into->head",
)
def c_expression(data):
    assert_harmless(halted_scope().evaluate(text(data)).text())


@target("queue_put + 0x4", "values/queue.c:17", "main")
def location(data):
    scope = halted_scope()
    with contextlib.suppress(FirmhandError):
        locate_in(scope.program, _argument(data))
    find_code(Code(scope.memory, scope.program), _argument(data))


_OPTIONS = {
    "baudrate": Option("115200", False),
    "stop_bits": Option("1.0", False, ("0.5", "1.0")),
    "parity": Option("none", True, ("none", "odd")),
    "label": Option("", True),
}
_DECODERS = {
    "uart": Decoder("uart", ("logic",), ("uart",), (), ("rx", "tx"), _OPTIONS, (), {}),
    "midi": Decoder("midi", ("uart",), (), (), (), {}, (), {}),
}


def _describe(name):
    if name not in _DECODERS:
        raise FirmhandError("bad_argument", "There is no such decoder.")
    return _DECODERS[name]


@target("uart:rx=TX:tx=a:b,c:baud=9.6k:parity=ODD:stop_bits=2:label=x,midi", "UART:baudrate=0x10")
def decoder_spec(data):
    wanted_rate_hz(text(data)[: 2 * ARGUMENT], None)
    for stage in parse_spec(text(data), ["TX", "a:b,c"], _describe):
        # sigrok's command line is made by joining them with these.
        assert not any(sign in value for value in stage.options.values() for sign in ":,")


@target("1.5 k", "-2e-3", "+.5µ", raises=(ValueError,))
def quantity(data):
    for unit in ("Hz", "s", "V", "Ω"):
        value = parse_quantity(text(data), unit)
        assert math.isfinite(value)
        show(value, unit)


@target("15", raises=(ValueError,))
def number_or_period(data):
    with contextlib.suppress(ValueError):
        assert parse_period_s(text(data)) >= 0
    parse_number(text(data))


@target("CS=low, CLK:rising")
def trigger(data):
    with contextlib.suppress(FirmhandError):
        assert parse_until(_argument(data), "uart") != 0
    parse_trigger(_argument(data))


@target("AP0.TAR = 0x2000_0000", "dp.0x4", "DPIDR", "AP1:12")
def dap_transfer(data):
    transfer = parse_transfer(_argument(data))
    assert not transfer.register % 4 and 0 <= (transfer.value or 0) < 1 << 32


@target("localhost:3333", "tcp://[::1]:2331", "COM3")
def gdb_address(data):
    once = normalised(_argument(data))
    assert normalised(once) == once


@target(r"(?i)ready \(\d+\)|[a-z]{2,5}$")
def pattern(data):
    assert Pattern(text(data)).found_in(f"before {text(data)} after")


@target(
    "if test a; then\n echo 'x' \"y\" # why\nfi",
    "A=1 sudo -n dd if=a of=/dev/mmcblk0; cp a b | tee /sys/x/otp",
    "mmc -v write 0 && fdisk -l /dev/sda",
)
def console_command(data):
    effect_of(text(data))
    line = uboot.command_line(text(data), "token")
    assert line.isascii() and line.isprintable()


@target(
    "cd a && X=$(which firmhand); sudo -u me ${X:-b} allow flash > log 2>&1",
    "for p in a b; do echo \"$p\" | bash -c 'cat <<E\nx\nE'; done <<< $'y\\n'",
    raises=(),
)
def hooked_command(data):
    """With no project, so that no address in it is looked up."""
    command = text(data)[:4000]  # tree-sitter's recovery from errors takes quadratic time
    event = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(folder("cwd"))}
    before_command(event, [])
