"""The shipped demo firmware is what its sources make, and crashes as the demo says."""

import re
import shutil

from elftools.elf.elffile import ELFFile

from tests.sim.rig import Terminal
from tests.support.programs import need
from tests.support.sims import simulator
from tools.build_demo import SHIPPED, build

ELF = SHIPPED / "demo.elf"
REBUILD = "run `python -m tools.build_demo`"


def compiler_of(path):
    with path.open("rb") as stream:
        return ELFFile(stream).get_section_by_name(".comment").data()


def test_the_shipped_copy_is_in_step(tmp_path):
    need("arm-none-eabi-gcc", "gcc-arm-none-eabi")
    rebuilt = build(shutil.copytree(SHIPPED, tmp_path / "demo"))
    # Another release of the compiler makes other code.
    if compiler_of(rebuilt) == compiler_of(ELF):
        assert rebuilt.read_bytes() == ELF.read_bytes(), REBUILD


def test_it_holds_no_absolute_path():
    assert not re.search(rb"\0/[a-z]+/", ELF.read_bytes())


def test_it_crashes_reading_the_fourth_sensor():
    with simulator(elf=ELF) as sim, Terminal(sim) as terminal:
        lines = terminal.until("hard fault\r\n").splitlines()
        assert lines == ["sensor logger 1.0", *(f"polling channel {n}" for n in range(4))]
        cfsr, bfar = sim.control.peek_word(0xE000_ED28), sim.control.peek_word(0xE000_ED38)
        assert (cfsr, bfar) == (0x8200, 0x6000_0004)
