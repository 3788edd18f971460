"""The real FreeRTOS V9.0.0, out of the one Debian source package that carries a copy."""

import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.support.programs import need, unavailable
from tests.support.toolchain import FIRMWARE, ROOT, build_firmware

KERNEL = ROOT / ".cache" / "freertos" / "Source"
PACKAGE, SUITE, INSIDE = "micropython", "trixie", "ports/cc3200/FreeRTOS/Source"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PORT = "portable/GCC/ARM_CM3"
SOURCES = ("tasks.c", "queue.c", "list.c", "event_groups.c", "portable/MemMang/heap_4.c")
LTO = (
    *("-flto", "-flto-partition=one", "-fno-strict-aliasing"),  # the kernel's lists need the last
    "-Wl,-u,vTaskSwitchContext,-u,pxCurrentTCB",  # only the port's assembly names these
)


def build_rtos(program, board, optimise, flags=(), compiler="gcc"):
    kernel = kernel_sources()
    own = FIRMWARE / "rtos"
    sources = [own / program, *(kernel / name for name in (*SOURCES, f"{PORT}/port.c"))]
    includes = [f"-I{folder}" for folder in (own, kernel / "include", kernel / PORT)]
    return build_firmware(sources, board, optimise, [*includes, *flags], compiler)


def kernel_sources():
    KERNEL.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(KERNEL.with_name("lock")):
        if not KERNEL.exists():
            with tempfile.TemporaryDirectory(dir=KERNEL.parent) as scratch:
                unpack = [
                    need("tar"),
                    "-xf",
                    _download(Path(scratch)),
                    "--wildcards",
                    f"*/{INSIDE}",
                ]
                subprocess.run(unpack, cwd=scratch, check=True)
                next(Path(scratch).glob(f"*/{INSIDE}")).rename(KERNEL)
    return KERNEL


def _download(folder):
    """From this machine's Debian mirror, with lists of its own so that the system's stay."""
    apt = need("apt-get", "apt")
    query = [apt, "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = subprocess.run(query, capture_output=True, text=True).stdout.split()
    mirror = next((each for each in mirrors if each.endswith("/debian/")), None)
    if mirror is None:
        unavailable("FreeRTOS comes from a Debian source package, and apt knows no Debian mirror")
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "sources").write_text(f"deb-src [signed-by={KEYRING}] {mirror} {SUITE} main\n")
    settings = {
        "Etc::SourceList": folder / "sources",
        "Etc::SourceParts": folder / "none",
        "State::Lists": folder / "lists",
        "Cache": folder,
    }
    options = [f"-oDir::{name}={path}" for name, path in settings.items()]
    for action in (["update"], ["source", "--download-only", PACKAGE]):
        run = subprocess.run([apt, *options, *action], cwd=folder, capture_output=True, text=True)
        if run.returncode:
            unavailable(f"Debian's source package {PACKAGE} could not be fetched: {run.stderr}")
    return next(folder.glob(f"{PACKAGE}_*.orig.tar.*"))
