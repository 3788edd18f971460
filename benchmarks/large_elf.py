"""Firmware of any size, from generated C with the mix of types and code that a vendor's HAL has."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support.toolchain import ROOT, gcc

FOLDER = ROOT / ".cache" / "benchmarks"
FUNCTIONS_PER_UNIT = 40
PERIPHERAL_TYPES = 12
TARGET = ["-mthumb", "-mcpu=cortex-m3"]


def function_name(unit, number):
    return f"driver{unit}_step{number}"


def _source(unit):
    lines = ["#include <stdint.h>"]
    for kind in range(PERIPHERAL_TYPES):
        fields = " ".join(f"volatile uint32_t register{field};" for field in range(12))
        lines.append(f"typedef struct {{ {fields} }} peripheral{kind}_t;")
    lines.append(
        "static inline uint32_t clamp(uint32_t x, uint32_t top) { return x > top ? top : x; }"
    )
    for number in range(FUNCTIONS_PER_UNIT):
        name, kind = function_name(unit, number), number % PERIPHERAL_TYPES
        lines += [
            f"uint32_t {name}_calls;",
            f"uint32_t {name}(peripheral{kind}_t *port, const uint8_t *data, int length) {{",
            f"    uint32_t total = {unit * FUNCTIONS_PER_UNIT + number};",
            "    for (int index = 0; index < length; index++) {",
            f"        uint32_t sample = clamp(data[index] + port->register{kind}, total);",
            "        port->register1 = sample;",
            "        total += sample >> 1;",
            "    }",
            f"    return total + {name}_calls++;",
            "}",
        ]
    return "\n".join(lines) + "\n"


def _compile(unit):
    source = FOLDER / f"driver{unit}.c"
    compiled, text = source.with_suffix(".o"), _source(unit)
    if not compiled.exists() or source.read_text() != text:
        source.write_text(text)
        subprocess.run([gcc("gcc"), *TARGET, "-Og", "-g", "-c", source, "-o", compiled], check=True)
    return compiled


def build(units):
    FOLDER.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(_compile, range(units)))
    elf = FOLDER / f"{units}-units.elf"
    layout = f"-Wl,-Ttext=0x08000000,-Tdata=0x20000000,--entry={function_name(0, 0)}"
    subprocess.run([gcc("gcc"), *TARGET, "-nostdlib", layout, *objects, "-o", elf], check=True)
    return elf
