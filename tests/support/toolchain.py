"""Builds firmware for the simulated boards, once per content."""

import functools
import hashlib
import subprocess
from pathlib import Path

from filelock import FileLock

from tests.support.programs import need

ROOT = Path(__file__).resolve().parents[2]
FIRMWARE = ROOT / "firmware"
COMMON = FIRMWARE / "common"
CACHE = ROOT / ".cache" / "firmware"

# Per board: the processor's flags and the UART driver.
BOARDS = {
    "stm32f103": ("-mcpu=cortex-m3 -mfloat-abi=soft", "uart_stm32f1.c"),
    "microbit": ("-mcpu=cortex-m0 -mfloat-abi=soft", "uart_nrf51.c"),
    "mps2-an385": ("-mcpu=cortex-m3 -mfloat-abi=soft", "uart_mps2.c"),
    "mps2-an386": ("-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16", "uart_mps2.c"),
    "mps2-an505": ("-mcpu=cortex-m33 -mfloat-abi=hard -mfpu=fpv5-sp-d16", "uart_mps2.c"),
}
CPP_SUFFIXES = {".cc", ".cpp", ".cxx"}


def build_firmware(
    sources, board, optimise="-O1", flags=(), compiler="gcc", script=None, own_startup=False
):
    """The ELF of `sources` (relative to firmware/, or absolute) with the common start-up code.

    `flags` go to both the compiler and the linker. Do not change the file: it is shared.
    """
    processor, uart = BOARDS[board]
    target = ["-mthumb", *processor.split()]
    own = [FIRMWARE / source for source in ([sources] if isinstance(sources, str) else sources)]
    names = (
        ["syscalls.c"] if own_startup else ["startup.c", "print.c", "syscalls.c", f"boards/{uart}"]
    )
    shared = [COMMON / name for name in names]
    options = [*target, optimise, "-g", "-ffunction-sections", "-fdata-sections", *flags]
    objects = [compile_source(source, options, compiler) for source in own + shared]

    script = script or COMMON / "boards" / f"{board}.ld"
    linker = gcc("g++" if any(source.suffix in CPP_SUFFIXES for source in own) else "gcc")
    command = [linker, *options, "--specs=nano.specs", "-nostartfiles", "-Wl,--gc-sections"]
    command += [f"-L{COMMON}", f"-T{script}", *objects, "-lm"]
    return cached(command, [script, COMMON / "sections.ld"], f"{own[0].stem}.elf")


def gcc(program):
    return need(f"arm-none-eabi-{program}", "gcc-arm-none-eabi libnewlib-arm-none-eabi")


def compile_source(source, options, compiler):
    language = "c++" if source.suffix in CPP_SUFFIXES else "c"
    if compiler == "clang":
        driver = [need("clang"), "--target=arm-none-eabi", "-fshort-enums"]
        driver += [f"-isystem{folder}" for folder in _library_headers(language)]
    else:
        driver = [{"gcc": gcc("gcc")}[compiler], "--specs=nano.specs"]
    included = [Path(option[2:]) for option in options if option.startswith("-I")]
    headers = [h for folder in (COMMON, source.parent, *included) for h in folder.glob("*.h*")]
    command = [*driver, *options, f"-I{COMMON}", "-c", source]
    return cached(command, [source, *sorted(headers)], f"{source.stem}.o")


@functools.cache
def _library_headers(language):
    """Where GCC finds newlib and libstdc++, without the headers of the compiler itself."""
    command = [gcc("gcc"), "--specs=nano.specs", f"-x{language}", "-E", "-v", "-"]
    report = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    listing = report.partition("<...> search starts here:\n")[2].partition("End of search")[0]
    folders = [Path(line.strip()).resolve() for line in listing.splitlines()]
    return [folder for folder in folders if "gcc" not in folder.parts]


@functools.cache
def _version(program):
    return subprocess.run([program, "--version"], capture_output=True, check=True).stdout


def cached(command, inputs, name):
    """Run `command -o OUTPUT`, unless the same command has made it from the same inputs."""
    words = [str(word) for word in command]
    key = repr((words, _version(words[0]), [path.read_bytes() for path in inputs]))
    output = CACHE / hashlib.sha256(key.encode()).hexdigest()[:20] / name
    output.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(output.with_name("lock")):
        if not output.exists():
            unfinished = output.with_name("unfinished")
            run = subprocess.run([*words, "-o", unfinished], capture_output=True, text=True)
            assert run.returncode == 0, f"{' '.join(words)}\n{run.stderr}"
            unfinished.replace(output)
    return output
