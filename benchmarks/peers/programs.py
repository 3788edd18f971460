"""The peers' programs, installed from their packages on first use."""

from importlib.metadata import version

from tests.support.environments import environment
from tests.support.labgrid import labgrid_program
from tests.support.programs import need

MCUBUDDY_VERSION = "0.5.1"
PYOCD_VERSION = version("pyocd")  # ours, so that what differs is how it is used
_PYOCD = f"pyocd=={PYOCD_VERSION}"


def mcubuddy():
    wanted = (f"mcubuddy=={MCUBUDDY_VERSION}", "mcp<2", _PYOCD)
    return [environment("mcubuddy", *wanted, with_simulated_probe=True) / "python", "-mMcuBuddy"]


def pyocd(program="pyocd"):
    return environment("pyocd", _PYOCD, with_simulated_probe=True) / program


def gdb():
    return need("gdb-multiarch")


def install():
    """Before anything is timed."""
    mcubuddy(), pyocd(), gdb(), labgrid_program("python")
