"""Five troubles on simulated boards, each with the commands that find its cause and fix it."""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import platformdirs

from firmhand.demo.freertos import fetch_kernel
from firmhand.demo.shell import Shell

_HERE = Path(__file__).parent
_BUILD_TOOLS = ("arm-none-eabi-gcc", "make", "patch")


@dataclass(frozen=True)
class Step:
    comment: str
    command: str
    shows: str = ""  # the story stops if the output lacks this
    fails: bool = False


@dataclass(frozen=True)
class Scene:
    symptom: str
    steps: tuple[Step, ...]
    firmware: str = ""  # the folder that the project starts as
    elf: str = ""
    prepare: Callable[[Shell], None] = lambda shell: None
    sim_options: tuple[str, ...] = ()
    board_keys: str = ""
    shows_after_s: float = 0.0


def _build_with_freertos(shell: Shell) -> None:
    install = "sudo apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi make patch"
    if missing := [program for program in _BUILD_TOOLS if not shutil.which(program)]:
        raise click.ClickException(f"This needs {', '.join(missing)}. Install with `{install}`.")
    cache = os.environ.get("FIRMHAND_SIM_CACHE") or platformdirs.user_cache_dir("firmhand", False)
    shutil.copytree(fetch_kernel(Path(cache)), shell.project / "FreeRTOS")
    for name in ("stm32f103.h", "uart.c", "uart.h"):
        shutil.copy(_HERE / "firmware" / name, shell.project)
    built = subprocess.run(["make", "--silent"], cwd=shell.project)
    if built.returncode:
        raise click.ClickException(f"The firmware did not build. It needs `{install}`.")


def _flash_the_fix(expect: str) -> tuple[Step, ...]:
    return (
        Step("fixed.elf is built with that change.", "firmhand configure sim --elf fixed.elf"),
        Step("", f"firmhand program-flash --expect {shlex.quote(expect)} --allow flash"),
    )


_CONNECT = Step("Attach. That neither halts nor resets the chip.", "firmhand connect")
_CAPTURE_LED = "firmhand capture logic --channels LED --trigger LED=rising --duration 1.5s"
_CAPTURE_UART = (
    "firmhand capture logic --channels TX --trigger TX=falling --duration 5ms --decode uart:rx=TX"
)
SCENES = {
    "hardfault": Scene(
        "It prints a few lines after each reset, and then it is dead.",
        firmware="firmware",
        elf="demo.elf",
        shows_after_s=2.0,
        steps=(
            _CONNECT,
            Step("See what it said.", "firmhand wait-for 'hard fault'"),
            Step("Ask why.", "firmhand diagnose", "sensor.c:28"),
            Step("Where did that pointer come from?", "firmhand evaluate sensors", "0x60000000"),
            Step("The table lists a card that this board lacks. Take it out.", "cat fix.patch"),
            *_flash_the_fix("channel 2"),
            Step("", "firmhand diagnose", "No crash"),
        ),
    ),
    "silent-uart": Scene(
        "It should print twice a second, and my terminal shows nothing at any baud rate.",
        firmware="heartbeat",
        elf="buggy.elf",
        steps=(
            _CONNECT,
            Step("Listen.", "firmhand wait-for alive --timeout-s 1", fails=True),
            Step("Ask why. The core keeps running.", "firmhand diagnose", "PA9"),
            Step(
                "Try the cure on the live chip, before changing any code.",
                "firmhand write-value GPIOA.CRH.CNF9 2 --allow write",
            ),
            Step("", "firmhand wait-for alive"),
            Step("That was it. Make it last.", "cat fix.patch"),
            *_flash_the_fix("alive"),
        ),
    ),
    "stuck-task": Scene(
        "The readings stop after a moment. It has not crashed, and the tick still counts.",
        firmware="tasks",
        elf="app.elf",
        prepare=_build_with_freertos,
        board_keys='build = { command = "make" }\n',
        steps=(
            _CONNECT,
            Step("See how far it gets.", "firmhand wait-for 'sample 2'"),
            Step("", "firmhand wait-for 'sample 3' --timeout-s 2", fails=True),
            Step("What is each task doing?", "firmhand list-rtos-tasks"),
            Step("Ask why.", "firmhand diagnose rtos", "Deadlock"),
            Step("Take the two locks in the same order everywhere.", "cat fix.patch"),
            Step("", "patch -i fix.patch"),
            Step(
                "Build, flash and watch, in one call.",
                "firmhand program-flash --build --expect 'log saved' --allow flash,host",
            ),
        ),
    ),
    "failed-boot": Scene(
        "Since the last update, the gateway never gets to its login prompt.",
        sim_options=("--board", "linux", "--kernel-arguments", "rdinit=/linuxrc"),
        steps=(
            Step("Make it happen.", "firmhand reset relay", "panic", fails=True),
            Step("Ask why.", "firmhand diagnose", "lacks the program that rdinit= names"),
            Step(
                "The update's boot script names /linuxrc, and this image has /init. Try that.",
                "firmhand reset relay --into uboot",
            ),
            Step("", "firmhand run-command 'setenv optargs rdinit=/init' --at uboot --allow write"),
            Step("", "firmhand send-console boot --expect login: --timeout-s 120 --allow write"),
            Step("", "firmhand run-command 'ls /init /linuxrc' --allow write", "No such file"),
        ),
    ),
    "wrong-signal": Scene(
        "The LED should blink at 2 Hz and looks too fast, and the UART's output is garbage.",
        firmware="beacon",
        elf="buggy.elf",
        steps=(
            Step("Measure both.", _CAPTURE_LED, "LED: 4 Hz"),
            Step("", _CAPTURE_UART, "230400"),
            Step("Ask what is wrong.", "firmhand diagnose", "USART1.BRR"),
            Step(
                "That is the UART. TIM2 times the blinks, so look at its clock and its prescaler.",
                "firmhand read-peripheral RCC.CFGR.PPRE1",
            ),
            Step("", "firmhand read-peripheral TIM2.PSC"),
            Step(
                "PSC divides by 3600, for APB1's 36 MHz. But a divided bus gives its timers twice\n"
                "its clock. Both mistakes are in timing.c.",
                "cat timing.c",
            ),
            Step("", "cat timing_fixed.c"),
            *_flash_the_fix("blink 1"),
            Step("Measure again.", _CAPTURE_LED, "LED: 2 Hz"),
            Step("", _CAPTURE_UART, "115200"),
        ),
    ),
}


@contextlib.contextmanager
def staged(scene: Scene, shell: Shell) -> Iterator[None]:
    """The board runs meanwhile, and the shell's project describes it."""
    if scene.firmware:
        shell.copy_firmware(_HERE / scene.firmware)
    scene.prepare(shell)
    options, keys = scene.sim_options, scene.board_keys
    if scene.elf:
        options, keys = (*options, "--elf", scene.elf), f'elf = "{scene.elf}"\n{keys}'
    with shell.simulating("Start the simulated board.", *options) as board:
        heading = "[boards.sim]\n"
        shell.describe(board["project_file"].replace(heading, f"{heading}{keys}", 1))
        shell.comment(f'"{scene.symptom}"')
        time.sleep(scene.shows_after_s)
        yield


def play(scene: Scene, shell: Shell) -> None:
    for step in scene.steps:
        shown = shell.type(step.comment, step.command, fails=step.fails)
        if step.shows not in shown:
            raise click.ClickException(
                f"That should have shown {step.shows!r}, so the demo stops here."
            )
