"""Build the demo firmware that ships in the package: `python -m tools.build_demo`."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMON = ROOT / "firmware" / "common"
SHIPPED = ROOT / "src" / "firmhand" / "demo" / "firmware"

_OPTIONS = (
    "-mcpu=cortex-m3 -mthumb -Og -g -Wall -Wextra -Werror"
    # No library code: everything in the file is under this project's licence.
    " -ffreestanding -nostdlib"
)


def build(folder: Path) -> Path:
    """Build demo.elf from the sources in `folder`. It names them relative to itself."""
    compiler = ["arm-none-eabi-gcc", *_OPTIONS.split()]
    headers = subprocess.check_output([*compiler, "-print-file-name=include"], text=True).strip()
    renamed = {folder.resolve(): ".", headers: "include"}
    compiler += [f"-fdebug-prefix-map={path}={name}" for path, name in renamed.items()]
    script = [f"-L{COMMON}", f"-T{COMMON / 'boards' / 'stm32f103.ld'}"]
    sources = sorted(source.name for source in folder.glob("*.c"))
    subprocess.run([*compiler, *script, *sources, "-o", "demo.elf"], cwd=folder, check=True)
    (folder / "demo.elf").chmod(0o644)
    return folder / "demo.elf"


if __name__ == "__main__":
    print(build(SHIPPED))
