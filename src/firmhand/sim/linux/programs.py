"""The outside programs that build and run the Linux board."""

import os
import shutil
import subprocess
from pathlib import Path

from firmhand.sim.errors import SimulatorError

DEBIAN_PACKAGES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "ser2net": "ser2net",
    "cpio": "cpio",
    "mke2fs": "e2fsprogs",
    "mkimage": "u-boot-tools",
}
_ADMINISTRATORS_PATH = ("/usr/sbin", "/sbin")


def _which(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), *_ADMINISTRATORS_PATH]))


def require(*programs: str) -> None:
    if missing := [program for program in programs if not _which(program)]:
        packages = " ".join(DEBIAN_PACKAGES[program] for program in missing)
        raise SimulatorError(
            f"The Linux board needs {', '.join(missing)}. "
            f"Install with `sudo apt-get install {packages}`."
        )


def path_of(program: str) -> str:
    return _which(program) or program


def run(program: str, *arguments: object, cwd: Path, stdin: bytes = b"") -> bytes:
    command = [path_of(program), *map(str, arguments)]
    english = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, env=english)
    if done.returncode:
        raise SimulatorError(f"{program} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
