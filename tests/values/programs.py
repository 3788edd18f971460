"""The programs of firmware/values, and GDB's view of them on QEMU."""

import json
import subprocess
from pathlib import Path

from tests.support.cores import MadeStop
from tests.support.programs import need
from tests.support.toolchain import build_firmware

SOURCES = {"c": ["values/kinds.c", "values/queue.c"], "c++": ["values/classes.cpp"]}


def build(language="c", board="stm32f103", options="-O1", compiler="gcc"):
    optimise, *flags = options.split()
    flags += ["-fno-exceptions", "-fno-rtti"] if language == "c++" else []
    return build_firmware(SOURCES[language], board, optimise, flags, compiler)


class RecordedStop(MadeStop):
    """Registers and RAM as GDB saw them, and flash as the ELF has it."""

    def __init__(self, record, program):
        super().__init__(record["registers"])
        self.program = program
        for start, data in record["memory"].items():
            self.put(int(start), bytes.fromhex(data))

    def read(self, address, length):
        return self.program.images[0].constant_bytes(address, length) or super().read(
            address, length
        )


def recorded_stops(board, elf, script, folder):
    """QEMU's own stub serves GDB over a pipe: these programs use only the main stack."""
    answer = folder / "stops.json"
    answer.unlink(missing_ok=True)
    qemu = f"{need('qemu-system-arm')} -M {board} -display none -serial null -monitor none"
    commands = [
        f"target remote | exec {qemu} -S -gdb stdio -kernel '{elf}'",
        f"source {Path(__file__).with_name('gdb_recorder.py')}",
        f"python save({script}, {str(answer)!r})",
        "kill",
    ]
    command = [need("gdb-multiarch"), "-nx", "-batch", str(elf), "-ex", "set remotetimeout 60"]
    command += [word for each in commands for word in ("-ex", each)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert answer.exists(), run.stdout[-2000:] + run.stderr[-2000:]
    return json.loads(answer.read_text())
