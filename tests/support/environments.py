"""Other people's Python programs, each in an environment of its own under .cache/."""

import subprocess
import sys

from filelock import FileLock

from tests.support.toolchain import ROOT

CACHE = ROOT / ".cache"


def environment(name, *requirements, with_simulated_probe=False):
    """Its folder of programs. The probe is a plugin of pyOCD's, which comes in our package."""
    folder = CACHE / name
    installs = [list(requirements)]
    if with_simulated_probe:
        installs += [["platformdirs"], ["--no-deps", "--editable", str(ROOT)]]
    stamp = folder / "installed"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not stamp.exists() or stamp.read_text() != repr(installs):
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip = [folder / "bin/pip", "--disable-pip-version-check", "--quiet", "install"]
            for arguments in installs:
                subprocess.run([*pip, *arguments], check=True)
            stamp.write_text(repr(installs))
    return folder / "bin"
